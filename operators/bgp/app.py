"""The controllers, and what each may touch. `wireloom rbac bgp` follows from this."""

import dataclasses
from functools import partial

from wireloom import App, Kind, Write

from . import watches
from .controllers import host_endpoint, rack, racks
from .decisions import peers
from .resources import BGP_PEER, HOST_ENDPOINT, JOB, NODE, VALUE_LABEL, BgpPeerDiscovery, LabelDiscovery
from .settings import Settings


def app(settings: Settings) -> App:
    """Find each rack's routers, and make Calico peer with them."""
    here = [settings.namespace]  # BGPPeers are cluster-wide, so no other namespace may steer them.
    discoveries = LabelDiscovery.narrowed(namespaces=here)
    jobs = dataclasses.replace(JOB, namespaces=here)
    job_pods = Kind("v1", "Pod", namespaces=here, labels=VALUE_LABEL)
    rack_of_node = partial(watches.rack_by_label, settings.node_topology_label)

    app = App()
    app.controller(
        singleton="cluster",
        name="bgp-racks",
        reads=[discoveries, NODE, BGP_PEER],
        writes=[
            Write(discoveries, verbs=["create", "patch"], subresources=["status"]),
            Write(BGP_PEER, verbs=["delete"]),
        ],
    )(partial(racks.reconcile, settings))

    lookups = rack.Lookups(app.index(NODE)(rack_of_node), app.index(BGP_PEER)(peers.rack_of), job_pods)
    app.controller(
        BgpPeerDiscovery,
        name="bgp-rack",
        namespaces=here,
        watches=[
            (NODE, partial(watches.to_its_rack, settings, settings.node_topology_label)),
            (jobs, partial(watches.to_its_rack, settings, VALUE_LABEL)),
            (job_pods, partial(watches.to_its_rack, settings, VALUE_LABEL)),
            (discoveries, partial(watches.to_all_racks, settings)),
        ],
        reads=[BGP_PEER],
        writes=[
            Write(discoveries, verbs=[], subresources=["status", "finalizers"]),
            Write(jobs),
            Write(BGP_PEER),
        ],
        resync=settings.requeue_interval * 60,
    )(partial(rack.reconcile, settings, lookups))

    if settings.host_endpoint_interface:
        app.controller(
            HOST_ENDPOINT,
            name="bgp-host-endpoint",
            watches=[(NODE, host_endpoint.of_node)],
            # It deletes none, but OpenShift lets only those who may delete an object change its owners.
            writes=[Write(HOST_ENDPOINT, verbs=["create", "delete"])],
        )(partial(host_endpoint.reconcile, settings))
    return app
