"""Flat status for SCADA: of each device, and of each line."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import TypeAdapter
from sqlalchemy import Connection

from fleetwhy_explainer.live.devices import DeviceStatus, statuses
from fleetwhy_explainer.live.lines import LineStatus, line_statuses
from fleetwhy_explainer.web.access import reader
from fleetwhy_explainer.web.api.inputs import Name
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_schemas.typed_names import match, quote, suggestion

router = APIRouter(prefix="/api/v1", tags=["status"], dependencies=[Depends(reader)])
_Attribute = Annotated[Name, Query(description="The attribute whose values are the lines, such as `cell` or `site`.")]
_Status = TypeVar("_Status", bound=DeviceStatus)
_DEVICES = TypeAdapter(dict[str, DeviceStatus])


@router.get("/devices", response_model=dict[str, DeviceStatus])
def get_devices(site: Here) -> Response:
    """Each device's status, by its id."""
    # Clients poll this. Left to FastAPI, the answer would be checked again, in another turn of a thread.
    return Response(_DEVICES.dump_json(site.read(_devices, site)), media_type="application/json")


@router.get("/devices/{id:path}")
def get_device(id: str, site: Here) -> DeviceStatus:
    return _one(site.read(_devices, site), id, "device")


@router.get("/lines")
def get_lines(site: Here, by: _Attribute = "line") -> dict[str, LineStatus]:
    """Each line's status, by its name. Devices count where they are now."""
    with site.database.reading() as connection:
        devices = _devices(connection, site)
        attributes = site.changes.attributes(connection, list(devices))
    if name := match(by, attributes):
        return line_statuses(devices, attributes[name], site.clock())
    if devices:
        raise HTTPException(404, f"no device has the attribute {quote(by)}{suggestion(by, attributes)}")
    return {}


@router.get("/lines/{name:path}")
def get_line(name: str, site: Here, by: _Attribute = "line") -> LineStatus:
    return _one(get_lines(site, by), name, by)


def _devices(connection: Connection, site: Site) -> dict[str, DeviceStatus]:
    return statuses(connection, site.reports.open(connection), site.clock())


def _one(found: Mapping[str, _Status], name: str, kind: str) -> _Status:
    if name not in found:
        raise HTTPException(404, f"there is no {kind} {quote(name)}")
    return found[name]
