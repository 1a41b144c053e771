"""Removes the file server of earlier installations. A failure here holds up nothing else."""

from wireloom import Context, Key

from ..resources import PXE, Site

DEPLOYMENT, CONFIG_MAP = "static-file-server-deployment", "static-file-server-configmap"


def reconcile(site: Site, ctx: Context, key: Key) -> None:
    if ctx.has(PXE):
        for kind, name in ((site.deployments, DEPLOYMENT), (site.config_maps, CONFIG_MAP)):
            if obj := ctx.get(kind, name, namespace=site.namespace):
                ctx.delete(obj)
