import io
import re

from rich.console import Console

from fleetwhy.terminal.summary import SHOWN, print_summary
from tests.explainer.events import PAGE, PATTERN, PROJECT, SILENCE, plan, report, windows


def summary(*plans, notices=(), terminal=False):
    out = io.StringIO()
    console = Console(file=out, width=80, force_terminal=terminal)
    print_summary(report(*plans, notices=notices), PROJECT, windows(), console)
    return out.getvalue()


def test_it_answers_what_where_why_what_to_do_and_at_what_cost():
    text = summary(plan(cost=1680), notices=["skipped 2 rows"])
    facts = ("recall fell to 0.81", "cam-1 and cam-2", "09:00 CEST", "dim lamp (86%)", "replace lamp", "630 EUR")
    assert [fact for fact in (*facts, "1,680 EUR", "skipped 2 rows") if fact not in text] == []


def test_the_worst_are_told_in_full_and_the_rest_counted_in_80_plain_columns():
    ended = [plan(id=str(n), ended_at=PAGE, cost=10) for n in range(250)]
    text = summary(*ended, plan(id="p", cost=5, **PATTERN), plan(None, (), id="s", **SILENCE))
    assert re.findall(r"^(OPEN|RECURRING|ENDED) ", text, re.MULTILINE) == ["RECURRING", "OPEN", "ENDED", "ENDED"]
    assert f"{252 - SHOWN} more" in text
    assert re.search(r"251 +dim lamp +2,505 EUR", text)
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_spellings_of_one_cause_count_together():
    causes = ("dim lamp", "DIM  LAMP", "Dim lamp", "dust", "dust")
    text = summary(*(plan(closed_as=cause, id=str(n), cost=10) for n, cause in enumerate(causes)))
    assert re.search(r"3 +dim +lamp +30 EUR", text, re.IGNORECASE)


def test_markup_and_control_characters_stay_text():
    odd = "[red]a[/b]:smile:\x1b[2J\x9b\r\n\u202e"
    text = summary(*(plan(odd, id=str(n), devices=(odd,)) for n in range(5)), notices=[odd], terminal=True)
    assert text.count(r"[red]a[/b]:smile:\x1b[2J\x9b\r\n\u202e") == 2 * SHOWN + 2
    assert not set(re.sub(r"\x1b\[[\d;]*m", "", text)) & set("\x1b\x9b\r\u202e")


def test_a_quiet_fleet_gets_a_summary_too():
    text = summary()
    assert "no incident found" in text
    assert "recall and lux" in text
