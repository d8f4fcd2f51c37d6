"""Sending events to a server, and waiting until it has dealt with them."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import quote_plus

import httpx
from pydantic import ValidationError

from fleetwhy.errors import ServerError
from fleetwhy_runtime.store.status import Status
from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.typed_names import quote

_BATCH_BYTES = wire.MAX_BATCH_BYTES // 4
_POLL = 0.2


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self._http, self.address = http, _name(http.base_url)
        self.refused: list[str] = []
        """The reason for each event that the server would not take."""

    def send(self, events: Iterable[wire.Data], source: str = wire.RECORDED) -> None:
        for batch in _batches(encoded(events, source)):
            request: dict[str, Any] = {
                "content": wire.batch(batch),
                "headers": {"Content-Type": wire.BATCH_CONTENT_TYPE},
            }
            while (response := self._http.post(wire.EVENTS_PATH, **request)).status_code == 429:
                told = response.headers.get("retry-after", "")
                sleep(int(told) if told.isdecimal() else 1)  # a proxy may give a date, or nothing
            receipt = wire.Receipt(**self._read(response, "a writer's"))
            self.refused += [refusal.reason for refusal in receipt.refused]

    def status(self) -> Status:
        return Status(**self._ask("GET", "/api/v1/status"))

    def settle(self) -> Status:
        """Wait until a replay is judged to its end, and its incidents are in the report."""
        while (status := self.status()).replaying or status.waiting_messages:
            self._ask("GET", "/healthz")
            sleep(_POLL)
        return status

    def report(self) -> Report:
        return Report(**self._ask("GET", "/api/v1/report"))

    def name_cause(self, incident: str, cause: str | None) -> Case:
        path = f"/api/v1/incidents/{quote_plus(incident)}/cause"
        response = self._http.post(path, json={"cause": cause})
        if response.status_code == 422:
            raise InputError(f"a cause is one line of 1 to {wire.MAX_NAME_LENGTH} characters")
        if response.status_code in (404, 409):
            raise InputError(f"{quote(incident)}: {_reason(response)}")
        return Case(**self._read(response, "an approver's"))

    def about(self, method: str, path: str, **request: Any) -> Any:
        """A request on a thing that the user has named, which may be missing or in no state for it."""
        response = self._http.request(method, path, **request)
        if response.status_code in (404, 409) and response.headers.get("content-type") == "application/problem+json":
            raise InputError(str(response.json().get("detail"))[:1000])
        return self._read(response, "an approver's")

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        return self._read(self._http.request(method, path, **request), "a writer's")

    def _read(self, response: httpx.Response, role: str) -> Any:
        if response.status_code in (401, 403):
            raise InputError(f"{self.address} needs {role} token in FLEETWHY_TOKEN")
        if response.status_code != 200 or response.headers.get("content-type") != "application/json":
            raise ServerError(f"{self.address} answered {response.status_code}: {_reason(response)}")
        return response.json()


@contextmanager
def connect(url: str, token: str | None = None, authority: Path | None = None) -> Iterator[Client]:
    try:
        address = httpx.URL(url)
        verify = ssl.create_default_context(cafile=authority)
    except httpx.InvalidURL as error:
        raise InputError(f"--to: {error}") from None
    except OSError as error:
        raise InputError(f"{authority}: cannot be used as a certificate in PEM: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError("--to needs a server's address, such as http://127.0.0.1:8700")
    if token and not (token.isascii() and token.isprintable()):
        raise InputError("FLEETWHY_TOKEN does not hold a token")
    # The retries wait for a server that is just starting.
    transport = httpx.HTTPTransport(verify=verify, retries=5)
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    with httpx.Client(base_url=address, transport=transport, headers=headers, timeout=300) as http:
        try:
            yield Client(http)
        except httpx.HTTPError as error:
            raise ServerError(
                f"{_name(address)}: {str(error).rstrip('.') or 'no answer'}. "
                "Once the server runs, send the same again: nothing counts twice."
            ) from None


def encoded(events: Iterable[wire.Data], source: str) -> Iterator[bytes]:
    try:
        for event in events:
            yield wire.encode(event, source)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{quote(first['input'])} cannot be sent: {first['msg']}") from None
    except ValueError as error:
        raise InputError(f"cannot be sent: {error}") from None


def _reason(response: httpx.Response) -> str:
    """A proxy may have answered instead, with any text."""
    is_problem = response.headers.get("content-type") == "application/problem+json"
    text = str(response.json().get("detail")) if is_problem else response.text
    return "".join(filter(str.isprintable, text[:200]))


def _name(url: httpx.URL) -> str:
    """Without any password."""
    return f"{url.scheme}://{url.netloc.decode()}"


def _batches(events: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for event in events:
        batch.append(event)
        size += len(event) + 1
        if size >= _BATCH_BYTES or len(batch) == wire.MAX_BATCH_EVENTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
