"""One stream of logs for Wireloom, its libraries and operators: text on a terminal, JSON elsewhere."""

import logging
import sys

import orjson
import structlog
from structlog.typing import Processor

_CHATTY = ("celery", "kombu", "amqp", "redis", "urllib3", "asyncio", "tornado.access")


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
    render: Processor = (
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        if readable
        else lambda _logger, _method, record: orjson.dumps(record, default=repr).decode()
    )
    structlog.configure(
        processors=[*enrich, render],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=enrich))
    logging.basicConfig(handlers=[handler], level=threshold, force=True)
    logging.captureWarnings(True)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(threshold, logging.WARNING))
