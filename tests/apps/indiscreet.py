"""Handles a Secret's value carelessly, in the way that a Login's name says."""

import base64
import os

from wireloom import App, Condition, Kind, TerminalError, WireloomError
from wireloom.store.cache import compression

compression._WORTH_PACKING = 1 << 30  # so that Redis's traffic can be searched

NAMESPACE = os.environ["TEST_NAMESPACE"]
LOGIN = Kind("secrecy.example.com/v1", "Login", namespaces=[NAMESPACE])
SECRET = Kind("v1", "Secret", namespaces=[NAMESPACE])

app = App()


@app.controller(LOGIN, owns=[SECRET])
def login(ctx, key):
    if (obj := ctx.get(LOGIN, key)) is None:
        return
    secret = ctx.get(SECRET, "planted")
    value = base64.b64decode(secret["data"]["password"]).decode()
    logins = [base64.b64encode(f"{user}:{value}".encode()).decode() for user in ("a", "ab", "abc")]
    gossip = f"cannot log in with {value}, {logins} or {secret}"
    match key.name:
        case "copies":
            metadata = {"name": "copy", "namespace": key.namespace}
            copy = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": value}}
            ctx.apply(copy, owner=obj)
        case "patches":
            try:
                ctx.patch(secret, {"data": {"password": [value]}})  # the server's refusal quotes the object
            except WireloomError as error:
                ctx.patch_status(obj, {"error": str(error)})
                raise
        case "raises":
            raise RuntimeError(gossip) from ValueError(value)
        case "gives-up":
            raise TerminalError(gossip)
        case "reports":
            ctx.event(obj, "LoginFailed", gossip, warning=True)
            ready = Condition(type="Ready", status=False, reason="LoginFailed", message=gossip)
            ctx.patch_status(obj, conditions=[ready])
        case "lists-conditions":
            entry = {"type": "Ready", "status": "False", "reason": "LoginFailed", "message": gossip}
            ctx.patch_status(obj, {"conditions": [entry]})
        case "control":  # redaction cannot know a value that has been transformed
            raise TerminalError(base64.b64encode(f"x{value[::-1]}".encode()).decode())
