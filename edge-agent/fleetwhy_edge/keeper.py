"""All the work that touches the disk: closing windows, matching labels, and noticing changes."""

import threading
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.delivery.spool_file import Entry
from fleetwhy_edge.delivery.unlabelled import Unlabelled
from fleetwhy_edge.events import Events
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.labels import Given, WaitingLabels, add_labels
from fleetwhy_edge.system import SystemMetrics
from fleetwhy_edge.windows import MOST_OPEN, MOST_UNSAVED_IDS, Open, Prediction
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.wire import Reply, Sample

_MOST_NOTES = 2000
_MOST_REMEMBERED = 100


@dataclass(frozen=True)
class Found:
    """The attributes as they are now. Those that differ from the last time are changes."""

    time: float
    attributes: Mapping[str, str]


_DOMAINS: dict[str, Domain] = {"model": "ai", "model_hash": "ai", "os": "system", "runtime": "system"}


class Keeper:
    def __init__(self, intake: Intake, spool: Spool, events: Events, system: SystemMetrics | None) -> None:
        self._intake, self._spool, self._events, self._system = intake, spool, events, system
        self._windows, self._problems = intake.windows, intake.problems
        self.labels = WaitingLabels(intake.problems)
        self.samples = Unlabelled(spool, intake.problems)
        self.latest: dict[str, float] = {}
        """The system and application metrics of the last window."""
        self._notes: deque[Found | Change | Reply] = deque()
        self._predictions: dict[str, Prediction] = {}
        self._turn = threading.Lock()
        now = intake.clock()
        self._current = self._windows.start(now)
        self._windows.at(self._current)
        if (running := spool.state.get("running")) is not None:
            old = "crashed" if running else "stopped"
            self.note(
                Change(
                    time=utc(now),
                    device=events.device,
                    domain="application",
                    component="restart",
                    old=old,
                    new="started",
                )
            )
        spool.state["running"] = True

    def note(self, note: Found | Change | Reply) -> None:
        if len(self._notes) >= _MOST_NOTES:
            self._problems.note("changes", "changes come faster than the spool takes them")
        else:
            self._notes.append(note)
            self._intake.wake.set()

    def keep(self, *, fill: bool = False, save: bool = False, last: bool = False) -> bool:
        """Do what is due, and say whether that made events. Never raises.

        With `fill`, each window since the last call gets a heartbeat. A live agent gives none for a suspend.
        """
        with self._turn:
            try:
                return self._keep(fill, save, last)
            except Exception as error:
                self._problems.note("internal", "could not close a window", error)
                return False

    def _keep(self, fill: bool, save: bool, last: bool) -> bool:
        previous, self._current = self._current, self._windows.start(self._intake.clock())
        closing = last or save or previous != self._current
        labels = self.labels.take()  # before the digest, which then has all the inferences that they speak of
        if closing or labels or self._intake.room < 0:
            self._intake.digest()
        self._match(labels)
        with self._intake.lock:
            seconds = self._windows.seconds
            for start in range(previous, self._current, seconds)[1 - MOST_OPEN :] if fill else ():
                self._windows.at(start)
            self._windows.at(self._current)
            closed = self._windows.close(but=None if last else self._current) if closing else []
            dropped, self._windows.dropped = self._windows.dropped, []
        if dropped:
            self._spool.drop(dropped[0], dropped[1] + seconds, dropped[2])
        windows = self._close(closed)
        windows += [entry for each in self.samples.due(labels) for entry in self._entries([each], each.time)]
        with self._spool.lock:
            entries = [entry for _ in range(len(self._notes)) for entry in self._tell(self._notes.popleft())] + windows
            if entries or closing or len(self._predictions) > MOST_UNSAVED_IDS // 4:
                self._spool.state["running"] = not last
                self._spool.put(entries, self._predictions)
        for key in list(self._predictions)[:-MOST_UNSAVED_IDS] if len(self._predictions) > MOST_UNSAVED_IDS else ():
            del self._predictions[key]
        return bool(entries)

    def _match(self, labels: list[Given]) -> None:
        with self._intake.lock:
            fresh, self._windows.ids = self._windows.ids, {}
        self._predictions |= fresh
        if wanted := {key for each in labels for key in each.ids} - self._predictions.keys():
            self._predictions |= self._spool.take_predictions(wanted)
        for each in labels:
            with self._intake.lock:
                add_labels(each, self._predictions, self._windows, self._problems)

    def _close(self, closed: list[tuple[int, Open]]) -> list[Entry]:
        entries: list[Entry] = []
        for start, held in closed:
            system = self._system.read() if self._system and start == closed[-1][0] else {}
            self.latest = system | {name: total / count for name, (count, total) in held.readings.items()}
            try:
                entries += self._events.window(start, held, system)
            except (ValueError, OverflowError, OSError) as error:
                self._problems.note("internal", "could not make an event of a window", error)
        return entries

    def _tell(self, note: Found | Change | Reply) -> list[Entry]:
        known: dict[str, str] = self._spool.state.setdefault("attributes", {})
        events: list[Device | Change | Reply] = []
        if isinstance(note, Found):
            time, device = utc(note.time), self._events.device
            # Sent at each start, for a server that has never heard of the device. The first that it hears counts.
            events.append(
                Device(device=device, attributes={n: known.get(n, new) for n, new in note.attributes.items()})
            )
            for name, new in note.attributes.items():
                if (old := known.get(name, new)) != new:
                    events.append(
                        Change(time=time, device=device, domain=_DOMAINS.get(name), component=name, old=old, new=new)
                    )
            known |= note.attributes
        else:
            time = note.time
            events.append(self._completed(note, known) if isinstance(note, Change) else note)
        return self._entries(events, time)

    def _completed(self, change: Change, known: dict[str, str]) -> Change:
        old = change.old or known.get(change.component, "")
        is_state = change.component not in ("restart", "maintenance")
        if is_state and (change.component in known or len(known) < _MOST_REMEMBERED):
            known[change.component] = change.new
        return change.model_copy(update={"old": old})

    def _entries(self, events: Sequence[Device | Change | Reply | Sample], time: datetime) -> list[Entry]:
        try:
            return [self._events.single(event, time.timestamp()) for event in events]
        except ValueError as error:
            self._problems.note("changes", "left out a change or sample", error)
            return []
