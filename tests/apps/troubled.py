"""A Widget's name says what is wrong with it."""

import base64
import os
import uuid

from wireloom import App, Kind, Requeue

HERE = [os.environ["TEST_NAMESPACE"]]
WIDGET = Kind("example.com/v1", "Widget", namespaces=HERE)
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=HERE)
SECRET = Kind("v1", "Secret", namespaces=HERE)
UNSERVED = Kind("example.com/v1", "Policy")

app = App()


def child(kind, key, name, **parts):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": key.namespace}, **parts}


@app.controller(WIDGET, owns=[CONFIG_MAP, SECRET], reads=[UNSERVED])
def widget(ctx, key):
    if (obj := ctx.get(WIDGET, key)) is None:
        return None
    match key.name.partition("-")[0]:
        case "broken":
            raise ValueError(obj["metadata"]["annotations"]["error"])
        case "indiscreet":
            raise ValueError(f"the login {ctx.get(SECRET, 'login')['data']['password']} is wrong")
        case "parked":
            ctx.list(UNSERVED)
        case "hasty":
            return Requeue(after=0.01)
        case "restless":  # a new password each time, whose line break the server drops
            password = base64.encodebytes(f"hush{uuid.uuid4()}".encode()).decode()
            ctx.apply(child("Secret", key, key.name, data={"password": password}), owner=obj)
        case "destructive":
            ctx.delete(child("ConfigMap", key, "precious"))
        case "tug":
            ctx.apply(child("ConfigMap", key, "rope", data={"side": key.name}), force=True)
        case "onlooker":
            seen = (
                {"rope": rope["metadata"]["resourceVersion"]} if (rope := ctx.get(CONFIG_MAP, "rope")) else {}
            )
            ctx.apply(child("ConfigMap", key, key.name, data=seen), owner=obj)
        case _:
            ctx.apply(child("ConfigMap", key, key.name, data={"size": str(obj["spec"]["size"])}), owner=obj)
    return None
