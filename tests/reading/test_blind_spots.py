import pytest

from tests.reading.support import noted


def days(*values):
    """One row a day for device a, with an `f1` that may be empty, beside a complete device b."""
    rows = [f"2026-03-{day:02},a,{value},40\n2026-03-{day:02},b,1,40" for day, value in enumerate(values, 1)]
    return "\n".join(["time,device,f1,cpu", *rows])


@pytest.mark.parametrize(
    ("until", "told"),
    [("2026-03-01", ["no window"]), ("2026-03-02", []), ("2026-03-04", ["every window"])],
)
def test_a_reference_that_holds_no_window_or_all_of_them_is_told(read, until, told):
    export = read(f"reference: {{until: {until}}}", metrics=days(1, 1, 1))
    assert [text for text in ("no window", "every window") if noted(export, "reference.until", text)] == told


def test_a_watched_metric_that_stops_on_a_device_that_still_reports_is_told(read):
    export = read(metrics=days(1, 1, "", "", ""))
    assert noted(export, "values of 'f1' stop", "1 device", "'a'")


@pytest.mark.parametrize(
    ("project", "values"),
    [(None, (1, "", "", "", 1)), (None, (1, 1, 1, 1, "")), ("metrics: {cpu: {better: lower}}", (1, 1, "", "", ""))],
)
def test_a_gap_that_ended_or_is_short_or_is_in_mere_evidence_is_not_told(read, project, values):
    assert read(project, metrics=days(*values)).notices == ()


def test_a_finite_value_too_large_to_keep_is_told_with_the_limit(read):
    assert noted(read(metrics=days(1, "1e300")), "beyond ±", "column 'f1'", "row 4")
