"""The arithmetic that ranks a plan's actions. Pages repeat it at other prices, so it needs nothing but the plan."""

from collections.abc import Sequence
from datetime import timedelta

from fleetwhy_schemas import wording as w
from fleetwhy_schemas.plan import Action, Figure, Loss, NoAction, Range, tidy

_LEAST_LATER_CHANCE = 0.5
"""After a failed try people know more, so later tries are taken to work at least this often."""
_NEVER = 100 * 365 * 24
"""In hours."""
_PRICED = ("expected_loss", "loss", "saving", "return_on_investment", "payback_hours")


def repriced(
    actions: Sequence[Action], no_action: NoAction, downtime_cost_per_hour: float | None
) -> tuple[tuple[Action, ...], NoAction]:
    """Both at this price of downtime, the smallest expected loss first.

    Where the incident has no price, or an action no chance, the actions get no loss. The likeliest then comes first.
    """
    stakes = _at_price(no_action, downtime_cost_per_hour)
    rate, chances = stakes.ranked_per_hour, [action.confidence for action in actions if action.confidence is not None]
    if not rate or not stakes.expected_loss or not actions or len(chances) < len(actions):
        if len(chances) == len(actions):  # an earlier price may have ordered them
            actions = sorted(actions, key=lambda action: (action.failed_here, -(action.confidence or 0)))
        return tuple(action.model_copy(update=dict.fromkeys(_PRICED)) for action in actions), stakes
    outlays = [_outlay(action, actions, stakes, rate) for action in actions]
    # After a failure the incident goes on, and the repair that costs least for each fix is paid for until one works.
    wait, best = rate * (stakes.retry_hours or 0), max(chances)
    later = [max(chance, _LEAST_LATER_CHANCE) if chance == best else chance for chance in chances]
    sequels = [
        ((wait + waiting) / chance, (cost + downtime) / chance)
        for (cost, downtime, waiting), chance in zip(outlays, later, strict=True)
        if chance
    ]
    priced = [_priced(*pair, min(sequels, key=sum), stakes) for pair in zip(actions, outlays, strict=True)]
    priced.sort(key=lambda action: (action.failed_here, action.expected_loss or 0))
    return tuple(priced), _compared(stakes, priced)


def _at_price(stakes: NoAction, price: float | None) -> NoAction:
    rate = stakes.ranked_per_hour
    news: dict[str, object] = {"downtime_cost_per_hour": price, "is_cheaper": False, "comparison": ""}
    if stakes.is_downtime:
        rate = None if price is None else price * stakes.devices
        so_far = None if rate is None else rate * stakes.hours_so_far
        news |= {"cost_per_hour": rate, "ranked_per_hour": rate, "cost_so_far": so_far}
    alone = None if rate is None or stakes.horizon_hours is None else tidy(rate * stakes.horizon_hours)
    return stakes.model_copy(update=news | {"expected_loss": alone})


def _outlay(action: Action, listed: Sequence[Action], stakes: NoAction, rate: float) -> tuple[float, float, float]:
    """Cost, downtime and waiting. A figure that is not known counts as the worst listed, or it would be a bargain."""

    def figure(name: Figure) -> float:
        own: Range | None = getattr(action, name)
        if own:
            return own.expected
        return max((span.expected for each in listed if (span := getattr(each, name))), default=0)

    price = stakes.downtime_cost_per_hour or 0
    stopped = figure("downtime_minutes") / 60 if price else 0
    return figure("cost"), stopped * price * stakes.devices, max(figure("repair_minutes") / 60 - stopped, 0) * rate


def _priced(
    action: Action, outlay: tuple[float, float, float], sequel: tuple[float, float], stakes: NoAction
) -> Action:
    """`sequel` is what the incident costs during further tries, and what those cost."""
    (cost, downtime, waiting), money, alone = outlay, stakes.money, stakes.expected_loss or 0
    chance = action.confidence or 0
    relief = max(action.relief or 0, chance)
    # Partial help lessens the harm, but the repair is still to come. And people can always give up.
    harm = (1 - relief) / (1 - chance) if chance < 1 else 0
    failure = min(harm * sequel[0] + sequel[1], harm * alone)
    total, invested = sum(outlay) + (1 - chance) * failure, cost + downtime
    stopping = "" if stakes.downtime_cost_per_hour is None else f"{money(downtime)} of downtime + "
    arithmetic = (
        f"{money(cost)} for the work + {stopping}{money(waiting)} of the incident meanwhile + "
        f"{w.percent(1 - chance)} × {money(failure)} if it fails = {money(total)}."
    )
    if action.cost is None:
        arithmetic += f" Nothing prices the work, so it counts as {'the dearest listed' if cost else 'free'}."
    if (downtime and action.downtime_minutes is None) or (waiting and action.repair_minutes is None):
        arithmetic += " A time that is not known counts as the longest listed."
    saving = relief * max(alone - waiting, 0) - invested
    earns = action.cost is not None and invested > 0 and relief > 0
    payback = invested / (relief * (stakes.ranked_per_hour or 1)) if earns else _NEVER
    terms = {"cost": cost, "downtime": downtime, "waiting": waiting, "failure": failure}
    news = (
        tidy(total),
        Loss(**{name: tidy(term) for name, term in terms.items()}, arithmetic=arithmetic),
        tidy(saving),
        tidy(saving / invested) if earns else None,
        tidy(payback) if payback < _NEVER else None,
    )
    return action.model_copy(update=dict(zip(_PRICED, news, strict=True)))


def _compared(stakes: NoAction, priced: list[Action]) -> NoAction:
    paying = next((action for action in priced if (action.saving or 0) > 0), None)
    span, money = w.duration(timedelta(hours=stakes.horizon_hours or 0)), stakes.money
    alone = f"{money(stakes.expected_loss or 0)} over an assumed {span} more of the symptoms"
    if paying:
        text = f"Doing nothing costs {alone}. “{paying.action}” should save {money(paying.saving or 0)} of that"
        text += "." if paying.cost else ", though nothing prices its work."
    else:
        text = f"Doing nothing is cheaper than any listed repair: {alone}."
    return stakes.model_copy(update={"is_cheaper": not paying, "comparison": text})
