"""In 0.1.0, "frozen where" was only passed on to Snowflake."""
import pytest

from harness import Cluster
from harness.releases import install_release, restart_with

MODEL = """MODEL (name public.m, kind MANAGED, physical_properties (target_lag = '1 hour', frozen where (k < 3)));
           SELECT k, count(*) FROM t GROUP BY k"""
QUERY = "SELECT k, count(*) FROM t GROUP BY k"


@pytest.mark.parametrize("by_dump", [False, True])
def test_the_clause_takes_effect_when_the_model_is_next_edited(installation, by_dump):
    with Cluster(install_release("0.1.0")) as cluster:
        with cluster.create_database("old") as db:
            db.execute("CREATE TABLE t AS SELECT generate_series(1, 4) AS k")
            db.execute("SELECT managed.create_model(%s)", MODEL)
            db.apply()
        dump = cluster.run("pg_dump", database="old").stdout
        restart_with(cluster, installation)
        with cluster.create_database(extension=False) if by_dump else cluster.connect("old") as db:
            cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", database=db.name,
                        input=dump if by_dump else "ALTER EXTENSION managed_models UPDATE")
            assert db.apply() == []
            db.execute("DELETE FROM t WHERE k = 1")
            db.assert_refresh("m", QUERY, ("INCREMENTAL", "REINITIALIZE"))

            db.execute("UPDATE managed.models SET description = 'edited'")
            assert [step["action"] for step in db.apply()] == ["alter"]
            db.execute("DELETE FROM t WHERE k < 4")
            db.assert_refresh("m", "VALUES (2, 1), (4, 1)", "REINITIALIZE")
