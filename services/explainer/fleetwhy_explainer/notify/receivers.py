"""Where notifications go."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Protocol
from urllib.parse import unquote

from fleetwhy_explainer.notify.notice import Notice
from fleetwhy_runtime.settings import NotifySettings


class Undelivered(Exception):
    """The message has no part of the receiver's URL."""

    def __init__(self, reason: str, url: str) -> None:
        address = url.partition("://")[2]
        secret = set(re.findall(r"\w+", f"{address} {unquote(address)}".casefold()))
        super().__init__(re.sub(r"\w+", lambda word: "***" if word[0].casefold() in secret else word[0], reason))


class Receiver(Protocol):
    kind: str
    at_once: int
    """How many notices one `send` takes."""
    repeat: float | None
    """After how many seconds it must hear again of an incident that lasts."""

    def send(self, notices: Sequence[Notice], now: float) -> None:
        """Raises `Undelivered`."""


def receivers(settings: NotifySettings) -> dict[str, Receiver]:
    """By name, such as slack and slack-2. A name has no secret in it, and outlives a corrected URL.

    Raises `InputError` for a URL that is of no use.
    """
    found: list[Receiver] = []
    if settings.alertmanager_urls:
        from fleetwhy_explainer.notify.alertmanager import Alertmanager

        found += [Alertmanager(url.get_secret_value(), n) for n, url in enumerate(settings.alertmanager_urls, 1)]
    if settings.notify_urls:
        from fleetwhy_explainer.notify.messenger import Messenger

        found += [Messenger(url.get_secret_value(), n) for n, url in enumerate(settings.notify_urls, 1)]
    named, seen = {}, Counter[str]()
    for each in found:
        seen[each.kind] += 1
        named[each.kind if seen[each.kind] == 1 else f"{each.kind}-{seen[each.kind]}"] = each
    return named
