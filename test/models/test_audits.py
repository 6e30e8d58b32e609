"""Audits: what each counts, and what a failure does."""
from harness.model_files import CREATE
from harness.shop import ORDERS, PAID

RESULTS = "SELECT audit, blocking, offending_rows FROM managed.audit(%s)"

ROWS = "SELECT * FROM (VALUES (1, 'a'), (2, 'a'), (2, 'a'), (NULL, ''), (NULL, 'bb'), (9, NULL)) v (n, s)"
COUNTS = {
    "not_null(columns := (n, s))": 3,
    "not_null(columns := 's')": 1,
    "NOT_NULL(columns = [n], condition := s = 'bb')": 1,
    "unique_values(columns := n)": 2,
    "unique_values(columns := (n, s))": 3,
    "unique_combination_of_columns(columns := (n, s))": 1,
    "accepted_values(column := s, is_in = ('a', ''))": 1,
    "accepted_values(column := s, is_in := ('bb'))": 4,
    "not_accepted_values(column := n, is_in := [2, 9])": 3,
    "accepted_range(column := n, min_v := 1, max_v := 2)": 1,
    "accepted_range(column := n, min_v := 1, max_v := 9, inclusive := false)": 2,
    "accepted_range(column := n - 3, min_v := -1)": 1,
    "number_of_rows(threshold := 5)": 0,
    "number_of_rows(threshold := 6)": 1,
    "forall(criteria := (n < 9, s <> '' OR n = 1, length(s) < 3))": 1,
    "forall(criteria := (n > 1 AND s = 'a'))": 3,
    "at_least_one(column := n)": 0,
    "at_least_one(column := n, condition := s <> 'a')": 1,
    "not_constant(column := s, condition := n < 9)": 1,
    "not_null_proportion(column := n, threshold := 0.6)": 0,
    "not_null_proportion(column := n, threshold := 0.7)": 1,
    "mean_in_range(column := n, min_v := 3, max_v := 4)": 0,
    "stddev_in_range(column := n, max_v := 3)": 1,
    "not_empty_string(column := s)": 1,
    "string_length_equal(column := s, v := 1)": 2,
    "string_length_between(column := s, min_v := 1, max_v := 2)": 1,
    "match_regex_pattern_list(column := s, patterns := ('^a', '^b'))": 1,
    "not_match_regex_pattern_list(column := s, patterns := ('^a', '^b'))": 4,
    "match_like_pattern_list(column := s, patterns := ('b%'))": 4,
    "not_match_like_pattern_list(column := s, patterns := ('b%'))": 1,
}


def test_builtin_audits(shop):
    calls = [call.replace("(", "_non_blocking(", 1) for call in COUNTS]
    shop.model("shop.m", ROWS, kind="FULL", header=f"audits ({', '.join(calls)})")
    shop.apply()
    assert dict(zip(COUNTS, shop.column("SELECT offending_rows FROM managed.audit('shop.m')"))) == COUNTS


def test_a_blocking_failure_stops_apply_before_any_view_moves(shop):
    shop.chain()
    shop.model("shop.orders", PAID)
    shop.model("shop.last", "TABLE shop.totals", header="audits (forall(criteria := (total < 230)))")
    error = shop.error("SELECT managed.apply()")
    assert error.sqlstate == "23514"
    assert error.diag.message_primary == 'audit of model "shop.last" failed: forall found 2 offending rows'
    shop.assert_equal("shop.orders", ORDERS)
    assert not shop.exists("shop.last")


def test_a_blocking_failure_stops_promote(shop):
    shop.model("shop.orders", ORDERS, header="audits (unique_values(columns := id))")
    shop.apply("dev")
    shop.add_order(1)
    shop.refresh("shop.orders", "dev")
    assert "unique_values found 1 offending row" in str(shop.error("SELECT managed.promote('dev')"))
    assert not shop.exists("shop.orders")


def test_editing_an_audit_runs_it_without_a_rebuild_and_keeps_the_result(shop):
    shop.model("shop.orders", ORDERS, header="audits (not_null(columns := id))")
    shop.apply()
    table = shop.status("physical_table::oid")
    shop.model("shop.orders", ORDERS, header="audits (accepted_range(column := id, max_v := 15, blocking := false))")
    assert [change for _, change, _ in shop.steps("apply()")] == ["metadata"]
    assert any(notice.startswith("WARNING") and "accepted_range found 5" in notice for notice in shop.notices)
    assert shop.status("physical_table::oid") == table

    shop.add_order()
    shop.refresh("shop.orders")
    assert shop.rows(RESULTS, "shop.orders") == [("accepted_range", False, 6)]
    shop.execute("BEGIN READ ONLY; SELECT managed.audit('shop.orders'); COMMIT")
    assert shop.rows("SELECT environment, audit, offending_rows FROM managed.audit_results") == [
        ("prod", "not_null", 0), ("prod", "accepted_range", 5), ("prod", "accepted_range", 6)]


def test_kept_results_are_bounded(shop):
    shop.model("shop.m", "SELECT 1 AS a", kind="VIEW", header=f"audits ({'not_null(columns := a),' * 400})")
    shop.apply()
    shop.execute("SELECT managed.audit('shop.m'); SELECT managed.audit('shop.m')")
    assert shop.value("SELECT count(*) FROM managed.audit_results") == 1000


