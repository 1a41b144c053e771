"""One replica of the webhook: its server, and the upkeep of what that needs."""

import logging
import os
import socket
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import structlog

from ..fleet.registration.background_tasks import BackgroundTasks
from ..installation.webhooks.configurations import Configurations
from ..kube.client import KubeClient
from ..logs import repeats
from ..model.names import digest
from ..settings import Settings
from ..store.membership.webhook_replicas import WebhookReplica
from ..store.workqueue.dispatch_gates import REGISTRATION, DispatchGates
from .addresses import caller_of, host_of
from .exemptions import spared_namespaces
from .handling.reviewer import Reviewer
from .registrar import Keys, Registrar
from .server import Server
from .sources import Sources
from .tls.certificates import Certificate, Presenter, found_in, issued_by
from .tls.keyring import Keyring

KEY_POLL = 1.0

log = structlog.get_logger()


class Replica:
    """It serves from the moment that it is made, which needs the home cluster and no Redis."""

    def __init__(
        self, settings: Settings, sources: Sources, reviewer: Reviewer, listener: socket.socket
    ) -> None:
        self._settings = settings
        self._sources = sources
        self._host = host_of(settings.webhook_url)
        self._tasks = BackgroundTasks(4, lambda: None)
        self._peers: list[WebhookReplica] = []  # oldest first, and itself among them
        self._registers = False
        configurations = Configurations(sources.connections.home, settings, settings.installation)
        self.registrar = Registrar(sources, settings, configurations)
        # Like the Leases, the Secret is written even if --only-cluster leaves the home cluster out.
        self._keyring = Keyring(KubeClient(sources.connections.home.access), configurations)
        self._keyring.open()
        self._presenter = Presenter(self._offered())
        self._me = WebhookReplica(
            id=f"webhook-{uuid.uuid4().hex[:8]}@{socket.gethostname()}",
            host=socket.gethostname(),
            pid=os.getpid(),
            started=time.time(),
            handlers=[f"{phase}/{id}" for phase, id in sources.registry.handlers],
        )
        self.server = Server(
            listener,
            lambda: self._presenter.current.context,
            lambda path: caller_of(path, self._keyring.authorities),
            reviewer.review,
        )
        spared = spared_namespaces(settings, at_home=True)
        log.info("webhook started", id=self._me.id, handlers=self._me.handlers, not_asked_about=spared)

    @property
    def is_trusted(self) -> bool:
        """False while only the older replicas' certificates are known to the clusters."""
        anchor = self._presenter.current.anchor
        older = [one for one in self._peers if one.started < self._me.started]
        return not older or digest(anchor) in self._trusted or any(anchor in one.anchors for one in older)

    @property
    def _trusted(self) -> Sequence[str]:
        return self._peers[0].trusted if self._peers else ()

    def follow_keys(self) -> None:
        """It needs no Redis, and does not wait for the home cluster."""
        tend = partial(self._keyring.refresh, tend=self._registers, in_force=self.registrar.in_force)
        for step, work, complaint in (
            ("keyring", tend, "the webhook's Secret cannot be read or kept"),
            ("certificate", self._follow_certificate, "the webhook keeps its certificate"),
        ):
            if (result := self._tasks.ask("", step, None, work, every=KEY_POLL)) and result.error:
                repeats.log(str(result.error), logging.WARNING, complaint, error=str(result.error))

    def _follow_certificate(self) -> None:
        self._presenter.follow(self._offered(), self._trusted)

    def exchange(self) -> None:
        """Tell the other replicas of this one and, if it is the oldest, register. Raises StoreUnavailable.

        So clusters ask for a new handler only once no replica is left that would let its requests pass.
        """
        store, directory, registrar = self._sources.store, self._sources.directory, self.registrar
        self._registers = False
        directory.refresh()
        self._peers = store.webhook_replicas.beat(
            replace(
                self._me,
                authorities=[one.name for one in self._keyring.authorities],
                anchors=self._presenter.anchors,
                trusted=registrar.trusted,
                registered=registrar.registered,
                problems=registrar.problems,
            )
        )
        if self._peers[0].id != self._me.id or REGISTRATION in DispatchGates(store.connection).ceded():
            registrar.stand_down()
        elif self._sources.home in directory.listing.watched:  # Otherwise the list of clusters may be old.
            self._registers = True
            registrar.step(self._keys())

    def leave(self) -> None:
        """From here on another replica registers."""
        self.registrar.stand_down()
        self._sources.store.webhook_replicas.leave(self._me.id)

    def _offered(self) -> list[Certificate]:
        if folder := self._settings.webhook_cert_dir:
            return [found_in(folder, self._host)]
        return [issued_by(one, self._host) for one in self._keyring.authorities]

    def _keys(self) -> Keys:
        """Any replica may get any request, so clusters get a token that all accept, and trust all."""
        own = self._keyring.authorities
        shared = [one for one in own if all(one.name in peer.authorities for peer in self._peers)]
        anchors = {anchor for peer in self._peers for anchor in peer.anchors}
        return Keys((shared or own)[-1], tuple(sorted(anchors)))
