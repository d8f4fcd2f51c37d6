"""The generator's queue. A job is held for a while at a time, so one whose process has died is taken up again."""

import hashlib
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Column, Connection, Double, Integer, LargeBinary, Row, Text, delete, func, select, update

from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.layout import has, key, table
from fleetwhy_schemas.base import content_id, utc
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.job import UNFINISHED, Job, Order
from fleetwhy_schemas.ranking import Ranking, Reference, Request, Wishes

MOST_WAITING = 100
_HELD_FOR = 30
_MOST_TRIES = 3
_DATA, _REQUEST = "data", "request"

jobs = table(
    "jobs",
    key("id"),
    has("time", Double),
    has("state"),
    has("tries", Integer),
    has("held_until", Double),  # of a finished job, about when it ended
    has("data"),
    has("wishes"),
    Column("problem", Text),
    Column("ranking", Text),
)
job_files = table("job_files", key("job"), key("name"), has("content", LargeBinary))


def submit(connection: Connection, data: bytes, name: str, request: Request, by: str, now: float) -> Job:
    """`name` ends in .csv or .parquet. Asking again for what is under way gives that job."""
    same = content_id(hashlib.sha256(data).hexdigest(), name, request.model_dump_json(exclude={"to_come"}))
    earlier = connection.execute(select(jobs.c.id, jobs.c.state).where(jobs.c.id.startswith(same))).all()
    id = next((each.id for each in earlier if each.state in UNFINISHED), None)
    if id is None:
        if connection.execute(select(func.count()).where(jobs.c.state == "waiting")).scalar_one() >= MOST_WAITING:
            raise InputError(f"{MOST_WAITING} jobs are waiting already")
        id = f"{same}-{max((int(each.id.rpartition('-')[2]) for each in earlier), default=0) + 1}"
        order = Order(id=id, name=name, request=request.model_copy(update={"to_come": None}), by=by, time=utc(now))
        row = {"id": id, "time": now, "state": "waiting", "tries": 0, "held_until": 0}
        add_new(connection, jobs, [row | {"data": order.model_dump_json(), "wishes": Wishes().model_dump_json()}])
        add_new(connection, job_files, [{"job": id, "name": _DATA, "content": data}])
        add_new(connection, job_files, [{"job": id, "name": _REQUEST, "content": request.model_dump_json().encode()}])
    return _job(connection.execute(select(jobs).filter_by(id=id)).one())


def find(connection: Connection, id: str) -> Job | None:
    row = connection.execute(select(jobs).filter_by(id=id)).first()
    return _job(row) if row else None


def latest(connection: Connection, limit: int = 200) -> list[Job]:
    """Without their rankings."""
    light = select(*(each for each in jobs.c if each is not jobs.c.ranking))
    return [_job(row) for row in connection.execute(light.order_by(jobs.c.time.desc(), jobs.c.id).limit(limit))]


def wish(connection: Connection, id: str, more: Wishes) -> None:
    """Nothing that has been pruned or stopped is taken back."""
    before = Wishes.model_validate_json(
        connection.execute(select(jobs.c.wishes).filter_by(id=id).with_for_update()).scalar_one()
    )
    both = Wishes.model_validate({"pruned": sorted({*before.pruned, *more.pruned}), "stop": before.stop or more.stop})
    connection.execute(update(jobs).filter_by(id=id).values(wishes=both.model_dump_json()))


def model_of(connection: Connection, id: str, combination: str) -> bytes | None:
    return _file(connection, id, f"{combination}.onnx")


def reference_of(connection: Connection, id: str, combination: str) -> Reference | None:
    content = _file(connection, id, f"{combination}.json")
    return Reference.model_validate_json(content) if content else None


def finished_before(connection: Connection, time: float) -> list[str]:
    return list(connection.scalars(select(jobs.c.id).where(jobs.c.state.not_in(UNFINISHED), jobs.c.held_until < time)))


def forget(connection: Connection, id: str) -> None:
    connection.execute(delete(job_files).filter_by(job=id))
    connection.execute(delete(jobs).filter_by(id=id))


def is_any_due(connection: Connection, now: float) -> bool:
    return connection.execute(_due(now)).first() is not None


class Hold:
    """One try at a job. Once another process has taken the job over, nothing that this one writes counts."""

    def __init__(self, order: Order, tries: int) -> None:
        self.order = order
        self._own = update(jobs).filter_by(id=order.id, tries=tries, state="running")

    @classmethod
    def take(cls, connection: Connection, now: float) -> "Hold | None":
        """The oldest job that nobody holds."""
        while row := connection.execute(_due(now).with_for_update(skip_locked=True)).first():
            taken = {"state": "running", "tries": row.tries + 1, "held_until": now + _HELD_FOR, "ranking": None}
            connection.execute(update(jobs).filter_by(id=row.id).values(taken))
            hold = cls(Order.model_validate_json(row.data), row.tries + 1)
            if row.tries < _MOST_TRIES:
                return hold
            hold.fail(connection, f"its process was lost {_MOST_TRIES} times; the machine may lack the memory for it")
        return None

    def data(self, connection: Connection) -> bytes:
        return _file(connection, self.order.id, _DATA) or b""

    def request(self, connection: Connection) -> str:
        """As JSON, with the data to come, which is too large for the order."""
        return (_file(connection, self.order.id, _REQUEST) or b"").decode()

    def keep(self, connection: Connection, now: float, ranking: str | None) -> Wishes | None:
        """Store the interim ranking, as JSON. None if the job is no longer ours."""
        news = {"held_until": now + _HELD_FOR} | ({"ranking": ranking} if ranking else {})
        wishes = connection.scalar(self._own.values(news).returning(jobs.c.wishes))
        return None if wishes is None else Wishes.model_validate_json(wishes)

    def give_back(self, connection: Connection) -> None:
        connection.execute(self._own.values(state="waiting", tries=jobs.c.tries - 1, held_until=0, ranking=None))

    def finish(self, connection: Connection, ranking: Ranking, files: Mapping[str, bytes]) -> None:
        """`files` has ID.onnx, and its reference as ID.json, for each combination."""
        if self._end(connection, state="done", ranking=ranking.model_dump_json()):
            for name, content in files.items():
                add_new(connection, job_files, [{"job": self.order.id, "name": name, "content": content}])

    def fail(self, connection: Connection, problem: str) -> None:
        self._end(connection, state="failed", problem=problem.replace("\0", ""))

    def _end(self, connection: Connection, **values: str) -> bool:
        """The training data is the user's own copy, and is not kept."""
        if is_ours := bool(connection.execute(self._own.values(values)).rowcount):
            connection.execute(delete(job_files).filter_by(job=self.order.id))
        return is_ours


def _due(now: float) -> Any:
    unfinished = select(jobs.c.id, jobs.c.tries, jobs.c.data).where(jobs.c.state.in_(UNFINISHED))
    return unfinished.where(jobs.c.held_until < now).order_by(jobs.c.time, jobs.c.id).limit(1)


def _file(connection: Connection, id: str, name: str) -> bytes | None:
    content: bytes | None = connection.scalar(select(job_files.c.content).filter_by(job=id, name=name))
    return content


def _job(row: Row[*tuple[Any, ...]]) -> Job:
    ranking = getattr(row, "ranking", None)
    return Job(
        **dict(Order.model_validate_json(row.data)),
        state=row.state,
        wishes=Wishes.model_validate_json(row.wishes),
        problem=row.problem,
        ranking=Ranking.model_validate_json(ranking) if ranking else None,
    )
