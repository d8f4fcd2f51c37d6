"""The commands with which a person decides on actions, and follows their rollouts."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError
from rich.console import Console

from fleetwhy.client import Client, connect
from fleetwhy.terminal.summary import plain
from fleetwhy_runtime.settings import RolloutSettings
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.base import content_id
from fleetwhy_schemas.command import instructed
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.report import ExplainedIncident
from fleetwhy_schemas.rollout import STATES, Choice, Onward, Remark, Rollout, Work
from fleetwhy_schemas.typed_names import quote, quotes

_POLL = 2


class Desk:
    """What an approver reads from a server, and sends to it."""

    def __init__(self, server: Client) -> None:
        self._about = server.about

    def open_incidents(self) -> list[str]:
        """Their ids, the latest first."""
        ids: list[str] = []
        page: Any = {"next": "/api/v1/incidents?open=true"}
        while page["next"]:
            page = self._about("GET", page["next"])
            ids += [each["id"] for each in page["incidents"]]
        return ids

    def incident(self, id: str) -> ExplainedIncident:
        return ExplainedIncident(**self._about("GET", f"/api/v1/incidents/{quote_plus(id)}"))

    def rollouts(self, incident: str) -> list[Rollout]:
        return [Rollout(**each) for each in self._about("GET", f"/api/v1/incidents/{quote_plus(incident)}/rollouts")]

    def rollout(self, id: str) -> Rollout:
        return Rollout(**self._about("GET", f"/api/v1/rollouts/{quote_plus(id)}"))

    def decide(self, route: str, body: BaseModel) -> Any:
        return self._about("POST", f"/api/v1/{route}", json=body.model_dump(mode="json"))


def print_key() -> None:
    from fleetwhy_actions.rollout.signing import Signer, make_key

    path = RolloutSettings.read().signing_key_file
    if make_key(path):
        print(f"Made the signing key {path}. Keep it out of the database's backups.", file=sys.stderr)
    print(Signer(path).public_key)


def proposals(incident: str | None, to: str, ca: Path | None) -> None:
    with _server(to, ca) as server:
        found = [server.incident(id) for id in ([incident] if incident else server.open_incidents())]
        for each in found:
            _say(f"{each.id}  {each.title}", "bold")
            rollouts = server.rollouts(each.id)
            for action in _actions(each):
                earlier = _latest(rollouts, action)
                _say(f"  {code(action)}  {_proposal(action, each)}")
                if earlier:
                    _say(f"{'':16}{STATES[earlier.state]} (rollout {earlier.id})", "yellow")
            for rollout in rollouts:
                _offer_next(rollout)
    _say("Decide with: fleetwhy approve|reject INCIDENT PROPOSAL" if found else "No incident is open.", "dim")


def approve(incident: str, proposal: str, to: str, ca: Path | None, **more: str | None) -> None:
    _decide("approve", incident, proposal, to, ca, more)


def reject(incident: str, proposal: str, to: str, ca: Path | None, **more: str | None) -> None:
    _decide("reject", incident, proposal, to, ca, more)


def follow(incident: str, wait: bool, to: str, ca: Path | None) -> None:
    told: dict[str, int] = {}
    with _server(to, ca) as server:
        while True:
            for each in (rollouts := server.rollouts(incident)):
                if len(each.steps) > told.get(each.id, 0):
                    print_rollout(each, told.get(each.id, 0))
                told[each.id] = len(each.steps)
            if not wait or not any(each.is_open for each in rollouts):
                break
            time.sleep(_POLL)
    if not rollouts:
        _say("Nobody has decided on an action for this incident.")


def done(rollout: str, covers: int | None, to: str, ca: Path | None, **figures: Any) -> None:
    work = _checked(Work, **figures)
    if covers is None:
        with _server(to, ca) as server:
            covers = _surely_seen(server.rollout(rollout))
    elif covers < 1:
        raise InputError("--covers: at least 1")
    _change(rollout, f"done?covers={covers}", work, to, ca)


def proceed(rollout: str, reason: str, state: str | None, to: str, ca: Path | None) -> None:
    _change(rollout, "proceed", _checked(Onward, reason=reason, state=state), to, ca)


def cancel(rollout: str, reason: str, to: str, ca: Path | None) -> None:
    _change(rollout, "cancel", _checked(Remark, reason=reason), to, ca)


def code(action: Action) -> str:
    """Stands for an action with its instruction, so that a person approves just what was listed."""
    return content_id(action.action, action.instruction.model_dump_json() if action.instruction else "")


def print_rollout(rollout: Rollout, from_step: int = 0, zone: str | None = None) -> None:
    """Times are in the terminal's own `zone` by default."""
    if not from_step:
        _say(f"Rollout {rollout.id}: {rollout.action.action}", "bold")
    for step in rollout.steps[from_step:]:
        when = step.time.astimezone(ZoneInfo(zone) if zone else None)
        _say(f"  {when:%Y-%m-%d %H:%M %Z}  {f'{step.by}: ' if step.by else ''}{step.text}")
    for each in rollout.figures:
        if each.compared:
            _say(f"  {each.compared}")
    _say(f"  {STATES[rollout.state]}.", "yellow")
    _offer_next(rollout)


