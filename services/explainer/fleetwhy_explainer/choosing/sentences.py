"""What the page and the terminal say of a ranking."""

from collections import Counter

from fleetwhy_schemas.ranking import Combination, Evidence, Ranking
from fleetwhy_schemas.wording import count, listing, number

_GAP, _ERROR_GAP = 0.05, 0.25


def figure(value: float | str | None) -> str:
    return "–" if value is None else value if isinstance(value, str) else number(value)


def columns(ranking: Ranking) -> list[str]:
    """The metrics of the ranked list."""
    return list(dict.fromkeys([*(each.metric for each in ranking.objectives), "latency_p95_ms", "size_mb"]))


def effort(ranking: Ranking) -> str:
    states = Counter(trial.state for trial in ranking.trials)
    ended = [f"{states[state]} {state}" for state in ("dropped", "pruned", "failed") if states[state]]
    tried = count(len(ranking.trials), "combination") + " tried" + (f" ({listing(ended)})" if ended else "")
    return f"{tried} in {ranking.seconds:.0f} s of {ranking.budget:.0f} s, on {count(ranking.cores, 'core')}"


def objectives_met(combination: Combination) -> str:
    results = [each for one in combination.objectives for each in (one.met, one.beats_benchmark) if each is not None]
    return f"{sum(results)} of {len(results)}" if results else "–"


def constraints_met(combination: Combination) -> str:
    return (
        f"{sum(bool(c.met) for c in combination.constraints)} of {len(combination.constraints)}"
        if combination.constraints
        else "–"
    )


def bias_and_variance(ranking: Ranking, evidence: Evidence) -> str:
    """From the end of the learning curve."""
    last, before = evidence.learning[-1], evidence.learning[max(len(evidence.learning) - 2, 0)]
    sign, unit = (1, _GAP) if ranking.data.predicts == "classes" else (-1, _ERROR_GAP * last.held_out)
    text = f"{ranking.quality} is {number(last.training)} on training rows, and {number(last.held_out)} on others: "
    if sign * (last.training - last.held_out) > unit:
        text += "it fits its own rows more closely than holds for new ones (variance)."
    else:
        text += "it hardly overfits, so its errors come from the model's form or from noise (bias)."
    if last is before:
        return text
    rising = sign * (last.held_out - before.held_out) > unit / 5
    return text + (" More rows would probably help." if rising else " The last rows added little.")


def change(before: float, after: float) -> str:
    gap = float(f"{after:.3g}") - float(f"{before:.3g}")
    return ("+" if gap > 0 else "−" if gap else "") + number(abs(gap))
