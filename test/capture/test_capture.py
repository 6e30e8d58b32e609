"""What reaches a change log, and when it leaves."""
import pytest

TOTALS = "SELECT k, count(*) AS n, sum(v) FROM t GROUP BY k"
ROWS = "SELECT k, v FROM t"


@pytest.fixture
def db(db):
    db.execute("CREATE TABLE t (k int, v int, note text)")
    return db


def logged_rows(db):
    return db.value("SELECT coalesce(sum(row_count), 0) FROM managed_internal.batches")


def fill(first, last):
    return f"INSERT INTO t SELECT i % 7, i FROM generate_series({first}, {last}) i"


def test_only_changes_to_columns_in_use_are_logged(db):
    db.execute(fill(1, 10))
    db.deploy("totals", TOTALS)
    db.execute("UPDATE t SET note = 'x', v = v")
    assert logged_rows(db) == 0
    db.assert_refresh("totals", TOTALS, "NO_DATA")
    db.execute("UPDATE t SET v = 0 WHERE v <= 3")
    assert logged_rows(db) == 6
    db.assert_refresh("totals", TOTALS)


def test_models_share_a_log_that_widens_without_disturbing_them(db):
    notes = "SELECT k, note FROM t"
    db.deploy("totals", TOTALS)
    writer = db.connect()
    writer.execute(fill(1, 10))
    db.deploy("notes", notes)
    writer.execute("UPDATE t SET note = 'x' WHERE v = 1")
    assert logged_rows(db) == 12
    db.assert_refresh("totals", TOTALS)
    db.assert_refresh("notes", notes)


def test_values_of_every_layout_survive_the_log(db):
    query = "SELECT * FROM wide"
    db.execute("""CREATE TABLE wide (a "char", b smallint, c uuid, gone int, d float8, e name, f text, g interval,
                                     h json, i int[], j numeric, k point);
                  ALTER TABLE wide DROP gone; INSERT INTO wide (a) VALUES ('a');
                  ALTER TABLE wide ADD l int DEFAULT 5""")
    db.deploy("copy", query)
    db.execute("""INSERT INTO wide SELECT 'b', -2, gen_random_uuid(), '-0', 'name', f, '1 day', '{"a":  1}', '{1,NULL}',
                                          1.50, '(1,2)'
                  FROM unnest(ARRAY[NULL, '', repeat('long', 40), repeat('compressed', 9000),
                                    (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 2000) i)]) f""")
    db.assert_refresh("copy", query)
    db.execute("UPDATE wide SET j = 1.5, g = '24 hours', d = 0")
    db.assert_refresh("copy", query)
    db.execute("DELETE FROM wide WHERE length(f) > 1000 OR a = 'a'")
    db.execute("VACUUM wide")
    db.assert_refresh("copy", query)


def test_a_huge_row_reinitializes_rather_than_being_logged(db):
    query = "SELECT k, length(note) FROM t"
    db.execute("ALTER TABLE t ALTER note SET STORAGE EXTERNAL")
    db.deploy("lengths", query)
    db.execute("INSERT INTO t VALUES (1, 1, repeat('x', 65 * 1024 * 1024))")
    db.assert_refresh("lengths", query)
    db.execute("DELETE FROM t WHERE length(note) > 1000")
    assert logged_rows(db) == 0
    db.assert_refresh("lengths", query, "REINITIALIZE")


@pytest.mark.parametrize("steps", [
    "fill SAVE fill UNDO fill",
    "few SAVE fill UNDO few",
    "few SAVE few SAVE fill KEEP fill UNDO few",
    "few SAVE SAVE fill UNDO few KEEP",
    "SAVE few SAVE fill KEEP KEEP SAVE fill UNDO",
    "few SAVE refresh UNDO few",
    "few SAVE few SAVE refresh KEEP few UNDO refresh few",
])
def test_savepoints_around_batches_that_are_written(db, steps):
    words = {"SAVE": "SAVEPOINT s", "UNDO": "ROLLBACK TO s; RELEASE s", "KEEP": "RELEASE s",
             "refresh": "SELECT managed.refresh('copy')"}
    db.deploy("copy", ROWS)
    db.execute("BEGIN")
    for number, step in enumerate(steps.split()):
        first = number * 10000
        db.execute(words.get(step) or fill(first, first + (2500 if step == "fill" else 2)))
    db.execute("COMMIT")
    db.assert_refresh("copy", ROWS)


