"""An operator that uses only the official client. A Widget's name chooses what it does."""

import base64

from kubernetes import client as k8s

from wireloom import App, Kind

WIDGET = Kind("example.com/v1", "Widget")
app = App()


@app.controller(WIDGET)
def official(ctx, key):
    api, namespace = ctx.api_client(), key.namespace
    core, apps = k8s.CoreV1Api(api), k8s.AppsV1Api(api)
    if key.name == "scale":
        apps.patch_namespaced_deployment_scale("web", namespace, {"spec": {"replicas": 9}})
    elif key.name == "proxy":
        core.connect_get_namespaced_service_proxy("web", namespace)
    elif key.name == "kubeconfig":
        with ctx.kubeconfig():
            pass
    elif key.name == "writes":
        review = {"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}
        assert k8s.AuthorizationV1Api(api).create_self_subject_access_review(review).status.allowed
        password = base64.b64decode(core.read_namespaced_secret("login", namespace).data["password"]).decode()
        new = k8s.V1ConfigMap(metadata=k8s.V1ObjectMeta(name="new"), data={"copy": password})
        core.create_namespaced_config_map(namespace, new)
        core.patch_namespaced_config_map("new", namespace, {"data": {"patched": "yes"}})
        old = core.read_namespaced_config_map("old", namespace)
        old.data = {"replaced": "yes"}
        core.replace_namespaced_config_map("old", namespace, old)
        core.delete_namespaced_service_account("doomed", namespace)
        core.delete_collection_namespaced_config_map(namespace, label_selector="doomed")
        apps.patch_namespaced_deployment("web", namespace, {"spec": {"replicas": 2}})
        image = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "web:2"}]}}}}
        apps.patch_namespaced_deployment("web", namespace, image)
        k8s.CustomObjectsApi(api).patch_namespaced_custom_object_status(
            "example.com", "v1", namespace, "widgets", key.name, {"status": {"observedGeneration": 1}}
        )
        names = [one.metadata.name for one in core.list_namespaced_config_map(namespace).items]
        print("listed:", *sorted(names))
