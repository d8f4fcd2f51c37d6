from sqlalchemy import select

from fleetwhy_runtime import tokens
from fleetwhy_runtime.model_file import describe
from fleetwhy_runtime.store import models
from fleetwhy_runtime.store.layout import all_tables
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Attempt, Case, Change
from tests.agent.models import classifier
from tests.server.support import HOUR


def live_through_a_fault(shell):
    """Leaves an open incident, a change, a case, a token and a model. Gives the token."""
    shell.learn()
    ticket = Case(
        id="007",
        start=utc(shell.now - 9 * HOUR),
        end=utc(shell.now - 8 * HOUR),
        devices=("c",),
        cause="Riemen gelöst",
        attempts=(Attempt(action="tighten", outcome="fixed", cost=40, downtime_minutes=12),),
    )
    shell.send(ticket, Change(time=utc(shell.now), device="a", component="firmware", old="12.4", new="12.40"))
    shell.live(2 * HOUR, drops={"a": 20})
    assert len(shell.incidents) == 1
    with shell.database.writing() as connection:
        content = classifier()
        models.add(connection, describe(content, "first", "added", "ada", utc(shell.now)), content)
        return tokens.create(connection, tokens.Holder("ada", "approver"), shell.now)


def every_row(database):
    with database.reading() as connection:
        return {
            table.name: sorted(map(tuple, connection.execute(select(table))), key=repr)
            for table in all_tables().sorted_tables
        }
