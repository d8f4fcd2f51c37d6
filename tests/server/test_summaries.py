"""Events and their summaries are checked once, and come out as if they were checked at every step."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic_core import from_json

from fleetwhy_monitor.live.summaries import as_text, from_text
from fleetwhy_runtime.incoming import check, read
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import Event
from tests.fuzz.damage import retyped, spliced
from tests.fuzz.test_messages import EVENTS

TEXTS = [wire.encode(each) for each in EVENTS]


def outcome(function, argument):
    try:
        return function(argument)
    except ValueError as error:
        return str(error)


@given(st.sampled_from(TEXTS).flatmap(lambda text: retyped(text) | spliced(text)))
@example(TEXTS[0])
@example(TEXTS[0].replace(b'"hits":[7,2]', b'"hits":[7,3]'))
@example(TEXTS[0].replace(b'"device":"a"', b'"device":"a\\u0000"'))
@example(TEXTS[0][:-1] + b',"unknown":[' + b"1e15," * 4000 + b"0]}")
def test_an_event_on_kafka_is_taken_or_refused_as_it_is_over_http(text):
    try:
        expected = outcome(check, from_json(text))
    except ValueError as error:
        expected = f"not JSON: {error}"
    assert outcome(read, text) == expected


def assert_alike(stored, checked):
    if isinstance(checked, Event):
        for name, value in checked:
            assert_alike(getattr(stored, name), value)
    elif isinstance(checked, dict):
        assert list(stored) == list(checked)
        assert_alike(stored.values(), tuple(checked.values()))
    elif isinstance(checked, tuple):
        for pair in zip(stored, checked, strict=True):
            assert_alike(*pair)
    else:
        assert stored == checked


@pytest.mark.parametrize(
    "store", [as_text, lambda window: window.model_dump_json(exclude_defaults=True)], ids=["whole", "with fewer fields"]
)
def test_stored_summaries_have_every_field_of_those_that_were_sent(store):
    sent = EVENTS[0].model_dump()
    sent["inference"] |= {"amounts": {"count": "3", "mean": 0.1}, "outside": {"rows": 1, "inputs": {"x": 1}}}
    sent["labels"] += ({"start": "2026-01-01T01:00:00.5+01:00", "count": 1, "absolute_error": 1 / 3},)
    window = wire.Window(**sent)
    stored = from_text("a", 60, store(window))
    assert_alike(stored, ("a", 60, window.inference, window.labels))
