"""Watching the watcher, and the fleet in a few figures."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from fastapi import APIRouter, Depends, HTTPException, Response
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError

from fleetwhy_explainer.live.devices import Code, DeviceStatus, statuses
from fleetwhy_explainer.web.access import reader
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.store import rebuilds
from fleetwhy_runtime.store.status import status
from fleetwhy_schemas.report import IncidentSummary
from fleetwhy_schemas.spellings import Spellings
from fleetwhy_schemas.typed_names import fold

router = APIRouter(tags=["server"])
MOST_CAUSES = 20
_OTHER_CAUSES = "(other)"


@router.get("/healthz")
def get_health(site: Here) -> dict[str, str]:
    """Takes no token. 503 while a service cannot work. A rebuild that takes long is named in `detail`."""
    if trouble := site.trouble():
        raise HTTPException(503, trouble)
    with suppress(SQLAlchemyError), site.database.reading() as connection:  # the services tell of the database
        if (rebuild := rebuilds.under_way(connection)) and rebuild.is_slow:
            return {"status": "ok", "detail": "the monitor is learning again, and a stand-in judges meanwhile"}
    return {"status": "ok"}


@router.get("/metrics", dependencies=[Depends(reader)], response_class=Response)
def get_metrics(site: Here) -> Response:
    """In Prometheus's text format."""
    return Response(
        generate_latest(_Gauges(site)) + generate_latest(site.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )


class _Gauges(Collector):
    """No label holds an incident's id, so the number of series does not grow with time."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        site = self._site
        with site.database.reading() as connection:
            now, incidents = status(connection), site.reports.open(connection)
            devices = statuses(connection, incidents, site.clock())
        backlog = (
            (now.judged_until - now.rebuilt_until).total_seconds() if now.judged_until and now.rebuilt_until else 0
        )
        for name, meaning, value in (
            ("devices", "Devices that the server knows", now.devices),
            ("incidents", "Incidents that have paged", now.incidents),
            ("late_windows", "Windows that were stored but came too late to be judged", now.late_windows),
            ("waiting_messages", "Messages on their way between services", now.waiting_messages),
            ("judged_until_seconds", "The fleet's event time", now.judged_until.timestamp() if now.judged_until else 0),
            ("rebuild_backlog_seconds", "The history that a rebuild has yet to learn from; 0 without one", backlog),
            ("healthy", "1 while all services can work", site.trouble() is None),
        ):
            yield _gauge(name, meaning, value)
        yield from _of_incidents(incidents)
        yield from _of_devices(devices)


def _of_incidents(incidents: Sequence[IncidentSummary]) -> Iterator[Metric]:
    yield _gauge("open_incidents", "Incidents and patterns that have not ended, without false alarms", len(incidents))
    single = [each for each in incidents if not each.recurrence]
    waiting = sum(each.acknowledged_by is None for each in single)
    yield _gauge("unacknowledged_incidents", "Open incidents that nobody has acknowledged, without patterns", waiting)
    loss = sum(each.no_action.cost_per_hour or 0 for each in single)
    yield _gauge("open_incidents_cost", "What they lose in an hour, in the project's currency, without patterns", loss)
    spellings = Spellings()
    for each in incidents:
        spellings.count(each.cause)
    causes = Counter(dict(Counter(spellings.usual(fold(each.cause)) for each in incidents).most_common(MOST_CAUSES)))
    causes += {_OTHER_CAUSES: len(incidents) - causes.total()}
    yield _gauges("open_incidents_by_cause", "Open incidents and patterns of the commonest causes", "cause", causes)


def _of_devices(devices: Mapping[str, DeviceStatus]) -> Iterator[Metric]:
    codes, stale = {n: each.status_code for n, each in devices.items()}, {n: each.stale for n, each in devices.items()}
    counts = Counter(codes.values())
    yield _gauges("devices_by_status", "Devices in a NAMUR NE 107 status", "status", {c.text: counts[c] for c in Code})
    yield _gauge("stale_devices", "Devices whose latest window is overdue", sum(stale.values()))
    yield _gauges("device_status", "Its NAMUR NE 107 code", "device", codes)
    yield _gauges("device_stale", "1 while its latest window is overdue", "device", stale)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fleetwhy_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"fleetwhy_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
