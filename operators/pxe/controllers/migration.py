"""Two controllers that update an earlier installation. They are apart, so neither holds up the other."""

from wireloom import Context, Key
from wireloom.model.objects import LAST_APPLIED, Object

from ..decisions import booting, file_server
from ..resources import DHCP_SERVER, FILE_SERVER, PXE, SCRIPTS, Site
from . import scripts

OLD_SERVER, OLD_SERVER_CONFIG = "static-file-server-deployment", "static-file-server-configmap"


def remove_old_server(site: Site, ctx: Context, key: Key) -> None:
    if ctx.has(PXE):
        for kind, name in ((site.deployments, OLD_SERVER), (site.config_maps, OLD_SERVER_CONFIG)):
            if obj := ctx.get(kind, name, namespace=site.namespace):
                ctx.delete(obj)


def move_scripts(site: Site, ctx: Context, key: Key) -> None:
    """Moves the scripts from the ConfigMap `ipxe-files` into the Secret of that name.

    The ConfigMap is emptied last, so that a run which ends halfway loses no script.
    """
    if not ctx.has(PXE):
        return
    old = ctx.get(site.config_maps, SCRIPTS, namespace=site.namespace) or {}
    exposed = {name: text for name, text in old.get("data", {}).items() if booting.machine_of(name)}
    if exposed:
        scripts.add_missing(site, ctx, exposed)
    _mount_secret(site, ctx)
    if exposed:
        # `kubectl apply` and `kubectl replace` leave a copy of the data in an annotation.
        emptied = {"metadata": {"annotations": {LAST_APPLIED: None}}, "data": dict.fromkeys(exposed)}
        ctx.patch(old, emptied, version=old["metadata"]["resourceVersion"])


def _mount_secret(site: Site, ctx: Context) -> None:
    """This restarts the file server, so the loaders that such a site lacks are added in the same change."""
    server = ctx.get(site.deployments, FILE_SERVER, namespace=site.namespace)
    if not server or not any(map(_is_old, _pod(server).get("volumes", ()))):
        return
    source = {"secret": {"secretName": SCRIPTS}}
    volumes = [{"name": one["name"], **source} if _is_old(one) else one for one in _pod(server)["volumes"]]
    pod = _pod(server) | {"volumes": volumes}
    dhcp_server = ctx.get(site.deployments, DHCP_SERVER, namespace=site.namespace)
    if dhcp_server and all(one["name"] != "loaders" for one in volumes):
        pod = file_server.with_loaders(pod, _pod(dhcp_server)["containers"][0]["image"])
    ctx.patch(server, {"spec": {"template": {"spec": pod}}}, version=server["metadata"]["resourceVersion"])


def _pod(deployment: Object) -> Object:
    spec: Object = deployment["spec"]["template"]["spec"]
    return spec


def _is_old(volume: Object) -> bool:
    return bool(volume.get("configMap", {}).get("name") == SCRIPTS)
