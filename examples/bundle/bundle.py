"""Delivers any manifests to the clusters that a selector picks.

Whoever can create a Bundle has this operator's rights, which are all rights in every member.
"""

from typing import Any

from wireloom import App, Context, Key, Kind, Model, Resource

app = App(rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"], "clusters": "members"}])
IN_SECRETS = ["spec.manifests.data", "spec.manifests.stringData"]


class BundleSpec(Model):
    clusters: str = ""
    """A selector on the clusters' labels, such as region=eu. An empty one selects none."""
    manifests: list[dict[str, Any]]


class Bundle(Resource, api_version="example.com/v1", secret_fields=IN_SECRETS):
    spec: BundleSpec


@app.controller(Bundle, fan_out=lambda bundle: bundle.spec.clusters, owns=[Kind.ANY])
def deliver(ctx: Context, key: Key) -> None:
    if bundle := ctx.get(Bundle, key):  # The Bundle is at home, and ctx is the member.
        ctx.apply_all(bundle.spec.manifests, owner=bundle)
