"""Without samples, no row's inputs can be read from what leaves the device."""

import pytest


def summaries(server):
    return [each.inference for each in server.windows if each.inference]


def test_the_inputs_of_a_slow_line_leave_only_five_rows_at_a_time(start, clock, server):
    with start(ranges={"force": (0, 3.5)}) as agent:
        for row in range(12):
            agent.observe("OK", {"force": row, "tool": "T4" if row != 6 else None})
            agent.flush()
            clock.now += 60
    assert [(each.count, each.outside.rows) for each in summaries(server)] == [(1, 0)] * 4 + [(1, 1)] * 8
    assert [place for place, each in enumerate(summaries(server)) if each.numbers or each.categories] == [4, 9]
    last = summaries(server)[9]
    assert (last.numbers.count, last.numbers.mean, last.numbers.squares) == ((5,), (7,), (pytest.approx(10),))
    assert (last.numbers.missing, last.categories["tool"].counts, last.categories["tool"].missing) == (
        (0,),
        {"T4": 4},
        1,
    )


def test_a_text_is_named_only_once_it_has_come_five_times_and_from_then_on(start, clock, server):
    for life in range(2):
        with start() as agent:
            for window in range(2):
                notes = [f"secret {life} {window} {row}" for row in range(10)]
                agent.observe(["OK"] * 10, {"note": notes, "tool": ["common"] * 7 + ["rare"] * 3})
                clock.now += 60
    assert b"secret" not in b"".join(server.bodies)
    assert [each.categories["note"].counts for each in summaries(server)] == [{"(other)": 10}] * 4
    tools = [each.categories["tool"].counts for each in summaries(server)]
    assert tools == [{"common": 7, "(other)": 3}] + [{"common": 7, "rare": 3}] * 3


def test_an_input_that_turns_into_texts_which_stay_on_the_device_still_drifts(start, clock, server):
    with start() as agent:
        for tools in (["T1", "T2"] * 50, ["T1", "T2"] * 50, ["T1", "T2"] * 10 + [f"secret {n}" for n in range(80)]):
            agent.observe(["OK"] * 100, {"tool": tools})
            clock.now += 60
    assert server.metrics()["input_drift"][1:3] == [0, 0.8]


def test_a_serial_number_that_comes_again_and_again_drifts_only_by_its_share(start, clock, server):
    with start() as agent:
        for window in range(3):
            agent.observe(["OK"] * 100, {"part": [f"{window} {max(row, 5)}" for row in range(100)]})
            clock.now += 60
    assert server.metrics()["input_drift"][1:3] == [0.06, 0.06]
