"""The two ways out: HTTP and Kafka."""

import logging
import ssl
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import SplitResult, quote, urlsplit

from pydantic import ValidationError

from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import quotes

_TIMEOUT = 20
_HINTS = {401: "; it needs a valid token", 403: "; the token or the address is not allowed"}
_SASL_HINT = "; a broker that hangs up has refused authentication, so check the SASL user name and password"


class TooLarge(Exception):
    """The same events may pass in smaller batches."""


class Transport(Protocol):
    def send(self, events: Sequence[bytes]) -> dict[int, str]:
        """Returns why events were refused, by their place; all others are safe. If it raises, none is known to be."""

    def close(self) -> None: ...


def open_transport(
    url: str, device: str, token: str | None, ca_file: str | Path | None, kafka: Mapping[str, Any] | None
) -> Transport:
    """Checks the settings, and connects to nothing. No message repeats the URL or the token, which may be secrets."""
    try:
        parts = urlsplit(url)
        hosts = [urlsplit(f"//{each}") for each in parts.netloc.split(",")]
        valid = all(each.hostname and each.port != 0 for each in hosts) and url.isprintable() and " " not in url
    except (ValueError, AttributeError, TypeError):
        valid = False
    if not valid or parts.scheme not in ("http", "https", "kafka") or "@" in parts.netloc or parts.query:
        raise InputError("url looks like http://host:8700, https://host:8700 or kafka://host:9092, without a password")
    try:
        context = ssl.create_default_context(cafile=ca_file) if ca_file or parts.scheme == "https" else None
    except OSError as error:
        raise InputError(f"cannot read certificates from ca_file {str(ca_file)!r}: {error}") from None
    if parts.scheme == "kafka":
        if token:
            raise InputError("token is for HTTP; a broker's credentials go in `kafka`")
        return Kafka(parts, device, ca_file, kafka or {})
    if kafka or (ca_file and parts.scheme == "http"):
        raise InputError("`kafka` needs a kafka:// url, and ca_file one with https:// or kafka://")
    if token is not None and not (isinstance(token, str) and token.isascii() and token.strip().isprintable()):
        raise InputError("token has to be one line of ASCII text")
    return Http(parts, token and token.strip(), context)


def trouble(status: int) -> str:
    return f"the server answered with status {status}{_HINTS.get(status, '')}"


class Http:
    """It follows no redirect and uses no proxy, so events and the token go only where the user said."""

    def __init__(self, url: SplitResult, token: str | None, context: ssl.SSLContext | None) -> None:
        self._host, self._context = url.netloc, context
        self._root = quote(url.path.rstrip("/"), safe="/%")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, events: Sequence[bytes]) -> dict[int, str]:
        status, body = self._ask("POST", wire.EVENTS_PATH, wire.batch(events), wire.MAX_BATCH_BYTES)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise TooLarge
        if status != HTTPStatus.OK:
            raise OSError(trouble(status))
        with suppress(ValidationError):
            receipt = wire.Receipt.model_validate_json(body)
            refused = {each.index: each.reason for each in receipt.refused if 0 <= each.index < len(events)}
            if receipt.stored + len(refused) == len(events):
                return refused
        raise OSError("the answer is no receipt for the events; is this a fleetwhy server?")

    def get(self, path: str, most_bytes: int) -> tuple[int, bytes]:
        return self._ask("GET", path, None, most_bytes)

    def _ask(self, method: str, path: str, body: bytes | None, most_bytes: int) -> tuple[int, bytes]:
        headers = self._headers | ({"Content-Type": wire.BATCH_CONTENT_TYPE} if body else {})
        with closing(
            HTTPSConnection(self._host, timeout=_TIMEOUT, context=self._context)
            if self._context
            else HTTPConnection(self._host, timeout=_TIMEOUT)
        ) as connection:
            connection.connect()
            with suppress(ConnectionError):  # a server may answer and hang up before it has read the body
                connection.request(method, self._root + path, body, headers)
            with connection.getresponse() as response:
                content = response.read(most_bytes)
                if response.length and len(content) < most_bytes:
                    raise OSError("the answer was cut short")
                return response.status, content

    def close(self) -> None:
        pass


class Kafka:
    def __init__(self, url: SplitResult, device: str, ca_file: str | Path | None, settings: Mapping[str, Any]) -> None:
        from kafka import KafkaProducer

        if unknown := settings.keys() - KafkaProducer.DEFAULT_CONFIG.keys():
            raise InputError(f"kafka-python's producer has no setting {quotes(sorted(unknown))}")
        timeouts = dict.fromkeys(("bootstrap_timeout_ms", "max_block_ms", "request_timeout_ms"), _TIMEOUT * 500)
        secure = "SASL_SSL" if "sasl_mechanism" in settings else "SSL"
        tls = {"ssl_cafile": str(ca_file), "security_protocol": secure} if ca_file else {}
        defaults = timeouts | tls | {"delivery_timeout_ms": _TIMEOUT * 1000, "linger_ms": 5, "metrics_enabled": False}
        self.settings = defaults | dict(settings) | {"bootstrap_servers": url.netloc.split(","), "acks": "all"}
        self._key = device.encode()
        self._prefix = url.path.strip("/") or "fleetwhy"
        self._topic = self.named(wire.EVENTS_TOPIC)
        self._producer: Any = None

    def named(self, topic: str) -> str:
        return topic.replace("fleetwhy", self._prefix)

    def send(self, events: Sequence[bytes]) -> dict[int, str]:
        try:
            # The producer cannot be made while the broker is down, and a failed send shows only on its future.
            self._producer = self._producer or self._connect()
            futures = [self._producer.send(self._topic, event, self._key) for event in events]
            for future in futures:
                future.get(timeout=2 * _TIMEOUT)
        except Exception as error:
            self.close()
            if type(error).__name__ in ("MessageSizeTooLargeError", "RecordListTooLargeError"):
                raise TooLarge from None
            raise
        return {}

    def _connect(self) -> Any:
        """A wrong password or certificate ends as a timeout, and only kafka-python's log has the cause."""
        from kafka import KafkaProducer
        from kafka.errors import KafkaTimeoutError

        log, causes = logging.getLogger("kafka.net.manager"), list[Exception]()

        def note(record: logging.LogRecord) -> bool:
            causes.extend(each for each in record.args or () if isinstance(each, Exception))
            return True

        log.addFilter(note)
        try:
            return KafkaProducer(**self.settings)
        except KafkaTimeoutError as error:
            # A broker hangs up on a wrong password, and kafka-python can notice that before it reads the reason.
            hint = _SASL_HINT if "sasl_mechanism" in self.settings else ""
            raise OSError(f"cannot connect to Kafka: {causes[0] if causes else error}{hint}") from None
        finally:
            log.removeFilter(note)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=1)
