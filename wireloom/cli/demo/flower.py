"""The demo's Flower: where it is, and what its API says."""

import base64
import contextlib
import http.client
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import orjson

from ...local.ports import LOOPBACK, free_port


@dataclass(frozen=True)
class Flower:
    """The address and login that Flower is started with, and a client of its API."""

    port: int = field(default_factory=free_port)
    user: str = "demo"
    password: str = field(default_factory=lambda: secrets.token_hex(12), repr=False)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def login(self) -> str:
        return f"{self.user}:{self.password}"

    def is_up(self) -> bool:
        return self._get("/api/tasks?limit=1") is not None

    def reconciles_of(self, key: str) -> list[dict[str, Any]]:
        """The tasks that have run `key` with success."""
        tasks = self._get(f"/api/tasks?{urlencode({'search': key, 'state': 'SUCCESS'})}")
        return list(tasks.values()) if tasks else []

    def _get(self, path: str) -> Any:
        """None if there is no good answer. Not urllib, which would send the login to the user's proxy."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=5)
        headers = {"Authorization": f"Basic {base64.b64encode(self.login.encode()).decode()}"}
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            if response.status == http.HTTPStatus.OK:
                return orjson.loads(response.read())
        return None
