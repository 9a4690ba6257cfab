"""Structured logs: one JSON object a line, the libraries' included, with secrets removed."""

import json
import logging

import stamina
import structlog
from structlog.stdlib import LoggerFactory, ProcessorFormatter
from structlog.typing import EventDict, Processor

from bot.classify.redact import redact

log = structlog.get_logger("bot")


def configure_logs(level: int = logging.INFO) -> None:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    # Through the standard library, which outlives a log that can't be written, as on a full disk.
    structlog.configure([*common, ProcessorFormatter.wrap_for_formatter], logger_factory=LoggerFactory())
    output: list[Processor] = [ProcessorFormatter.remove_processors_meta, _redact, _render]
    handler = logging.StreamHandler()
    handler.setFormatter(ProcessorFormatter(foreign_pre_chain=common, processors=output))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.raiseExceptions = False
    logging.getLogger("bot").setLevel(level)
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    stamina.instrumentation.set_on_retry_hooks([])  # its own hook would log the arguments of a retried call


def _render(_: object, __: str, event: EventDict) -> str:
    """An Actions runner obeys `##[command]` anywhere in a line of output."""
    return json.dumps(event, default=repr).replace("##[", "##\\u005b")


def _redact(_: object, __: str, event: EventDict) -> EventDict:
    return {key: _safe(value) for key, value in event.items()}


def _safe(value: object) -> object:
    if isinstance(value, BaseException):  # a database error goes on to quote its statement
        value = str(value).partition("\n")[0] or type(value).__name__
    return redact(value) if isinstance(value, str) else value
