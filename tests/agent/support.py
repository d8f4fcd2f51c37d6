"""A server that takes events as the real one does, and agents whose time is simulated."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from fleetwhy_monitor.measures import Measurer, Summarised
from fleetwhy_schemas import wire
from fleetwhy_schemas.command import COMMANDS_PATH
from fleetwhy_schemas.model import MODELS_PATH
from fleetwhy_schemas.project import Project

START = 1_767_571_200
"""A midnight in UTC."""


class Clock:
    def __init__(self):
        self.now = float(START)

    def __call__(self):
        return self.now


class Receiver(ThreadingHTTPServer):
    """Set `status`, `most_bytes`, `refuse`, `reply` or `before` to make it misbehave."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events, self.bodies, self.tokens = {}, [], set()
        self.status, self.most_bytes, self.reply = 200, wire.MAX_BATCH_BYTES, None
        self.command, self.models = None, {}
        self.refuse, self.before = lambda data: None, lambda: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Agents are killed in mid-request."""

    def take(self, body):
        self.before()
        if self.status != 200 or len(body) > self.most_bytes:
            return 413 if self.status == 200 else self.status, b""
        self.bodies.append(body)
        events = [wire.ANY_EVENT.validate_python(each) for each in json.loads(body)]
        refused = {place: reason for place, each in enumerate(events) if (reason := self.refuse(each.data))}
        self.events |= {each.id: each.data for place, each in enumerate(events) if place not in refused}
        refusals = [wire.Refusal(index=place, reason=reason) for place, reason in refused.items()]
        return 200, self.reply or wire.Receipt(
            stored=len(events) - len(refused), refused=refusals
        ).model_dump_json().encode()

    def of(self, kind):
        return [each for each in list(self.events.values()) if isinstance(each, kind)]

    @property
    def windows(self):
        return self.of(wire.Window)

    @property
    def summary(self):
        (only,) = [each.inference for each in self.windows if each.inference]
        return only

    @property
    def rows(self):
        return sum(each.inference.count for each in self.windows if each.inference)

    def summarised(self, seconds=60):
        return [
            Summarised(each.device, int(each.start.timestamp()) // seconds * seconds, each.inference, each.labels)
            for each in self.windows
        ]

    def metrics(self, **project):
        measured = Measurer(Project(**project)).measure(self.summarised())
        return {name: values.tolist() for name, values in measured.metrics.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(COMMANDS_PATH):
            self.answer(200 if self.server.command else 204, self.server.command or b"")
        elif isinstance(model := self.server.models.get(self.path.removeprefix(f"{MODELS_PATH}/"), 404), bytes):
            self.answer(200, model)
        else:
            self.answer(model, b"")

    def do_POST(self):
        self.server.tokens.add(self.headers["Authorization"])
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(*self.server.take(body) if self.path == wire.EVENTS_PATH else (404, b""))

    def answer(self, status, reply):
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


def full(*_):
    raise sqlite3.OperationalError("database or disk is full")


def spoil(path, table):
    """Overwrites the first page of one of the spool's tables."""
    with closing(sqlite3.connect(path)) as spool:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = spool.execute(query, [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


PRELUDE = f"""
import os, sys, time
from fleetwhy_edge import Agent
import numpy as np
from tests.agent.models import classifier
url, spool = sys.argv[1:3]
now, feed = [{START}.0], {{"x": np.ones((1, 3), np.float32)}}
simulated = dict(clock=lambda: now[0], background=False)
"""


def program(code, url, spool):
    """A process of its own, which talks through its standard output."""
    command = [sys.executable, "-c", PRELUDE + code, url, str(spool)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def output_of(code, url, spool):
    with program(code, url, spool) as process:
        output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output.split(), errors
