"""The generated JSON Schema and AsyncAPI files."""

import json
from pathlib import Path
from typing import get_args

import pytest
from jsonschema import Draft7Validator

from fleetwhy_edge import Agent
from fleetwhy_runtime import specs
from fleetwhy_runtime.incoming import check
from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_schemas import wire
from tests.agent.support import Receiver
from tests.explainer.events import plan

SCHEMAS = Path(__file__).parents[2] / "schemas"
HEAD = {"specversion": "1.0", "id": "1", "source": "plc", "type": "fleetwhy.window.v1"}
WINDOW = {"device": "a", "start": "2026-03-02T06:00:00Z", "seconds": 60}


def validator(name):
    schema = json.loads((SCHEMAS / name).read_bytes())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_the_files_are_current():
    stale = [name for name, text in specs.files().items() if (SCHEMAS / name).read_text(encoding="utf-8") != text]
    assert not stale, "a model has changed: run `make schemas`"


def test_every_topic_and_message_between_services_is_described():
    assert {f"fleetwhy.{topic}" for topic in specs.BETWEEN_SERVICES} == set(get_args(Topic))
    assert {kind for *_, kinds in specs.BETWEEN_SERVICES.values() for kind in kinds} == set(get_args(Message))


def test_what_an_agent_sends_is_valid(tmp_path):
    with Receiver() as server, Agent("a", server.url, tmp_path / "spool.db", attributes={"line": "3"}) as agent:
        agent.observe(["OK", "NOK"], {"lux": [900, None], "lot": ["a", "b"]}, score=[0.9, 0.6], latency_ms=3)
        agent.label(["OK", "OK"], prediction=["OK", "NOK"])
        agent.change("os", "12.4")
        agent.close()
        server.shutdown()
    events = [event for body in server.bodies for event in json.loads(body)]
    assert {event["type"].split(".")[1] for event in events} == {"window", "device", "change"}
    for event in events:
        validator("events.schema.json").validate(event)


def test_a_plan_with_its_diagnosis_and_incident_is_valid():
    validator("messages.schema.json").validate(json.loads(wire.wrap(plan(), "actions")[1]))


def test_the_least_that_the_schema_asks_for_is_accepted():
    event = HEAD | {"data": WINDOW | {"from_a_newer_producer": 1}}
    validator("events.schema.json").validate(event)
    assert check(event).data.device == "a"


@pytest.mark.parametrize(
    "event",
    [
        HEAD,
        HEAD | {"type": "fleetwhy.gap.v1", "data": WINDOW},
        HEAD | {"data": WINDOW | {"seconds": 0}},
        HEAD | {"data": WINDOW | {"metrics": {"speed": "fast"}}},
        HEAD | {"data": WINDOW | {"inference": {"count": -1}}},
    ],
)
def test_the_schema_and_the_server_refuse_alike(event):
    assert not validator("events.schema.json").is_valid(event)
    with pytest.raises(ValueError, match="data"):
        check(event)
