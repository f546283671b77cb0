import gc
import shutil
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest
from django.conf import settings
from django.db import connections
from hypothesis import settings as hypothesis_settings

from dashboard import environment
from tests.support.cli import Cli
from tests.support.hooks import Hook
from tests.support.identity_provider import provider, provider_key  # noqa: F401 (fixtures)
from tests.support.services import Postgres, Redis
from tests.support.team import Team
from tests.support.work import work  # noqa: F401 (a fixture)

SLOW_FIXTURES = {
    "cli",
    "postgres",
    "browser",
    "live_server",
    "runner",
    "model",
    "tool_server",
    "work",
    "hook",
    "provider",
}
# All the database tests take minutes. Unless it is given a path, `make quick` takes these alone.
CORE = ("tests/coordination/orders/", "tests/coordination/cards/", "tests/coordination/actions/test_money.py")
# What could differ on PostgreSQL: plain SQL, locks, JSON, sums, searching, ordering and the columns' lengths.
# Unless it is given a path, that pass takes these alone.
FOR_POSTGRES = [
    "tests/coordination/actions/test_claims.py",
    "tests/coordination/actions/test_fallbacks.py",
    "tests/coordination/actions/test_leases.py",
    "tests/coordination/actions/test_money.py",
    "tests/coordination/actions/test_picking.py",
    "tests/coordination/actions/test_rates.py",
    "tests/coordination/cards/test_items.py",
    "tests/coordination/db",
    "tests/coordination/maintenance",
    "tests/coordination/orders/test_overlaps.py",
    "tests/coordination/queries",
    "tests/coordination/results/test_ledger.py",
    "tests/coordination/results/test_tables.py",
    "tests/coordination/review/test_features_together.py",
    "tests/coordination/review/test_flags.py",
    "tests/coordination/review/test_large_batches.py",
    "tests/coordination/review/test_samples.py",
    "tests/coordination/team/test_records.py",
    "tests/coordination/team/test_sharing.py",
    "tests/coordination/test_state_machine.py",
    "tests/dashboard/admin/test_admin.py::test_search_ignores_case_in_every_script",
    "tests/dashboard/api",
    "tests/dashboard/monitoring",
    "tests/dashboard/pages/test_job.py::test_search_and_filters_narrow_the_grid",
    "tests/dashboard/pages/test_results.py",
    "tests/dashboard/test_errors.py",
    "tests/dashboard/test_find_others.py",
    "tests/dashboard/test_routes.py::test_each_role_does_what_the_table_says_and_no_more[operator]",
]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run the database tests, on PostgreSQL.")
    parser.addoption("--firefox", action="store_true", help="Run the browser tests in Firefox.")
    parser.addoption(
        "--quick", action="store_true", help="Run the tests that start no other process or server."
    )


def pytest_configure(config):
    if config.getoption("--postgres") and config.args_source == pytest.Config.ArgsSource.TESTPATHS:
        config.args = FOR_POSTGRES


def uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames)


def is_quick(item):
    if item.get_closest_marker("slow") or SLOW_FIXTURES & set(item.fixturenames):
        return False
    asked_for = item.config.args_source == pytest.Config.ArgsSource.ARGS
    return asked_for or not uses_database(item) or item.nodeid.startswith(CORE)


def pytest_collection_modifyitems(config, items):
    for option, wanted in {"--postgres": uses_database, "--quick": is_quick}.items():
        if config.getoption(option):
            config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
            items[:] = filter(wanted, items)


def pytest_sessionstart():
    gc.set_threshold(50_000)  # as the command does


def pytest_collection_finish():
    gc.freeze()  # the modules and tests stay to the end, so no search for garbage need visit them


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if request.config.getoption("--postgres"):
        url = request.getfixturevalue("postgres").url()
        config = settings.DATABASES["default"]
        config.update(environment.database(url, settings.WAVECARD_HOME))
        config["TEST"]["NAME"] = None
        del connections["default"]  # it was made for SQLite when the models were imported


@pytest.fixture
def line(db, tmp_path):
    from tests.support.line import Line

    return Line(tmp_path / "source")


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    """Saves each test seconds of migrations."""
    cli = Cli(tmp_path_factory.mktemp("migrated"))
    cli("status")
    return cli.home


@pytest.fixture
def cli(tmp_path, migrated_home):
    cli = Cli(tmp_path)
    shutil.copytree(migrated_home, cli.home, ignore=shutil.ignore_patterns("secret-key"))
    yield cli
    cli.close()


@pytest.fixture(scope="session")
def migrated_database(postgres, tmp_path_factory):
    url = postgres.new_database()
    Cli(tmp_path_factory.mktemp("migrating"))("status", WAVECARD_DATABASE_URL=url)
    return url.rpartition("/")[2]


@pytest.fixture
def team(cli, postgres, migrated_database):
    with Redis() as redis:
        yield Team(cli, postgres.new_database(like=migrated_database), redis)


@pytest.fixture
def hook():
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def attended(cli):
    """Ends the background workers that the operator's tools have started on this home."""
    yield
    with closing(sqlite3.connect(cli.home / "wavecard.sqlite3")) as database:
        workers = [psutil.Process(pid) for (pid,) in database.execute("SELECT pid FROM coordination_worker")]
    for worker in workers:
        worker.terminate()
    psutil.wait_procs(workers, timeout=30)
