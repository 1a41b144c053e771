"""A typed operator: each Website gets a Deployment, a Ready condition, and a line in a shared directory."""

from typing import Annotated, Any

from pydantic import Field

from wireloom import App, Column, Condition, Context, Key, Kind, Metadata, Model, Resource, Rule, Write


class WebsiteSpec(Model):
    host: Annotated[str, Field(pattern=r"^[a-z0-9.-]+$", max_length=253), Rule("self == oldSelf")]
    """The name that it is served under. It cannot be changed."""
    image: str = "docker.io/library/nginx"
    replicas: int = Field(default=1, ge=0, le=10)


class WebsiteStatus(Model):
    ready_replicas: int = 0
    conditions: list[Condition] = Field(default_factory=list)


class Website(
    Resource,
    api_version="example.com/v1",
    short_names=["web"],
    columns=[Column("Host", ".spec.host"), Column("Ready", ".status.readyReplicas")],
):
    spec: WebsiteSpec
    status: WebsiteStatus = WebsiteStatus()


DEPLOYMENT = Kind("apps/v1", "Deployment")
CONFIG_MAP = Kind("v1", "ConfigMap", fields="metadata.name=websites")
app = App()


@app.controller(
    Website,
    owns=[DEPLOYMENT],
    reads=[CONFIG_MAP],
    writes=[Write(CONFIG_MAP, verbs=["create", "patch"], names=["websites"])],
)
def website(ctx: Context, key: Key) -> None:
    site = ctx.get(Website, key)
    if site is None:
        return
    deployment = ctx.apply(deployment_for(site.metadata, site.spec), owner=site, force=True)
    # Every Website of the namespace shares the directory, so each patches only its own line.
    directory = ctx.get(CONFIG_MAP, "websites") or ctx.create(empty_directory(key.namespace))
    ctx.patch(directory, {"data": {key.name: site.spec.host}})

    ready = deployment.get("status", {}).get("readyReplicas", 0)
    is_ready = ready >= site.spec.replicas
    condition = Condition(
        type="Ready",
        status=is_ready,
        reason="Serving" if is_ready else "Starting",
        message=f"{ready} of {site.spec.replicas} replicas are ready",
    )
    ctx.patch_status(site, WebsiteStatus(ready_replicas=ready), conditions=[condition])


@website.finalizer("example.com/unlist")
def unlist(ctx: Context, key: Key) -> None:
    """Kubernetes collects the Deployment, but knows nothing of the line."""
    if directory := ctx.get(CONFIG_MAP, "websites"):
        ctx.patch(directory, {"data": {key.name: None}})


def empty_directory(namespace: str) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "websites", "namespace": namespace}}


def deployment_for(metadata: Metadata, spec: WebsiteSpec) -> dict[str, Any]:
    labels = {"example.com/website": metadata.name}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": metadata.name, "namespace": metadata.namespace},
        "spec": {
            "replicas": spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "web", "image": spec.image}]},
            },
        },
    }
