"""Which fields a server's refusal or warning is about, and what is wrong with them."""

import re
from collections.abc import Iterator

from ..model.objects import Object

WEBHOOK_FAILURE = "failed calling webhook"  # in a server's words
# A server quotes the URL of a webhook that it cannot reach, and that of our own ends in a token.
_WEBHOOK_TOKEN = re.compile(rb"(?<=/)[0-9a-f]{40}(?=\?timeout=)")
_UNKNOWN = re.compile(r'unknown field "((?:[^"\\]|\\.)+)"')
_UNDECLARED = re.compile(r"\.(\S+): field not declared in schema")  # an apply's words for an unknown field
_MISTYPED = re.compile(r"(?:^|: |\n +)\.([-\w./]+): expected (string|numeric|boolean|list|map)")
_MANAGER = re.compile(r'conflict with "((?:[^"\\]|\\.)*)"')
# Brackets in a field's path can quote a value, so they are blanked unless they contain a valid key.
_QUOTED = re.compile(r"\[(?![-\w.]{1,253}\]).*\]", re.DOTALL | re.ASCII)
_BY_REASON = {
    "NamespaceTerminating": "is being deleted",
    "FieldValueRequired": "is required",
    "FieldValueDuplicate": "has a duplicate value",
    "FieldValueNotSupported": "has an unsupported value",
    "FieldValueNotFound": "names what does not exist",
    "FieldValueForbidden": "is forbidden",
    "FieldValueTooLong": "is too long",
    "FieldValueTooMany": "has too many items",
    "FieldValueTypeInvalid": "has the wrong type",
}
# A cause's own message can quote the value anywhere, so only these fixed words are passed on.
_BY_WORDS = {
    "field is immutable when `immutable` is set": "is immutable, since `immutable` is set",
    "immutable": "is immutable",
    "a valid config key must consist of": "may have only letters, digits, '-', '_' and '.' in its key",
    "RFC 1123": "is not a valid name",
    "in body should match": "does not match its pattern",
    "in body should be at least": "is too short",
    "in body should be greater": "is too small",
    "in body should be less": "is too large",
    "invalid character": "is not valid JSON",
}


def without_webhook_token(refusal: bytes) -> bytes:
    return _WEBHOOK_TOKEN.sub(b"[redacted]", refusal)


def warning_text(header: bytes) -> str:
    return header.decode(errors="replace").partition('"')[2].removesuffix('"').replace('\\"', '"')


def unknown_fields(text: str) -> list[str]:
    return [*_UNKNOWN.findall(text), *_UNDECLARED.findall(text)]


def conflicting_managers(status: Object) -> frozenset[str]:
    return frozenset(filter(None, map(_manager_in, _causes(status))))


def without_values(status: Object) -> Iterator[str]:
    """Each faulty field with its fault, in words that cannot contain any of the object's values."""
    for cause in _causes(status):
        if field := _QUOTED.sub("[...]", str(cause.get("field") or "")).lstrip("."):
            yield f"{field} {_fault(cause)}"
    message = str(status.get("message") or "")
    yield from (f"{_QUOTED.sub('[...]', field)} is not in the schema" for field in unknown_fields(message))
    yield from (f"{field} must be of type {wanted}" for field, wanted in _MISTYPED.findall(message))
    match status:
        case {"code": 404, "details": {"kind": "namespaces"}}:
            yield "its namespace does not exist"
    if WEBHOOK_FAILURE in message:
        yield WEBHOOK_FAILURE
    if "illegal base64 data" in message:
        yield "a value is not in base64"


def _causes(status: Object) -> list[Object]:
    match status:
        case {"details": {"causes": list(causes)}}:
            return [cause for cause in causes if isinstance(cause, dict)]
    return []


def _manager_in(cause: Object) -> str:
    found = _MANAGER.match(str(cause.get("message")))
    return found[1] if found and cause.get("reason") == "FieldManagerConflict" else ""


def _fault(cause: Object) -> str:
    if manager := _manager_in(cause):
        return f'belongs to the field manager "{manager}"'
    known = (fault for words, fault in _BY_WORDS.items() if words in str(cause.get("message")))
    return next(known, _BY_REASON.get(str(cause.get("reason")), "has an invalid value"))
