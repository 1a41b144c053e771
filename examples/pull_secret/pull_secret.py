"""Keeps a pull Secret of the home cluster copied into the clusters that a selector picks.

    wireloom run pull_secret.py --source registry-login --clusters pull-secret=yes

Each cluster has a key of its own, so one that is down holds up no other. That is also why the copies are
marked with a label and not with `owner=`, whose clean-up is one run for all clusters.
"""

from pydantic import BaseModel, Field

from wireloom import App, Context, Key, Kind, TerminalError, Write

COPY_OF = "example.com/copy-of"


class Settings(BaseModel):
    source: str = Field(default="pull-secret", description="The Secret's name, at home and in the members.")
    source_namespace: str = Field(default="registry", description="Its namespace in the home cluster.")
    target_namespace: str = Field(default="default", description="The namespace of the copies.")
    clusters: str = Field(default="pull-secret=yes", description="Selects the clusters that get a copy.")


def app(settings: Settings) -> App:
    named = f"metadata.name={settings.source}"
    sources = Kind("v1", "Secret", namespaces=[settings.source_namespace], fields=named)
    copies = Kind("v1", "Secret", namespaces=[settings.target_namespace], fields=named)
    operator = App()

    # It runs in every cluster, since one that is no longer selected has a copy to lose.
    @operator.controller(
        singleton="cluster", reads=[sources, copies], writes=[Write(copies, names=[settings.source])]
    )
    def pull_secret(ctx: Context, key: Key) -> None:
        if key.cluster == ctx.home.name:
            return
        # Reads are tracked, so a rotation, a new label or an edit of the copy runs this again.
        is_selected = any(cluster.name == key.cluster for cluster in ctx.clusters(settings.clusters))
        source = ctx.home.get(sources, settings.source, namespace=settings.source_namespace)
        wanted = source if is_selected else None
        copy = ctx.get(copies, settings.source, namespace=settings.target_namespace)

        if copy and COPY_OF not in copy["metadata"].get("labels", {}):
            if wanted:
                raise TerminalError(f"Secret {settings.source} is someone else's: delete it to get a copy")
            return
        if copy and (not wanted or wanted["type"] != copy["type"]):  # a Secret's type cannot be changed
            ctx.delete(copy)
        if wanted:
            metadata = {
                "name": settings.source,
                "namespace": settings.target_namespace,
                "labels": {COPY_OF: settings.source_namespace},
            }
            content = {"type": wanted["type"], "data": wanted.get("data", {})}
            ctx.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **content}, force=True)

    return operator
