"""Simulates the open incidents, one at a time, and hands the results to the ranking as messages."""

from sqlalchemy import Connection, func, select

from fleetwhy_actions.live.gathering import changed_models, gather, rollback_between
from fleetwhy_actions.simulation.apart import MOST_SECONDS, simulate_apart
from fleetwhy_actions.simulation.inquiry import FEWEST_SAMPLES, TARGET, Findings, Inquiry, Retrained
from fleetwhy_runtime.outbox import publish
from fleetwhy_runtime.store import jobs, models, simulations
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.samples import count_between
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.base import Event, Time, content_id, utc
from fleetwhy_schemas.command import SwitchModel
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.model import StoredModel
from fleetwhy_schemas.ranking import Request
from fleetwhy_schemas.simulation import Simulated

_FIRST_GROWTH, _GROWTH, _GROWTH_TO_TRAIN = 1.05, 1.25, 2
"""How many times the samples must have grown for another try at a simulation, another one, and another training."""
_LOOK_EVERY = 10
_MOST_WAITING = 10
"""With so many jobs waiting, no more are ordered, so that many incidents at once leave room for people's own."""
_HELD_FOR = MOST_SECONDS + 60
_REQUEST = Request(target=TARGET, budget=30, cores=1, most_combinations=24)


class _Order(Event):
    """A model that the generator was asked for."""

    job: str
    rows: int
    until: Time
    samples: int
    """How many rows of samples the incident had by then."""


class _Progress(Event):
    """What the last simulation of an incident ran on, and found."""

    samples: int = 0
    setting: str = ""
    """Stands for all else that it depends on."""
    orders: tuple[_Order, ...] = ()
    """The latest first."""
    result: Simulated | None = None