def _offer_next(rollout: Rollout) -> None:
    if rollout.state == "work_order":
        command = f"fleetwhy done {rollout.id} --covers {len(rollout.devices)}"
        _say(f"  Once it is done on {w.listing(rollout.unchanged)}: {command}", "yellow")
    if rollout.joined and rollout.is_open and rollout.state != "undoing":
        command = f"fleetwhy approve {rollout.incident} {code(rollout.action)} --add-to {rollout.id}"
        _say(f"  To cover {w.listing(rollout.joined)} too: {command}", "yellow")


def _surely_seen(rollout: Rollout) -> int:
    """How many of its devices a person means who does not say."""
    if rollout.is_open and (added := [name for name in rollout.unchanged if rollout.devices[name].is_added]):
        raise InputError(
            f"it was approved later for {quotes(added)} too. If the work is done there, add --covers "
            f"{len(rollout.devices)}; if only on the earlier devices, --covers {list(rollout.devices).index(added[0])}"
        )
    return len(rollout.devices)


def _decide(verb: str, id: str, proposal: str, to: str, ca: Path | None, more: dict[str, str | None]) -> None:
    with _server(to, ca) as server:
        incident = server.incident(id)
        running = (each.action for each in server.rollouts(id) if each.id == more.get("add_to"))
        action = next((each for each in (*running, *_actions(incident)) if code(each) == proposal.strip()), None)
        if action is None:
            raise InputError(f"{quote(proposal)} is none of its proposals as they stand; see: fleetwhy proposals {id}")
        seen = {"action": action.action, "instruction": action.instruction, "devices": incident.devices}
        choice = _checked(Choice, **seen, **more)
        server.decide(f"incidents/{quote_plus(id)}/{verb}", choice)
        if rollout := _latest(server.rollouts(id), action):
            print_rollout(rollout)
            if verb == "approve" and not rollout.is_open:
                _say(f"Nothing was started. To try it once more, add: --again {rollout.id}")


def _change(id: str, verb: str, body: BaseModel, to: str, ca: Path | None) -> None:
    with _server(to, ca) as server:
        print_rollout(Rollout(**server.decide(f"rollouts/{quote_plus(id)}/{verb}", body)))


def _proposal(action: Action, incident: ExplainedIncident) -> str:
    parts = [f"devices {instructed(action.instruction)}" if action.instruction else "manual work"]
    if action not in incident.actions:
        parts.append("immediate")
    elif action.confidence is not None:
        parts.append(f"{w.percent(action.confidence)} chance of a fix")
    if action.expected_loss is not None:
        parts.append(f"expected loss {incident.no_action.money(action.expected_loss)}")
    return f"{action.action} ({'; '.join(parts)})"


def _actions(incident: ExplainedIncident) -> tuple[Action, ...]:
    return (*incident.actions, *incident.immediate_actions)


def _latest(rollouts: list[Rollout], action: Action) -> Rollout | None:
    return next((each for each in reversed(rollouts) if code(each.action) == code(action)), None)


def _checked(kind: type[BaseModel], **fields: object) -> BaseModel:
    try:
        return kind(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}") from None


@contextmanager
def _server(to: str, ca: Path | None) -> Iterator[Desk]:
    with connect(to, os.environ.get("FLEETWHY_TOKEN"), ca) as server:
        yield Desk(server)


def _say(text: str, style: str = "") -> None:
    Console().print(plain(text, style), soft_wrap=True)
