"""The Faust app: it shares a topic's partitions among the replicas, and brings their messages to the inbox."""

import asyncio
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import faust

from fleetwhy_runtime.settings import KafkaSettings
from fleetwhy_runtime.shell.broker import BrokerError
from fleetwhy_runtime.shell.bundles import BundlingConsumer
from fleetwhy_runtime.shell.health import Health
from fleetwhy_runtime.shell.inbox import Inbox

BATCH = 1000
"""Events in one transaction. The text that stores so many of an agent's windows has under 4 MB."""
_FETCHED, _WITHIN = 2000, 0.1
_BUNDLES, _QUEUED = 16, 4
"""How many are taken at once, and how many more may wait. Each has up to a megabyte."""
_LOOK_EVERY = 2
_USUAL_REBALANCE, _LONGEST_REBALANCE = 30, 120


def faust_app(settings: KafkaSettings, group: str, folder: str, **options: Any) -> Any:
    tls, password, session = settings.tls(), settings.kafka_password, settings.kafka_session_seconds
    credentials: Any = tls and faust.SSLCredentials(tls)
    if password:  # without the context inside them, Faust would send the password in the clear
        credentials = faust.SASLCredentials(
            username=settings.kafka_username,
            password=password.get_secret_value(),
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=tls,
        )
    return faust.App(
        settings.named(f"fleetwhy.{group}"),
        broker=[f"kafka://{each}" for each in settings.kafka_brokers],
        broker_credentials=credentials,
        broker_session_timeout=session,
        broker_heartbeat_interval=min(session / 4, 1),
        broker_rebalance_timeout=2 * session,
        broker_request_timeout=2 * session + 10,
        broker_max_poll_records=_FETCHED,
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=30_000,  # a partition that is added holds the fleet's time until it is read
        datadir=folder,
        key_serializer="raw",
        value_serializer="raw",  # its JSON codec stalls on a bad message
        stream_wait_empty=False,  # the inbox's positions make that safe, and the database may be down
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        **options,
    )


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def consume(settings: KafkaSettings, group: str, inbox: Inbox, health: Health, on_ready: Callable[[], None]) -> None:
    """Until the service is stopped. Raises BrokerError if Faust gives up, which only a new process mends."""
    with tempfile.TemporaryDirectory(prefix="fleetwhy-") as folder:
        loop = new_loop()
        asyncio.set_event_loop(loop)
        app = faust_app(settings, group, folder, stream_buffer_maxsize=_QUEUED)
        app.transport.Consumer = BundlingConsumer

        async def feed(stream: Any) -> None:
            # No exception may leave this loop: Faust would go on without the messages that it holds.
            async for events in stream.noack_take(_BUNDLES, within=_WITHIN):
                records = [record for event in events for record in event.message.value]
                if await asyncio.to_thread(health.persist, "inbox", partial(inbox.take, records)):
                    for event in events:
                        await stream.ack(event)

        app.agent(app.topic(settings.named(inbox.topic)), name=group)(feed)
        loop.run_until_complete(_run(app, inbox, health, on_ready))


async def _run(app: Any, inbox: Inbox, health: Health, on_ready: Callable[[], None]) -> None:
    app.finalize()
    starting = asyncio.create_task(app.start())
    try:
        await _watch(app, starting, inbox, health, on_ready)
    finally:
        health.stopped.set()
        with suppress(TimeoutError):  # leaving the group takes a broker
            await asyncio.wait_for(app.stop(), 10)


async def _watch(
    app: Any, starting: asyncio.Task[Any], inbox: Inbox, health: Health, ready: Callable[[], None]
) -> None:
    """After a fatal error Faust stays alive, and consumes nothing."""
    settled_at, look_at, is_ready = time.monotonic(), 0.0, False
    looking: asyncio.Future[Any] | None = None
    while not health.stopped.is_set():
        await asyncio.sleep(0.1)
        now = time.monotonic()
        if health.refusal:
            raise health.refusal
        if app.crashed or app.should_stop or (starting.done() and starting.exception()):
            raise BrokerError(f"the consumer has failed: {app.crash_reason or starting.exception()!r}")
        if not app.rebalancing and app.consumer_generation_id:
            settled_at = now
            health.note("consumer", None)
            if not is_ready:
                is_ready = True
                ready()
            if now > look_at and (looking is None or looking.done()):
                look = partial(inbox.look, [each.partition for each in app.consumer.assignment()])
                looking = asyncio.create_task(asyncio.to_thread(health.attempt, "lag", look))
                look_at = now + _LOOK_EVERY
        elif now - settled_at > _LONGEST_REBALANCE:
            raise BrokerError(f"the consumer has been out of its group for {_LONGEST_REBALANCE} seconds")
        elif is_ready and now - settled_at > _USUAL_REBALANCE:
            health.note("consumer", "is out of its group")
