"""Any event is refused with a reason, or taken without harm to the services. No spoilt command is obeyed."""

import json
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_edge.commands.signature import Verifier
from fleetwhy_runtime.incoming import check
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import Command, SetThreshold, Signed, signed_bytes
from fleetwhy_schemas.fleet import Attempt, Case, Change, Device
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary
from tests.fuzz.damage import retyped, spliced
from tests.server.support import DAY, HOUR, START, WINDOW, Shell, window

NOW = START + 2 * DAY + WINDOW
CLASSES = {"names": ["OK", "NOK"], "predicted": [8, 2]}
INFERENCE = InferenceSummary(
    count=10,
    latency={"buckets": [8128], "calls": [10]},
    classes=CLASSES | {"scored": [8, 2], "confidence": [7, 1.5], "probability": [7.5, 2.5]},
    numbers={"names": ["x"], "count": [10], "missing": [0], "mean": [1], "squares": [2], "lowest": [0], "highest": [2]},
    categories={"shape": {"counts": {"round": 10}}},
)
LABELS = LabelSummary(start=utc(NOW), count=10, delay=5, classes=CLASSES | {"actual": [7, 3], "hits": [7, 2]})
ATTEMPT = Attempt(action="tighten", outcome="fixed", cost=20, repair_minutes=9, downtime_minutes=5)
EVENTS = [
    window("a", NOW).model_copy(update={"inference": INFERENCE, "labels": (LABELS,), "label_delay": 3.0}),
    Device(device="a", attributes={"line": "L1"}),
    Change(time=utc(NOW), device="a", component="maintenance", old="1", new="2", until=utc(NOW + 60)),
    Case(id="c", start=utc(NOW - HOUR), end=utc(NOW), devices=("a", "b"), cause="belt", attempts=(ATTEMPT,)),
    wire.Gap(device="a", start=utc(NOW - HOUR), end=utc(NOW), events=3),
    wire.Sample(device="a", time=utc(NOW), inputs={"x": 1}, serial=1, prediction="OK", label="OK"),
]


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """A database that has seen two healthy days."""
    folder = tmp_path_factory.mktemp("learnt")
    with open_folder(folder) as database:
        shell = Shell(database)
        shell.learn(days=2)
        assert shell.now == NOW
    return (folder / "fleetwhy.db").read_bytes()


@settings(max_examples=settings().max_examples // 3)
@given(st.tuples(*(retyped(wire.encode(each)) for each in EVENTS)))
def test_whatever_event_is_taken_another_devices_fault_still_pages(learnt, spoilt):
    taken = []
    for text in spoilt:
        try:
            taken.append(check(json.loads(text)))
        except ValueError as error:
            assert str(error)  # noqa: PT017
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fleetwhy.db").write_bytes(learnt)
        with open_folder(Path(folder)) as database:
            shell = Shell(database)
            shell.now = NOW
            shell.services.accept(taken)
            for start in range(NOW, NOW + 2 * HOUR, WINDOW):
                shell.now = start + WINDOW
                shell.send(*(window(name, start, drop=30 * (name == "b")) for name in "abcd"))
            shell.wait(240)
            assert any("b" in each.devices for each in shell.incidents)
            assert shell.report.model_dump_json()
            assert "b" in shell.devices


KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
COMMAND = Command(
    device="a", rollout="0" * 12, serial=1, expires=utc(NOW), instruction=SetThreshold(label="NOK", threshold=0.25)
)
TEXT = COMMAND.model_dump_json()
SIGNED = Signed(command=TEXT, signature=KEY.sign(signed_bytes(TEXT)).hex()).model_dump_json().encode()


@given(spliced(SIGNED) | retyped(SIGNED))
def test_a_spoilt_command_is_refused_or_is_still_the_one_that_was_signed(message):
    verifier = Verifier(KEY.public_key().public_bytes_raw().hex(), "a")
    assert verifier.command(SIGNED) == COMMAND
    try:
        command = verifier.command(message)
    except ValueError:
        return
    assert command == COMMAND
