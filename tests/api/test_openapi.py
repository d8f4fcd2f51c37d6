"""Schemathesis on every route, also on the pages, which the description leaves out."""

import jsonschema
import pytest
import schemathesis
from fastapi.routing import APIRoute, iter_route_contexts
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from fleetwhy_explainer.web import Site, create_app
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas import wire
from tests.api.support import NOW, Plant
from tests.explainer.events import DEVICES, PATTERN, PROJECT, SILENCE, plan
from tests.server.support import HOUR, window

QUERIES = {
    "/devices": {"name": "cam-1"},
    "/compare": {"a": "line=L1"},
    "/fleet": {"by": "line"},
    "/api/v1/commands": {"device": "cam-1"},
}


def described():
    app = create_app(Site(PROJECT, None, None, None, None, False, None))
    for route in list(iter_route_contexts(app.routes)):
        if isinstance(route.original_route, APIRoute) and not route.include_in_schema:
            app.add_api_route(route.path, route.endpoint, methods=route.methods, response_class=route.response_class)
    return app.openapi()


DOCUMENT = described()
SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)
OPERATIONS = {each.ok().label: each.ok() for each in SCHEMA.get_all_operations()}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with open_folder(tmp_path_factory.mktemp("data")) as database, Plant(database).serving() as plant:
        plant.described().tell(plan(), plan(id="pattern", **PATTERN), plan(id="silence", **SILENCE))
        plant.keys = {role: plant.bearer(role) for role in ("writer", "approver")}
        plant.store(*(window(name, NOW - hours * HOUR, HOUR, recall=0.9) for name in DEVICES for hours in range(2, 48)))
        while plant.services.workers["rollups"]():
            pass
        assert "cam-1" in plant.http.get("/fleet").text
        plant.post("incidents/a1/approve", plant.keys["approver"]).raise_for_status()
        job = plant.http.post("/api/v1/jobs?target=y", content=b"x,y\n1,a\n2,b\n").json()
        # Without these, a route would only ever say that there is no such thing.
        plant.known = {
            "incidents/{id}": ["a1", "pattern", "silence"],
            "devices/{id}": ["cam-1"],
            "lines/{name}": ["L1"],
            "rollouts/{id}": [each["id"] for each in plant.get("incidents/a1/rollouts")],
            "jobs/{id}": [job["id"]],
            "models/{id}": [job["id"]],
        }
        yield plant


def cases(operation, known):
    strategies = [operation.as_strategy(mode) for mode in GenerationMode]
    for part, values in known.items():
        if part in operation.path:
            name = part.partition("{")[2].removesuffix("}")
            strategies += [operation.as_strategy(path_parameters={name: value}) for value in values]
    if query := QUERIES.get(operation.path.removesuffix(".csv")):
        strategies.append(operation.as_strategy(query=query))
    return st.one_of(*strategies, *operation.get_strategies_from_examples())


@pytest.mark.parametrize("label", OPERATIONS)
def test_no_request_makes_the_server_fail_or_depart_from_its_description(plant, label):
    operation = OPERATIONS[label]
    headers = plant.keys["writer" if operation.path in (wire.EVENTS_PATH, "/api/v1/commands") else "approver"]

    @settings(
        max_examples=settings().max_examples // 5, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    @given(cases(operation, plant.known))
    def ask(case):
        answer = case.call(plant.url, headers=headers | {"Origin": plant.url}, allow_redirects=False)
        case.validate_response(answer, checks=[not_a_server_error, response_schema_conformance])

    ask()


@pytest.mark.parametrize("path", ["changes", "stops", "labels", "tickets"])
def test_the_example_of_a_body_is_taken(plant, path):
    body = DOCUMENT["paths"][f"/api/v1/{path}"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    [example] = DOCUMENT["components"]["schemas"][body["$ref"].rpartition("/")[2]]["examples"]
    plant.store(wire.Window(device="ipc-004", start="2026-10-20T07:00:00Z", seconds=3600))
    assert plant.post(path, **example).json() == {"stored": 1}


def test_every_example_fits_its_schema():
    components = {"components": DOCUMENT["components"]}
    examples = [
        (name, example)
        for name, schema in DOCUMENT["components"]["schemas"].items()
        for example in schema.get("examples", ())
    ]
    assert len(examples) > 5
    for name, example in examples:
        jsonschema.validate(example, components | {"$ref": f"#/components/schemas/{name}"})


def test_no_two_models_share_a_name_so_that_generated_clients_get_plain_ones():
    assert [name for name in DOCUMENT["components"]["schemas"] if name.startswith("fleetwhy")] == []
