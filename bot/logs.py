"""Structured logs: one JSON object a line, the libraries' included, with secrets removed."""

import logging
import sys

import stamina
import structlog
from structlog.typing import EventDict, Processor

from bot.classify.redact import redact


def configure_logs(level: int = logging.INFO) -> None:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    output: list[Processor] = [_redact, structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[*common, *output],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler()
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=common, processors=[strip, *output]))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    stamina.instrumentation.set_on_retry_hooks([])  # its own hook would log the arguments of a retried call


def _redact(_: object, __: str, event: EventDict) -> EventDict:
    return {key: redact(value) if isinstance(value, str) else value for key, value in event.items()}