def test_a_loop_of_exception_blocks_logs_whole_batches(db):
    db.deploy("copy", ROWS)
    db.execute("""DO $$ BEGIN FOR i IN 1..6000 LOOP
                      BEGIN INSERT INTO t VALUES (i, i); PERFORM 1 / (i % 3);
                      EXCEPTION WHEN division_by_zero THEN END;
                  END LOOP; END $$""")
    assert logged_rows(db) == 4000
    assert db.value("SELECT count(*) FROM managed_internal.batches") < 10
    db.assert_refresh("copy", ROWS)


def test_nothing_leaks_from_a_failed_transaction_into_the_next(db):
    db.deploy("totals", TOTALS)
    db.error(f"{fill(1, 5)}; SELECT 1 / 0")
    db.execute(fill(6, 6))
    db.assert_refresh("totals", TOTALS)


def test_writes_by_triggers_cascades_and_deferred_triggers(db):
    db.execute("""
        CREATE TABLE keys (k int PRIMARY KEY); INSERT INTO keys SELECT generate_series(0, 6);
        ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES keys ON DELETE CASCADE;
        CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN UPDATE t SET v = v + 100 WHERE v = NEW.v; RETURN NULL; END';
        CREATE TRIGGER a_first AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION bump();
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON keys INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION bump();
        ALTER TABLE keys ADD v int""")
    db.deploy("totals", TOTALS)
    db.execute(f"{fill(1, 20)}; DELETE FROM keys WHERE k = 3; INSERT INTO keys VALUES (9, 101)")
    assert db.value("SELECT max(v) FROM t") == 201
    db.assert_refresh("totals", TOTALS)


def test_a_refresh_inside_a_writing_statement_is_refused(db):
    db.deploy("totals", TOTALS)
    error = db.error("""INSERT INTO t SELECT i, (SELECT count(*) FROM managed.refresh('totals', 'prod', i < 0))
                        FROM generate_series(1, 2) i""")
    assert error.sqlstate == "55006" and "totals" in str(error)


def test_a_deferred_constraint_does_not_keep_a_refresh_from_running(db):
    db.execute("""CREATE TABLE keys (k int PRIMARY KEY);
                  ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES keys INITIALLY DEFERRED""")
    db.deploy("totals", TOTALS)
    db.execute("BEGIN; INSERT INTO t VALUES (1, 1)")
    db.assert_refresh("totals", TOTALS)


def test_other_triggers_on_the_function_log_nothing(db):
    db.deploy("totals", TOTALS)
    db.execute("""CREATE TRIGGER early BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION managed_internal.capture();
                  CREATE TRIGGER twice AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION managed_internal.capture()""")
    db.execute(fill(1, 5))
    assert logged_rows(db) == db.value("SELECT count(*) FROM t") == 5


def test_a_log_keeps_what_its_slowest_reader_needs(db):
    db.deploy("totals", TOTALS)
    db.deploy("copy", ROWS)
    db.execute(fill(1, 10))
    db.assert_refresh("totals", TOTALS)
    assert logged_rows(db) == 10
    db.assert_refresh("copy", ROWS)
    assert logged_rows(db) == 0


def test_a_late_commit_is_trimmed_too(db):
    db.deploy("totals", TOTALS)
    slow = db.connect()
    slow.execute(f"BEGIN; {fill(1, 3000)}")
    db.execute(fill(1, 1))
    db.assert_refresh("totals", TOTALS)
    slow.execute("COMMIT")
    db.assert_refresh("totals", TOTALS)
    assert logged_rows(db) == 0


