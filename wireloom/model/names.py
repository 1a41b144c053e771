"""Names that Wireloom derives or puts on objects."""

import hashlib
import re
from typing import Any

import orjson

DOMAIN = "wireloom.io"
RUN_NOW = f"{DOMAIN}/reconcile"  # an annotation: any new value runs the object's key
PROMOTE = f"{DOMAIN}/promote"  # an annotation: the edit of a fan-out object that is to skip its stages
STAGE_PREFIX = f"stage.{DOMAIN}/"


def digest(value: Any, length: int = 12) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:length]


def children_finalizer(controller: str) -> str:
    """The finalizer on an owner of children that Kubernetes cannot collect."""
    return f"{DOMAIN}/{shorten(f'{controller}-children'.lstrip('_'))}"


def is_children_finalizer(name: str) -> bool:
    """Whether it may be one. A long name has been cut, and ends in a hash."""
    domain, _, rest = name.partition("/")
    return domain == DOMAIN and (rest.endswith("-children") or bool(re.search("-[0-9a-f]{12}$", rest)))


def stage_annotation(controller: str) -> str:
    """The annotation that says how far the latest edit of a fan-out object has got."""
    return STAGE_PREFIX + (controller.strip("-_.") or digest(controller))


def shorten(name: str, limit: int = 63) -> str:
    """`name` if it fits, else its start and a hash, so that two long names never collide."""
    if len(name) <= limit:
        return name
    suffix = digest(name)
    return f"{name[: limit - len(suffix) - 1].rstrip('-._')}-{suffix}"
