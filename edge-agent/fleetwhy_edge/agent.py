"""The agent: what a program on a device sees of fleetwhy."""

import atexit
import hashlib
import os
import time as wall_clock
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fleetwhy_edge import TELEMETRY_WAS_ON
from fleetwhy_edge.delivery.sender import Sender
from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.delivery.transports import Http, Transport, open_transport
from fleetwhy_edge.events import Events
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.keeper import Keeper
from fleetwhy_edge.model import Answer, Model, wrapping
from fleetwhy_edge.problems import Problems, log
from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.tensors import read_inputs
from fleetwhy_edge.reporter import Reporter
from fleetwhy_edge.samples import Sampler
from fleetwhy_edge.settings import Settings
from fleetwhy_edge.system import SystemMetrics, operating_system
from fleetwhy_edge.windows import Windows
from fleetwhy_edge.workers import Workers
from fleetwhy_schemas.errors import InputError

if TYPE_CHECKING:
    from fleetwhy_edge.commands.listener import Listener

_open: set["Agent"] = set()


class Agent(Reporter):
    """Watches one model on one device, and reports to a fleetwhy server or a Kafka broker.

        with Agent(device="ipc-001", url="http://127.0.0.1:8700", spool="spool.db") as agent:
            model = agent.load("model.onnx")
            outputs = model.run(None, {"x": batch})

    A wrong argument to the constructor or to `load` raises at once. No other failure of monitoring reaches the
    caller: it is logged, and counted in `problems`. Only `flush` and `close` wait for the disk or the network.

    To simulate time, pass a `clock` that gives Unix seconds and `background=False`, and call `flush` now and then.
    """

    def __init__(
        self,
        device: str,
        url: str = "http://127.0.0.1:8700",
        spool: str | Path = "spool.db",
        *,
        window: str | int | timedelta = "1m",
        attributes: Mapping[str, str] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        token: str | None = None,
        ca_file: str | Path | None = None,
        kafka: Mapping[str, Any] | None = None,
        spool_days: float = 30,
        spool_mb: float = 2000,
        fewest_rows: int = 5,
        samples_per_hour: float = 0,
        command_key: str | None = None,
        models_url: str | None = None,
        metrics_port: int | None = None,
        metrics_host: str = "127.0.0.1",
        system_metrics: bool = True,
        latency: bool = True,
        clock: Callable[[], float] = wall_clock.time,
        background: bool = True,
        strict: bool = False,
    ) -> None:
        limits = {"spool_days": spool_days, "spool_mb": spool_mb, "samples_per_hour": samples_per_hour}
        settings = Settings.check(
            window,
            ranges or {},
            device=device,
            spool=spool,
            attributes=attributes or {},
            fewest_rows=fewest_rows,
            **limits,
        )
        device, self._attributes, self._problems = settings.device, settings.attributes, Problems(settings.device)
        intake = Intake(Windows(settings.seconds, settings.ranges, self._problems, latency), self._problems, clock)
        transport, models = _ways_out(url, models_url, device, token, ca_file, kafka)
        events, path = Events(device, settings.seconds), settings.spool.expanduser().absolute()
        with ExitStack() as opened:
            self._spool = Spool(path, settings.spool_seconds, settings.spool_mb * 1e6, self._problems, clock)
            opened.callback(self._spool.close)
            self._spool.claim(device)
            system = SystemMetrics(path.parent) if system_metrics else None
            keeper = Keeper(intake, self._spool, events, system, settings.fewest_rows)
            sender = Sender(self._spool, transport, events, self._problems)
            self._listener: Listener | None = None
            if command_key is not None:
                from fleetwhy_edge.commands import listener, signature, sources

                verifier, source = signature.Verifier(command_key, device), sources.open_source(transport, device)
                self._listener = listener.Listener(verifier, source, models, self._spool, intake, keeper.notes)
            if metrics_port is not None:
                from fleetwhy_edge.exporter import Exporter

                exporter = Exporter(metrics_host, metrics_port, intake, keeper, self._spool, sender)
                opened.callback(exporter.close)
                metrics_port = exporter.port
            self._opened = opened.pop_all()
        super().__init__(device, intake, keeper, strict)
        self.metrics_port = metrics_port
        rate = settings.samples_per_hour
        self._sampler = Sampler(self.device, rate, clock(), keeper.samples.add) if rate else None
        keeper.notes.attributes({"os": operating_system()} | self._attributes)
        self._workers = Workers(self._intake, self._keeper, sender, self._listener, background)
        _open.add(self)

    def load(
        self,
        model: str | Path | bytes,
        *session_arguments: Any,
        version: str | None = None,
        features: Sequence[str] | None = None,
        classes: Sequence[object] = (),
        answer: Answer | None = None,
        **session_options: Any,
    ) -> Model:
        """In place of `onnxruntime.InferenceSession`, whose other arguments it takes.

        `version` names the model in changes, instead of its hash. `features` names the inputs, and `classes` the
        columns of the scores. `answer` maps unusual outputs to labels, scores, or a tuple of both.
        """
        import onnxruntime

        names = tuple(map(spell, classes))
        if isinstance(classes, str) or len(set(names) - {""}) < len(names) or not (answer is None or callable(answer)):
            raise InputError("classes needs a list of different names, and answer a function")
        if TELEMETRY_WAS_ON:
            log.warning("onnxruntime was imported first, and may send telemetry; import fleetwhy_edge before it")

        def open_model(source: str | Path | bytes) -> Any:
            return onnxruntime.InferenceSession(source, *session_arguments, **session_options)

        def attributes(running: str, stored_as: str) -> dict[str, str]:
            name = own_name and (own_name if running == own else spell(stored_as) or running[:12])
            found = {"model": name, "model_hash": running[:12]} if name else {"model": running[:12]}
            runtime = self._attributes.get("runtime", f"onnxruntime {onnxruntime.__version__}")
            return found | {"runtime": runtime}

        session, own, own_name = open_model(model), _hash(model), spell(version) or self._attributes.get("model")
        inputs = read_inputs(session.get_inputs(), features)
        watched = wrapping(type(session))(session, self._intake, inputs, names, answer, self._sampler, own[:12])
        with self._problems.guard("changes"):
            if self._listener and self in _open:  # a forked child must not write to its parent's spool
                from fleetwhy_edge.commands.steering import Loaded

                self._listener.steering.adopt(watched, Loaded(session, own, names, open_model, attributes))
            else:
                self._keeper.notes.loaded(attributes(own, ""))
        return watched

    def pause_samples(self, paused: bool = True) -> None:
        """While paused, no row is sampled, whatever `samples_per_hour` says."""
        if self._sampler:
            self._sampler.is_on = not paused

    @property
    def problems(self) -> dict[str, int]:
        """How often monitoring has failed, by kind."""
        return dict(self._problems.counts)

    def flush(self) -> bool:
        """Take any command, spool the windows that have ended, and send all that waits. Says whether all is sent."""
        return self in _open and self._workers.flush()

    def close(self) -> None:
        """Spool the open window too, and try for a few seconds to send. The models go on working, unwatched."""
        try:
            _open.remove(self)
        except KeyError:
            return
        with self._problems.guard("internal"), self._opened:
            self._workers.stop()
        self._intake.discarding = True
        if lost := self._spool.in_memory:
            self._problems.note("lost", "closed with events that neither the disk nor the server took", times=lost)
        self._problems.tell()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _ways_out(
    url: str,
    models_url: str | None,
    device: str,
    token: str | None,
    ca_file: str | Path | None,
    kafka: Mapping[str, Any] | None,
) -> tuple[Transport, Http | None]:
    """Where events go, and where models come from."""
    if models_url is None:
        transport = open_transport(url, device, token, ca_file, kafka)
        return transport, transport if isinstance(transport, Http) else None
    if not (str(url).startswith("kafka:") and str(models_url).startswith(("http:", "https:"))):
        raise InputError("models_url is the server's http:// or https:// address, for an agent with a kafka:// url")
    models = open_transport(models_url, device, token, ca_file if models_url.startswith("https:") else None, None)
    assert isinstance(models, Http)
    return open_transport(url, device, None, ca_file, kafka), models


def _hash(model: str | Path | bytes) -> str:
    if isinstance(model, bytes):
        return hashlib.sha256(model).hexdigest()
    with Path(model).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@atexit.register
def _close_all() -> None:
    for agent in list(_open):
        agent.close()


def _leave_to_parent() -> None:
    """Threads do not survive a fork, and the spool stays the parent's."""
    while _open:
        agent = _open.pop()
        agent._spool.abandon()
        agent._intake.orphan()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
