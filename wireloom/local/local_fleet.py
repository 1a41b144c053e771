"""Several clusters on this machine."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from ..model.errors import UsageError
from .servers.apiserver import ApiServer
from .servers.etcd import Etcd


class LocalFleet:
    """An API server for each name, over one etcd, for the length of a `with` block.

    `fleet[name]` is one server, and iterating yields the servers. Each is given `extra_args`.
    """

    etcd: Etcd

    def __init__(self, names: Iterable[str], extra_args: Sequence[str] = ()) -> None:
        self.names = tuple(names)
        if isinstance(names, str) or len(set(self.names)) < len(self.names):
            raise UsageError(
                f'a fleet needs a list of different names, like ["mgmt", "edge1"]: got {names!r}'
            )
        self._extra_args = extra_args
        self._servers: dict[str, ApiServer] = {}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self.etcd = cleanup.enter_context(Etcd())
            for name in self.names:
                server = self._servers[name] = ApiServer(self.etcd, name, self._extra_args)
                cleanup.callback(server.close)
                server.launch()
            for server in self:
                server.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __getitem__(self, name: str) -> ApiServer:
        return self._servers[name]

    def __iter__(self) -> Iterator[ApiServer]:
        return iter(self._servers.values())

    def __len__(self) -> int:
        return len(self._servers)
