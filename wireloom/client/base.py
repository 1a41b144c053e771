"""The reads and writes that a reconciler and a Client have in common, on dicts or on Resources."""

import builtins
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

from ..kube.auth.credentials import secrets_of
from ..kube.config import export
from ..kube.config.private_file import private_file
from ..kube.pods.pod import Pod
from ..kube.protocol import KubeApi
from ..model import selectors
from ..model.errors import InvalidObject, UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object, Patch, key_of
from ..model.typed.conditions import Condition
from ..model.typed.models import Model, to_json
from ..model.typed.official import OfficialModel, is_model
from ..model.typed.resources import KindLike, ObjectLike, R, Resource, as_kind, as_object, typed
from . import passthrough
from .backend import ClusterBackend
from .events import record_event
from .indexes import Index, IndexQuery
from .writer import Writer

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

Untyped = Object | OfficialModel  # A write of either returns a dict.
Change = Patch | Model | OfficialModel
Status = Object | Model | OfficialModel | None
Owner = ObjectLike | None
Labels = str | Mapping[str, str] | None
SetAside = MutableMapping[Key, InvalidObject] | None

POD = Kind("v1", "Pod")
_LONGEST_USE_OF_KUBECONFIG = 3600.0  # A plugin is run again unless its last token lasts this long.


