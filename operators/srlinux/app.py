"""The controllers, and what each may touch. `wireloom rbac srlinux` follows from this."""

from functools import partial
from importlib.util import find_spec

from wireloom import App, UsageError, Write

from ..apis.srlinux.kinds import Srlinux
from ..kit import platforms
from . import admission
from .controllers import config, node
from .decisions import config_maps
from .resources import CONFIG_MAP, LICENCE_SECRET, POD
from .settings import Settings

_TIMEOUTS_IN_A_SESSION = 24  # two logins and ten commands, each as slow as it may be


def app(settings: Settings) -> App:
    """Run an SR Linux Pod for each Srlinux, and load its startup config."""
    if settings.uses_ssh and not find_spec("paramiko"):
        raise UsageError(f"--srlinux-reach={settings.srlinux_reach} needs: pip install 'wireloom[srlinux]'")
    app = App(rules=[platforms.use_constraint("privileged")])
    admission.declare(app)
    app.controller(
        Srlinux,
        name="srlinux-node",
        owns=[POD],
        reads=[CONFIG_MAP, LICENCE_SECRET],
        writes=[
            Write(CONFIG_MAP, verbs=["create", "patch"], names=list(config_maps.CONTENTS)),
            Write(LICENCE_SECRET, verbs=["create", "patch"]),
        ],
    )(partial(node.reconcile, settings))
    app.controller(
        Srlinux,
        name="srlinux-config",
        generation_only=True,
        reads=[POD, CONFIG_MAP],
        writes=[Write(POD, verbs=["patch"], subresources=["exec", "portforward"])],
        timeout=_TIMEOUTS_IN_A_SESSION * settings.srlinux_ssh_timeout,
    )(partial(config.reconcile, settings))
    return app
