from datetime import UTC, datetime

import pytest

from tests.reading.support import ONE_METRIC, noted

CHANGES = """time,device,domain,component,old,new,until
2026-03-02 06:00,a,System,OS,12.40,11,
2026-03-02 06:00,a,system,os,11,12.5,
2026-03-02 06:00,a,system,os,11,12.5,
2026-03-02 05:00,b,,maintenance,,,2026-03-02 07:00
"""
CASES = """case,start,end,devices,cause,action,outcome,cost
T-2,02/03/2026 06:00,13/03/2026 08:00,b a,Dirty lens,clean,Fixed,12.5
T-2,02/03/2026 06:00,13/03/2026 08:00,b a,,restart,not_fixed,
T-1,03/03/2026 06:00,,"a, z",dim light,,,
T-3,04/03/2026 06:00,,a,,,,
"""


def upside_down(table):
    header, *rows = table.splitlines()
    return "\n".join([header, *reversed(rows)])


def test_every_device_is_known_and_attributes_are_text(read):
    export = read(metrics=ONE_METRIC, devices="Device,os,line\nz,007,1\na,12.40,")
    assert [(each.device, each.attributes) for each in export.devices] == [
        ("a", {"os": "12.40"}),
        ("b", {}),
        ("z", {"os": "007", "line": "1"}),
    ]
    assert noted(export, "lacks 1 device", "'b'")
    assert noted(export, "without any data", "'z'")


def test_changes_come_in_the_order_in_which_they_chain(read):
    export = read("timezone: Asia/Tokyo", metrics=ONE_METRIC, devices="device,os\na,12.40", changes=CHANGES)
    stop, first, second = export.changes
    assert stop.is_planned_stop
    assert stop.until == datetime(2026, 3, 1, 22, tzinfo=UTC)
    assert (first.component, first.domain, first.old, second.new) == ("os", "system", "12.40", "12.5")
    assert noted(export, "skipped 1 row", "row 4")


def test_the_rows_of_a_case_become_its_attempts(read):
    export = read(metrics=ONE_METRIC, cases=CASES)
    first, second = export.cases
    assert (first.id, first.start.month, first.devices, first.cause) == ("T-2", 3, ("a", "b"), "Dirty lens")
    tried = [(each.action, each.outcome, each.cost) for each in first.attempts]
    assert tried == [("restart", "not fixed", None), ("clean", "fixed", 12.5)]
    assert (second.end, second.devices, second.attempts) == (None, ("a", "z"), ())
    assert noted(export, "1 row without a cause", "row 5")


@pytest.mark.parametrize("blank", ["NA", "n/a", "#N/A", "NULL", "None", "-", "—", "?", "\\N"])
def test_a_placeholder_in_a_ticket_is_an_empty_cell(read, blank):
    cases = CASES + ",05/03/2026 06:00,,a,#dust,,,\n,06/03/2026 06:00,,b,#dust,,,\n"
    filled = "\n".join(",".join(cell or blank for cell in row.split(",")) for row in cases.splitlines())
    clean = read(metrics=ONE_METRIC, cases=cases).cases
    assert [case.cause for case in clean] == ["Dirty lens", "dim light", "#dust", "#dust"]
    assert read(metrics=ONE_METRIC, cases=filled).cases == clean


def test_a_case_needs_only_start_devices_and_cause(read):
    export = read(metrics="time,device,x\n2026-03-02,Press 1,1", cases="start,devices,cause\n2026-03-02,Press 1 b,dust")
    assert export.cases[0].devices == ("Press 1", "b")


def test_row_order_changes_no_change_and_no_case(read):
    first = read(metrics=ONE_METRIC, changes=CHANGES, cases=CASES)
    second = read(metrics=ONE_METRIC, changes=upside_down(CHANGES), cases=upside_down(CASES))
    assert (first.changes, first.cases) == (second.changes, second.cases)


def test_tables_with_only_a_header_are_empty(read):
    export = read(metrics=ONE_METRIC, devices="device,os", changes=CHANGES.split()[0], cases=CASES.split()[0])
    assert (len(export.devices), export.changes, export.cases) == (2, (), ())


def test_a_table_without_device_is_of_the_one_that_the_others_name(read):
    export = read(metrics="time,x\n2026-03-02,1", devices="device,os\noven,1", changes="time,component\n2026-03-02,os")
    assert (export.windows.devices, export.changes[0].device) == (("oven",), "oven")


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("devices", "device,os\na,1\na,2", "row 3, column 'device': 'a' is listed before"),
        ("changes", CHANGES.replace("System", "hardware"), "row 2, column 'domain': 'hardware' is none of"),
        ("changes", CHANGES.replace("07:00", "04:00"), "row 5, column 'until'"),
        ("cases", CASES.replace("12.5", "-1"), "row 2, column 'cost': '-1' is negative"),
        ("cases", CASES.replace("Fixed", "maybe"), "row 2, column 'outcome'"),
        ("cases", CASES.replace("b a,,", "b a,dust,"), "row 3, column 'cause': 'dust' differs"),
    ],
    ids=lambda value: value[:20],
)
def test_a_contradiction_is_refused(refusal, name, table, message):
    assert f"{name}.csv, {message}" in refusal(metrics=ONE_METRIC, **{name: table})


def test_a_case_without_an_id_is_named_by_its_start_in_plant_time(read):
    cases = "start,devices,cause\n2026-03-02 08:00,a,dust\n2026-03-02 08:00,b,dust"
    export = read("timezone: Asia/Tokyo", metrics=ONE_METRIC, cases=cases)
    assert [case.id[:16] for case in export.cases] == ["2026-03-02 08:00"] * 2
