"""The authorities that all replicas share, in a Secret at home."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress

import structlog

from ...installation.webhooks.configurations import OWNER, TIMEOUT, Configurations
from ...kube.client import KubeClient
from ...model.errors import AlreadyExists, Forbidden, NotFound, WireloomError
from ...model.names import DOMAIN
from ...model.objects import Object, namespace_manifest
from .authorities import Authority

_ENTRY = re.compile(r"authority-([0-9]{10}-[0-9a-f]+)\.pem")

log = structlog.get_logger()


class Keyring:
    """Each authority is applied by a field manager of its own, so replicas that add one at once lose none.

    A Secret that is deleted comes back with a new authority beside those in memory, which is a rotation.
    """

    def __init__(self, home: KubeClient, configurations: Configurations) -> None:
        self._home = home
        self._owner = configurations.owner
        self._where = configurations.secret
        self._title = f"the Secret {self._where[1]}/{self._where[2]}"
        self._uid = ""
        self.authorities: list[Authority] = []  # oldest first

    def open(self) -> None:
        """The Secret's namespace is made only after a 404, since few accounts may make one."""
        try:
            with suppress(NotFound):
                return self.refresh(tend=True)
            with suppress(AlreadyExists):
                self._home.create(namespace_manifest(self._where[1]), manager=DOMAIN, timeout=TIMEOUT)
            return self.refresh(tend=True)
        except Forbidden as error:
            advice = "apply what `wireloom rbac` prints, given the APPs and --webhook-url"
            raise WireloomError(f"{self._title} cannot be kept ({error}): {advice}") from None

    def refresh(self, *, tend: bool, in_force: str = "") -> None:
        """Read the Secret. With `tend`, also add an authority that is due and remove those that are spent.

        `in_force` names the authority whose tokens every cluster has, so that all older ones are spent.
        """
        secret = self._read()
        stored = self._authorities_in(secret)
        valid = [one for one in stored if not one.has_expired]
        if not (valid or tend):
            return
        is_replaced = not (secret and valid and secret["metadata"]["uid"] == self._uid)
        lost = [one for one in self.authorities if is_replaced and not (one.has_expired or one in valid)]
        is_due = tend and (not valid or valid[-1].needs_successor)
        newest = max((one.name for one in (*stored, *self.authorities)), default="")
        for one in [*lost, *([Authority.generate(after=newest)] if is_due else [])]:
            secret = self._add(one)
        if is_due:
            log.info("the webhook has a new certificate authority")
        if tend and (spent := [one for one in stored if one.has_expired or one.name < in_force]):
            secret = self._remove(spent)
        assert secret
        self.authorities = [one for one in self._authorities_in(secret) if not one.has_expired]
        self._uid = secret["metadata"]["uid"]

    def _read(self) -> Object | None:
        with suppress(NotFound):
            secret = self._home.get(*self._where, timeout=TIMEOUT)
            if OWNER not in (secret["metadata"].get("annotations") or {}):
                raise WireloomError(f"{self._title} is not the webhook's: give that Secret another name")
            return secret
        return None

    def _authorities_in(self, secret: Object | None) -> list[Authority]:
        """One that is in memory already is the very same object."""
        known, found = {one.pem: one for one in self.authorities}, []
        for entry, text in sorted(((secret or {}).get("data") or {}).items()):
            if named := _ENTRY.fullmatch(entry):
                try:
                    found.append(known.get(pem := base64.b64decode(text)) or Authority(named[1], pem))
                except (ValueError, TypeError):
                    raise WireloomError(f"{self._title} has a damaged {entry}: delete the Secret") from None
        return found

    def _add(self, authority: Authority) -> Object:
        kind, namespace, name = self._where
        secret = {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {"name": name, "namespace": namespace, "annotations": {OWNER: self._owner}},
            "data": {_entry_of(authority): base64.b64encode(authority.pem).decode()},
        }
        manager = f"{name}-{authority.name}"
        return self._home.apply(secret, manager=manager, force=True, sensitive=True, timeout=TIMEOUT)[0]

    def _remove(self, authorities: Iterable[Authority]) -> Object:
        patch = {"data": dict.fromkeys(map(_entry_of, authorities))}
        secret = self._home.patch(*self._where, patch, manager=self._where[2], timeout=TIMEOUT)
        log.info("the webhook's earlier certificate authority is retired")
        return secret


def _entry_of(authority: Authority) -> str:
    return f"authority-{authority.name}.pem"
