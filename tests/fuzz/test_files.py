"""Any file gives a result, or a refusal that names it."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from fleetwhy_generator.data.preparing import prepare
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Request
from tests.fuzz.damage import spliced

PROJECT = b"""name: line
timezone: Europe/Berlin
window: 1h
currency: EUR
downtime_cost_per_hour: 900
reference: {until: 2026-10-25 01:00}
positive_label: NOK
ranges: {heat: [10, 60]}
constraints: {max_latency_ms: 5, model_types: [linear]}
metrics:
  speed: {domain: application, better: higher, objective: 90, cost_per_hour: 3}
causes:
  belt: {signs: {speed: down}, changes: [belt]}
actions:
  tighten: {causes: [belt], cost: 20}
"""
HOURS = [f"2026-10-25 0{hour}:00" for hour in (0, 1, 3, 4, 5)]
FILES = {
    "project.yaml": PROJECT,
    "metrics.csv": "time,device,speed,heat\n" + "".join(f"{at},007,9{at[12]}.5,4{at[12]}\n" for at in HOURS),
    "inferences.csv": "time,device,prediction,label,score,width,shape\n"
    + "".join(f"{at},007,OK,{label},0.9,1.{at[12]},round\n" for at in HOURS for label in ("OK", "NOK")),
    "devices.csv": "device,line,os\n007,L1,12.40\n8,L2,12.4\n",
    "changes.csv": f"time,device,domain,component,old,new,until\n{HOURS[1]},007,system,os,12.40,13,\n"
    f"{HOURS[2]},8,,maintenance,,,{HOURS[3]}\n",
    "cases.csv": "case,start,end,devices,cause,action,outcome,cost,downtime_minutes\n"
    f"c1,{HOURS[0]},{HOURS[1]},007 8,belt,tighten,fixed,20.5,12\n",
}
FILES = {name: text if isinstance(text, bytes) else text.encode() for name, text in FILES.items()}


def outcome(files, read):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        try:
            read(Path(folder))
        except InputError as error:
            return "refused" if folder in str(error) else f"refused without naming the file: {error}"
    return "read"


def analyse(folder):
    explain(read_export(folder)).model_dump_json()


def test_the_files_are_good_before_they_are_spoilt():
    assert outcome(FILES, analyse) == "read"


@pytest.mark.parametrize("name", FILES)
@given(data=st.data())
def test_a_spoilt_file_of_an_export_is_analysed_or_refused(name, data):
    assert outcome(FILES | {name: data.draw(spliced(FILES[name]))}, analyse) in ("read", "refused")


@given(spliced(PROJECT))
def test_a_project_that_is_taken_can_be_stored_and_read_again(text):
    def read(folder):
        project = load_project(folder / "project.yaml").project
        assert Project.model_validate_json(project.model_dump_json(exclude_unset=True)) == project

    assert outcome({"project.yaml": text}, read) in ("read", "refused")


TRAINING = ("day,a,kind,y\n" + "".join(f"2026-01-{n},{n / 7:.2f},k{n % 3},c{n % 2}\n" for n in range(10, 26))).encode()


@given(spliced(TRAINING))
def test_spoilt_training_data_is_read_or_refused(text):
    def read(folder):
        prepare(folder / "data.csv", Request(target="y"), Project())

    assert outcome({"data.csv": text}, read) in ("read", "refused")
