"""How each receiver fares. A failing one leaves the health check alone: a restart would not mend it."""

from prometheus_client import CollectorRegistry, Counter, Gauge

attempts = Counter("fleetwhy_notifications", "Attempts to deliver", ["receiver", "outcome"], registry=None)
waiting = Gauge("fleetwhy_notifications_waiting", "Not delivered yet", ["receiver"], registry=None)
delay = Gauge("fleetwhy_notification_delay_seconds", "How long the oldest has waited", ["receiver"], registry=None)


def publish_notification_metrics(registry: CollectorRegistry) -> None:
    for each in (attempts, waiting, delay):
        registry.register(each)
