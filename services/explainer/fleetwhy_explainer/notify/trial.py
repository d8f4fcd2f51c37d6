"""`fleetwhy test-notification`: tries each receiver, without a server or a database."""

import time

from fleetwhy_explainer.notify.news import News
from fleetwhy_explainer.notify.notice import Notice
from fleetwhy_explainer.notify.receivers import Undelivered, receivers
from fleetwhy_runtime.settings import PREFIX, NotifySettings
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.errors import InputError


def try_receivers(resolve: bool) -> dict[str, str | None]:
    """By receiver, why it failed, or None."""
    settings, now = NotifySettings.read(), time.time()
    if not (named := receivers(settings)):
        raise InputError(f"no receiver is set in {PREFIX}NOTIFY_URLS or {PREFIX}ALERTMANAGER_URLS")
    notice = Notice(
        incident="test",
        news=News(kind="resolved" if resolve else "opened", project="test", severity="critical", devices=0, shift=0),
        title=f"{'Resolved' if resolve else 'Open'}: a test of fleetwhy's notifications",
        lines={"What": "nothing is wrong", "Action": "check that the link opens"},
        link=f"{settings.public_url}/",
        opened_at=utc(now),
    )
    reasons: dict[str, str | None] = dict.fromkeys(named)
    for name, receiver in named.items():
        try:
            receiver.send([notice], now)
        except Undelivered as error:
            reasons[name] = str(error)
    return reasons
