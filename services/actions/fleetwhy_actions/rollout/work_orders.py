"""Posts work orders to the plant's webhook. It is a worker of its own, so that a slow webhook delays no undoing."""

import httpx

from fleetwhy_runtime.settings import NotifySettings, RolloutSettings
from fleetwhy_runtime.store import rollouts as store
from fleetwhy_runtime.store.explained import explained_incident
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.rollout import Rollout, WorkOrder

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 900


class WorkOrders:
    def __init__(self, surroundings: Surroundings) -> None:
        self._around, self._url = surroundings, RolloutSettings.read().work_order_url
        self._pages = NotifySettings.read().public_url
        self._retries: dict[str, tuple[float, float]] = {}
        """By rollout: when it is tried again, and the pause before that."""

    def turn(self) -> bool:
        if self._url is None:
            return False
        with self._around.database.reading() as connection:
            due = [each for each in store.due_rollouts(connection, "work_order") if _is_due(each)]
        for rollout in due:
            retry, pause = self._retries.get(rollout.id, (0, _FIRST_PAUSE / 2))
            if retry <= self._around.clock() and not self._around.stopped.is_set():
                self._retries.pop(rollout.id, None)
                if trouble := self._post(self._url.get_secret_value(), rollout):
                    pause = min(2 * pause, _LONGEST_PAUSE)
                    self._retries[rollout.id] = self._around.clock() + pause, pause
                self._note(rollout, trouble)
        return False

    def _post(self, url: str, rollout: Rollout) -> str | None:
        """Why it failed, in words that hold nothing of the URL."""
        with self._around.database.reading() as connection:
            incident = explained_incident(connection, rollout.incident)
        order = WorkOrder(
            id=rollout.id,
            incident=rollout.incident,
            title=incident.title if incident else "",
            action=rollout.action.action,
            description=rollout.action.description,
            instruction=rollout.action.instruction,
            devices=tuple(rollout.having("waiting")),
            approval=rollout.steps[0],
            page=f"{self._pages}/incidents/{rollout.incident}",
            done=f"{self._pages}/api/v1/rollouts/{rollout.id}/done?covers={len(rollout.devices)}",
        )
        key = f"{rollout.id}-{len(rollout.devices)}"  # with more devices it is another order
        request = {"json": order.model_dump(mode="json"), "headers": {"Idempotency-Key": key}}
        try:
            with httpx.stream("POST", url, timeout=10, trust_env=False, **request) as response:  # type: ignore[arg-type]
                return None if response.is_success else f"it answered with status {response.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL):
            return "it does not answer"

    def _note(self, posted: Rollout, trouble: str | None) -> None:
        text = f"The webhook has not taken the work order: {trouble}. It is tried again."
        with self._around.database.writing() as connection:
            store.hold_rollouts(connection)
            before = store.find_rollout(connection, posted.id)
            if before and _is_due(before) and len(before.devices) == len(posted.devices):
                text, state = (text, "due") if trouble else ("The work order has gone out by webhook.", "sent")
                store.save(
                    connection, before.stepped(before.state, text, utc(self._around.clock()), work_order=state), before
                )


def _is_due(rollout: Rollout) -> bool:
    return rollout.state == "work_order" and rollout.work_order == "due"
