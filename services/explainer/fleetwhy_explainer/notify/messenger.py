"""Chat, mail and pagers, through Apprise."""

import logging
from collections.abc import Sequence
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins import url_to_dict

from fleetwhy_explainer.notify.notice import Notice
from fleetwhy_explainer.notify.receivers import Undelivered
from fleetwhy_runtime.settings import PREFIX
from fleetwhy_schemas.errors import InputError

_KEYS = ("dedup", "entity_id", "alias")
"""What the pagers call the option by which a later message finds its alert."""

# Apprise's warnings name the URL's host, which for many services is the key itself.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").addHandler(logging.NullHandler())


class Messenger:
    at_once = 1
    repeat: float | None = None

    def __init__(self, url: str, number: int) -> None:
        self._url = url
        # Without a pool or a deadline, Apprise sends in the caller's thread, where a hang holds up nobody else.
        self._asset = AppriseAsset(
            app_id="fleetwhy", app_desc="fleetwhy", image_url_mask="", async_mode=False, service_timeout=0
        )
        if (service := Apprise.instantiate(url, self._asset)) is None:
            advice = "is none that Apprise can use; docs/operation.md has examples"
            raise InputError(f"{PREFIX}NOTIFY_URLS: URL {number} {advice}")
        self.kind = type(service).__name__.removeprefix("Notify").lower()
        self._key = _key_of(service)

    def send(self, notices: Sequence[Notice], now: float) -> None:
        (notice,) = notices
        options = url_to_dict(self._url)  # type: ignore[no-untyped-call]
        if self._key:  # left alone, PagerDuty opens a second alert for the end of the first
            options |= {self._key: f"fleetwhy-{notice.incident}", "action": "map"}
        level = NotifyType.FAILURE if notice.news.severity == "critical" else NotifyType.WARNING
        with Apprise(options, self._asset).notify(
            notice.body, notice.title, level if notice.lasts else NotifyType.SUCCESS, NotifyFormat.TEXT
        ) as result:
            if not result:
                raise Undelivered(" ".join(entry.message for entry in result.logs()) or "it failed", self._url)


def _key_of(service: NotifyBase) -> str | None:
    """None unless the service keeps alerts, and can end one."""
    options: dict[str, Any] = service.template_args
    if "map" not in options.get("action", {}).get("values", ()):
        return None
    return next((options[key].get("alias_of", key) for key in _KEYS if key in options), None)
