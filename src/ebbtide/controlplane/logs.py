"""This module writes each log entry as one line on standard error, in JSON or for a terminal."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor

from ebbtide.reconcilers.framework.commands.terminal import escaped


def configure(level: str, format_: str) -> None:
    is_terminal = sys.stderr.isatty()
    renderers: list[Processor]
    if format_ == "console" or (format_ == "auto" and is_terminal):
        # The default formatter prints local variables, and those may hold credentials.
        plain = structlog.dev.plain_traceback
        console = structlog.dev.ConsoleRenderer(colors=is_terminal, exception_formatter=plain)
        renderers = [_escaping, console]
    else:
        renderers = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    fields: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*fields, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )

    # Libraries stay at warnings whatever the level: at debug, one of them logs response bodies.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=fields,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # This library logs what it then raises, and may quote a kubeconfig's secrets in doing so.
    logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)


def _escaping(_logger: object, _method: str, entry: EventDict) -> EventDict:
    """Escape control characters, so that a team's or a server's text cannot drive the terminal."""
    return {key: escaped(v) if isinstance(v, str) else v for key, v in entry.items()}
