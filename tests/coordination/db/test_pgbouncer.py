from tests.support.plans import step
from tests.support.services import PgBouncer


def test_a_job_runs_behind_pgbouncer_in_transaction_mode(cli, postgres):
    with PgBouncer(postgres) as pooler:
        cli.env["WAVECARD_DATABASE_URL"] = pooler.url(postgres.new_database())
        starting = [cli.start("status", WAVECARD_HOME=str(cli.home.with_name(name))) for name in "ab"]
        assert [each.wait() for each in starting] == [0, 0]  # one of them made the tables

        cli.plan([step("a", 6)], approve="auto")
        cli.run(code=0)

        assert set(cli.statuses().values()) == {"done"}
        assert "job.finished" in cli("log", "job", "--json").stdout  # read in chunks, outside a transaction
