"""Views and materialized views become models in place; and the kinds of index that they bring."""
import itertools
import threading

import pytest

TOTALS = "SELECT k, sum(v) AS total, array_agg(DISTINCT tag) AS tags, min(tag) AS tag FROM t GROUP BY k"
TRIMMINGS = """
    SELECT relowner::regrole::text, ARRAY(SELECT unnest(relacl)::text ORDER BY 1), obj_description(oid, 'pg_class'),
           ARRAY(SELECT (attname, atttypid, attacl, col_description(attrelid, attnum))::text FROM pg_attribute
                 WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)
    FROM pg_class c WHERE oid = 'm'::regclass"""
INDEXES = """
    SELECT indisunique, substring(pg_get_indexdef(indexrelid) FROM ' USING (?:btree|gin) .*') FROM pg_index
    WHERE indrelid = %s::regclass AND pg_get_indexdef(indexrelid) !~ '__mm_' ORDER BY 2"""
STACK = {"low": "SELECT k, v FROM t WHERE v > 2", "middle": "SELECT k, sum(v) AS v FROM low GROUP BY k",
         "high": "SELECT count(*) AS n, sum(v) AS v FROM middle JOIN low USING (k, v)"}


@pytest.fixture
def db(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, k int, v int, tag text);"
               "INSERT INTO t SELECT i, i % 100, i, 'Tag' || i % 7 FROM generate_series(1, 150) i")
    return db


def owner(db):
    role = db.create_role()
    db.execute(f"GRANT SELECT, TRIGGER ON t TO {role}; GRANT CREATE ON SCHEMA public TO {role}")
    return role


def table(db, model):
    return db.value("SELECT physical_table::text FROM managed.status WHERE model = %s", model)


@pytest.mark.parametrize("kind", ["VIEW", "MATERIALIZED VIEW"])
def test_all_that_was_set_on_it_and_built_over_it_stays(db, kind):
    role, reader, stranger = owner(db), owner(db), db.create_role()
    db.execute(f"""SET ROLE {role}; CREATE {kind} m AS {TOTALS};
        COMMENT ON {kind} m IS 'It''s totals'; COMMENT ON COLUMN m.total IS 'Summed';
        GRANT SELECT ON m TO {reader} WITH GRANT OPTION; GRANT SELECT (k) ON m TO PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {stranger}; SET ROLE {reader};
        CREATE VIEW upper WITH (security_barrier) AS SELECT json_agg(m ORDER BY k)::text AS doc FROM m;
        CREATE MATERIALIZED VIEW copied AS TABLE m; RESET ROLE""")
    if kind != "VIEW":
        db.execute("""CREATE UNIQUE INDEX "a USING b" ON m (k) INCLUDE (total); CREATE INDEX ON m USING gin (tags);
            CREATE INDEX ON m (lower(tag) text_pattern_ops DESC); CREATE INDEX ON m (total) WHERE tags @> '{a}'""")
    trimmings, indexes = db.rows(TRIMMINGS), db.rows(INDEXES, "m")
    assert db.connect(role).rows("SELECT model, change, action FROM managed.adopt('m')") == [
        ("public.m", "added", "build")]
    assert (db.rows(TRIMMINGS), db.rows(INDEXES, table(db, "public.m"))) == (trimmings, indexes)

    db.execute("UPDATE t SET v = -v WHERE id = 1")
    db.assert_refresh("m", TOTALS)
    assert db.difference("copied", TOTALS)
    db.execute("REFRESH MATERIALIZED VIEW copied")
    db.assert_equal("copied", TOTALS)
    db.assert_equal("upper", f"SELECT json_agg(m ORDER BY k)::text FROM ({TOTALS}) m")
    db.execute("SELECT managed.create_model(managed.export_model('m'))")
    assert db.rows("SELECT * FROM managed.plan()") == []


@pytest.mark.parametrize("order, roles", [*((order, 1) for order in itertools.permutations(STACK)),
                                          (("high", "middle", "low"), 3), (("low", "middle", "high"), 3)])
def test_a_stack_is_adopted_in_any_order(db, order, roles):
    for (name, query), role in zip(STACK.items(), itertools.cycle([owner(db) for _ in range(roles)])):
        db.execute(f"SET ROLE {role}; CREATE MATERIALIZED VIEW {name} AS {query}; GRANT SELECT ON {name} TO PUBLIC;"
                   "RESET ROLE")
    db.execute("SELECT count(*) FROM unnest(%s::regclass[]) AS relation, managed.adopt(relation)", list(order))
    assert db.rows("SELECT * FROM managed.plan()") == []
    db.execute("DELETE FROM t WHERE id = 104")
    assert db.column("SELECT action FROM managed.refresh('high')") == ["INCREMENTAL"] * 3
    for name, query in STACK.items():
        db.assert_equal(name, query)


