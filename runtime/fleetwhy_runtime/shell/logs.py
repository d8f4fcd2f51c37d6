"""One JSON object for each line of the log, without secrets."""

import json
import logging
from collections.abc import Sequence

from fleetwhy_schemas.base import utc

_CHATTY = ("aiokafka", "alembic", "asyncio", "faust", "httpcore", "httpx", "mode", "oauthlib", "urllib3")


class _Lines(logging.Formatter):
    def __init__(self, service: str, secrets: Sequence[str]) -> None:
        super().__init__()
        self._service, self._secrets = service, secrets

    def format(self, record: logging.LogRecord) -> str:
        texts = {"message": record.getMessage()}
        if record.exc_info:
            texts["traceback"] = self.formatException(record.exc_info)
        for secret in self._secrets:
            texts = {name: text.replace(secret, "***") for name, text in texts.items()}
        head = {"time": utc(record.created).isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
        return json.dumps(head | {"service": self._service, "logger": record.name} | texts)


class _Once(logging.Filter):
    """While a broker is down, the clients say so many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[tuple[str, int]] = set()
        self._minute = 0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        if (minute := int(record.created // 60)) != self._minute:
            self._said, self._minute = set(), minute
        is_new = (record.pathname, record.lineno) not in self._said
        self._said.add((record.pathname, record.lineno))
        return is_new


def set_up_logging(service: str, level: str, secrets: Sequence[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(service, secrets))
    handler.addFilter(_Once())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # At lower levels the clients log whole requests, among them those that authenticate.
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.getLogger().level))
