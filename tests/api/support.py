"""A real HTTP server whose services work only when the test says so."""

from contextlib import contextmanager

import httpx

from fleetwhy.shells.server import Address, answering, listen
from fleetwhy_explainer.live.handler import ExplainerHandler
from fleetwhy_explainer.web import Site
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.fleet import FleetTime, set_fleet_time
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Device
from tests.explainer.events import DEVICES, FIRST, PAGE, PROJECT
from tests.server.support import HOUR, Shell

NOW = int(PAGE.timestamp())
BROWSER = {"Accept": "text/html,*/*;q=0.8"}


class Plant(Shell):
    def __init__(self, database, project=PROJECT, **address):
        super().__init__(database, project)
        self._address = Address(**address)

    @contextmanager
    def serving(self):
        address, services = self._address, self.services
        self.site = Site(
            self.project,
            self.database,
            lambda: self.now,
            services.accept,
            services.trouble,
            address.needs_tokens,
            address.hosts,
        )
        with (
            listen(address) as listener,
            answering(self.site, address, listener) as self.url,
            httpx.Client(base_url=self.url, trust_env=False, timeout=60) as self.http,
        ):
            yield self

    def described(self):
        self.now = NOW
        for number, name in enumerate(DEVICES):
            latest = wire.Window(device=name, start=utc(NOW - HOUR), seconds=HOUR, metrics={"recall": 0.9, "lux": 900})
            self.store(Device(device=name, attributes={"line": f"L{number // 2 + 1}", "Site": "north"}), latest)
        with self.database.writing() as connection:
            set_fleet_time(connection, FleetTime(HOUR, int(FIRST.timestamp()), int(FIRST.timestamp()), NOW))
        return self

    def tell(self, *plans):
        """As if the stages had found them."""
        with self.database.writing() as connection:
            ExplainerHandler(self.project).handle(connection, plans)

    def token(self, role, name=None):
        holder = tokens.Holder(name or role, role, DEVICES[0] if role == "agent" else None)
        with self.database.writing() as connection:
            return tokens.create(connection, holder, self.now)

    def bearer(self, role, name=None):
        return {"Authorization": f"Bearer {self.token(role, name)}"}

    def get(self, path, **query):
        return self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def post(self, path, headers=None, **body):
        return self.http.post(f"/api/v1/{path}", json=body, headers=headers)


def stop(devices, start, end):
    return {"devices": devices, "start": utc(start).isoformat(), "end": utc(end).isoformat()}


def detail_of(response, status):
    """Also checks that it is a problem."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json().keys() == {"type", "title", "status", "detail"}
    assert response.json()["status"] == status
    return response.json()["detail"]