def test_a_model_follows_through_a_plain_view(db):
    db.execute(f"CREATE MATERIALIZED VIEW low AS {STACK['low']}; CREATE VIEW middle AS {STACK['middle']};"
               "CREATE MATERIALIZED VIEW high AS TABLE middle; SELECT managed.adopt('high'), managed.adopt('low')")
    db.refresh("high")
    db.execute("DELETE FROM t WHERE id = 104")
    db.assert_refresh("low", STACK["low"])
    db.assert_refresh("high", STACK["middle"])


def test_readers_never_find_it_missing(db):
    db.execute("CREATE MATERIALIZED VIEW m AS SELECT id FROM t; CREATE VIEW upper AS TABLE m")
    done, counts = threading.Event(), []

    def read(connection, query):
        while not done.is_set():
            try:
                counts.append(connection.execute(query, prepare=True).fetchone()[0])
            except Exception as error:
                counts.append(error)
    threads = [threading.Thread(target=read, args=(db.connect().connection, f"SELECT count(*) FROM {name}"))
               for name in ("m", "upper", "m", "upper")]
    for thread in threads:
        thread.start()
    try:
        db.execute("BEGIN; SELECT managed.adopt('m')")
        db.wait_until("SELECT count(*) = 4 FROM pg_locks WHERE NOT granted AND locktype = 'relation'")
        db.execute("COMMIT")
    finally:
        done.set()
        db.execute("ROLLBACK")
        for thread in threads:
            thread.join()
    assert set(counts) == {150}


@pytest.mark.parametrize("script, named", [
    ("CREATE TABLE m ()", "not a view"),
    ("SELECT managed.deploy('m', 'TABLE t', '1 hour')", "a model already"),
    ("CREATE TEMP VIEW m AS TABLE t", "cannot hold models"),
    ("CREATE VIEW m WITH (security_invoker) AS TABLE t", "security_invoker"),
    ("CREATE VIEW v AS SELECT id FROM t WHERE tag = current_user; CREATE VIEW m AS TABLE v", "who reads it"),
    ("CREATE VIEW m AS TABLE t; CREATE RULE r AS ON DELETE TO m DO INSTEAD NOTHING", "rule r on view"),
    ("CREATE MATERIALIZED VIEW m AS TABLE t; CREATE FUNCTION f() RETURNS SETOF m LANGUAGE sql AS 'TABLE m'", "f()"),
    ("CREATE MATERIALIZED VIEW m AS TABLE t; CREATE STATISTICS s ON k, v FROM m", "statistics object public.s"),
    ("CREATE MATERIALIZED VIEW m AS TABLE t; CREATE VIEW places AS SELECT ctid AS place FROM m", "public.places"),
    ("CREATE MATERIALIZED VIEW m AS SELECT k FROM t WITH NO DATA; CREATE UNIQUE INDEX ON m (k)", "UNIQUE (k)"),
])
def test_what_cannot_be_carried_over_is_refused_by_name(db, script, named):
    db.execute(script)
    state = "SELECT oid, relkind, (SELECT count(*) FROM managed.models) FROM pg_class WHERE oid = 'm'::regclass"
    before = db.rows(state)
    assert named in str(db.error("SELECT managed.adopt('m')"))
    assert db.rows(state) == before


def test_an_index_keeps_its_comment_through_new_versions(db):
    comment = "It's the key:\n\t/* C:\\k */ -- @k $$ é"
    db.execute(f"""CREATE MATERIALIZED VIEW low AS {STACK["low"]}; CREATE MATERIALIZED VIEW m AS {STACK["middle"]};
                   CREATE UNIQUE INDEX by_k ON m (k) WHERE v > 0; COMMENT ON INDEX by_k IS $c${comment}$c$""")
    for step in ("adopt('m')", "adopt('low')", "deploy(managed.export_model('m'))"):
        db.execute(f"SELECT managed.{step}")
        assert db.column("SELECT obj_description(indexrelid, 'pg_class') FROM pg_index"
                         " WHERE indrelid = %s::regclass AND indisunique", table(db, "public.m")) == [comment]


def test_only_its_owner_adopts_it(db):
    db.execute("CREATE VIEW m AS TABLE t")
    assert db.connect(owner(db)).error("SELECT managed.adopt('m')").sqlstate == "42501"


def test_the_property_takes_every_kind_of_index(db):
    model = "MODEL (name m, kind MANAGED, physical_properties (target_lag = '1 hour', indexes = ({})));" + TOTALS
    db.execute("SELECT managed.deploy(%s)",
               model.format("'unique (k)', 'USING gin (tags)', '(tag) WHERE total > 0', '(total + 1), k'"))
    assert db.rows(INDEXES, table(db, "public.m")) == [
        (False, " USING btree (((total + 1)), k)"), (True, " USING btree (k)"),
        (False, " USING btree (tag) WHERE (total > 0)"), (False, " USING gin (tags)")]
    for entry, sqlstate in {"UNIQUE k": "42601", "UNIQUE": "42601", "(k); DROP TABLE t": "42601",
                            "(k) TABLESPACE pg_default": "0A000", "UNIQUE (absent)": "42703"}.items():
        assert db.error("SELECT managed.deploy(%s)", model.format(f"'{entry}'")).sqlstate == sqlstate, entry
