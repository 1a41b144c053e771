"""The controllers, and what each may touch. `wireloom rbac pxe` follows from this."""

from functools import partial

from wireloom import App, Write

from . import admission
from .controllers import migration, provisioner, scaler
from .dnsmasq import DnsHosts
from .indexes import Indexes
from .resources import (
    DHCP_SERVER,
    FILE_SERVER,
    NODE,
    PXE,
    SCRIPTS,
    SERVER_CONFIG,
    SHARED_OPTIONS,
    IENode,
    Site,
)
from .settings import Settings

_RESYNC = 300


def app(settings: Settings) -> App:
    """Network-boot each PXE's machine until it has joined its cluster."""
    site = Site.of(settings.pxe_namespace)
    installation = site.config_maps, site.deployments, site.shared_options
    write_scripts = Write(site.secrets, verbs=["create", "patch"], names=[SCRIPTS])

    app = App()
    indexes = Indexes.of(app, site)
    admission.declare(app, site, indexes)
    machines = app.controller(
        PXE,
        name="pxe-provisioner",
        owns=[site.hosts, site.options],
        reads=[IENode, NODE, site.secrets, *installation],
        writes=[write_scripts],
        resync=_RESYNC,
    )(partial(provisioner.reconcile, site, indexes))
    machines.finalizer(provisioner.FINALIZER)(partial(provisioner.clean, site))

    app.controller(
        singleton="cluster",
        name="pxe-scaler",
        reads=[PXE, site.secrets, *installation],
        writes=[
            Write(site.secrets, verbs=["patch"], names=[SCRIPTS]),
            Write(site.config_maps, verbs=["patch"], names=[SERVER_CONFIG]),
            Write(site.deployments, verbs=["patch"], names=[DHCP_SERVER, FILE_SERVER]),
            Write(site.shared_options, names=[SHARED_OPTIONS]),
            Write(DnsHosts.narrowed(namespaces=[site.namespace]), verbs=[]),  # so that its CRD is printed
        ],
        resync=_RESYNC,
    )(partial(scaler.reconcile, site))
    app.controller(
        singleton="cluster",
        name="pxe-legacy",
        reads=[PXE, site.config_maps, site.deployments],
        writes=[
            Write(site.deployments, verbs=["delete"], names=[migration.OLD_SERVER]),
            Write(site.config_maps, verbs=["delete"], names=[migration.OLD_SERVER_CONFIG]),
        ],
    )(partial(migration.remove_old_server, site))
    app.controller(
        singleton="cluster",
        name="pxe-migration",
        reads=[PXE, site.config_maps, site.secrets, site.deployments],
        writes=[
            write_scripts,
            Write(site.config_maps, verbs=["patch"], names=[SCRIPTS]),
            Write(site.deployments, verbs=["patch"], names=[FILE_SERVER]),
        ],
    )(partial(migration.move_scripts, site))
    return app
