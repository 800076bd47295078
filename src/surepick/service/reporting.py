"""The service's own messages, which never hold an id, a rating or a key."""

import logging
import traceback

logger = logging.getLogger("surepick.service")


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    for name, level in ((logger.name, logging.INFO), ("uvicorn", logging.WARNING)):
        own = logging.getLogger(name)
        own.handlers, own.propagate = [handler], False
        own.setLevel(level)
    # The library's notices quote ids and titles.
    logging.getLogger("surepick").setLevel(logging.CRITICAL)


def described(error: BaseException) -> str:
    """Its type and where it arose. Its message may quote someone's data."""
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-6))
    return f"{type(error).__name__}\n{frames}".rstrip()
