"""Requests that another library has composed: what each is about, and whether it can change anything."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

import orjson
import yaml

from ..model.errors import ApiError, UsageError
from ..model.kinds import Kind
from ..model.objects import Object
from .auth.access import is_header_safe
from .causes import without_webhook_token
from .discovery import StrayNotFound
from .failures import refusal, status_of
from .http.http1 import Reply
from .http.transport import Request

JSON = "application/json"

_RESOURCE_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[a-z0-9.-]+))/(?P<version>[a-z][a-z0-9]*)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:status|finalize)/?$))?"
    r"/(?P<plural>[a-z][-a-z0-9]*)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+)(?P<rest>/.*)?)?)?/?",
    re.DOTALL,
)
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")  # They answer a POST, and store nothing.


@dataclass(frozen=True, repr=False, kw_only=True)
class RawRequest:
    """One request. `path` is decoded, and the fields from `api_version` on are empty where it lacks them.

    `kind` is what discovery says of `plural`, and is filled in by whoever can ask.
    """

    method: str
    path: str
    query: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    api_version: str = ""
    plural: str = ""
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    kind: Kind | None = None

    @classmethod
    def parse(cls, method: str, target: str, body: bytes | None, content_type: str, accept: str) -> Self:
        """`target` is a URL's path and query."""
        quoted, _, query = target.partition("?")
        path = unquote(quoted)  # A server decodes %2F before it routes.
        found = _RESOURCE_PATH.fullmatch(path)
        parts = found.groupdict("") if found else dict.fromkeys(_RESOURCE_PATH.groupindex, "")
        # With an empty name, a delete would be one of the whole collection.
        routed = path.removesuffix(parts["rest"]) if parts["rest"] else path
        steps = routed.removesuffix("/" if method == "GET" or parts["subresource"] else "").split("/")
        if steps[0] or "" in steps[1:] or {".", ".."} & set(path.split("/")):
            raise UsageError(f"{method} {path!r} has an empty name or namespace, or one of '.' and '..'")
        if not is_header_safe(content_type + accept):
            raise UsageError("Content-Type or Accept has characters that an HTTP header cannot carry")
        return cls(
            method=method,
            path=path,
            query=tuple(parse_qsl(query, keep_blank_values=True)),
            body=body,
            content_type=content_type,
            accept=accept,
            api_version=f"{parts['group']}/{parts['version']}".lstrip("/"),
            plural=parts["plural"],
            namespace=parts["namespace"],
            name=parts["name"],
            subresource=parts["subresource"],
        )._with_one_dry_run()

    def _with_one_dry_run(self) -> Self:
        """A server ignores the query of a delete that has a body, and so would really delete."""
        if not (self.method == "DELETE" and self.body and self.is_about_objects):
            return self
        if not isinstance(options := self.document, dict):
            raise UsageError(f"the body of {self} must be DeleteOptions")
        if not (self.option("dryRun") or options.get("dryRun")):
            return self
        body = orjson.dumps(options | {"dryRun": ["All"]})
        return replace(self.with_default("dryRun", "All"), body=body, content_type=JSON)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    def option(self, name: str) -> str:
        return next((value for one, value in self.query if one == name), "")

    def has_flag(self, name: str) -> bool:
        return any(one == name and value.lower() not in ("0", "false") for one, value in self.query)

    def with_default(self, name: str, value: str) -> Self:
        others = tuple(pair for pair in self.query if pair[0] != name)
        return self if self.option(name) else replace(self, query=(*others, (name, value)))

    @cached_property
    def document(self) -> Any:
        """The body, parsed. An apply may come as YAML."""
        try:
            try:
                return orjson.loads(self.body or b"{}")
            except orjson.JSONDecodeError:
                return orjson.loads(orjson.dumps(yaml.load(self.body or b"", yaml.CSafeLoader)))
        except (yaml.YAMLError, orjson.JSONEncodeError):
            pass  # The parsers' errors hold the body, so nothing may be chained to them.
        raise UsageError(f"the body of {self} is neither JSON nor YAML")

    @property
    def object_name(self) -> str:
        """A create has it in its body, unless the server is to choose it."""
        return self.name or (name_in(self.document) if self.is_about_objects else "")

    @property
    def is_review(self) -> bool:
        return self.api_version.partition("/")[0] in _REVIEW_GROUPS

    @property
    def is_about_objects(self) -> bool:
        """Whether it reads or writes stored objects, and is answered with them."""
        return bool(self.plural) and self.subresource in ("", "status") and not self.is_review

    @property
    def may_change_something(self) -> bool:
        if self.subresource == "proxy":  # The program behind it may act on any method, and has no dry run.
            return True
        is_dry_run = bool(self.plural) and self.option("dryRun") == "All"
        return not (self.method == "GET" or self.is_review or is_dry_run)

    def for_transport(self) -> Request:
        target = quote(self.path, safe="/:") + (f"?{urlencode(self.query)}" if self.query else "")
        return Request(self.method, target, self.body, self.content_type, self.accept)


class Refused(ApiError):
    """A refusal of a RawRequest, whose `reply` is for the library that composed it."""

    def __init__(self, subject: object, reply: Reply) -> None:
        error = refusal(status_of(reply.code, reply.body), str(subject))
        super().__init__(str(error), code=error.code, reason=error.reason)
        self.reply = replace(reply, body=without_webhook_token(reply.body))


def name_in(obj: object) -> str:
    match obj:
        case {"metadata": {"name": str(name)}}:
            return name
    return ""


def json_reply(document: Object, code: int = 200) -> Reply:
    return Reply(code, orjson.dumps(document), None, content_type=JSON)


def list_reply(kind: Kind, items: list[Object]) -> Reply:
    head = {"apiVersion": kind.api_version, "kind": f"{kind.kind}List", "metadata": {}}
    return json_reply({**head, "items": items})


def reply_for(error: ApiError) -> Reply:
    """The server's own reply if the error has kept that, and otherwise a Status with the error's words."""
    if isinstance(error, Refused):
        return error.reply
    # The caller would take any 404 for an absence.
    code, reason = (502, "BadGateway") if isinstance(error, StrayNotFound) else (error.code, error.reason)
    status = {"status": "Failure", "message": str(error), "reason": reason, "code": code or 500}
    return json_reply({"apiVersion": "v1", "kind": "Status", "metadata": {}, **status}, code or 500)
