"""Kafka for code that is not asynchronous: making topics, sending, and reading a range of offsets."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from threading import Thread
from typing import Any, NamedTuple, TypeVar, get_args

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from fleetwhy_runtime.messages import Topic
from fleetwhy_runtime.settings import PREFIX, KafkaSettings
from fleetwhy_schemas.command import COMMANDS_TOPIC
from fleetwhy_schemas.errors import InputError

EVENTS, DEAD_LETTERS = "fleetwhy.events", "fleetwhy.dead-letters"
LARGEST = 64 << 20
"""Bytes of a message between services, which can name every device of a fleet many times."""
_LARGE = {"max.message.bytes": str(LARGEST)}
_LASTING = {"retention.ms": "-1", "retention.bytes": str(1 << 30)}
"""Dead letters wait for a person, and a message between services that expired would come again out of order."""
_TOPICS: dict[str, dict[str, str]] = {
    EVENTS: {},
    COMMANDS_TOPIC: _LARGE | _LASTING,
    **dict.fromkeys((*get_args(Topic), DEAD_LETTERS), _LARGE | _LASTING),
}
_SASL_ERRORS = (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)
_T = TypeVar("_T")
Headers = Sequence[tuple[str, bytes | None]]


class BrokerError(Exception):
    """Trying again later may help."""


class Outgoing(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    partition: int | None = None


class Record(NamedTuple):
    partition: int
    offset: int
    timestamp: float
    key: bytes | None
    value: bytes | None
    headers: Headers


def record_of(message: ConsumerRecord[bytes, bytes]) -> Record:
    time = message.timestamp / 1000
    return Record(message.partition, message.offset, time, message.key, message.value, message.headers)


class Broker:
    """Topics go by their default names, whatever the prefix. Any thread may call."""

    def __init__(self, settings: KafkaSettings, loop: asyncio.AbstractEventLoop, clients: AsyncExitStack) -> None:
        self._settings, self._loop, self._clients = settings, loop, clients
        self.address = ",".join(settings.kafka_brokers)
        self._options = client_options(settings) | {"metadata_max_age_ms": 10_000}
        self._reading = asyncio.Lock()

    def start(self) -> None:
        """Connect, and make the topics that are missing."""
        self._run(self._start())

    def partitions(self, topic: str) -> int:
        return len(self._run(self._producer.partitions_for(self._settings.named(topic))))

    def send(self, topic: str, messages: Sequence[Outgoing]) -> dict[int, int]:
        """Returns once every replica in sync has them, with the offset after the last one in each partition."""
        return self._run(self._send(self._settings.named(topic), messages)) if messages else {}

    def ends(self, topic: str) -> dict[int, int]:
        name = self._settings.named(topic)
        parts = [TopicPartition(name, at) for at in range(self.partitions(topic))]
        ends = self._run(self._reader.end_offsets(parts), 10)  # an idle service notices an outage by this
        return {each.partition: end for each, end in ends.items()}

    def beginning(self, topic: str, partition: int) -> int:
        """The first offset that Kafka has not deleted."""
        part = TopicPartition(self._settings.named(topic), partition)
        return int(self._run(self._reader.beginning_offsets([part]))[part])

    def read(self, topic: str, partition: int, start: int, end: int) -> tuple[list[Record], int]:
        """The first messages of a range, and where to go on. There may be none: not every offset holds one."""
        return self._run(self._read(TopicPartition(self._settings.named(topic), partition), start, end))

    def _run(self, work: Awaitable[_T], seconds: float = 30) -> _T:
        try:
            return asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, seconds), self._loop).result()
        except (errors.TopicAuthorizationFailedError, errors.InvalidReplicationFactorError) as error:
            raise InputError(f"Kafka at {self.address} refused: {error}") from None
        except (errors.KafkaError, OSError) as error:
            raise BrokerError(f"Kafka at {self.address} does not answer: {str(error) or 'timed out'}") from None

    async def _start(self) -> None:
        await self._clients.aclose()
        admin = AIOKafkaAdminClient(**self._options)
        try:
            with self._refusals():
                await admin.start()
            await self._make_topics(admin)
        finally:
            await admin.close()
        self._producer = AIOKafkaProducer(
            **self._options, enable_idempotence=True, max_request_size=LARGEST, max_batch_size=1 << 18, linger_ms=5
        )
        self._reader = AIOKafkaConsumer(**self._options, auto_offset_reset="earliest", fetch_max_wait_ms=100)
        for client in (self._producer, self._reader):
            self._clients.push_async_callback(client.stop)
            await client.start()

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        """aiokafka only logs why it could not connect, and waiting mends neither a certificate nor a password."""

        def check(record: logging.LogRecord) -> bool:
            for each in record.args or ():
                if isinstance(each, ssl.SSLCertVerificationError):
                    reason = f"{each.verify_message}; check {PREFIX}KAFKA_CA_FILE"
                    raise InputError(f"the certificate of Kafka at {self.address} is not trusted: {reason}")
                if isinstance(each, _SASL_ERRORS):
                    names = f"{PREFIX}KAFKA_USERNAME, _PASSWORD and _SASL_MECHANISM"
                    raise InputError(f"Kafka at {self.address} refused the credentials; check {names}")
            return False

        logging.getLogger("aiokafka").addFilter(check)
        try:
            yield
        finally:
            logging.getLogger("aiokafka").removeFilter(check)

    async def _make_topics(self, admin: Any) -> None:
        settings, there = self._settings, await admin.list_topics()
        copies = settings.kafka_replication or min(len((await admin.describe_cluster())["brokers"]), 3)
        config = {
            "message.timestamp.type": "LogAppendTime",
            "min.insync.replicas": str(copies // 2 + 1 - (copies == 2)),
        }
        missing = [
            NewTopic(
                settings.named(topic),
                settings.kafka_partitions if topic == EVENTS else 1,
                copies,
                topic_configs=config | own,
            )
            for topic, own in _TOPICS.items()
            if settings.named(topic) not in there
        ]
        for _, code, *reason in (await admin.create_topics(missing)).topic_errors if missing else ():
            if code not in (0, errors.TopicAlreadyExistsError.errno):  # another service was faster
                raise errors.for_code(code)(*reason)

    async def _send(self, topic: str, messages: Sequence[Outgoing]) -> dict[int, int]:
        sent = [
            await self._producer.send(topic, each.value, each.key, each.partition, headers=list(each.headers))
            for each in messages
        ]
        return {each.partition: each.offset + 1 for each in await asyncio.gather(*sent)}

    async def _read(self, partition: TopicPartition, start: int, end: int) -> tuple[list[Record], int]:
        async with self._reading:
            self._reader.assign([partition])
            try:
                self._reader.seek(partition, start)
                found: list[Any] = []
                position = start
                while position <= start and not found:
                    found = (await self._reader.getmany(timeout_ms=200, max_records=2000)).get(partition, [])
                    position = await self._reader.position(partition)
            finally:
                self._reader.unsubscribe()
        return [record_of(each) for each in found if each.offset < end], min(position, end)


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    tls, password = settings.tls(), settings.kafka_password
    options = {"bootstrap_servers": list(settings.kafka_brokers), "client_id": "fleetwhy", "ssl_context": tls}
    if password is None:
        return options | {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    return options | {
        "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": password.get_secret_value(),
    }


@contextmanager
def open_broker(settings: KafkaSettings) -> Iterator[Broker]:
    """It has not connected yet."""
    loop, clients = asyncio.new_event_loop(), AsyncExitStack()
    thread = Thread(target=loop.run_forever, name="fleetwhy-kafka", daemon=True)
    thread.start()

    def finish(work: Coroutine[Any, Any, None]) -> None:
        with suppress(TimeoutError):  # a producer would wait for a broker that is down
            asyncio.run_coroutine_threadsafe(work, loop).result(3)

    try:
        yield Broker(settings, loop, clients)
    finally:
        finish(clients.aclose())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