class Simulator:
    def __init__(self, surroundings: Surroundings) -> None:
        self._around = surroundings
        self._looked: dict[str, object] = {}
        self._barred: dict[str, str] = {}
        """A model that has hung once costs no later simulation its time."""

    def turn(self) -> bool:
        around, looked = self._around, self._looked
        with around.database.reading() as connection:
            waiting = simulations.unheld(connection, around.clock())
            if not waiting or (time := fleet_time(connection)) is None:
                return False
            stored = models.stored(connection)
        self._looked = {key: looked[key] for key, *_ in waiting if key in looked}
        for key, tries, data in waiting:
            before = _Progress.model_validate_json(data)
            with around.database.reading() as connection:
                ended = _ended_jobs(connection, before)
                # Counting samples is not free, so it waits for news or for some seconds.
                if self._looked.get(key) == (
                    look := (time.judged_until, ended, len(stored), around.clock() // _LOOK_EVERY)
                ):
                    continue
                self._looked[key], diagnosis = look, simulations.diagnosis_of(connection, key)
                assert diagnosis
                # Samples count as far as the fleet has been judged, also while the monitor has no news.
                incident = diagnosis.incident.model_copy(update={"as_of": utc(time.judged_until)})
                samples = count_between(connection, incident.devices, incident.started_at, incident.as_of)
                previous, present = changed_models(connection, incident, stored)
            own = [each.hash for each in stored if each.origin != "simulated"]
            setting = content_id(*incident.devices, *own, *ended, previous.hash if previous else "")
            enough = before.samples * (_GROWTH if before.result and before.result.simulations else _FIRST_GROWTH)
            if (samples or previous or before.result) and (setting != before.setting or samples > enough):
                now = before.model_copy(update={"samples": samples, "setting": setting})
                self._try(incident, tries, now, stored, rollback_between(previous, present))
                return True
        return False

    def _try(
        self,
        incident: Incident,
        tries: int,
        progress: _Progress,
        stored: list[StoredModel],
        rollback: SwitchModel | None,
    ) -> None:
        around = self._around
        with around.database.writing() as connection:
            if not simulations.hold(connection, incident.id, tries, around.clock() + _HELD_FOR):
                return
            if progress.result is None and progress.samples:
                # A rollback can be approved meanwhile. Without its setting, a try that is lost is made again.
                begun = progress.model_copy(update={"setting": ""})
                told = self._keep(connection, incident, begun, Findings.none("the replay is under way"), rollback)
                progress = progress.model_copy(update={"result": told})
        findings = self._find(incident, progress, stored) if progress.samples else Findings()
        with around.database.writing() as connection:
            if simulations.release(connection, incident.id, tries) and not around.stopped.is_set():
                self._keep(connection, incident, progress, findings, None if findings.refuses_previous else rollback)

    def _find(self, incident: Incident, progress: _Progress, stored: list[StoredModel]) -> Findings:
        around = self._around
        with around.database.reading() as connection:
            earlier = progress.result.simulations if progress.result else ()
            inquiry = gather(connection, incident, stored, earlier, around.project, utc(around.clock()))
            inquiry, problem = _with_retraining(connection, inquiry, progress)
        if (labelled := sum(each.label is not None for each in inquiry.samples)) < FEWEST_SAMPLES:
            return Findings.none(f"it takes {FEWEST_SAMPLES} labelled samples, and there are {labelled}")
        findings = simulate_apart(inquiry.model_copy(update={"barred": self._barred}), around.stopped)
        self._barred = findings.barred
        if problem and "retrained" in findings.obstacles:
            return findings.model_copy(update={"obstacles": findings.obstacles | {"retrained": problem}})
        return findings

    def _keep(
        self,
        connection: Connection,
        incident: Incident,
        progress: _Progress,
        found: Findings,
        rollback: SwitchModel | None,
    ) -> Simulated:
        for each in found.made:
            models.add(connection, each.model, each.content)
        orders, before = progress.orders, progress.result or Simulated(incident=incident.id, serial=0)
        # Where the queue is long, the next simulation asks again.
        waiting = select(func.count()).where(jobs.jobs.c.state == "waiting")
        if (training := found.training) and connection.execute(waiting).scalar_one() < _MOST_WAITING:
            name, now = f"incident-{content_id(incident.id)}.parquet", self._around.clock()
            job = jobs.submit(connection, training.table, name, _REQUEST, "simulation", now)
            order = _Order(job=job.id, rows=training.rows, until=training.until, samples=progress.samples)
            orders = (order, *orders[:1])
        news = {"simulations": found.simulations, "obstacles": found.obstacles, "rollback": rollback}
        if (result := before.model_copy(update=news)) != before:
            result = result.model_copy(update={"serial": before.serial + 1})
            publish(connection, "fleetwhy.diagnoses", [result])
        done = progress.model_copy(update={"orders": orders, "result": result})
        simulations.note(connection, incident.id, done.model_dump_json())
        return result


def _ended_jobs(connection: Connection, progress: _Progress) -> list[str]:
    states = select(jobs.jobs.c.id).where(jobs.jobs.c.state.in_(("waiting", "running")))
    under_way = set(connection.scalars(states)) if progress.orders else set()
    return [each.job for each in progress.orders if each.job not in under_way]


def _with_retraining(connection: Connection, inquiry: Inquiry, progress: _Progress) -> tuple[Inquiry, str]:
    """With the generator's latest model; and why the latest job gave none, if it ended without."""
    retrained, problem, ended = None, "", _ended_jobs(connection, progress)
    for order in reversed(progress.orders):
        job = jobs.find(connection, order.job) if order.job in ended else None
        best = next(iter(job.ranking.combinations), None) if job and job.ranking and job.state == "done" else None
        if best and (content := jobs.model_of(connection, order.job, best.id)):
            retrained = Retrained(content=content, title=best.title, rows=order.rows, until=order.until)
        elif job:
            problem = f"the generator made no model; {job.problem or (job.ranking and job.ranking.binding)}"
    wants = all(
        each.job in ended and progress.samples >= _GROWTH_TO_TRAIN * each.samples for each in progress.orders[:1]
    )
    return inquiry.model_copy(update={"retrained": retrained, "wants_training": wants}), problem
