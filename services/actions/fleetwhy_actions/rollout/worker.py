"""Gives each open rollout its turns. All that it knows is in the database, so any process can take over."""

import logging
from datetime import timedelta

from sqlalchemy import Connection, select

from fleetwhy_actions.rollout.evidence import measure
from fleetwhy_actions.rollout.facts import Facts
from fleetwhy_actions.rollout.machine import Turn
from fleetwhy_actions.rollout.outcome import case_of
from fleetwhy_actions.rollout.signing import Signer
from fleetwhy_runtime.settings import RolloutSettings
from fleetwhy_runtime.store import models, tables
from fleetwhy_runtime.store import rollouts as store
from fleetwhy_runtime.store.cases import add_own_case
from fleetwhy_runtime.store.explained import explained_incident, latest_revision
from fleetwhy_runtime.store.fleet import FleetTime, fleet_time
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import UNDO_SECONDS, Command, SwitchModel, Undo
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.report import ExplainedIncident
from fleetwhy_schemas.rollout import Effect, Rollout

_log = logging.getLogger(__name__)
_CAUSE_AWAITED = timedelta(days=7)
"""For so long after its incident, a case of failed tries is sent again when a person or a ticket names the cause."""
_LOOK_EVERY = 15
"""Seconds, after which a rollout without news is looked at for commands that have expired."""
_NO_KEY = "The signing key cannot be read, so no command goes out until it is back."


class Rollouts:
    def __init__(self, surroundings: Surroundings) -> None:
        self._around, self._database, self._settings = surroundings, surroundings.database, RolloutSettings.read()
        self._effects: dict[str, tuple[object, tuple[Effect, ...]]] = {}
        """By rollout: what they were measured on, and the effects."""
        self._looks: dict[str, object] = {}
        """By rollout: all that its last turn rested on, if that changed nothing."""
        self._cases: dict[str, object] = {}
        """By rollout: what its case last said."""

    def turn(self) -> bool:
        with self._database.reading() as connection:
            if not (due := store.due_rollouts(connection)) or (time := fleet_time(connection)) is None:
                return False
            common = time.judged_until, latest_revision(connection), self._around.clock() // _LOOK_EVERY
            looks = {each.id: (common, store.count_replies(connection, each.id), each) for each in due}
        fresh = [each for each in due if looks[each.id] != self._looks.get(each.id)]
        moved = {each.id for each in fresh if self._attend(each, time)}
        self._looks = {id: look for id, look in looks.items() if id not in moved}
        self._effects = {each.id: self._effects[each.id] for each in due if each.id in self._effects}
        self._post()
        return bool(moved)

    def _attend(self, rollout: Rollout, time: FleetTime) -> bool:
        """One that fails is tried again at the next look, and must not keep another from being undone."""
        try:
            return (self._advance if rollout.is_open else self._report)(rollout, time)
        except Exception:
            _log.exception("rollout %s could not take its turn", rollout.id)
            return False

    def _advance(self, rollout: Rollout, time: FleetTime) -> bool:
        signer = self._signer() if rollout.action.instruction else None
        with self._database.reading() as connection:
            if (incident := explained_incident(connection, rollout.incident)) is None:
                return False
            turn = Turn(rollout, self._facts(connection, rollout, incident, time, signer is not None)).take()
        if turn.told and signer is None:
            turn.rollout, turn.told = rollout.stepped(rollout.state, _NO_KEY, turn.facts.now), []
        if turn.rollout == rollout:
            return False
        with self._database.writing() as connection:
            store.hold_rollouts(connection)
            # A person or another replica may have been quicker.
            if store.find_rollout(connection, rollout.id) == rollout and store.is_unused(connection, turn.facts.serial):
                store.save(connection, turn.rollout, rollout)
                if signer and turn.told:
                    store.add_commands(connection, [(each, signer.sign(each)) for each in _commands(connection, turn)])
        return True

    def _facts(
        self, connection: Connection, rollout: Rollout, incident: ExplainedIncident, time: FleetTime, has_key: bool
    ) -> Facts:
        now, devices = self._around.clock(), tables.devices.c
        basis = (
            time.judged_until,
            incident.ended_at,
            [(each.state, each.changed_at) for each in rollout.devices.values()],
        )
        if rollout.state != "undoing" and self._effects.get(rollout.id, (None,))[0] != basis:
            self._effects[rollout.id] = basis, measure(connection, self._around.project, time, incident, rollout)
        reporting = select(devices.device).where(devices.reached >= time.judged_until)
        return Facts(
            now=utc(now),
            judged_until=utc(time.judged_until),
            window=timedelta(seconds=time.seconds),
            incident=incident,
            serial=store.next_serial(connection, now),
            replies=store.replies_to(connection, rollout.id),
            effects=self._effects.get(rollout.id, (None, ()))[1],
            reporting=set(connection.scalars(reporting)) if rollout.state in ("canary", "verifying") else (),
            has_key=has_key,
            has_webhook=self._settings.work_order_url is not None,
        )

    def _signer(self) -> Signer | None:
        """It is read each time, so that a key which is made while the server runs counts at once."""
        try:
            return Signer(self._settings.signing_key_file)
        except InputError:
            return None

    def _report(self, rollout: Rollout, time: FleetTime) -> bool:
        with self._database.reading() as connection:
            incident = explained_incident(connection, rollout.incident)
            every = store.rollouts_of(connection, rollout.incident)
        if incident is None:
            return False
        case, now = case_of(incident, every, utc(time.judged_until)), utc(time.judged_until)
        if self._cases.get(rollout.id) != (said := (case.cause, incident.ended_at)):
            with self._database.writing() as connection:
                add_own_case(connection, case)
            self._cases[rollout.id] = said
        if case.cause or now - (incident.ended_at or now) > _CAUSE_AWAITED:
            with self._database.writing() as connection:
                store.settle(connection, rollout)
            del self._cases[rollout.id]
        return False

    def _post(self) -> None:
        """After a crash in between they are posted twice, and a device takes each once."""
        with self._database.reading() as connection:
            waiting = store.waiting_commands(connection)
        if waiting:
            self._around.post([(device, text) for device, _, text in waiting])
            with self._database.writing() as connection:
                store.mark_posted(connection, {serial for _, serial, _ in waiting})


def _commands(connection: Connection, turn: Turn) -> list[Command]:
    """A device takes only its latest, so each one repeats the undoings that still last."""
    rollout = turn.rollout
    instruction = Undo() if rollout.state == "undoing" else rollout.action.instruction
    assert instruction
    expires = turn.facts.now + timedelta(seconds=UNDO_SECONDS) if isinstance(instruction, Undo) else turn.expires
    model = models.find(connection, instruction.model) if isinstance(instruction, SwitchModel) else None
    others = [
        each for each in store.with_lasting_commands(connection, turn.facts.now.timestamp()) if each.id != rollout.id
    ]
    return [
        Command(
            device=device,
            rollout=rollout.id,
            serial=turn.facts.serial,
            expires=expires,
            instruction=instruction,
            model_name=model.name if model else "",
            undone=tuple(each.id for each in others if device in each.devices and each.devices[device].undone_from),
        )
        for device in turn.told
    ]
