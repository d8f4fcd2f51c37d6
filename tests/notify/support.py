"""Receivers on loopback, and a notifier on a clock that the test moves."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from fleetwhy.stack.processes import Process, free_port
from fleetwhy_explainer.notify.notifier import Notifier
from fleetwhy_runtime.store.explained import hold_explained, put_explained
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.base import utc
from tests.explainer import events

DEPLOY = Path(__file__).parents[2] / "deploy"
PUBLIC_URL = "https://fleetwhy.example"
MINUTE, HOUR, DAY = 60, 3600, 86400


class Inbox(ThreadingHTTPServer):
    """Keeps what it takes. It answers with `status`, and only while `awake` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Post)
        self.taken, self.asked, self.status, self.awake = [], [], 200, threading.Event()
        self.awake.set()
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/hook"

    @property
    def heads(self):
        return [message["title"].partition(" at ")[0] for message in self.taken]

    def handle_error(self, *_):
        """A sender may have given up."""


class _Post(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked.append(self.headers)
        self.server.awake.wait()
        if self.server.status == 200:
            self.server.taken.append(json.loads(body) if "json" in self.headers["Content-Type"] else body.decode())
        self.send_response(self.server.status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@contextmanager
def inbox():
    with Inbox() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.awake.set()
            server.shutdown()


class Desk:
    def __init__(self, database, now):
        self.database, self.now = database, now
        self.notifier = self.replica()

    def replica(self, project=events.PROJECT):
        return Notifier(Surroundings(project, self.database, lambda: self.now, threading.Event()))

    def explain(self, age=0, lag=0, ended=None, false_alarm=False, **fields):
        """An incident that opened `age` seconds ago, is known up to `lag` seconds ago, and ended `ended` ago."""
        times = {"opened_at": age, "started_at": age + HOUR, "as_of": lag, "ended_at": ended}
        times = {name: utc(self.now - ago) for name, ago in times.items() if ago is not None}
        (incident,) = events.report(events.plan(**fields | times)).incidents
        with self.database.writing() as connection:
            hold_explained(connection)
            put_explained(connection, incident.model_copy(update={"false_alarm": false_alarm}))

    def turn(self, after=0):
        self.now += after
        self.notifier.turn()
        settle()

    def tell(self, **incident):
        self.explain(**incident)
        self.turn()


def settle():
    for thread in threading.enumerate():
        if thread.name.startswith("fleetwhy-courier"):
            thread.join()


def ask(url, **parameters):
    """None while nothing listens."""
    try:
        return httpx.get(url, params=parameters, trust_env=False, verify=False, timeout=60)
    except httpx.TransportError:
        return None


class Server(Process):
    """Prometheus or Alertmanager."""

    def __init__(self, program, config, folder, *options):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        command = [program, f"--config.file={config}", f"--web.listen-address={self.address}", *options]
        super().__init__(program, command, folder / f"{program}.log")

    def __enter__(self):
        self.start()
        try:
            self.wait_until(lambda: (answer := ask(f"{self.url}/-/ready")) and answer.is_success)
        except BaseException:
            self.stop(9)
            raise
        return self

    def __exit__(self, *_):
        self.stop(9)


class Alertmanager(Server):
    def __init__(self, folder, config=DEPLOY / "alertmanager.yml"):
        options = f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="
        super().__init__("prometheus-alertmanager", config, folder, *options)

    @property
    def alerts(self):
        return ask(f"{self.url}/api/v2/alerts").json()
