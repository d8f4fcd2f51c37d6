"""Every route, with each role and with none."""

import re

from fastapi.routing import iter_route_contexts

from fleetwhy_explainer.web import create_app
from fleetwhy_explainer.web.access import COOKIE
from fleetwhy_runtime import tokens

ROLES = ("agent", "writer", "viewer", "approver")
LOCAL = "nobody, on loopback"
EVERYONE = {*ROLES, LOCAL, "nobody", "a wrong token"}
HOLDERS = {*ROLES, LOCAL}
READERS = {"writer", "viewer", "approver", LOCAL}
SENDERS = {"agent", "writer", LOCAL}
CONTRIBUTORS = {"writer", "approver", LOCAL}
APPROVERS = {"approver"}
ALLOWED = {
    "GET /healthz": EVERYONE,
    "GET /openapi.json": EVERYONE,
    "GET /static/{name}": EVERYONE,
    "GET /sign-in": EVERYONE,
    "POST /sign-in": EVERYONE,
    "POST /sign-out": EVERYONE,
    "GET /": READERS,
    "GET /incidents/{id}": READERS,
    "GET /fleet": READERS,
    "GET /fleet.csv": READERS,
    "GET /compare": READERS,
    "GET /compare.csv": READERS,
    "GET /patterns": READERS,
    "GET /patterns.csv": READERS,
    "GET /costs": READERS,
    "GET /costs.csv": READERS,
    "GET /devices": READERS,
    "GET /devices.csv": READERS,
    "GET /models": READERS,
    "GET /models/{id}": READERS,
    "GET /objectives": READERS,
    "GET /objectives/project.yaml": READERS,
    "GET /metrics": READERS,
    "GET /api/v1/report": READERS,
    "GET /api/v1/status": READERS,
    "GET /api/v1/devices": READERS,
    "GET /api/v1/devices/{id}": READERS,
    "GET /api/v1/lines": READERS,
    "GET /api/v1/lines/{name}": READERS,
    "GET /api/v1/incidents": READERS,
    "GET /api/v1/incidents/{id}": READERS,
    "POST /api/v1/incidents/{id}/acknowledge": APPROVERS,
    "POST /api/v1/incidents/{id}/false-alarm": APPROVERS,
    "POST /api/v1/incidents/{id}/cause": APPROVERS,
    "POST /api/v1/incidents/{id}/approve": APPROVERS,
    "POST /api/v1/incidents/{id}/reject": APPROVERS,
    "GET /api/v1/incidents/{id}/rollouts": READERS,
    "GET /api/v1/rollouts/{id}": READERS,
    "POST /api/v1/rollouts/{id}/done": APPROVERS,
    "POST /api/v1/rollouts/{id}/proceed": APPROVERS,
    "POST /api/v1/rollouts/{id}/cancel": APPROVERS,
    "GET /api/v1/commands": SENDERS,
    "POST /api/v1/events": SENDERS,
    "POST /api/v1/changes": CONTRIBUTORS,
    "GET /api/v1/stops": READERS,
    "POST /api/v1/stops": CONTRIBUTORS,
    "POST /api/v1/stops/end": CONTRIBUTORS,
    "POST /api/v1/labels": CONTRIBUTORS,
    "POST /api/v1/tickets": CONTRIBUTORS,
    "GET /api/v1/objectives": READERS,
    "PUT /api/v1/objectives": APPROVERS,
    "GET /api/v1/models": READERS,
    "POST /api/v1/models": CONTRIBUTORS,
    "GET /api/v1/models/{hash}": HOLDERS,
    "GET /api/v1/models/{hash}/description": READERS,
    "GET /api/v1/jobs": READERS,
    "POST /api/v1/jobs": CONTRIBUTORS,
    "GET /api/v1/jobs/{id}": READERS,
    "DELETE /api/v1/jobs/{id}": CONTRIBUTORS,
    "POST /api/v1/jobs/{id}/prune": CONTRIBUTORS,
    "POST /api/v1/jobs/{id}/stop": CONTRIBUTORS,
    "POST /api/v1/jobs/{id}/choose": CONTRIBUTORS,
    "GET /api/v1/jobs/{id}/models/{combination}.onnx": READERS,
}


def routes(plant):
    found = iter_route_contexts(create_app(plant.site).routes)
    return [f"{method} {route.path_format}" for route in found for method in route.methods - {"HEAD"}]


def is_let_in(plant, route, headers, token):
    """Whatever else is wrong with the request."""
    method, path = re.sub(r"\{.*?}", "x", route).split()
    body = {"data": {"token": token}} if path == "/sign-in" else {"json": {}}
    plant.http.cookies.clear()
    status = plant.http.request(method, path, headers=headers | {"Origin": plant.url}, **body).status_code
    assert status < 500, route
    return status not in (401, 403)


def test_each_route_lets_in_the_roles_of_its_row_and_no_others(guarded, open_plant):
    local, keys = open_plant(), {role: guarded.token(role) for role in ROLES}
    callers = {role: (guarded, {"Authorization": f"Bearer {key}"}) for role, key in keys.items()}
    callers |= {LOCAL: (local, {}), "nobody": (guarded, {}), "a wrong token": (guarded, {"Authorization": "Bearer x"})}
    found = {
        route: {name for name, (plant, headers) in callers.items() if is_let_in(plant, route, headers, keys["viewer"])}
        for route in routes(guarded)
    }
    assert found == ALLOWED


def test_a_session_is_let_in_where_its_token_is(guarded):
    for role in ("viewer", "approver"):
        token = guarded.token(role)
        for route, allowed in ALLOWED.items():
            with guarded.database.writing() as connection:
                cookie = f"{COOKIE}={tokens.start_session(connection, token, guarded.now)}"
            assert is_let_in(guarded, route, {"Cookie": cookie}, token) == (role in allowed), (role, route)
