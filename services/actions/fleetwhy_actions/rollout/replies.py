"""What devices' replies say of them. Whoever can send events can forge one, so none spares a device its undoing."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from fleetwhy_schemas.rollout import Rollout, Target
from fleetwhy_schemas.wire import Reply


def heard(rollout: Rollout, replies: Iterable[Reply], latest: datetime) -> Rollout:
    """`replies` are all that have come to its commands. No change is taken to be later than `latest`."""
    by_device = defaultdict(list)
    for reply in replies:
        by_device[reply.device].append(reply)
    news = {name: _heard(target, by_device[name], latest) for name, target in rollout.devices.items()}
    return rollout.model_copy(update={"devices": news})


def _heard(target: Target, replies: list[Reply], latest: datetime) -> Target:
    is_undoing = target.undone_from is not None
    own = {each.outcome: each for each in replies if each.serial >= (target.undone_from or 0)}
    news: dict[str, object] = {}
    if "done" in own and is_undoing:
        news = {"state": "undone"}
    elif "done" in own:
        # A reply must not choose which of the windows before its command speak for the change.
        time = min(max(own["done"].time, target.sent_at or own["done"].time), latest)
        news = {"state": "changed", "changed_at": target.changed_at or time, "reason": ""}
    elif "expired" in own:
        news = {"reason": own["expired"].reason}
    if "refused" in own:
        news |= {"reason": own["refused"].reason} | ({} if is_undoing else {"state": "refused"})
    return target.model_copy(update=news) if news else target
