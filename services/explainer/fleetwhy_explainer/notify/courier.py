"""Takes what is due to one receiver, in a thread of its own and outside any transaction."""

import logging
from threading import Thread

from fleetwhy_explainer.notify import metrics
from fleetwhy_explainer.notify.news import News
from fleetwhy_explainer.notify.notice import Notice, compose
from fleetwhy_explainer.notify.receivers import Receiver, Undelivered
from fleetwhy_explainer.words import Words
from fleetwhy_runtime.store import notifications
from fleetwhy_runtime.store.explained import Selection, explained_incidents
from fleetwhy_runtime.store.notifications import Queued
from fleetwhy_runtime.worker import Surroundings

HOLD = 120
"""Seconds for one attempt. After that its process counts as dead, and the notification is sent again."""
_log = logging.getLogger(__name__)


class Courier:
    """Only the one that holds the receiver sends to it, so replicas neither repeat nor overtake each other."""

    def __init__(self, around: Surroundings, name: str, receiver: Receiver, public_url: str) -> None:
        self._around, self._name, self._receiver, self._public_url = around, name, receiver, public_url
        self._words = Words(around.project)

    def start(self) -> Thread:
        thread = Thread(target=self._run, name=f"fleetwhy-courier-{self._name}", daemon=True)
        thread.start()
        return thread

    def _run(self) -> None:
        try:
            while not self._around.stopped.is_set() and self._deliver():
                pass
        except Exception:
            _log.exception("Notifying %s broke off, and will be taken up again", self._name)

    def _deliver(self) -> bool:
        """One attempt. False if nothing is due, or another has the receiver."""
        database, now = self._around.database, self._around.clock()
        with database.writing() as connection:
            if not notifications.hold(connection, self._name, now, now + HOLD):
                return False
            if not (batch := notifications.due(connection, self._name, now, self._receiver.at_once)):
                notifications.hold(connection, self._name, now + HOLD, 0)
                return False
            # As they stand now: a notification that has waited names today's cause.
            incidents = {
                each.id: each for each in explained_incidents(connection, Selection([row.incident for row in batch]))
            }
        notices = {
            row: compose(incidents[row.incident], News.model_validate_json(row.data), self._words, self._public_url)
            for row in batch
        }
        self._settle(notices, self._send(notices, now), now + HOLD)
        return True

    def _send(self, notices: dict[Queued, Notice], now: float) -> bool:
        try:
            self._receiver.send(list(notices.values()), now)
        except Exception as error:  # whatever it is, the notifications behind this one must get their turn
            reason = error if isinstance(error, Undelivered) else type(error).__name__
            _log.warning("Receiver %s has not taken a notification, which will be tried again: %s", self._name, reason)
            metrics.attempts.labels(self._name, "failed").inc(len(notices))
            return False
        metrics.attempts.labels(self._name, "delivered").inc(len(notices))
        return True

    def _settle(self, notices: dict[Queued, Notice], is_delivered: bool, held_until: float) -> None:
        now, repeat = self._around.clock(), self._receiver.repeat
        with self._around.database.writing() as connection:
            notifications.take_queue(connection)
            notifications.hold(connection, self._name, held_until, 0)
            for row, notice in notices.items():
                if is_delivered:
                    notifications.delivered(connection, row, now + repeat if repeat and notice.lasts else None)
                else:
                    notifications.failed(connection, row, now)
