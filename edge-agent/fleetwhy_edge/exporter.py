"""The agent's own figures, for Prometheus. They are worked out when asked for, so inference pays nothing for them."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from fleetwhy_edge.delivery.sender import Sender
from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.keeper import Keeper
from fleetwhy_schemas.errors import InputError

_ALWAYS = dict.fromkeys(("delivery", "dropped", "refused", "spool"), 0)


class Exporter:
    def __init__(self, host: str, port: int, intake: Intake, keeper: Keeper, spool: Spool, sender: Sender) -> None:
        self._intake, self._keeper, self._spool, self._sender = intake, keeper, spool, sender
        registry = CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except (OSError, OverflowError, TypeError) as error:
            raise InputError(f"cannot serve metrics on port {port!r} of {host!r}: {error}") from None
        self.port = self._server.server_port

    def collect(self) -> Iterator[Metric]:
        self._intake.digest()
        rows, problems = dict(self._intake.windows.counts), _ALWAYS | dict(self._intake.problems.counts)
        for family, values in (
            (
                CounterMetricFamily("fleetwhy_edge_rows", "Rows of inference", labels=["outcome"]),
                {"answered": 0, "failed": 0} | rows,
            ),
            (CounterMetricFamily("fleetwhy_edge_problems", "Failures of monitoring", labels=["kind"]), problems),
            (
                GaugeMetricFamily("fleetwhy_edge_window", "Metrics of the last window", labels=["metric"]),
                self._keeper.latest,
            ),
            (
                GaugeMetricFamily("fleetwhy_edge_waiting_events", "Events that are not acknowledged", labels=["place"]),
                {"spool": self._spool.events, "memory": self._spool.in_memory},
            ),
        ):
            for label, value in values.items():
                family.add_metric([label], value)
            yield family
        yield GaugeMetricFamily(
            "fleetwhy_edge_spool_bytes", "Size of the events in the spool", self._spool.bytes_on_disk
        )
        yield CounterMetricFamily("fleetwhy_edge_sent_events", "Events that were acknowledged", self._sender.sent)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
