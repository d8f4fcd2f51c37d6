import os

# With a developer's own receivers, the incidents of tests and benchmarks would reach real people.
for name in ("NOTIFY_URLS", "ALERTMANAGER_URLS", "WORK_ORDER_URL"):
    os.environ.pop(f"FLEETWHY_{name}", None)