def test_trimming_spares_what_a_joining_model_needs(db):
    db.deploy("totals", TOTALS)
    db.define("copy", ROWS)
    joiner = db.connect()
    joiner.execute("BEGIN; SELECT managed.apply()")
    db.execute(fill(1, 10))
    db.assert_refresh("totals", TOTALS)
    joiner.execute("COMMIT")
    db.assert_refresh("copy", ROWS)


def test_a_backlog_costs_another_reader_nothing(db):
    def fetched_by_a_refresh():
        db.execute(fill(1, 1))
        db.execute("BEGIN")
        count = "SELECT pg_stat_get_xact_tuples_returned('managed_internal.batches_in_order'::regclass)"
        before = db.value(count)
        db.assert_refresh("totals", TOTALS)
        after = db.value(count)
        db.execute("COMMIT")
        return after - before

    db.deploy("totals", TOTALS)
    db.deploy("copy", ROWS)
    db.execute("SELECT managed.suspend('copy')")
    alone = fetched_by_a_refresh()
    db.execute("DO $$ BEGIN FOR i IN 1..500 LOOP INSERT INTO t VALUES (1, i); COMMIT; END LOOP; END $$")
    db.assert_refresh("totals", TOTALS)
    assert 0 < fetched_by_a_refresh() <= alone
    assert logged_rows(db) == 502


def test_the_size_cap_lets_go_of_a_model_that_is_far_behind(db):
    db.deploy("totals", TOTALS)
    db.deploy("copy", ROWS)
    db.execute("SET managed_models.max_log_size = '64kB'")
    db.execute(fill(1, 10000))
    db.assert_refresh("totals", TOTALS)
    assert logged_rows(db) == 0
    db.assert_refresh("copy", ROWS, "REINITIALIZE")
    db.execute(fill(1, 1))
    db.assert_refresh("copy", ROWS)


@pytest.mark.parametrize("suspended, action", [(True, "REINITIALIZE"), (False, "INCREMENTAL")])
def test_the_extension_time_applies_to_a_model_that_has_stopped(db, suspended, action):
    db.execute(f"""SELECT managed.create_model($$MODEL (name copy, kind MANAGED, physical_properties (
        target_lag = '1 hour', refresh_mode = 'INCREMENTAL', max_data_extension_time_in_days = 0)); {ROWS}$$)""")
    db.deploy("totals", TOTALS)
    if suspended:
        db.execute("SELECT managed.suspend('copy')")
    db.execute(fill(1, 10))
    db.assert_refresh("totals", TOTALS)
    db.execute("SELECT managed.resume('copy')")
    db.assert_refresh("copy", ROWS, action)


def test_the_janitor_narrows_and_then_removes_capture(db):
    def drop(model):
        db.execute("SELECT managed.drop_model(%s)", model)
        db.apply()
        db.execute("SELECT managed.janitor(ignore_ttl => true)")

    db.deploy("totals", TOTALS)
    db.deploy("notes", "SELECT note FROM t")
    db.execute(fill(1, 10))
    drop("notes")
    db.execute("UPDATE t SET note = 'x'")
    assert logged_rows(db) == 10
    db.assert_refresh("totals", TOTALS)
    db.execute(fill(1, 10))
    drop("totals")
    assert logged_rows(db) == db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass") == 0


def test_a_crash_that_empties_an_unlogged_source_is_noticed(new_cluster):
    cluster = new_cluster()
    with cluster.create_database("crashed") as db:
        db.execute("CREATE UNLOGGED TABLE t (k int, v int)")
        db.deploy("totals", TOTALS)
        db.execute(fill(1, 10))
        db.assert_refresh("totals", TOTALS)
    cluster.restart("immediate")
    with cluster.connect("crashed") as db:
        assert db.value("SELECT count(*) FROM t") == 0
        db.assert_refresh("totals", TOTALS, "REINITIALIZE")
