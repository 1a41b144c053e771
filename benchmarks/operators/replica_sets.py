"""Gives each ReplicaSet the Pods that it lacks, and a status."""

from wireloom import App, Context, Key, Kind

REPLICA_SET = Kind("apps/v1", "ReplicaSet")
POD = Kind("v1", "Pod")
app = App()


@app.controller(REPLICA_SET, owns=[POD])
def replica_set(ctx: Context, key: Key) -> None:
    if (obj := ctx.get(REPLICA_SET, key)) is None:
        return
    replicas, template = obj["spec"]["replicas"], obj["spec"]["template"]
    for name in (f"{key.name}-{number}" for number in range(replicas)):
        if ctx.get(POD, name) is None:
            metadata = {"name": name, "namespace": key.namespace, "labels": template["metadata"]["labels"]}
            ctx.create(
                {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}, owner=obj
            )
    counts = {"replicas": replicas, "fullyLabeledReplicas": replicas}
    ctx.patch_status(obj, counts | {"observedGeneration": obj["metadata"]["generation"]})
