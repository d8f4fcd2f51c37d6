"""Ways to spoil a good input. Random bytes would never get past a parser's first line."""

import json

from hypothesis import strategies as st

PIECES = st.sampled_from(
    [
        *(bytes([each]) for each in b",;\t|\"'\n\r #:-[]{}&*!%.\\\0\xff\xa0"),
        *b"nan inf -inf 1e999 -0 1,5 1.000,5 0x10 99999999999999999999 true null ~ <<: &a *a --- !!binary".split(),
        *b"0001-01-01 9999-12-31T23:59:59-23:59 2026-02-30 01/02/03 24:00 2026-10-25T02:30 P1Y 0s 1e9d".split(),
        *(each.encode() for each in ("\ufeff", "\u2028", "İ", "٣", "²", "😀", "time", "device", "label", "x" * 300)),
    ]
)
SCALARS = st.one_of(
    st.sampled_from([None, True, 0, -1, 2**31, 2**63, 10**30, 1e38, -1e308, 1e-320, "", "\0", "\ud800", "a" * 201]),
    st.sampled_from(["1970-01-01T00:00:00Z", "2199-12-31T23:59:59Z", "0001-01-01T00:00:00+23:59", [], {}, [[]]]),
    st.text(max_size=5),
)


@st.composite
def spliced(draw, good):
    """Up to four runs of bytes are replaced."""
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(good)))
        good = good[:at] + draw(PIECES | st.just(b"")) + good[at + draw(st.sampled_from([0, 0, 1, 3, 10, 60])) :]
    return good


@st.composite
def retyped(draw, good):
    """Up to two values of a JSON document, at any depth, are replaced."""
    document = json.loads(good)
    for _ in range(draw(st.integers(1, 2))):
        holder, key = draw(st.sampled_from(list(_places(document))))
        holder[key] = json.loads(json.dumps(draw(SCALARS)))
    return json.dumps(document).encode()


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)
