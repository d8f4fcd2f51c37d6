"""Reading training data, and validating honestly on it."""

import numpy as np
import polars as pl
import pytest

from fleetwhy_generator.data import opening
from fleetwhy_generator.data.preparing import prepare, profile_of
from fleetwhy_generator.data.similarity import similarity
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Request
from tests.generator.tables import fading, mixed, parts, prepared, saved


def test_inputs_keep_the_order_of_the_file_also_those_that_no_model_uses(tmp_path):
    frame = parts().with_row_index("id").with_columns(empty=None, fixed=5)
    problem, report = prepared(frame, tmp_path, "GRADE")
    assert [each.name for each in report.inputs] == ["id", "width", "height", "heat", "hum", "empty", "fixed"]
    assert problem.usable.tolist() == [1, 2, 3, 4]
    assert problem.data.classes == ("good", "rework", "scrap")


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: "Export of line 2\n\n" + text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n".join(f'"{n}",{line}' if n else line for n, line in enumerate(text.splitlines())),
    ],
)
def test_a_file_as_a_spreadsheet_or_r_saves_it_gives_the_same_rows(tmp_path, spell):
    clean, _ = prepared(mixed(), tmp_path, "wear")
    (tmp_path / "other.csv").write_bytes(spell(mixed().write_csv()).encode())
    other, _ = prepare(tmp_path / "other.csv", Request(target="wear"), Project())
    assert other.data.columns == clean.data.columns
    np.testing.assert_array_equal(other.data.inputs, clean.data.inputs)
    np.testing.assert_array_equal(other.data.target, clean.data.target)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (parts().rename({"grade": "grades"}), "no column 'grade'; did you mean 'grades'"),
        (parts().with_columns(grade=pl.lit("good")), "a single class, 'good'"),
        (parts().with_columns(grade=None), "empty in every row"),
        (parts().clear(), "no rows"),
        (parts().with_columns(pl.col("hum").cast(pl.String).str.replace("-(.*)", "($1)")), "'hum': .* is not a number"),
        (parts(9), "at least 10"),
        (parts().select("grade"), "no column to learn from"),
        (parts().select("grade", fixed=1), "nothing to learn from"),
        (parts().with_columns(grade=pl.format("n{}", pl.int_range(240))), "is this an id"),
        (parts().with_columns(parts()["heat"].cast(pl.String).scatter(3, "1.2x")), "row 5, column 'heat': '1.2x'"),
    ],
)
def test_data_that_cannot_be_learnt_from_is_refused_with_the_cause(tmp_path, frame, cause):
    with pytest.raises(InputError, match=cause):
        prepared(frame, tmp_path, "grade")


@pytest.mark.parametrize(
    ("values", "project", "predicts"),
    [
        (np.arange(240) % 3, {}, "classes"),
        (np.arange(240) % 3 * 1.0, {}, "classes"),
        (np.arange(240) % 60, {}, "amounts"),
        (np.array([f"{n % 30:03}" for n in range(240)]), {}, "classes"),
        (np.arange(240) % 9 / 4, {}, "amounts"),
        (np.arange(240) % 3, {"predicts": "amounts"}, "amounts"),
        (np.arange(240) % 24, {"metrics": {"f1": {"better": "higher"}}}, "classes"),
    ],
)
def test_numbers_are_classes_if_they_are_few_unless_the_project_says(tmp_path, values, project, predicts):
    assert prepared(parts().with_columns(grade=values), tmp_path, "grade", project)[1].predicts == predicts


def test_rows_without_a_target_are_left_out_and_counted(tmp_path):
    problem, report = prepared(parts().with_columns(parts()["grade"].scatter([0, 1], ["", "NA"])), tmp_path, "grade")
    assert (report.rows_read, len(problem.data), len(problem.data.classes)) == (240, 238, 3)
    assert "left out 2 rows without a target (first: row 2)" in report.cleaning


def test_a_table_past_the_bound_is_sampled_with_its_rows_intact(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "KEPT_ROWS", 100)
    problem, report = prepared(parts(), tmp_path, "grade")
    assert (report.rows_read, report.rows) == (240, 100)
    assert [problem.data.classes[code] for code in problem.data.target] == parts()["grade"][
        problem.data.lines - 2
    ].to_list()


def test_a_wide_parquet_file_gives_the_same_sample_as_its_csv(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "KEPT_ROWS", 50)
    frame = mixed().with_columns(**{f"band {n}": pl.int_range(200) * n % 17 for n in range(110)})
    csv, parquet = (
        prepare(saved(frame, tmp_path, name), Request(target="wear"), Project())[0].data
        for name in ("data.csv", "data.parquet")
    )
    assert csv.columns == parquet.columns
    np.testing.assert_array_equal(csv.inputs, parquet.inputs)


