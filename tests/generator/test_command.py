"""`fleetwhy generate` and `fleetwhy rerank`."""

import json
import os
import pty
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import fleetwhy_generator
from fleetwhy.cli import main
from fleetwhy_edge.runner import open_session
from fleetwhy_runtime.ranks import rerank
from tests.generator.tables import parts, saved


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", [], "the file is empty"),
        ("a,b\n1,2\n", [], "no column 'grade'"),
        ("a,grade\n1,ok\n2,ok\n", [], "a single class"),
        ("a,grade\n1,ok\n", ["--budget", "soon"], "--budget: 'soon'"),
        ("a,grade\n1,ok\n", ["--time", "when"], "no column 'when'"),
        ("a,grade\n1,ok\n", ["--out", "data.csv/out"], "data.csv is a file"),
    ],
)
def test_bad_input_gets_status_2_and_the_cause_and_leaves_nothing(tmp_path, monkeypatch, capsys, text, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(text)
    assert main(["generate", "data.csv", "--target", "grade", "--out", "out", *options]) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [tmp_path / "data.csv"]


@pytest.fixture
def generate_into(tmp_path, monkeypatch):
    """Runs the command with the result of a search that is already done."""

    def run(result):
        monkeypatch.setattr(fleetwhy_generator, "generate", lambda *_: result)
        return main(["generate", "data.csv", "--target", "grade", "--out", str(tmp_path)])

    return run


def test_a_run_replaces_the_one_before_it_and_nothing_else(graded, worn, generate_into, tmp_path):
    (tmp_path / "chosen.onnx").write_text("mine")
    assert graded.models.keys() - worn.models.keys()
    assert generate_into(graded) == generate_into(worn) == 0
    named = {name + ending for name in worn.models for ending in (".onnx", ".reference.json")}
    assert {path.name for path in tmp_path.iterdir()} == named | {"chosen.onnx", "ranking.json", "report.html"}


@pytest.mark.parametrize("name", ["report.html", "ranking.json", "c1.onnx"])
def test_a_file_that_no_run_wrote_is_not_overwritten(worn, generate_into, tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert generate_into(worn) == 2
    assert name in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_a_run_without_any_model_fails_and_keeps_the_one_before_it(worn, generate_into, tmp_path, capsys):
    assert generate_into(worn) == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    nothing = rerank(worn.ranking.model_copy(update={"combinations": ()}), worn.ranking.project)
    assert generate_into(replace(worn, ranking=nothing, models={}, references={})) == 2
    assert "No combination was finished" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_other_priorities_give_another_ranking_and_report_without_the_data(graded, tmp_path, capsys):
    (tmp_path / "ranking.json").write_text(graded.ranking.model_dump_json(), "utf-8")
    (tmp_path / "project.yaml").write_text("metrics: {size_mb: {better: lower, priority: 1}}")
    assert main(["rerank", str(tmp_path), "--project", str(tmp_path / "project.yaml")]) == 0
    first = json.loads((tmp_path / "ranking.json").read_bytes())["combinations"][0]
    assert (
        first["id"]
        == min(graded.models, key=lambda name: len(graded.models[name]))
        != graded.ranking.combinations[0].id
    )
    assert f"Best: {tmp_path / first['onnx']}" in capsys.readouterr().out
    assert "size_mb (lower)" in (tmp_path / "report.html").read_text("utf-8")


def test_on_a_terminal_a_person_prunes_and_ctrl_c_keeps_the_best_so_far(tmp_path):
    ours, theirs = pty.openpty()
    arguments = [saved(parts(), tmp_path), "--target", "grade", "--out", tmp_path / "a" / "b", "--budget", "1h"]
    child = subprocess.Popen(
        [sys.executable, "-m", "tests.generator.holding", "generate", *arguments, "--cores", "1"],
        stdin=theirs,
        stderr=theirs,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "160"},
        start_new_session=True,
        cwd=Path(__file__).parents[2],
    )
    os.close(theirs)
    with os.fdopen(ours, "r+b", buffering=0) as terminal:

        def shown_until(text):
            shown = b""
            while text not in shown:
                shown += terminal.read(4096)
            return shown

        try:
            shown_until(b"decision tree")
            terminal.write(b"C2\n")
            shown_until(b"Pruned: c2")
            os.killpg(child.pid, signal.SIGINT)
            assert b"Traceback" not in shown_until(b"\x1b[?25h")  # the cursor is shown again
            assert child.wait(300) == 0
        finally:
            child.kill()
            child.wait()
    ranking = json.loads((tmp_path / "a/b/ranking.json").read_bytes())
    assert not any("c2" in each["id"].split("-") for each in ranking["combinations"])
    assert open_session(tmp_path / "a/b" / ranking["combinations"][0]["onnx"]).get_inputs()[0].shape[1] == 4
