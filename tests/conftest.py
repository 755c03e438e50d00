import pytest

from harness import Site
from postgres import Postgres
from serving import Server
from slurm import RELEASES, Slurm, step

pytest_plugins = ["selection"]


@pytest.fixture
def site(tmp_path):
    """A scratch database on a test clock."""
    site = Site(tmp_path)
    yield site
    site.restart()


@pytest.fixture
def pool(site):
    """The same, with a pool `p` of 10 nodes."""
    site.ok("pool.add", pool="p", nodes=10)
    return site


@pytest.fixture
def server(pool):
    """A server on that."""
    with Server(pool) as server:
        yield server


@pytest.fixture(scope="session")
def running_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(running_postgres):
    """A throwaway PostgreSQL, which a test may stop."""
    running_postgres.start()
    return running_postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, site):
    """The scratch site, on each store in turn."""
    if request.param == "postgresql":
        site.env["EARMARK_DB"] = request.getfixturevalue("postgres").new_site()
    return site


@pytest.fixture(scope="module", params=RELEASES)
def slurm_release(request):
    return request.param


@pytest.fixture(scope="module")
def sandbox(slurm_release):
    slurm = Slurm(slurm_release)
    yield slurm
    slurm.close()


@pytest.fixture
def slurm(sandbox, site):
    """A real Slurm without jobs or reservations, which the site follows."""
    sandbox.reset()
    step(sandbox.site(site))
    return sandbox


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors = (len(reporter.stats.get(key, []))
                                  for key in ("passed", "failed", "error"))
        print(f"{passed} passed, {failed + errors} failed")
