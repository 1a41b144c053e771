"""The example in kopf, with async handlers, a pooled session and no Events. KOPF_STYLE is one of:

default  kopf keeps its own state in an annotation, which is a third write for each Widget
tuned    it keeps that in the status, so it makes just the example's two writes
bare     it keeps none, and does less than the example: it retries no failure and watches no children
"""

import base64
import os
import ssl
from pathlib import Path
from typing import Any

import aiohttp
import kopf
import yaml

STYLE = os.environ["KOPF_STYLE"]
CONNECTIONS = 16
WIDGETS = ("example.com", "v1", "widgets")


@kopf.on.startup()
async def connect(settings: kopf.OperatorSettings, memo: Any, **_: Any) -> None:
    settings.posting.enabled = False
    if STYLE == "tuned":
        settings.persistence.progress_storage = kopf.StatusProgressStorage()
        settings.persistence.diffbase_storage = kopf.StatusDiffBaseStorage()
    kubeconfig = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    memo.session = aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=tls, limit=CONNECTIONS),
        headers={"Authorization": f"Bearer {user['token']}"},
        raise_for_status=True,
    )


@kopf.on.cleanup()
async def disconnect(memo: Any, **_: Any) -> None:
    await memo.session.close()


async def send(memo: Any, path: str, content: object, patch_type: str) -> None:
    headers = {"Content-Type": f"application/{patch_type}"}
    async with memo.session.patch(path, json=content, headers=headers) as reply:
        await reply.read()


async def apply_child(memo: Any, widget: Any) -> None:
    name, namespace = widget["metadata"]["name"], widget["metadata"]["namespace"]
    owners = [kopf.build_owner_reference(widget)]
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace, "ownerReferences": owners},
        "data": {"size": str(widget["spec"]["size"])},
    }
    await send(
        memo, f"/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=kopf", child, "apply-patch+yaml"
    )


def path_of(namespace: str | None, name: str | None) -> str:
    return f"/apis/example.com/v1/namespaces/{namespace}/widgets/{name}"


if STYLE == "bare":

    @kopf.on.event(*WIDGETS)
    async def on_event(body: kopf.Body, memo: Any, **_: Any) -> None:
        if body.status.get("observedGeneration") != body.meta["generation"]:
            await apply_child(memo, body)
            status = {"status": {"observedGeneration": body.meta["generation"]}}
            await send(
                memo, f"{path_of(body.meta.namespace, body.meta.name)}/status", status, "merge-patch+json"
            )

else:

    @kopf.on.create(*WIDGETS)
    @kopf.on.update(*WIDGETS)
    async def on_change(body: kopf.Body, patch: kopf.Patch, memo: Any, **_: Any) -> None:
        await apply_child(memo, body)
        patch.status["observedGeneration"] = body.meta["generation"]

    @kopf.on.event("v1", "configmaps")
    async def repair(event: kopf.RawEvent, body: kopf.Body, memo: Any, **_: Any) -> None:
        if event["type"] == "DELETED" and body.meta.get("ownerReferences"):
            async with memo.session.get(path_of(body.meta.namespace, body.meta.name)) as reply:
                await apply_child(memo, await reply.json())
