"""Names that Wireloom derives or puts on objects."""

import hashlib
from typing import Any

import orjson

DOMAIN = "wireloom.io"
RUN_NOW = f"{DOMAIN}/reconcile"  # an annotation: any new value runs the object's key


def digest(value: Any, length: int = 12) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:length]


def shorten(name: str, limit: int = 63) -> str:
    """`name` if it fits, else its start and a hash, so that two long names never collide."""
    if len(name) <= limit:
        return name
    suffix = digest(name)
    return f"{name[: limit - len(suffix) - 1].rstrip('-._')}-{suffix}"
