"""Incidents as alerts, through Alertmanager's API."""

from collections.abc import Sequence

import httpx

from fleetwhy_explainer.notify.notice import Notice
from fleetwhy_explainer.notify.receivers import Undelivered
from fleetwhy_runtime.settings import PREFIX
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.errors import InputError

_EXPIRY = 86400
"""An alert that expires is announced as resolved. A pause of fleetwhy must not look like that."""
_TIMEOUT = 10


class Alertmanager:
    kind, at_once = "alertmanager", 100
    repeat: float | None = 60  # it forgets its alerts when it restarts

    def __init__(self, url: str, number: int) -> None:
        try:
            parts = httpx.URL(url)
        except httpx.InvalidURL:
            parts = httpx.URL()
        is_address = parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 65536
        if not is_address or "@" in parts.path or parts.query or "#" in url:
            advice = "should look like http://host:9093, with any password percent-encoded"
            raise InputError(f"{PREFIX}ALERTMANAGER_URLS: URL {number} {advice}")
        self._url, self._login = url, (parts.username, parts.password) if parts.userinfo else None
        # httpx logs the address, so the password is passed apart from it.
        self._address = parts.copy_with(userinfo=b"", path=parts.path.rstrip("/") + "/api/v2/alerts")

    def send(self, notices: Sequence[Notice], now: float) -> None:
        alerts = [_alert(notice, number, now) for notice in notices for number in range(notice.news.follow_ups + 1)]
        try:
            answer = httpx.post(self._address, json=alerts, auth=self._login, timeout=_TIMEOUT)
        except httpx.HTTPError as error:
            raise Undelivered(f"{type(error).__name__}: {error}", self._url) from None
        if not answer.is_success:
            raise Undelivered(f"it answered {answer.status_code} {answer.reason_phrase}", self._url)


def _alert(notice: Notice, follow_up: int, now: float) -> dict[str, object]:
    """Alertmanager notifies for a new alert, and not for a changed text. So each follow-up is one more.

    All last as long as the incident, since the end of any would be announced as good news.
    """
    news = notice.news
    return {
        "labels": {
            "alertname": "FleetwhyIncident",
            "incident": notice.incident,
            "project": news.project,
            "severity": news.severity,
        }
        | ({"follow_up": str(follow_up)} if follow_up else {}),
        "annotations": {"summary": notice.title, "description": notice.body}
        | {label.lower(): text for label, text in notice.lines.items()},
        # An alert that ends before it starts is refused, and the fleet's time can be ahead of the clock.
        "startsAt": min(notice.opened_at, utc(now - 1)).isoformat(),
        "endsAt": utc(now + _EXPIRY if notice.lasts else now).isoformat(),
        "generatorURL": notice.link,
    }
