"""ONNX files, addressed by their hash."""

import re

from sqlalchemy import Connection, Double, LargeBinary, select

from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.layout import has, key, table
from fleetwhy_schemas.model import StoredModel

models = table("models", key("hash"), has("time", Double), has("data"), has("content", LargeBinary))


def add(connection: Connection, model: StoredModel, content: bytes) -> StoredModel:
    """`model` comes from `fleetwhy_runtime.model_file.describe`. If the file is there already, that entry stands."""
    row = {"hash": model.hash, "time": model.time.timestamp(), "data": model.model_dump_json(), "content": content}
    add_new(connection, models, [row])
    return find(connection, model.hash) or model


def find(connection: Connection, digits: str) -> StoredModel | None:
    """By its hash, or by as much of that as an agent reports."""
    if not re.fullmatch("[0-9a-f]{12,64}", digits):
        return None
    found = connection.scalars(select(models.c.data).where(models.c.hash.startswith(digits)).limit(2)).all()
    return StoredModel.model_validate_json(found[0]) if len(found) == 1 else None


def stored(connection: Connection, limit: int | None = None) -> list[StoredModel]:
    """Latest first."""
    query = select(models.c.data).order_by(models.c.time.desc(), models.c.hash).limit(limit)
    return [StoredModel.model_validate_json(data) for data in connection.scalars(query)]


def content(connection: Connection, model: StoredModel) -> bytes:
    found: bytes = connection.execute(select(models.c.content).filter_by(hash=model.hash)).scalar_one()
    return found
