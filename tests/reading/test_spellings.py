"""A file as people save it gives the result of the clean one, or a message that names the cause."""

from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fleetwhy.export import read_export
from fleetwhy_schemas.errors import InputError
from tests.reading.support import assert_same, at, noted, series, starts

CLEAN = (
    "time,device,f1,parts\n2026-03-13 00:00,Süd,0.95,1200\n2026-03-13 00:15,Süd,0.5,13\n2026-03-13 00:30,007,-1.25,\n"
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines()


@pytest.mark.parametrize(
    "saved",
    [
        GERMAN,
        GERMAN.replace("1200", "1.200").replace("2026-03-13", "13.03.2026"),
        GERMAN.replace("1200", "1\xa0200"),
        CLEAN.replace("1200", '"1,200"').replace("-1.25", "−1.25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("Süd", '"Süd"'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n,,,\n"),
        CLEAN.replace("ü", "u\u0308"),
        CLEAN.replace("-1.25,", "-1.25,NA"),
        CLEAN.replace("-1.25,", "-1.25"),
        CLEAN.replace(HEADER, HEADER.upper()),
        CLEAN.replace(HEADER, HEADER.title()),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        "Line report, March\ndevice,all\n\n" + CLEAN,
        "sep=;\n" + GERMAN,
        "\n".join([HEADER, *(f'"{number}",{row}' for number, row in enumerate(ROWS, 1))]),
        "\n".join(["," + HEADER, *(f"{number},{row}" for number, row in enumerate(ROWS))]),
    ],
)
def test_a_saved_file_reads_like_the_clean_one(read, saved):
    clean = read(metrics=CLEAN).windows
    assert clean.devices == ("007", "Süd")
    np.testing.assert_array_equal(series(clean, "parts", 1), [1200, 13, np.nan])
    assert_same(read(metrics=saved).windows, clean)


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-03-13T14:30:00Z",
        "2026-03-13 15:30:00.000",
        "2026-03-13T20:00+05:30",
        "2026-03-13 09:30:00 -0500",
        "2026-03-13 14:30:00 UTC",
        "2026/03/13 15:30",
        "13/03/2026 15:30",
        "3/13/2026 3:30:00 PM",
        "13-Mar-26 15:30",
        "Fri, March 13, 2026 3:30 pm",
        "20260313T143000Z",
        "1773412200",
        "1773412200000",
    ],
)
def test_every_spelling_of_a_time_is_the_same_moment(read, stamp):
    export = read("timezone: Europe/Berlin", metrics=f'time,x\n"{stamp}",1')
    assert starts(export.windows) == ["2026-03-13 14:30:00"]


@pytest.mark.parametrize(("page", "name"), [("1250", "Łódź"), ("1251", "Линия"), ("932", "ライン")])
def test_another_code_page_is_asked_for_and_then_read(read, page, name):
    saved, devices = CLEAN.replace("Süd", name).encode(f"cp{page}"), f"device,site\n{name},ü"
    try:
        told = read(metrics=saved).notices[0]
    except InputError as error:
        told = str(error)
    assert "`code_page`" in told
    export = read(f"code_page: {page}", metrics=saved, devices=devices)
    assert {each.device: each.attributes for each in export.devices} == {"007": {}, name: {"site": "ü"}}
    assert not noted(export, "`code_page`")


def test_a_space_that_does_not_break_is_a_space(read):
    assert read(metrics="time,device,x\n2026-03-13,a 1,1\n2026-03-14,a\xa01,2").windows.devices == ("a 1",)


@pytest.mark.parametrize("kind", [pl.String, pl.Int64, pl.Float64])
@pytest.mark.parametrize("stamps", [[2026031323], [2026031323, 2026031324, 2026031401], [1998123123, 1999010100]])
def test_ten_digits_that_spell_hours_are_plant_time(read, kind, stamps):
    def export(times):
        table = pl.DataFrame({"time": times, "x": range(len(times))})
        return read("timezone: Europe/Berlin", metrics=table.write_csv() if times.dtype == pl.String else table)

    compact = export(pl.Series(stamps).cast(kind))
    clean = export(pl.Series([f"{each[:4]}-{each[4:6]}-{each[6:8]} {each[8:]}:00" for each in map(str, stamps)]))
    assert_same(compact.windows, clean.windows)
    assert noted(compact, "'time' as YYYYMMDDHH")


