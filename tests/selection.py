"""Which tests a run takes, in what order, and which of them share a worker."""

import re

import pytest

# What --quick leaves out, beside what is marked: tests with these fixtures, and with these names.
REAL_CLOCK_FIXTURES = {"control_plane", "sandbox", "slurm"}
SLOW_FIXTURES = {*REAL_CLOCK_FIXTURES, "running_postgres"}
SLOW_NAMES = re.compile("|".join([
    "postgres", "clang_tidy", "in_a_browser", "sanitizer", "keeps_state", "test_fuzz.py",
    "test_installation.py", r"test_cases\[.*(restart|server)", "test_faults.py", "test_limits.py",
    "_model.py", "test_simulation.py", "test_several_servers.py",
]))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")
    parser.addoption("--all", action="store_true", help="run the exhaustive tests too")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out by --quick")
    config.addinivalue_line(
        "markers", "exhaustive: runs only with --all. It is for more seeds or a greater size of "
        "what another test covers, and must pass like any other.")
    if config.getoption("quick") and config.getoption("all"):
        raise pytest.UsageError("give either --quick or --all")


def is_slow(item):
    return bool(item.get_closest_marker("slow") or item.get_closest_marker("exhaustive")
                or SLOW_FIXTURES & set(item.fixturenames) or SLOW_NAMES.search(item.nodeid))


def shares_a_fixture(item):
    """One that is made once for its file, and so would be made again by each further worker."""
    return any(definitions[-1].scope == "module"
               for definitions in item._fixtureinfo.name2fixturedefs.values())


def urgency(item):
    """The longest go first, so that no worker is left with one at the end."""
    return (not REAL_CLOCK_FIXTURES & set(item.fixturenames),
            not item.get_closest_marker("xdist_group"), not is_slow(item))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]
    for item in items:
        if item.get_closest_marker("exhaustive") and not config.getoption("all"):
            item.add_marker(pytest.mark.skip(reason="skipped: only scripts/test --all runs it"))
        if shares_a_fixture(item) and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    if hasattr(config, "workerinput"):
        items.sort(key=urgency)
