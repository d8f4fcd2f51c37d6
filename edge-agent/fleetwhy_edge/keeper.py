"""All the work that touches the disk: closing windows, matching labels, and spooling changes."""

import threading
from collections.abc import Iterable, Mapping
from datetime import datetime

from fleetwhy_edge.awaited import Awaited
from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.delivery.spool_file import Entry
from fleetwhy_edge.delivery.unlabelled import Unlabelled
from fleetwhy_edge.discretion import Discretion
from fleetwhy_edge.events import Events
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.labels import Given, WaitingLabels, add_labels
from fleetwhy_edge.notes import Notes
from fleetwhy_edge.system import SystemMetrics
from fleetwhy_edge.totals import Inferences
from fleetwhy_edge.windows import MOST_OPEN, MOST_UNSAVED_IDS, Open
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.wire import Reply, Sample

SAVE_EVERY = 15
"""Seconds, which is the most that a crash loses. More often would wear a device's flash memory."""


class Keeper:
    def __init__(
        self, intake: Intake, spool: Spool, events: Events, system: SystemMetrics | None, fewest_rows: int
    ) -> None:
        self._intake, self._spool, self._events, self._system = intake, spool, events, system
        self._windows, self._problems = intake.windows, intake.problems
        self.notes, self.labels = Notes(events.device, intake), WaitingLabels(intake.problems)
        self.samples = Unlabelled(spool, intake.problems)
        self.latest: dict[str, float] = {}
        """The system and application metrics of the last window."""
        self._discretion = Discretion(fewest_rows, spool.state.get("categories", ()))
        self._predictions = Awaited()
        self._labelled: set[str] = set()
        """Ids that took their label in memory, while the spool may still have an earlier inference of each."""
        self._turn, self._saved_at = threading.Lock(), intake.clock()
        self._current = self._windows.start(self._saved_at)
        self._windows.at(self._current)
        if (running := spool.state.get("running")) is not None:
            old = "crashed" if running else "stopped"
            self.notes.change(domain="application", component="restart", old=old, new="started")
        spool.state["running"] = True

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
        now = self._intake.clock()
        previous, self._current = self._current, self._windows.start(now)
        saving = last or save or previous != self._current or abs(now - self._saved_at) >= SAVE_EVERY
        labels = self.labels.take()  # before the digest, which then has all the inferences that they speak of
        if saving or labels or self._intake.room < 0:
            self._intake.digest()
        self._match(labels)
        self.notes.settle(at_once=save or last)
        windows = self._close(previous if fill else self._current, last) if saving else []
        draft = self._draft() if saving and not last else []
        samples = self._singles((each, each.time) for each in self.samples.due(labels))
        with self._spool.lock:
            state = self._spool.state
            entries = self._singles(self.notes.take(state.setdefault("attributes", {}))) + windows + samples
            has_news = len(self._predictions) + len(self._labelled) > (0 if saving else MOST_UNSAVED_IDS // 4)
            if saving:
                has_news |= self._spool.draft(draft)
                self._saved_at, state["running"], state["categories"] = now, not last, self._discretion.named
            if entries or has_news or save:
                self._forget_labelled()
                self._spool.put(entries, self._predictions)
        if len(self._predictions) > MOST_UNSAVED_IDS:
            self._predictions = self._predictions[-MOST_UNSAVED_IDS:]
        return bool(entries)

    def _match(self, labels: list[Given]) -> None:
        with self._intake.lock:
            fresh, self._windows.awaited = self._windows.awaited, Awaited()
        self._predictions.extend(fresh)
        known = {}
        if wanted := {key for each in labels for key in each.ids if key}:
            known = self._predictions.take(wanted)
            self._predictions = self._predictions.with_ids()
            self._labelled.update(known)
        if saved := wanted - known.keys():
            if not saved.isdisjoint(self._labelled):
                self._forget_labelled()
            known |= self._spool.take_predictions(saved)
        for each in labels:
            with self._intake.lock:
                add_labels(each, known, self._windows, self._problems)

    def _forget_labelled(self) -> None:
        """Many at once, to spare each label the disk; but before the spool gets a later inference of one of them."""
        if self._labelled:
            self._spool.take_predictions(self._labelled)
            self._labelled = set()

    def _close(self, heartbeats_from: int, last: bool) -> list[Entry]:
        seconds, entries = self._windows.seconds, list[Entry]()
        with self._intake.lock:
            for start in range(heartbeats_from, self._current + 1, seconds)[-MOST_OPEN:]:
                self._windows.at(start)
            closed = self._windows.close(but=None if last else self._current)
            dropped, self._windows.dropped = self._windows.dropped, []
        if dropped:
            self._spool.drop(dropped[0], dropped[1] + seconds, dropped[2])
        for start, held in closed:
            system = self._system.read() if self._system and start == closed[-1][0] else {}
            self.latest = system | held.metrics
            entries += self._window(
                start, held, [self._discretion.released(*each) for each in held.inferences.items()], system
            )
        return entries

    def _draft(self) -> list[Entry]:
        with self._intake.lock:
            if (held := self._windows.at(self._current)).is_empty:
                return []
            return self._window(self._current, held, map(self._discretion.shown, held.inferences.values()), {})

    def _window(self, start: int, held: Open, totals: Iterable[Inferences], system: Mapping[str, float]) -> list[Entry]:
        try:
            return self._events.window(start, held, totals, system)
        except (ValueError, OverflowError, OSError) as error:
            self._problems.note("internal", "could not make an event of a window", error)
            return []

    def _singles(self, events: Iterable[tuple[Device | Change | Reply | Sample, datetime]]) -> list[Entry]:
        entries = []
        for event, time in events:
            try:
                entries.append(self._events.single(event, time.timestamp()))
            except ValueError as error:
                self._problems.note("changes", "left out a change or sample", error)
        return entries