@pytest.mark.parametrize("stamps", [[1801011200], [1701010100, 1701011000], [2026031300, 2026034900], [2026991300]])
def test_seconds_since_1970_stay_that_though_some_look_like_hours(read, stamps):
    export = read("timezone: Europe/Berlin", metrics="time,x\n" + "".join(f"{each},1\n" for each in stamps))
    assert starts(export.windows) == pl.from_epoch(pl.Series(stamps)).dt.to_string("%F %T").to_list()


@pytest.mark.parametrize("layout", ["YYMMDDHHMM", "DDMMYYHHMM", "MMDDYYHHMM", "DDMMYYYYHH"])
@pytest.mark.parametrize(("rows", "kind"), [(3, pl.String), (96, pl.Float64), (3000, pl.Int64)])
def test_ten_digits_with_a_short_year_or_the_day_first_are_refused(refusal, layout, rows, kind):
    spelling = layout.replace("HHMM", "%H%M")
    for part, code in {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d", "HH": "%H"}.items():
        spelling = spelling.replace(part, code)
    times = pl.from_epoch(1_783_900_800 + 3600 * pl.int_range(rows, eager=True)).dt.to_string(spelling)
    table = pl.DataFrame({"time": times.cast(kind), "x": 1})
    message = refusal(metrics=table.write_csv() if kind == pl.String else table)
    assert "is ambiguous" in message
    assert layout in message


@pytest.mark.parametrize("step", [60, 300, 900, 3600])
def test_seconds_that_spell_stamps_stay_seconds_if_they_are_whole_minutes_apart(read, step):
    stamps = pl.Series([1801010000 + row * step for row in range(3)])
    export = read(metrics=pl.DataFrame({"time": stamps, "x": 1}))
    assert starts(export.windows) == pl.from_epoch(stamps).dt.to_string("%F %T").to_list()


def test_twelve_at_night_is_midnight(read):
    export = read(metrics="time,x\n3/13/2026 12:00 AM,1\n3/13/2026 12:00 PM,1")
    assert starts(export.windows) == ["2026-03-13 00:00:00", "2026-03-13 12:00:00"]


def test_day_first_needs_the_file_or_a_setting_to_show_it(read, refusal):
    table = "time,x\n01/09/2018,1\n02/09/2018,2\n"
    assert "row 2, column 'time': the date '01/09/2018' is ambiguous" in refusal(metrics=table)
    assert starts(read("date_order: dmy", metrics=table).windows)[1] == "2018-09-02 00:00:00"
    assert starts(read("date_order: mdy", metrics=table).windows)[1] == "2018-02-09 00:00:00"
    assert starts(read(metrics=table + "13/09/2018,3").windows)[1] == "2018-09-02 00:00:00"


def test_a_short_date_with_dashes_is_not_taken_for_iso(read):
    export = read("date_order: dmy\nwindow: 1h", metrics="time,x\n13-3-26 10:00:00,1\n1-12-26 10:00:00,2")
    assert starts(export.windows) == ["2026-03-13 10:00:00", "2026-12-01 10:00:00"]


def test_a_comma_that_could_be_either_mark_needs_a_setting(read, refusal):
    table = "time;x\n2026-03-13;1,200"
    assert "row 2, column 'x': '1,200' is ambiguous" in refusal(metrics=table)
    assert series(read("decimal: comma", metrics=table).windows, "x") == np.float32(1.2)
    assert series(read("decimal: point", metrics=table).windows, "x") == 1200


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Title\n\n" + CLEAN.replace("0.5", "about 5"), "row 5, column 'f1': 'about 5' is not a number"),
        (CLEAN.replace("Süd", '"S\nüd"').replace("-1.25", "x"), "row 6, column 'f1'"),
        (CLEAN.replace("0.5", '"0,5"'), "row 3, column 'f1': '0,5' is not a number"),
        (CLEAN.replace("0.5", "0,5"), "row 3: 5 cells under 4 headers"),
        (CLEAN.replace("0.5", '"0.5'), "row 3: a quote is never closed"),
        (CLEAN + "Total,,1,2", "row 5, column 'device': is empty in the row that holds 'Total'"),
        (CLEAN.replace("03-13 00:15", "02-30 00:15"), "row 3, column 'time': '2026-02-30 00:15' is not a date"),
        (CLEAN.replace("00:15", "00:٣0"), "row 3, column 'time'"),
        (CLEAN.replace("00:15", "25:15"), "row 3, column 'time'"),
        ("time,x\n13/01/2026,1\n14/01/2026,1\n01/15/2026,1", "row 4, column 'time': the date '01/15/2026' has"),
        ("time,x\n26/03/01,1", "ambiguous"),
        ("time,x\n2026022800,1\n2026022801,1\n2026023000,1", "row 4, column 'time': '2026023000' is not a date"),
        (CLEAN.replace("parts", "f1"), "column 'f1': two columns"),
        (CLEAN.replace("time", "when"), "no column 'time'"),
        ("time,x\n2026-03-13,12 ms", "no column holds the numbers"),
        (HEADER, "no rows"),
        ("", "empty"),
        (b"PK\x03\x04\x14\x00", "workbook"),
        (",".join(f"c{number}" for number in range(2001)), "limit"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_fault_is_named_where_the_user_sees_it(refusal, table, message):
    refused = refusal(metrics=table)
    assert "metrics.csv" in refused
    assert message in refused


def test_a_damaged_parquet_file_is_bad_input(folder):
    path = folder(metrics=pl.DataFrame({"time": at([0]), "x": [1.0]})) / "metrics.parquet"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"metrics\.parquet: cannot be read"):
        read_export(path.parent)


def test_times_stored_in_the_wrong_unit_are_refused(refusal):
    times = pl.Series(at([0])).dt.epoch("us").cast(pl.Datetime("ms"))
    assert "row 1, column 'time'" in refusal(metrics=pl.DataFrame({"time": times, "x": [1.0]}))


def test_what_is_no_value_is_counted_and_named(read):
    export = read(metrics="time,x,note\n2026-03-13,inf,ok\n2026-03-14,#DIV/0!,ok\n2026-03-15,2,bad")
    np.testing.assert_array_equal(export.windows.values.ravel(), [np.nan, np.nan, 2])
    assert noted(export, "infinite", "1 row", "row 2")
    assert noted(export, "'#DIV/0!'", "row 3")
    assert noted(export, "ignored 'note'")


def test_a_tag_log_of_an_operator_panel_is_read_with_columns_and_date_order(read):
    export = read(
        "columns: {metrics: {time: Stamp, metric: Tag, value: Reading}}\ndate_order: mdy",
        metrics='"Tag","Stamp","Reading","Good"\n"Oven","4/5/2026 1:00:05 PM",180,1\n"Belt","4/5/2026 1:00:10 PM",3,1\n'
        '"Oven","4/5/2026 1:00:10 PM",181,1\n"$RT_OFF$","4/5/2026 1:00:12 PM",0,2\n"$RT_COUNT$",5,,,,',
    )
    assert starts(export.windows) == ["2026-04-05 13:00:05", "2026-04-05 13:00:10"]
    np.testing.assert_array_equal(export.windows.values[:, 0], [[np.nan, 180], [3, 181]])
    assert noted(export, "skipped 2 rows", "$RT_COUNT$", "$RT_OFF$")
    assert noted(export, "ignored", "'Good'")


TABLES = {
    "metrics": CLEAN,
    "inferences": "time,device,prediction,label,label_time,score,x\n2026-03-13,a,1,0,2026-03-14,0.5,7\n",
    "changes": "time,device,domain,component,old,new,until\n2026-03-13,007,ai,model,1,2,\n",
    "cases": "case,start,end,devices,cause,action,outcome,cost\nT,2026-03-13,,007,dirt,wipe,fixed,5\n",
    "devices": "device,os\n007,12.40\n",
    "project": "window: 15m\nmetrics: {f1: {better: higher, samples: parts}}\nreference: {until: 2026-03-13}\n",
}
DAMAGE = st.sampled_from([*',;"\n\0 -.:/0{}[]&*é', "NA", "1e400", "9999", "time", ""])


@settings(
    derandomize=True, max_examples=200, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.sampled_from(sorted(TABLES)), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), DAMAGE), max_size=3))
def test_a_damaged_file_gets_a_result_or_a_refusal(read, kind, edits):
    text = TABLES[kind]
    for where, length, insert in edits:
        place = int(where * len(text))
        text = text[:place] + insert + text[place + length :]
    with suppress(InputError):
        assert not np.isinf(read(**{"metrics": CLEAN, kind: text}).windows.values).any()
