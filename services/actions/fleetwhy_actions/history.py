"""What closed cases say of one repair."""

from collections.abc import Iterable
from itertools import islice

from fleetwhy_actions.options import Option
from fleetwhy_actions.record import MOST_CASES, Record, Tally
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import CausalFactor
from fleetwhy_schemas.plan import History
from fleetwhy_schemas.simulation import Similarity
from fleetwhy_schemas.typed_names import fold


def history_of(option: Option, told: Iterable[CausalFactor], record: Record) -> tuple[History | None, list[str]]:
    """With its evidence. Without a try on the `told` factors, its record on all causes stands in."""
    action = fold(option.name)
    tallies = record.by_action.get(action, {})
    own = [(factor, tallies[fold(factor.cause)]) for factor in told if factor.cause in option.on_record]
    if not (behind := [tally for _, tally in own] or sorted(tallies.values(), key=_newest_first)):
        return None, []
    fixed, failed = sum(tally.fixed for tally in behind), sum(tally.failed for tally in behind)
    evidence = [_outcomes(factor, tally) for factor, tally in own]
    if not own and fixed + failed:
        evidence = [f"On {w.count(len(behind), 'other cause')}, it fixed {fixed:,} of {_tries(fixed + failed)}."]
    cases = (case for tally in behind for case in record.latest_tries(action, tally))
    tries = [each for case in islice(cases, MOST_CASES) for each in case]
    chance = sum(option.on_record.values()) + option.elsewhere
    speaks = fixed + failed and (own or not option.assumed)
    history = History(
        chance=round(chance, 3) if speaks else None,
        fixed=fixed,
        failed=failed,
        on_other_causes=not own,
        tries=tuple(tries[: 2 * MOST_CASES]),
        similarity=_similarity(own, record),
    )
    return history, evidence


def _newest_first(tally: Tally) -> int:
    return -tally.cases[-1][0]


def _similarity(own: list[tuple[CausalFactor, Tally]], record: Record) -> Similarity | None:
    """Rootcause has compared the nearest cases of each cause. Those in which this was tried count, if there are any."""
    near = [(case, tally) for factor, tally in own for case in factor.deployments]
    scores = {case.id: case.similarity for case, _ in near if case.similarity is not None}
    tried = [case.id for case, tally in near if case.id in scores and record.has(tally, case.id)]
    if not (compared := tried or list(scores)):
        return None
    score = sum(scores[key] for key in compared) / len(compared)
    which = "in which it was tried" if tried else "of the causes that it addresses"
    text = f"The symptoms are {w.percent(score)} like those of the nearest cases {which}: {w.listing(compared)}."
    return Similarity(score=round(score, 3), text=text)


def _outcomes(factor: CausalFactor, tally: Tally) -> str:
    cause = f"“{factor.cause}” ({w.percent(factor.confidence)} likely)"
    if not tally.tries:
        return f"It was tried on {cause} in {w.count(len(tally.cases), 'case')}, with no outcome on record."
    return f"It fixed {cause} in {tally.fixed:,} of {_tries(tally.tries)}."


def _tries(n: int) -> str:
    return "1 try" if n == 1 else f"{n:,} tries"
