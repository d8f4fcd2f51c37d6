"""Watching the watcher."""

from fastapi import APIRouter, Depends, HTTPException, Response
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from fleetwhy_explainer.api.access import reader
from fleetwhy_explainer.api.site import Here
from fleetwhy_explainer.live.devices import device_statuses
from fleetwhy_runtime.store.status import status

router = APIRouter()


@router.get("/healthz", responses={503: {"description": "A service cannot work"}})
def get_health(site: Here) -> dict[str, str]:
    """Takes no token."""
    if trouble := site.trouble():
        raise HTTPException(503, trouble)
    return {"status": "ok"}


@router.get("/metrics", dependencies=[Depends(reader)], response_class=Response)
def get_metrics(site: Here) -> Response:
    """In Prometheus's text format."""
    with site.database.reading() as connection:
        now = status(connection)
        devices = device_statuses(connection, site.reports.incidents(connection), site.clock())
    gauges = CollectorRegistry()
    for name, meaning, value in (
        ("devices", "Devices that the server knows", now.devices),
        ("incidents", "Incidents that have paged", now.incidents),
        ("open_incidents", "Incidents and patterns that have not ended", now.open_incidents),
        ("late_windows", "Windows that were stored but came too late to be judged", now.late_windows),
        ("waiting_messages", "Messages on their way between services", now.waiting_messages),
        ("judged_until_seconds", "The fleet's event time", now.judged_until.timestamp() if now.judged_until else 0),
        ("healthy", "1 while all services can work", site.trouble() is None),
    ):
        Gauge(f"fleetwhy_{name}", meaning, registry=gauges).set(value)
    code = Gauge("fleetwhy_device_status", "Its NAMUR NE 107 code", ["device"], registry=gauges)
    stale = Gauge("fleetwhy_device_stale", "1 while its latest window is overdue", ["device"], registry=gauges)
    for name, device in devices.items():
        code.labels(name).set(device.status_code)
        stale.labels(name).set(device.stale)
    return Response(generate_latest(gauges) + generate_latest(site.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
