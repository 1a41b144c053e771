"""The controllers, and what each may touch. `wireloom rbac wiring` follows from this."""

import dataclasses
from functools import partial

from wireloom import HOME, App, Write

from ..apis.nephio import VXLAN_INDEX, Endpoint, Link, Node, NodeModel
from . import admission
from .controllers import departure, link, node, orphan
from .indexes import HOST, Indexes
from .resources import Port, VniClaim
from .settings import Settings

_CLAIMS = Write(Endpoint, verbs=[], subresources=["status"])


def app(settings: Settings) -> App:
    """Make a point-to-point Ethernet wire of each Link."""
    pools = dataclasses.replace(VXLAN_INDEX, namespaces=[settings.wiring_model_namespace])
    models = NodeModel.narrowed(namespaces=[settings.wiring_model_namespace])

    app = App()
    indexes = Indexes.of(app)
    admission.declare(app, settings)
    links = app.controller(
        Link,
        name="wiring-link",
        clusters=HOME,
        reads=[VniClaim, Port, Endpoint, Node, HOST, pools],
        writes=[VniClaim, Port, _CLAIMS],
    )(partial(link.reconcile, settings, indexes))
    links.finalizer(link.FINALIZER)(partial(link.clean, indexes))

    nodes = app.controller(Node, name="wiring-node", owns=[Endpoint], reads=[Port, models], writes=[Port])(
        partial(node.reconcile, settings, indexes)
    )
    nodes.finalizer(node.FINALIZER)(partial(node.clean, indexes))

    app.controller(
        VniClaim,
        name="wiring-orphan-vni",
        clusters=HOME,
        reads=[Link, Port, Endpoint],
        writes=[Write(VniClaim, verbs=["delete"]), Write(Port, verbs=["patch", "delete"]), _CLAIMS],
    )(partial(orphan.reconcile_claim, indexes))
    app.controller(
        Port,
        name="wiring-orphan-port",
        generation_only=True,
        reads=[VniClaim, Node, Endpoint],
        writes=[Write(Port, verbs=["delete"]), _CLAIMS],
    )(partial(orphan.reconcile_port, indexes))
    app.controller(
        singleton="departure",
        name="wiring-departure",
        reads=[Port, Endpoint],
        writes=[Write(Port, verbs=["delete"]), _CLAIMS],
    )(departure.reconcile)
    return app