def test_with_a_time_every_fold_is_judged_on_later_rows_only(tmp_path):
    problem, _ = prepared(fading(range(6)).sample(fraction=1, shuffle=True, seed=0), tmp_path, "gas", time="batch")
    times = problem.data.times
    assert len(problem.folds) == 4
    assert all(times[fold.training].max() < times[fold.held_out].min() for fold in problem.folds)


def test_a_column_of_dates_is_the_time_and_no_input(tmp_path):
    days = pl.Series("made", np.datetime64("2026-01-01") + np.arange(240, dtype="m8[D]")[::-1]).dt.strftime(
        "%d.%m.%Y 06:00"
    )
    problem, report = prepared(parts().with_columns(days), tmp_path, "grade")
    assert (report.time, len(report.inputs), problem.forward) == ("made", 4, True)
    assert problem.data.lines[0] == 241


def test_ambiguous_dates_stop_only_a_run_that_names_them(tmp_path):
    frame = parts().with_columns(made=pl.format("0{}/03/2026", 1 + pl.int_range(240) // 30))
    assert prepared(frame, tmp_path, "grade")[0].forward
    problem, report = prepared(frame.sample(fraction=1, shuffle=True, seed=0), tmp_path, "grade")
    assert (report.time, len(report.inputs), problem.forward) == (None, 4, False)
    assert any("left out 'made'" in each and "date_order" in each for each in report.cleaning)
    with pytest.raises(InputError, match="ambiguous"):
        prepared(frame, tmp_path, "grade", time="made")


def test_a_time_that_cannot_split_the_rows_is_pointed_out(tmp_path):
    problem, report = prepared(parts().with_columns(batch=1), tmp_path, "grade", time="batch")
    assert not problem.forward
    assert "say nothing about drift" in report.warnings[0]


def test_duplicate_rows_are_pointed_out_and_never_both_learnt_and_asked(tmp_path):
    problem, report = prepared(pl.concat([parts(), parts()[:100]]), tmp_path, "grade")
    assert report.warnings[0].startswith(
        "100 duplicate rows, with the inputs of an earlier one (row 242 repeats row 2)"
    )
    for fold in problem.folds:
        learnt, asked = ({*map(bytes, problem.data.inputs[rows])} for rows in (fold.training, fold.held_out))
        assert not learnt & asked


def test_rows_that_must_recur_are_no_duplicates(tmp_path):
    switches = parts().with_columns(pl.col("width", "height", "heat", "hum").round(1) * 10 % 2 // 1)
    assert prepared(switches, tmp_path, "grade")[1].warnings == ()


@pytest.mark.parametrize(
    ("frame", "target"),
    [
        (parts().with_columns(bin=pl.format("to {}", "grade")), "grade"),
        (parts().with_columns(bin=pl.col("grade").rank("dense") + pl.col("hum") / 100), "grade"),
        (
            parts().with_columns(
                grade=pl.col("heat") > pl.col("hum"), bin=pl.when(pl.col("heat") > pl.col("hum")).then("width")
            ),
            "grade",
        ),
        (mixed().with_columns(bin=pl.col("wear").exp()), "wear"),
    ],
)
def test_a_column_that_gives_the_target_away_is_named_and_can_be_ignored(tmp_path, frame, target):
    assert prepared(frame, tmp_path, target)[1].warnings[0].startswith("Possible leak: 'bin' alone gives")
    assert prepared(frame, tmp_path, target, ignore=["bin"])[1].warnings == ()


def test_a_rare_target_does_not_make_every_column_a_leak(tmp_path):
    frame = parts(3000).with_columns(grade=pl.int_range(3000) < 2)
    assert not any("leak" in warning for warning in prepared(frame, tmp_path, "grade")[1].warnings)


def test_a_class_too_rare_to_judge_is_named_and_does_not_sway_the_mean(tmp_path):
    problem, report = prepared(parts().with_columns(parts()["grade"].scatter([0, 1], "odd")), tmp_path, "grade")
    assert "Too rare to judge" in report.warnings[0]
    assert "'odd' (2)" in report.warnings[0]
    answers = np.eye(4)[problem.truth]
    answers[:, problem.data.classes.index("odd")] = 0
    assert 0.99 < problem.figures(answers)["f1"] < 1


def test_a_file_and_its_summaries_are_equally_similar(worn, tmp_path):
    problem, _ = prepared(mixed(seed=1).with_columns(pl.col("load") + 20), tmp_path, "wear")
    summary, names = next(iter(worn.references.values())).inferences, ["load", "alloy", "speed"]
    from_file, from_windows = (
        similarity(problem.data, np.arange(200), names, profile_of(to_come, problem.data, Project()))
        for to_come in (saved(mixed(), tmp_path, "next.parquet"), (summary, summary))
    )
    assert from_file.least == pytest.approx(from_windows.least, abs=0.002)
    assert from_file.least["load"] < 0.5 < 0.85 < from_file.least["alloy"]
