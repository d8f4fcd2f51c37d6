import pytest

from tests.generator.tables import mixed, parts, run, saved


@pytest.fixture(scope="session")
def graded(tmp_path_factory):
    """One search for classes, which many tests look at."""
    folder = tmp_path_factory.mktemp("graded")
    to_come = saved(parts(seed=1).with_columns(heat=parts(seed=1)["heat"] + 4), folder, "next.csv")
    return run(parts(), folder, "grade", 5, {"ranges": {"Heat": [-3, 3]}}, to_come=to_come)


@pytest.fixture(scope="session")
def worn(tmp_path_factory):
    """One search for amounts."""
    return run(mixed(), tmp_path_factory.mktemp("worn"), "wear", 2)
