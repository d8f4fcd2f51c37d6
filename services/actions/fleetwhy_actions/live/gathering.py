"""Finding the samples and the models of an incident in the store."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from fleetwhy_actions.catalogue import REMEDIES, Catalogue
from fleetwhy_actions.simulation.inquiry import Corrected, Inquiry, ModelFile
from fleetwhy_runtime.store import models
from fleetwhy_runtime.store.samples import samples_between
from fleetwhy_schemas.command import SwitchModel
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.model import MAX_MODEL_BYTES, StoredModel
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.simulation import Simulation
from fleetwhy_schemas.typed_names import fold
from fleetwhy_schemas.wire import Sample

_MOST_SAMPLES, _MOST_HEALTHY, _MOST_OTHERS = 2000, 1000, 10
_HEALTHY_SPAN = timedelta(days=7)


def changed_models(
    connection: Connection, incident: Incident, stored: Sequence[StoredModel]
) -> tuple[StoredModel | None, StoredModel | None]:
    """Before and after the latest change of model. A hash is surer than a name, which only one model may have."""

    def find(value: str, may_be_name: bool) -> StoredModel | None:
        named = [each for each in stored if each.name == value and may_be_name]
        return models.find(connection, value) or (named[0] if len(named) == 1 else None)

    for component in ("model_hash", "model"):
        if change := next((each for each in incident.changes if fold(each.component) == component), None):
            return find(change.old, component == "model"), find(change.new, component == "model")
    return None, None


def rollback_between(previous: StoredModel | None, present: StoredModel | None) -> SwitchModel | None:
    """None where the files alone show that a device would refuse it."""

    def interface(model: StoredModel) -> object:
        return {(each.name, each.type) for each in model.inputs}, [(each.name, each.type) for each in model.outputs]

    fits = previous and (present is None or interface(previous) == interface(present))
    return SwitchModel(model=previous.hash) if previous and fits else None


def gather(
    connection: Connection,
    incident: Incident,
    stored: Sequence[StoredModel],
    earlier: Sequence[Simulation],
    project: Project,
    now: datetime,
) -> Inquiry:
    samples = _of_the_incident(connection, incident)
    # The start is an estimate, so the window before it may be sick already.
    end = incident.started_at - (project.window or timedelta(0))
    healthy = samples_between(connection, incident.devices, end - _HEALTHY_SPAN, end, _MOST_HEALTHY)
    answering = {each.model for each in samples}
    running = models.find(connection, next(iter(answering)) or "") if len(answering) == 1 else None
    previous, _ = changed_models(connection, incident, stored)

    def file(model: StoredModel) -> ModelFile:
        return ModelFile(model=model, content=models.content(connection, model))

    corrected = (
        Corrected(file=file(model), simulation=each)
        for each in earlier
        for model in stored
        if each.remedy == "corrected_inputs" and each.instruction == SwitchModel(model=model.hash)
    )
    spent = {each.hash for each in (running, previous) if each}
    others = _others([each for each in stored if each.hash not in spent], samples, project)
    return Inquiry(
        samples=tuple(samples),
        healthy=tuple(healthy),
        running=file(running) if running else None,
        previous=file(previous) if previous else None,
        others=tuple(map(file, others)),
        corrected=next(corrected, None),
        remedies=tuple(REMEDIES[name] for name in Catalogue(project).entries if name in REMEDIES),
        aims=tuple(fold(each.metric).removeprefix("estimated_") for each in incident.symptoms if each.worse),
        positive_label=project.positive_label,
        time=now,
    )


def _of_the_incident(connection: Connection, incident: Incident) -> list[Sample]:
    """Only those of the model that each device ran when it was counted in, since a canary may be healthy again."""
    start, devices, joined = incident.started_at, incident.devices, incident.joined_at
    samples = samples_between(connection, devices, start, incident.as_of, _MOST_SAMPLES)
    early = samples_between(connection, devices, start, max(joined.values(), default=start), _MOST_SAMPLES)
    ran = {each.device: each.model for each in reversed(samples)}
    ran |= {each.device: each.model for each in early if each.time < joined.get(each.device, incident.opened_at)}
    return [each for each in samples if each.model == ran[each.device]]


def _others(stored: list[StoredModel], samples: list[Sample], project: Project) -> list[StoredModel]:
    """The latest that take the same inputs. One that was made for an action may have been fitted on these samples."""
    inputs, room = {frozenset(each.tensors) for each in samples}, MAX_MODEL_BYTES
    largest, found = (project.constraints.max_size_mb or room) * 1e6, []
    for model in stored:
        fits = frozenset(each.name for each in model.inputs) in inputs and model.size <= min(largest, room)
        if fits and model.origin != "simulated":
            found.append(model)
            room -= model.size
    return found[:_MOST_OTHERS]
