"""People edit addresses, and bookmarks outlive what they name."""

import httpx
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.browser import MARKUP

_CHOICES = ["", "x", "=", "\0", "line=L2", "line=", "model=v8", "device=c", f"device={MARKUP}", f"{MARKUP}={MARKUP}"]
_QUERY = {
    "metric": ["", "heat", "Time in incidents, %", MARKUP, "gone"],
    "by": ["device", "model", MARKUP, "", "gone"],
    "span": ["1d", "112d"],
    "until": ["", "0001-01-01", "9999-12-31", "2027-01-19", "2027-01-25"],
    "page": ["1", "1000000"],
    "pattern": ["", "gone"],
    "where": _CHOICES,
    "b": _CHOICES,
}


def test_any_address_gives_a_page_or_says_what_is_wrong(served):
    queries = st.fixed_dictionaries(
        {"name": st.sampled_from(["c", MARKUP, "gone"]), "a": st.sampled_from(_CHOICES[::-1])},
        optional={key: st.sampled_from(values) for key, values in _QUERY.items()},
    )

    @settings(max_examples=150)
    @given(st.sampled_from(["/compare", "/fleet", "/patterns", "/costs", "/devices"]), st.booleans(), queries)
    def ask(path, is_sheet, query):
        answer = http.get(path + ".csv" * is_sheet, params=query)
        assert answer.status_code in (200, 404, 422)
        assert 'class="made"' not in answer.text or is_sheet
        assert ">nan<" not in answer.text

    with httpx.Client(base_url=served.url, headers={"Accept": "text/html"}, trust_env=False, timeout=60) as http:
        ask()
