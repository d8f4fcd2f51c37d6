import os

import pytest
from hypothesis import settings

from tests.browser import browser, complaints, new_page  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", max_examples=3000, deadline=None, database=None)  # --hypothesis-profile long
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        print(f"\n{len(skipped)} skipped: in CI every test must run")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
