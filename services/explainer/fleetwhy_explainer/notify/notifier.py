"""The worker that follows the explained incidents, and queues what is news."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from fleetwhy_explainer.notify import metrics, setbacks
from fleetwhy_explainer.notify.courier import Courier
from fleetwhy_explainer.notify.news import Judge, News
from fleetwhy_explainer.notify.receivers import receivers
from fleetwhy_runtime.settings import NotifySettings
from fleetwhy_runtime.store import notifications, rollouts
from fleetwhy_runtime.store.explained import Selection, explained_incidents, latest_revision
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.worker import Surroundings

_ENROL_EVERY = 3600
_PATIENCE = 1.0
"""Seconds for which a turn waits for its couriers, so that a process rarely ends in the middle of a delivery."""


class Notifier:
    def __init__(self, around: Surroundings) -> None:
        self._around, settings = around, NotifySettings.read()
        self._couriers = {
            name: Courier(around, name, each, settings.public_url) for name, each in receivers(settings).items()
        }
        self._revision, self._enrolled_at = 0, -float("inf")
        self._troubled: set[tuple[str, str, str]] = set()
        for name in self._couriers:
            for outcome in ("delivered", "failed"):
                metrics.attempts.labels(name, outcome)

    def turn(self) -> bool:
        database, now = self._around.database, self._around.clock()
        if abs(now - self._enrolled_at) > _ENROL_EVERY:
            with database.writing() as connection:
                notifications.enrol(connection, self._couriers.keys(), now)
            self._enrolled_at = now
        if not self._couriers:
            return False
        with database.reading() as connection:
            revision, troubled = latest_revision(connection), rollouts.of_open_incidents(connection, setbacks.STATES)
        if revision != self._revision or troubled != self._troubled:
            with database.writing() as connection:
                self._queue_news(connection, now, {incident for incident, *_ in troubled - self._troubled})
            self._revision, self._troubled = revision, troubled
        with database.reading() as connection:
            in_need = notifications.in_need(connection, now)
        self._dispatch([courier for name, courier in self._couriers.items() if name in in_need])
        self._measure(now)
        return False

    def _queue_news(self, connection: Connection, now: float, troubled: set[str]) -> None:
        """What has been decided and what is to be sent are one row, so a second look changes nothing."""
        notifications.take_queue(connection)
        fleet = fleet_time(connection)
        judge = Judge(self._around.project.name, now, fleet.seconds if fleet else 0)
        ids = list(troubled.union(notifications.worth_a_look(connection, self._revision, now - judge.present)))
        switched_on = notifications.switched_on(connection, self._couriers.keys())
        latest = notifications.latest_news(connection, ids)
        for incident in explained_incidents(connection, Selection(ids)):
            met = setbacks.setbacks(() if incident.ended_at else rollouts.rollouts_of(connection, incident.id))
            for name, since in switched_on.items():
                told = latest.get((name, incident.id))
                if news := judge.news(incident, News.model_validate_json(told) if told else None, since, met):
                    due = None if news.kind == "old" else now
                    notifications.queue(connection, name, incident.id, news.model_dump_json(), due)

    def _dispatch(self, couriers: Sequence[Courier]) -> None:
        deadline = time.monotonic() + _PATIENCE
        for thread in [courier.start() for courier in couriers]:
            thread.join(deadline - time.monotonic())

    def _measure(self, now: float) -> None:
        with self._around.database.reading() as connection:
            backlogs = notifications.backlogs(connection)
        for name in self._couriers:
            waiting, oldest = backlogs.get(name, (0, now))
            metrics.waiting.labels(name).set(waiting)
            metrics.delay.labels(name).set(max(now - oldest, 0))