def test_custom_audits_read_the_versions_being_deployed(shop):
    shop.execute(CREATE, f"""
        MODEL (name shop.orders, audits (below(column := amount, top := 100 + 50), below(column := id), unused));
        {ORDERS};
        AUDIT (name below, blocking false, defaults (top = 9));
        SELECT * FROM @this_model WHERE @column >= 2 * @top AND '@top' <> '';
        AUDIT (name unused, skip true); SELECT 1;
        AUDIT (name orphans, blocking false);
        SELECT * FROM @this_model o WHERE NOT EXISTS (SELECT FROM shop.vips WHERE shop.vips.id = o.customer_id)""")
    shop.model("shop.vips", "SELECT id FROM raw.customers WHERE id > 0")
    shop.apply()
    shop.model("shop.vips", "SELECT id FROM raw.customers WHERE id > 1")
    shop.apply("dev")
    assert shop.rows(RESULTS, "shop.orders") == [("below", False, 0), ("below", False, 3), ("orphans", False, 4)]
    assert shop.value("SELECT offending_rows FROM managed.audit('shop.orders', 'dev') WHERE audit = 'orphans'") == 8


def test_an_audit_is_one_read_only_select(db):
    for query in ("DELETE FROM @this_model", "WITH d AS (DELETE FROM t RETURNING 1) TABLE d", "SELECT 1) x, (SELECT 1"):
        assert db.error(CREATE, f"MODEL (name s.m); SELECT 1; AUDIT (name a); {query}").sqlstate.startswith("42")


def test_audits_of_external_models_and_of_tables_without_rows_yet(shop):
    audits = "audits (number_of_rows(threshold := 20))"
    shop.model("raw.orders", "", kind="EXTERNAL", header=audits)
    assert '"raw.orders" failed' in str(shop.error("SELECT managed.apply()"))
    shop.add_order()
    shop.model("shop.later", PAID, header=audits, properties="initialize = ON_SCHEDULE")
    shop.apply()
    assert any('audits of model "shop.later" were not run' in notice for notice in shop.notices)
    assert shop.error(RESULTS, "shop.later").sqlstate == "55000"
    assert shop.rows(RESULTS, "raw.orders") == [("number_of_rows", True, 0)]


def test_audits_run_with_the_models_rights(shop):
    ana, ben = shop.create_role(), shop.create_role()
    shop.execute(f"GRANT CREATE ON DATABASE {shop.name} TO {ana}")
    shop.model("shop.secret", ORDERS)
    shop.apply()
    as_ana = shop.as_role(ana)
    for source in ("raw.orders", "shop.secret"):
        as_ana.model("ana.m", f"SELECT 1 AS a; AUDIT (name peek); SELECT FROM {source}", kind="VIEW")
        assert shop.error("SELECT managed.apply()").sqlstate == "42501"
    as_ana.model("ana.m", f"SELECT 1 AS a; AUDIT (name who); SELECT WHERE current_user <> '{ana}'", kind="VIEW")
    shop.apply()
    assert as_ana.rows(RESULTS, "ana.m") == [("who", True, 0)]
    assert shop.connect(ben).error(RESULTS, "ana.m").sqlstate == "42501"


def test_the_plan_checks_names_and_types_in_audits(shop):
    shop.model("shop.totals", "SELECT 1 AS total")
    for header, audit, words in [
            ("audits (not_null(columns := idd))", "", '"idd" does not exist'),
            ("audits (accepted_values(column := id, is_in := ('a')))", "", "invalid input syntax"),
            ("", "; AUDIT (name a); SELECT nope FROM @this_model, shop.totals", '"nope" does not exist'),
            ("", "; AUDIT (name a); TABLE shop.total", 'meant the model "shop.totals"')]:
        shop.model("shop.orders", ORDERS + audit, header=header)
        text = str(shop.error("SELECT managed.plan()"))
        assert 'model "shop.orders"' in text and 'audit "' in text and words in text


def test_audits_find_models_wherever_they_name_them(shop):
    """On a first deployment there are no views, so a name that was missed would be an error."""
    counts = {
        "SELECT mode() WITHIN GROUP (ORDER BY id) AS order FROM shop.p GROUP BY shop.p.id": 3,
        "SELECT FROM (p a JOIN shop.p AS b ON a.id IS DISTINCT FROM b.id), generate_series(1, 2), ONLY p": 36,
        "WITH p AS (SELECT * FROM p WHERE id > 1), q (n) AS MATERIALIZED (TABLE p) SELECT FROM q, shop.p x": 6,
        "WITH RECURSIVE p AS (SELECT 1 AS id UNION SELECT id + 1 FROM p WHERE id < 5) TABLE p": 5,
        "SELECT shop.p.*, extract(day FROM now()) FROM shop.p WHERE id + 1 IN (TABLE shop.p)": 2,
    }
    audits = "".join(f"; AUDIT (name a{number}, blocking false); {query}" for number, query in enumerate(counts))
    shop.execute("SET search_path = shop")
    shop.model("p", "SELECT id FROM raw.orders WHERE id <= 3")
    shop.model("m", "SELECT 1 AS a" + audits, kind="VIEW")
    shop.apply()
    assert dict(zip(counts, shop.column("SELECT offending_rows FROM managed.audit_results"))) == counts
