"""One stream of logs for Wireloom, its libraries and operators: text on a terminal, JSON elsewhere."""

import atexit
import json
import logging
import os
import sys
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

from .model.text import TRACEBACK_MARGIN, printable, printable_json, printable_lines

_CHATTY = ("celery", "kombu", "amqp", "redis", "urllib3", "asyncio", "tornado.access")
# The fields that we write or that structlog acts on, whether or not a given record has them.
_OUR_FIELDS = {
    *("controller", "event", "key", "level", "role", "timestamp"),
    *("exc_info", "exception", "logger", "logger_name", "stack", "stack_info"),
}
_RECORD_ATTRIBUTES = frozenset([*vars(logging.makeLogRecord({})), "asctime", "message"])
_IN_FULL = 3  # So many records of one cause are logged before the rest are counted.
_COUNT_INTERVAL = 10.0
_QUIET = 900.0  # A cause is new again after this long, which is well over the longest back-off.
_MOST_CAUSES = 1000


def configure(level: str, style: str, *, role: str) -> None:
    """Send structlog's and the standard library's records to stderr. A run adds controller and key."""
    readable = style == "text" or (style == "auto" and sys.stderr.isatty())
    threshold = logging.getLevelNamesMapping()[level.upper()]
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable),
        lambda _logger, _method, record: {**record, "role": role},
        structlog.processors.format_exc_info,  # plain, because richer tracebacks show local variables
    ]
    render = _text_renderer() if readable else _render_json
    structlog.configure(
        processors=[*enrich, render],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    foreign = [*enrich, _add_extra]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=foreign))
    logging.basicConfig(handlers=[handler], level=threshold, force=True)
    logging.captureWarnings(True)
    threading.excepthook = sys.unraisablehook = _log_uncaught  # Python's own hooks print an error's text raw.
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(threshold, logging.WARNING))


def _add_extra(_logger: object, _method: str, record: EventDict) -> EventDict:
    """Keep the `extra=` of a call to `logging`. A name that is taken gets the prefix `extra_`."""
    source: logging.LogRecord = record["_record"]
    if source.name.partition(".")[0] == "celery":  # Its extra repeats the message, with the task's arguments.
        return record
    for attribute, value in vars(source).items():
        if attribute not in _RECORD_ATTRIBUTES:
            name = str(attribute)
            while name in _OUR_FIELDS or name in record:
                name = f"extra_{name}"
            record[name] = value
    return record


def _log_uncaught(failure: Any) -> None:
    if failure.exc_type is not SystemExit:  # which is how a thread ends itself
        details = failure.exc_type, failure.exc_value, failure.exc_traceback
        logging.getLogger(__name__).error("an exception was not caught", exc_info=details)


def _render_json(_logger: object, _method: str, record: EventDict) -> str:
    try:
        text = orjson.dumps(record, default=_repr).decode()
    except TypeError:  # orjson refuses lone surrogates, huge numbers, circles and keys that are not text.
        text = "{" + ",".join(f"{_json(name)}:{_json(value)}" for name, value in record.items()) + "}"
    return printable_json(text)


def _json(value: object) -> str:
    """A value that JSON cannot hold is given as its `repr`, so that it costs the record no other field."""
    try:
        return json.dumps(value, default=_repr, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError):
        return json.dumps(_repr(value), ensure_ascii=False)


def _repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return object.__repr__(value)


def _text_renderer() -> Processor:
    console = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )

    def render(logger: object, method: str, record: EventDict) -> str:
        return console(
            logger, method, {printable(name): _shown(name, value) for name, value in record.items()}
        )

    return render


def _shown(name: str, value: object) -> object:
    """What to give the console renderer, which prints text and any `repr` as they are."""
    if name in ("exception", "stack") and value is not None:
        return TRACEBACK_MARGIN + printable_lines(str(value), TRACEBACK_MARGIN)
    if name == "event":
        return printable(str(value))
    return value if isinstance(value, str) and value.isprintable() else _Repr(value)


class _Repr:
    """Not a `str`, which the console renderer would quote and escape a second time."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __repr__(self) -> str:
        return printable(_repr(self._value))


@dataclass
class _Cause:
    level: int
    event: str
    seen: int = 0
    seen_at: float = 0
    unlogged: int = 0
    latest: dict[str, object] = field(default_factory=dict)


class Repeats:
    """Keeps a fault that many keys meet from flooding the log.

    The first few records of each cause are logged in full. The rest are counted, and a timer logs each count
    with the fields of the latest.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._causes: OrderedDict[object, _Cause] = OrderedDict()
        self._timer: threading.Timer | None = None

    def admit(self, identity: object, level: int, event: str, **fields: object) -> bool:
        """Whether the caller should log this record. If not, it has been counted."""
        with self._lock:
            now = time.monotonic()
            cause = self._causes.pop((event, identity), None) or _Cause(level, event)
            self._causes[event, identity] = cause
            if len(self._causes) > _MOST_CAUSES:
                _log_count(self._causes.popitem(last=False)[1])
            cause.seen = cause.seen + 1 if now - cause.seen_at < _QUIET else 1
            cause.seen_at = now
            if cause.seen <= _IN_FULL:
                return True
            cause.unlogged, cause.latest = cause.unlogged + 1, fields
            if not self._timer:
                self._timer = threading.Timer(_COUNT_INTERVAL, self.flush)
                self._timer.daemon = True
                self._timer.start()
            return False

    def log(self, identity: object, level: int, event: str, **fields: object) -> None:
        if self.admit(identity, level, event, **fields):
            structlog.get_logger().log(level, event, **fields)

    def flush(self) -> None:
        """Log the counts now. A process that is about to be killed, or to skip `atexit`, calls this."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            for cause in self._causes.values():
                _log_count(cause)


def _log_count(cause: _Cause) -> None:
    if cause.unlogged:
        event = f"{cause.event}: repeats are counted, and this is the latest"
        structlog.get_logger().log(cause.level, event, repeats=cause.unlogged, **cause.latest)
        cause.unlogged, cause.latest = 0, {}


repeats = Repeats()
atexit.register(repeats.flush)
os.register_at_fork(after_in_child=repeats.reset)
