"""Where commands and models come from. Nothing that comes is trusted."""

import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Protocol
from urllib.parse import urlencode

from fleetwhy_edge.delivery.transports import Http, Kafka, Transport, trouble
from fleetwhy_schemas.command import COMMAND_SECONDS, COMMANDS_PATH, COMMANDS_TOPIC, UNDO_SECONDS
from fleetwhy_schemas.model import MAX_MODEL_BYTES, MODELS_PATH
from fleetwhy_schemas.wire import MAX_EVENT_BYTES

_WAIT_MS = 10_000


class Source(Protocol):
    def messages(self, missed_since: float) -> Iterator[bytes]:
        """Those that claim to be for this device: recent ones, and all since that time. Some may have come before."""

    def close(self) -> None: ...


def open_source(transport: Transport, device: str) -> Source:
    """Commands come by the way that events leave."""
    if isinstance(transport, Kafka):
        return _Topic(transport, device)
    assert isinstance(transport, Http)
    return _Route(transport, device)


def download(server: Http | None, model: str) -> bytes:
    """A ValueError says that trying again cannot help."""
    if server is None:
        raise ValueError("the agent has no `models_url` to fetch the model from")
    status, content = server.get(f"{MODELS_PATH}/{model}", MAX_MODEL_BYTES)
    if status != HTTPStatus.OK:
        is_final = 400 <= status < 500 and status not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        raise (ValueError if is_final else OSError)(f"cannot fetch the model: {trouble(status)}")
    return content


class _Route:
    def __init__(self, server: Http, device: str) -> None:
        self._server, self._path = server, f"{COMMANDS_PATH}?{urlencode({'device': device})}"

    def messages(self, missed_since: float) -> Iterator[bytes]:
        status, body = self._server.get(self._path, MAX_EVENT_BYTES)
        if status == HTTPStatus.OK:
            yield body
        elif status != HTTPStatus.NO_CONTENT:
            raise OSError(trouble(status))

    def close(self) -> None:
        pass


class _Topic:
    """It joins no group and commits nothing: the serials say what has been done."""

    def __init__(self, broker: Kafka, device: str) -> None:
        self._broker, self._key = broker, device.encode()
        self._consumer: Any = None

    def messages(self, missed_since: float) -> Iterator[bytes]:
        from kafka import TopicPartition

        part = TopicPartition(self._broker.named(COMMANDS_TOPIC), 0)
        try:
            if self._consumer is None:
                self._connect(part, missed_since)
            end = self._consumer.end_offsets([part], _WAIT_MS)[part]
            while self._consumer.position(part, _WAIT_MS) < end:
                if not (records := self._consumer.poll(_WAIT_MS).get(part)):
                    raise OSError("Kafka does not give the messages that it has")
                yield from (each.value for each in records if each.key == self._key and each.value)
        except Exception:
            self.close()
            raise

    def _connect(self, part: Any, missed_since: float) -> None:
        from kafka import KafkaConsumer

        shared = {name: value for name, value in self._broker.settings.items() if name in KafkaConsumer.DEFAULT_CONFIG}
        own = {"enable_auto_commit": False, "allow_auto_create_topics": False, "auto_offset_reset": "earliest"}
        self._consumer = consumer = KafkaConsumer(**shared | own)
        consumer.assign([part])
        end = consumer.end_offsets([part], _WAIT_MS)[part]
        now, leeway = time.time(), 4 * COMMAND_SECONDS  # older ones have expired, by any sound clock
        since = int((max(min(now, missed_since), now - UNDO_SECONDS) - leeway) * 1000)
        first = consumer.offsets_for_times({part: since}, _WAIT_MS)[part]
        consumer.seek(part, first.offset if first else end)

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer:
            with suppress(Exception):
                consumer.close(timeout_ms=1000)
