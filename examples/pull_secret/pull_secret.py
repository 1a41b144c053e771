"""Keeps a pull Secret of the home cluster copied into the clusters that a selector picks.

    wireloom run pull_secret.py --source registry-login --clusters pull-secret=yes

Each cluster has a key of its own, so one that is down holds up no other. The copies go with their source.
"""

from pydantic import BaseModel, Field

from wireloom import App, Context, Key, Kind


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

    @operator.controller(sources, fan_out=lambda _: settings.clusters, owns=[copies])
    def pull_secret(ctx: Context, key: Key) -> None:
        if source := ctx.home.get(sources, key.name):
            metadata = {"name": key.name, "namespace": settings.target_namespace}
            content = {"type": source["type"], "data": source.get("data", {})}
            copy = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **content}
            ctx.apply_all([copy], owner=source)

    return operator
