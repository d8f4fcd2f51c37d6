"""The project in force: the file, and over it the objectives that were edited since."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime
from threading import Lock
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection, func, insert, select

from fleetwhy_runtime.store.layout import has, log
from fleetwhy_schemas.objectives import Edit, Objectives, Override
from fleetwhy_schemas.project import Project

edits = log("edits", has("data"))
_T = TypeVar("_T")
_log = logging.getLogger(__name__)


def revision(connection: Connection) -> int:
    """0 until the first edit."""
    return connection.scalar(select(func.max(edits.c.seq))) or 0


def latest(connection: Connection) -> Edit | None:
    data = connection.scalar(select(edits.c.data).order_by(edits.c.seq.desc()).limit(1))
    return None if data is None else Edit.model_validate_json(data)


def save(connection: Connection, file: Project, wanted: Objectives, by: str, time: datetime) -> None:
    """Raises ValidationError where they do not fit the rest of the project."""
    edit = Edit(by=by, time=time, overrides=tuple(_differences(_plain(file), _plain(wanted))))
    _edited(file, edit)
    connection.execute(insert(edits).values(data=edit.model_dump_json()))


def in_force(connection: Connection, file: Project) -> Project:
    if (edit := latest(connection)) is None:
        return file
    try:
        return _edited(file, edit)
    except ValidationError as error:
        _log.warning("The edited objectives do not fit the project file any more, so the file holds: %s", error)
        return file


class Following(Generic[_T]):
    """Something made from the project, and made again whenever that changes."""

    def __init__(self, file: Project, make: Callable[[Project], _T]) -> None:
        self._file, self._make, self._lock = file, make, Lock()
        self._revision = -1
        self.made: _T | None = None

    def __call__(self, connection: Connection) -> _T:
        with self._lock:
            if (now := revision(connection)) > self._revision or self.made is None:
                self.made, self._revision = self._make(in_force(connection, self._file)), now
            return self.made


def _plain(settings: Project | Objectives) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude_defaults=True)


def _differences(file: dict[str, Any], wanted: dict[str, Any]) -> Iterator[Override]:
    for section in Objectives.model_fields:
        before, after = file.get(section), wanted.get(section)
        if isinstance(before, dict) or isinstance(after, dict):
            before, after = before or {}, after or {}
            for name in before | after:
                if before.get(name) != after.get(name):
                    yield Override(section=section, name=name, in_file=before.get(name), value=after.get(name))
        elif before != after:
            yield Override(section=section, name=None, in_file=before, value=after)


def _edited(file: Project, edit: Edit) -> Project:
    """Where the file has changed since the edit, it is the later word."""
    values = _plain(file)
    for each in edit.overrides:
        holder, name = (values, each.section) if each.name is None else (values.setdefault(each.section, {}), each.name)
        if holder.get(name) != each.in_file:
            continue
        if each.value is None:
            del holder[name]
        else:
            holder[name] = each.value
    edited = {section: values[section] for section in Objectives.model_fields if section in values}
    rest = file.model_dump(mode="json", exclude_unset=True, exclude=set(Objectives.model_fields))
    return Project.model_validate(rest | edited)
