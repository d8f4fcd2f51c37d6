"""A real agent and `fleetwhy serve`, each in a process of its own."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
from sqlalchemy import select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import open_folder
from tests.agent.support import START, program
from tests.agent.test_spool import WORKER, spool_until_killed
from tests.waiting import until


@contextmanager
def serving(folder, port):
    """Ends with kill -9."""

    def is_up():
        assert process.poll() is None, process.stderr.read()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).is_success

    (folder / "project.yaml").write_text("window: 1m")
    options = ["--project", "project.yaml", "--data", "data", "--port", str(port)]
    command = [sys.executable, "-m", "fleetwhy", "serve", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            until(is_up)
            yield process
        finally:
            process.kill()


def test_no_window_is_lost_or_counted_twice_across_an_agent_kill_a_server_kill_and_an_outage(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, spool = f"http://127.0.0.1:{port}", tmp_path / "ipc-1.db"
    spooled = spool_until_killed(url, spool, 0, 20)
    with serving(tmp_path, port) as server:
        spooled += spool_until_killed(url, spool, 10_000, 20)
        with program(WORKER.format(first=20_000), url, spool) as agent:
            for kill in (server.kill, agent.kill):
                spooled += [int(agent.stdout.readline()) for _ in range(30)]
                kill()
    with serving(tmp_path, port):
        assert start(url=url).flush()
    with open_folder(tmp_path / "data") as database, database.reading() as connection:
        c = tables.windows.c
        stored = connection.execute(select(c.start, c.summaries).where(c.summaries.is_not(None))).all()
    minutes = [(start - START) // 60 for start, _ in stored]
    assert set(spooled) <= set(minutes)
    assert sum(json.loads(summaries)["inference"]["count"] for _, summaries in stored) == len(set(minutes))
