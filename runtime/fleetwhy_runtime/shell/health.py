"""Whether each part of a service works, and the port that says so."""

import json
import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy.exc import DBAPIError

from fleetwhy_runtime.settings import PREFIX
from fleetwhy_runtime.shell.broker import BrokerError
from fleetwhy_schemas.errors import InputError

_STUCK = 300
"""Seconds that one turn of a part may take."""
_REST_AFTER_FAILURE = 2
_log = logging.getLogger(__name__)


class Health:
    def __init__(self, stopped: Event) -> None:
        self.stopped, self.registry = stopped, CollectorRegistry()
        self._troubles = {"consumer": "has not joined its group yet"}
        self._began: dict[str, float] = {}
        self.refusal: InputError | None = None
        """What no further try mends. It ends the service, also where it was raised in a task that nobody awaits."""
        self._errors = Counter("fleetwhy_errors", "Failed attempts", ["part"], registry=self.registry)
        healthy = Gauge("fleetwhy_service_healthy", "1 while the service can work", registry=self.registry)
        healthy.set_function(lambda: self.trouble() is None)
        ProcessCollector(registry=self.registry)

    def trouble(self) -> str | None:
        stuck = {part: "is stuck" for part, began in self._began.copy().items() if time.monotonic() - began > _STUCK}
        return "; ".join(f"{part}: {text}" for part, text in (self._troubles | stuck).items()) or None

    def note(self, part: str, trouble: str | None) -> None:
        if trouble:
            self._troubles[part] = trouble
        else:
            self._troubles.pop(part, None)

    def count_error(self, part: str) -> None:
        self._errors.labels(part).inc()

    def attempt(self, part: str, work: Callable[[], object]) -> bool:
        """A failure is logged, and fails the health check until the part next succeeds."""
        self._began[part] = time.monotonic()
        self._errors.labels(part)
        try:
            work()
        except InputError as error:
            self.refusal = error
            raise
        except Exception as error:
            self._failed(part, error)
            return False
        finally:
            del self._began[part]
        if self._troubles.pop(part, None):
            _log.info("%s works again", part)
        return True

    def persist(self, part: str, work: Callable[[], object]) -> bool:
        """Until it succeeds. False if the service was stopped first."""
        while not self.stopped.is_set():
            if self.attempt(part, work):
                return True
            self.stopped.wait(_REST_AFTER_FAILURE)
        return False

    def _failed(self, part: str, error: Exception) -> None:
        """The port is open to all, so only the log has the details."""
        self.count_error(part)
        if isinstance(error, BrokerError):
            self.note(part, "Kafka does not answer")
            _log.error("%s: %s", part, error)
        elif isinstance(error, DBAPIError):
            self.note(part, "the database fails")
            _log.error("%s: the database fails: %s", part, error.orig)
        else:
            self.note(part, "fails; the log says why")
            _log.error("%s fails", part, exc_info=error)


@contextmanager
def serving(health: Health, host: str, port: int) -> Iterator[int]:
    """Gives the port."""

    class Routes(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, trouble = self.path.partition("?")[0], health.trouble()
            if path == "/metrics":
                self._answer(200, generate_latest(health.registry), CONTENT_TYPE_PLAIN_0_0_4)
            elif path == "/healthz":
                body = json.dumps({"detail": trouble} if trouble else {"status": "ok"})
                self._answer(503 if trouble else 200, body.encode(), "application/json")
            else:
                self.send_error(404)

        def _answer(self, status: int, body: bytes, kind: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            _log.debug("A request for health or metrics broke off", exc_info=True)

    try:
        server = Server((host, port), Routes)
    except OSError as error:
        raise InputError(f"cannot listen on port {port}; check {PREFIX}HEALTH_PORT and _HOST: {error}") from None
    with server:
        Thread(target=server.serve_forever, name="fleetwhy-health", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
