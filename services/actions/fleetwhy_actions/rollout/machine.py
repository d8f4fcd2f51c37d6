"""The course of a rollout. It is pure: the same rollout and facts give the same next rollout, and the same orders.

approved → canary ⇄ unclear → spreading → verifying → fixed, or not fixed
    ↓         ↓ harm, no use, no device, or cancelled
work order    undoing → undone, failed or cancelled

A restore puts it aside as `held`, from where a person resumes or cancels it.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from fleetwhy_actions.rollout import telling
from fleetwhy_actions.rollout.facts import RECOVERY, TRIAL, Facts
from fleetwhy_actions.rollout.outcome import concluded, predicted
from fleetwhy_actions.rollout.replies import heard
from fleetwhy_schemas.command import COMMAND_SECONDS, instructed
from fleetwhy_schemas.incident import REOPEN_SECONDS
from fleetwhy_schemas.rollout import ClosedState, Rollout, State
from fleetwhy_schemas.wording import duration, listing

CANARY_SHARE = 0.1
PATIENCE = timedelta(hours=24)
"""How long an approval waits to be started, and a device that does not reply is sent new commands."""
_MARKED_WITHIN = timedelta(days=7)
"""Of the incident's end. People do the work first, and say so later."""


@dataclass
class Turn:
    rollout: Rollout
    facts: Facts
    told: list[str] = field(default_factory=list)
    """The devices that are to be sent the instruction; or, if the rollout is being undone, the command to undo it."""

    @property
    def expires(self) -> datetime:
        return self.facts.now + timedelta(seconds=COMMAND_SECONDS)

    def take(self) -> "Turn":
        """As many steps as the facts allow, until devices have to be told something."""
        before = None
        while self.rollout != before and self.rollout.is_open and not self.told:
            before = self.rollout
            self._take_a_step()
        return self

    def _take_a_step(self) -> None:
        facts, state = self.facts, self.rollout.state
        # A person's word that the work is done outranks what the devices had replied.
        replies = () if self.rollout.work and state != "undoing" else facts.replies
        rollout = heard(self.rollout, replies, max(facts.now, facts.judged_until))
        news: dict[str, object] = {
            "effects": tuple(facts.effects),
            "watched_from": rollout.watched_from or facts.judged_until,
        }
        self.rollout = rollout.model_copy(
            update={"judged_until": facts.judged_until} | ({} if state == "undoing" else news)
        )
        if state != "undoing" and (trouble := self._trouble()):
            self._undo(*trouble)
        else:
            self._note_joined()
            {
                "approved": self._start,
                "work_order": self._await_person,
                "held": self._await_person,
                "canary": self._try,
                "unclear": self._try,
                "spreading": self._spread,
                "verifying": self._verify,
                "undoing": self._take_back,
            }[state]()

    def _trouble(self) -> tuple[ClosedState, str] | None:
        rollout = self.rollout
        if self.facts.incident.false_alarm:
            return "cancelled", "The incident was marked as a false alarm."
        if worse := [each for each in rollout.effects if each.verdict == "worse"]:
            return "undone" if self._commanded else "not_fixed", f"It made things worse: {telling.effect(worse[0])}."
        if failed := [name for name in rollout.having("refused") if rollout.devices[name].changed_at]:
            return "failed", f"It did not hold on {telling.refusals(rollout, failed)}."
        return None

    def _note_joined(self) -> None:
        rollout, incident = self.rollout, self.facts.incident
        if rollout.state in ("approved", "held", "undoing") or incident.ended_at:
            return
        joined = tuple(name for name in incident.devices if name not in rollout.devices)
        self.rollout = rollout.model_copy(update={"joined": joined})
        if new := [name for name in joined if name not in rollout.joined]:
            self._step(rollout.state, f"The approval does not cover {listing(new)}, which joined the incident later.")

    def _start(self) -> None:
        action, facts = self.rollout.action, self.facts
        self.rollout = self.rollout.model_copy(update={"figures": predicted(action)})
        if self._is_out_of_patience:
            self._close("failed", f"The approval has lapsed: the actions service did not run for {duration(PATIENCE)}.")
        elif facts.incident.ended_at:
            self._close("cancelled", "The incident ended before anything was started.")
        elif action.instruction and facts.has_key:
            self._step("canary", f"Devices will be told to {instructed(action.instruction)}, a few of them first.")
        else:
            text = telling.work_order(action, list(self.rollout.devices))
            self.rollout = self.rollout.with_targets(self.rollout.devices, sent_at=facts.judged_until)
            self._step("work_order", text, work_order="due" if facts.has_webhook else None)

    def _await_person(self) -> None:
        if (ended := self.facts.incident.ended_at) and self.facts.judged_until - ended >= _MARKED_WITHIN:
            awaited = "resumed it. Devices stay as they are" if self.rollout.state == "held" else "marked the work done"
            self._close("cancelled", f"The incident is long over, and nobody has {awaited}.")

    def _try(self) -> None:
        rollout, lead = self.rollout, self.facts.lead
        changed, ended = rollout.having("changed"), self.facts.incident.ended_at
        if lead and lead.verdict == "better":
            self._step("spreading", f"It helps on {listing(changed)}: {telling.effect(lead)}.")
        elif ended and len(changed) == len(rollout.devices) and ended + self.facts.window >= min(rollout.changes):
            self._step("verifying", "Every device has it.")
        elif ended:
            self._undo("cancelled", "The incident ended before the trial showed anything.")
        elif not changed:
            self._find_canaries()
        elif self.facts.has_waited(rollout, TRIAL) and lead and lead.verdict == "same":
            self._undo("undone", f"It does not help: {telling.effect(lead)}.")
        elif rollout.state == "canary" and self.facts.has_fallen_silent(rollout):
            self._step("unclear", telling.silent(changed))
        elif self.facts.has_waited(rollout, TRIAL) and rollout.state == "canary":
            self._step("unclear", telling.unclear(lead, changed))

    def _find_canaries(self) -> None:
        """Others get their turn only once a command has expired, even a refused one: the refusal may be forged."""
        rollout, facts = self.rollout, self.facts
        if not (left := rollout.having("waiting", "sent")):
            self._undo("failed", f"It was refused by {telling.refusals(rollout, rollout.having('refused'))}.")
        elif any(each.expires and each.expires > facts.now for each in rollout.devices.values()):
            return
        elif self._is_out_of_patience:
            self._undo("failed", f"No device has carried it out in {duration(PATIENCE)}.")
        else:
            left.sort(
                key=lambda name: (rollout.devices[name].expires or facts.now - PATIENCE, name not in facts.reporting)
            )
            self._tell(chosen := left[: math.ceil(CANARY_SHARE * len(rollout.devices))], state="sent", is_canary=True)
            is_new = any(rollout.devices[name].state == "waiting" for name in chosen)
            self._step("canary", telling.canaries(chosen if is_new else [], rollout))

    def _spread(self) -> None:
        rollout = self.rollout
        if waiting := rollout.having("waiting"):
            self._tell(waiting + self._lapsed("sent"), state="sent")
            self._step("spreading", f"Sent to {listing(waiting)}.")
        elif rollout.having("sent") and not self._is_out_of_patience:
            self._tell(self._lapsed("sent"))
        else:
            self.rollout = rollout = rollout.with_targets(rollout.having("sent"), state="unreachable")
            self._step("verifying", f"In place on {listing(rollout.having('changed'))}.{telling.left_out(rollout)}")

    def _verify(self) -> None:
        rollout, facts, incident = self.rollout, self.facts, self.facts.incident
        since, lead = rollout.watched_from or facts.now, facts.lead
        shown = f" With the change, {telling.effect(lead)}." if lead else ""
        if rollout.is_immediate:
            self._close("done", "It is in place. It contains the incident, and does not repair it.")
        elif incident.ended_at:
            # Until then it can open again, and a short relief must not be learnt as a fix.
            if facts.judged_until - incident.ended_at > timedelta(seconds=REOPEN_SECONDS):
                self._credit(facts.has_ended_it(rollout, incident.ended_at), shown)
        elif incident.recurrence:
            if max(incident.occurrences, default=since) > since:
                self._close("not_fixed", "The pattern has come back.")
        elif facts.has_waited(rollout, TRIAL if lead and lead.verdict == "same" else RECOVERY):
            self._close("not_fixed", f"The incident goes on, and the change stays in place.{shown}")

    def _credit(self, has_ended_it: bool | None, shown: str) -> None:
        if has_ended_it:
            self._close("fixed", f"The monitor has seen the devices recover.{shown}")
        elif has_ended_it is not None or self.facts.has_waited(self.rollout, RECOVERY):
            self._close("done", f"The incident is over, but nothing shows that this ended it. It stays.{shown}")

    def _undo(self, closes_as: ClosedState, why: str) -> None:
        if self._commanded:
            self._step("undoing", f"{why} It is being undone.", closes_as=closes_as)
        else:
            self._close(closes_as, why)

    def _take_back(self) -> None:
        """From every device that was ever sent the instruction, whatever it replied."""
        rollout = self.rollout
        if new := [name for name in self._commanded if rollout.devices[name].undone_from is None]:
            self._tell(new, state="undoing", undone_from=self.facts.serial)
        elif rollout.having("undoing") and not self._is_out_of_patience:
            self._tell(self._lapsed("undoing"))
        else:
            self.rollout = rollout = rollout.with_targets(rollout.having("undoing"), state="unreachable")
            self._close(rollout.closes_as or "undone", telling.undone(rollout))

    @property
    def _commanded(self) -> list[str]:
        return [name for name, target in self.rollout.devices.items() if target.expires]

    @property
    def _is_out_of_patience(self) -> bool:
        *_, first = takewhile(lambda step: step.state == self.rollout.state, reversed(self.rollout.steps))
        return self.facts.now - first.time >= PATIENCE

    def _lapsed(self, state: str) -> list[str]:
        targets = self.rollout.devices.items()
        return [
            name for name, each in targets if each.state == state and each.expires and each.expires <= self.facts.now
        ]

    def _tell(self, devices: list[str], **news: object) -> None:
        new = [name for name in devices if self.rollout.devices[name].sent_at is None]
        rollout = self.rollout.with_targets(new, sent_at=self.facts.judged_until)
        self.told, self.rollout = devices, rollout.with_targets(devices, expires=self.expires, **news)

    def _step(self, state: State, text: str, **news: object) -> None:
        self.rollout = self.rollout.stepped(state, text, self.facts.now, "", **news)

    def _close(self, state: ClosedState, text: str) -> None:
        self._step(state, text, closes_as=None)
        self.rollout = concluded(self.rollout, self.facts.incident)