class ClientBase:
    """The calls of `Context` and `Client`. They check their arguments, and type their results."""

    def __init__(self, backend: ClusterBackend) -> None:
        self._backend = backend
        self._writer = Writer(backend)

    @overload
    def get(
        self, kind: Kind, key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> Object | None: ...

    @overload
    def get(
        self, kind: type[R], key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> R | None: ...

    def get(self, kind: KindLike, key: Key | str, *, namespace: str | None = None, live: bool = False) -> Any:
        """The object, or None if it really is absent. One that fails its model raises InvalidObject.

        In a run, a bare name is looked for in the key's namespace.
        """
        backend = self._backend
        if not isinstance(key, Key):
            key = Key(backend.name, backend.namespace if namespace is None else namespace, key)
        elif namespace is not None:
            raise UsageError("a Key has its own namespace: pass a name with namespace=")
        else:
            backend = self._backend_of(as_kind(kind, where="reading"), key)
        obj = backend.get(as_kind(kind, where="reading"), key.namespace, key.name, live=live)
        return obj and checked(backend, kind, obj)

    def _backend_of(self, kind: Kind, key: Key) -> ClusterBackend:
        """Raises if the key is of another cluster."""
        return self._backend

    def _backend_with(self, obj: Object) -> ClusterBackend:
        """That of the cluster from which the object was read."""
        return self._backend

    @overload
    def list(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: IndexQuery = None,
        live: bool = False,
        set_aside: SetAside = None,
    ) -> builtins.list[Object]: ...

    @overload
    def list(
        self,
        kind: type[R],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: IndexQuery = None,
        live: bool = False,
        set_aside: SetAside = None,
    ) -> builtins.list[R]: ...

    def list(
        self,
        kind: KindLike,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: IndexQuery = None,
        live: bool = False,
        set_aside: SetAside = None,
    ) -> builtins.list[Any]:
        """The matches in order of namespace and name.

        One that fails its model raises InvalidObject, unless `set_aside` is a dict to put it in by its key.
        """
        if index is not None and not (isinstance(index, tuple) and len(index) == 2):
            raise UsageError('index= takes an index and a value, as in index=(by_node, "node-1")')
        selector = selectors.selector_text(labels)
        found = self._backend.select(
            as_kind(kind, where="reading"), namespace or None, selector, index, live=live
        )
        return [*valid_matches(((self._backend, obj) for obj in found), kind, index, set_aside).values()]

    def has(self, kind: KindLike) -> bool:
        """Whether the cluster serves the kind."""
        return self._backend.has(as_kind(kind, where="has"))

    @overload
    def apply(
        self,
        manifest: Untyped,
        *,
        owner: Owner = None,
        adopt: bool = False,
        force: bool = False,
        supersede: Sequence[str] = (),
    ) -> Object: ...

    @overload
    def apply(
        self,
        manifest: R,
        *,
        owner: Owner = None,
        adopt: bool = False,
        force: bool = False,
        supersede: Sequence[str] = (),
    ) -> R: ...

    def apply(
        self,
        manifest: ObjectLike,
        *,
        owner: Owner = None,
        adopt: bool = False,
        force: bool = False,
        supersede: Sequence[str] = (),
    ) -> Any:
        """Server-side apply, unless the body is that of last time and its fields have not drifted since.

        An existing object that is not `owner`'s raises AlreadyExists, unless `adopt`. A field that another
        manager has set to another value raises Conflict, unless `force`. The fields of the managers in
        `supersede` become ours, so those that the manifest leaves out go.
        """
        stored = self._writer.apply(
            as_object(manifest), checked_owner(owner), adopt=adopt, force=force, supersede=supersede
        )
        return _like(manifest, stored)

    @overload
    def dry_run(
        self, manifest: Untyped, *, owner: Owner = None, force: bool = False, supersede: Sequence[str] = ()
    ) -> Object: ...

    @overload
    def dry_run(
        self, manifest: R, *, owner: Owner = None, force: bool = False, supersede: Sequence[str] = ()
    ) -> R: ...

    def dry_run(
        self,
        manifest: ObjectLike,
        *,
        owner: Owner = None,
        force: bool = False,
        supersede: Sequence[str] = (),
    ) -> Any:
        """What the server would store for this `apply`, with its defaults, or its refusal."""
        stored = self._writer.dry_run(
            as_object(manifest), checked_owner(owner), force=force, supersede=supersede
        )
        return _like(manifest, stored)

    @overload
    def create(self, manifest: Untyped, *, owner: Owner = None, allow_loss: bool = False) -> Object: ...

    @overload
    def create(self, manifest: R, *, owner: Owner = None, allow_loss: bool = False) -> R: ...

    def create(self, manifest: ObjectLike, *, owner: Owner = None, allow_loss: bool = False) -> Any:
        """A field that the kind's schema lacks is refused, or with `allow_loss` left out."""
        return _like(
            manifest, self._writer.create(as_object(manifest), checked_owner(owner), allow_loss=allow_loss)
        )

    @overload
    def patch(
        self, obj: Untyped, patch: Change, *, version: str = "", allow_loss: bool = False
    ) -> Object: ...

    @overload
    def patch(self, obj: R, patch: Change, *, version: str = "", allow_loss: bool = False) -> R: ...

    def patch(self, obj: ObjectLike, patch: Change, *, version: str = "", allow_loss: bool = False) -> Any:
        """Merge a dict or model into `obj`, or carry out a list of JSON Patch operations.

        Raises Conflict if the object has been replaced or, given a `version`, is no longer at that one.
        Raises FieldsDropped if the server has stored only a part of the patch, unless `allow_loss`.
        """
        stored = self._writer.patch(as_object(obj), patch, version=version, allow_loss=bool(allow_loss))
        return _like(obj, stored)

    @overload
    def patch_status(
        self,
        obj: Untyped,
        status: Status = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
        allow_loss: bool = False,
    ) -> Object: ...

    @overload
    def patch_status(
        self,
        obj: R,
        status: Status = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
        allow_loss: bool = False,
    ) -> R: ...

    def patch_status(
        self,
        obj: ObjectLike,
        status: Status = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
        allow_loss: bool = False,
    ) -> Any:
        """Merge `status` into the object's status, and set `conditions` beside those of other types.

        Raises FieldsDropped if the server has stored only a part of that, unless `allow_loss`.
        """
        if not (_is_status(status) or (status is None and conditions)):
            raise UsageError(
                "patch_status takes what to write, as in patch_status(obj, obj.status), or conditions="
            )
        fields = {} if status is None else status
        stored = self._writer.patch_status(
            as_object(obj), fields, conditions, version=version, allow_loss=bool(allow_loss)
        )
        return _like(obj, stored)

    def delete(
        self,
        obj: ObjectLike,
        *,
        version: str = "",
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None:
        """An object that is already gone, or going, is no error."""
        self._writer.delete(as_object(obj), version=version, propagation=propagation, counted=True)

    def event(self, obj: ObjectLike, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an Event on `obj`, unless the key's last run recorded the same or it has had too many."""
        subject = as_object(obj)
        record_event(self._backend_with(subject), subject, reason, message, warning=warning)

    def log(
        self,
        pod: ObjectLike,
        *,
        container: str = "",
        tail_lines: int | None = None,
        previous: bool = False,
    ) -> str:
        """A container's output so far."""
        target = self._pod(pod, "log")
        return self._backend.call(
            lambda api, timeout: api.log(
                target.namespace,
                target.name,
                container=container,
                tail_lines=tail_lines,
                previous=previous,
                timeout=timeout,
            )
        )

    def exec(
        self,
        pod: ObjectLike,
        command: Sequence[str],
        *,
        container: str = "",
        stdin: bytes = b"",
        timeout: float | None = None,
        check: bool = True,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command in a container, with no shell, and capture its output.

        Raises subprocess.CalledProcessError if it fails, unless `check` is off, and subprocess.TimeoutExpired
        after `timeout` seconds (by default, those of any call) or at the end of the run's time.
        """
        from ..kube.pods.commands import run_command  # aiohttp is slow to import

        words = checked_command(command)
        if not isinstance(stdin, bytes):
            raise UsageError("stdin= takes bytes: encode the text")
        check_seconds(timeout)
        target, left = self._pod(pod, "exec"), self._backend.deadline - time.monotonic()
        done = self._backend.call(
            lambda api, usual: run_command(
                api.for_streams(),
                target,
                words,
                container=container,
                stdin=stdin,
                timeout=usual,
                limit=min(timeout or usual, left),
            )
        )
        if check:
            done.check_returncode()
        return done

    @contextmanager
    def port_forward(self, pod: ObjectLike, port: int) -> Iterator[socket.socket]:
        """A socket that is connected to a TCP port on the Pod's loopback, until the block or the run ends.

        If nothing listens there or the connection breaks, the stream ends and leaving the block says why.
        """
        from ..kube.pods.port_forward import Tunnel  # aiohttp is slow to import

        if type(port) is not int or not 0 < port < 65536:
            raise UsageError(f"{port!r} is not a port: give a number from 1 to 65535")
        target, deadline = self._pod(pod, "portforward"), self._backend.deadline
        tunnel = self._backend.call(
            lambda api, usual: Tunnel(api.for_streams(), target, port, timeout=usual, deadline=deadline)
        )
        with tunnel.use() as connection:
            yield connection

    def api_client(self) -> "ApiClient":
        """A client for the official `kubernetes` package, as in `CoreV1Api(ctx.api_client())`.

        Its requests are limited like any other call here. Its reads are live, and are not tracked.
        """
        from ..kube.official_client import RoutedApiClient  # kubernetes is slow to import

        return RoutedApiClient(self._backend.identity, partial(passthrough.send, self._backend))

    @contextmanager
    def kubeconfig(self) -> Iterator[str]:
        """The path of a private kubeconfig for another program, such as helm, until the block ends.

        Nothing limits what is done with it, so `plan`, `--read-only` and `--only-cluster` refuse it.
        """
        backend = self._backend
        backend.require_real_writes("kubeconfig")
        needed = min(backend.deadline - time.monotonic(), _LONGEST_USE_OF_KUBECONFIG)

        def compose(api: KubeApi, timeout: float) -> str:
            client = api.for_streams()
            grant = client.authenticator.get(timeout, lasting=needed).grant
            backend.hide(secrets_of(client.access, grant))
            return export.kubeconfig_of(client.access, grant, backend.namespace or "default")

        with private_file(backend.call(compose).encode()) as path:
            yield path

    def _pod(self, pod: ObjectLike, subresource: str) -> Pod:
        match as_object(pod) if isinstance(pod, dict | Resource) or is_model(pod) else None:
            case {"metadata": {"namespace": namespace, "name": name} as metadata} as obj if (
                obj.get("kind", "Pod") == "Pod"
            ):
                self._backend.permit(POD, [], subresource, namespace, name)
                return Pod(namespace, name, metadata.get("uid") or "")
        raise UsageError(f"{subresource} takes a Pod, as get returns it, with its namespace and name")


def checked_command(command: Sequence[str]) -> list[str]:
    words = [] if isinstance(command, str) else [*command]
    if not words or not all(isinstance(word, str) for word in words):
        raise UsageError('a command is a list of strings, like ["sh", "-c", "ls /etc"]')
    return words


def check_seconds(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        raise UsageError(f"timeout={timeout!r} is not a positive number of seconds")


def checked(backend: ClusterBackend, kind: KindLike, obj: Object) -> Any:
    """`obj` as its model, if the kind has one. If it fails that, whoever wrote it is told."""
    try:
        return typed(kind, obj)
    except InvalidObject as error:
        _report_invalid(backend, error)
        raise


def _report_invalid(backend: ClusterBackend, error: InvalidObject) -> None:
    record_event(backend, error.obj, "Invalid", str(error), warning=True)


def check_set_aside(set_aside: object) -> None:
    if not isinstance(set_aside, MutableMapping | None):
        raise UsageError("set_aside= takes a dict, which is given each invalid object's key and error")


def valid_matches(
    found: Iterable[tuple[ClusterBackend, Object]],
    kind: KindLike,
    query: IndexQuery,
    set_aside: SetAside,
) -> dict[Key, Any]:
    """The objects as their model. Each invalid one gets its Event, also if an earlier one fails the read."""
    check_set_aside(set_aside)
    valid: dict[Key, Any] = {}
    invalid: dict[Key, InvalidObject] = {}
    for backend, obj in found:
        try:
            if (model := _if_found(kind, obj, *query) if query else typed(kind, obj)) is not None:
                valid[key_of(backend.name, obj)] = model
        except InvalidObject as error:
            _report_invalid(backend, error)
            invalid[key_of(backend.name, obj)] = error
    if set_aside is not None:
        set_aside.update(invalid)
    elif invalid:
        raise next(iter(invalid.values()))
    return valid


def _if_found(kind: KindLike, obj: Object, index: Index[Any], value: str) -> Any:
    """`obj` as `kind`, or None unless the index gives it `value`.

    A live list is not narrowed by the index, and a cache also returns each object that it took for invalid.
    """
    indexed = typed(index._declared, obj)
    if not index._gives(obj, indexed, value):
        return None
    return indexed if kind is index._declared else typed(kind, obj)


def _like(given: ObjectLike, result: Object) -> Any:
    return typed(type(given), result)


def _is_status(given: object) -> bool:
    """False for a whole object, which would be written below its own status."""
    if is_model(given):
        return "metadata" not in given.attribute_map
    return isinstance(given, dict | Model) and not isinstance(given, Resource)


def checked_owner(owner: Owner) -> Object | None:
    if owner is None:
        return None
    # The rest of an owner is never needed, and can be large.
    obj = (
        owner._type_fields() | {"metadata": to_json(owner.metadata, keep_nulls=False)}
        if isinstance(owner, Resource)
        else as_object(owner)
    )
    if not obj.get("metadata", {}).get("uid"):
        raise UsageError("owner= needs an object that exists: pass one that was read or written")
    return obj
