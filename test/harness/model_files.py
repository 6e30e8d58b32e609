"""Sample model files, and random damage to them: the reader must refuse a file cleanly or round-trip it."""
import json
import random
import re

import psycopg

from . import ROOT

CREATE = "SELECT managed.create_model(%s::text)"
EXPORT = "SELECT managed.export_model(%s)"
# Only the query's layout may differ once a definition has been exported and read back.
ROW = """SELECT jsonb_strip_nulls(to_jsonb(m)) - 'query' - 'audit_definitions' - 'physical_properties'
                || jsonb_build_object('physical_properties', coalesce(physical_properties, '{}'))
         FROM managed.models m WHERE name = %s"""

HEADER_CASES = json.loads((ROOT / "test/cases/headers.json").read_text())["cases"]

EVERY_KEY = r"""-- Paid orders.
-- One row each.
MODEL (
  name lake."Shop".orders, kind MANAGED, dialect postgres, enabled TRUE, owner 'data team', project web,
  tags [core, 'tier 1'], stamp 'v2', cron '*/15 6-20 * * mon-fri', cron_tz 'Europe/Oslo', depends_on (shop.other),
  columns (id int, "Amount" numeric(12, 2)), column_descriptions (id = 'It''s the key', "Amount" = E'net\tof tax'),
  grains (id, (id, "Amount")), references (id AS order_id), clustered_by (id, abs("Amount")), table_format iceberg,
  physical_properties (warehouse = "Big One", TARGET_LAG = '1 hour, 30 minutes', refresh_mode = auto,
                       indexes = ('id', '"Amount" DESC, id'), data_retention_time_in_days = 2,
                       require_user = False, frozen where (id < 5), row_policy = (kind = 'HASH')),
  grants ('select' = ['Reader', analyst]), grants_target_layer virtual,
  audits (not_null(columns := (id)), above(floor := 0, blocking := false)),
  start '2024-01-01', end '2030-01-01', interval_unit day, retention 5, allow_partials false, optimize_query true,
  formatting false, ignored_rules [all],
);
WITH paid AS (SELECT * FROM raw.orders WHERE status = $$paid;$$)
SELECT id, amount AS "Amount", FROM paid;
AUDIT (name above, defaults (floor = 1)); SELECT * FROM @this_model WHERE id <= @floor;
"""

SNOWFLAKE = r"""MODEL (description 'it\'s', name shop.events, dialect snowflake, kind MANAGED, // not SQL's comment
  physical_properties (target_lag = downstream), columns (id NUMBER(38, 0), body VARIANT), grain id);
SELECT v:Id::int AS id, // the key
       OBJECT_CONSTRUCT('a\'', {'b': 1}) AS body
FROM shop.orders, LATERAL FLATTEN(input => v) QUALIFY row_number() OVER (ORDER BY 1) = 1
"""

SAMPLES = [case["text"] for case in HEADER_CASES if case["ok"]] + [EVERY_KEY, SNOWFLAKE] * 10
PIECE = re.compile(r"\w+|\s+|.", re.DOTALL)
ODDITIES = [*"()[],;='\"\\.@*\r\n\ufeffé漢", "--", "/*", "*/", "//", "$$", "$a$", "E'", "U&'", ":=", "@{", "{{",
            "''", '""', "null", "from", "1e", "0.50", "'a\rb'", "'a'\n'b'", "x" * 70, "(" * 120]


def mutate(rng):
    pieces = PIECE.findall(rng.choice(SAMPLES))
    for _ in range(rng.randint(1, 3)):
        donor = PIECE.findall(rng.choice(SAMPLES))
        start = rng.randrange(len(donor))
        replacement = rng.choice(([], [rng.choice(ODDITIES)], donor[start:start + rng.randint(1, 8)]))
        place = rng.randrange(len(pieces) + 1)
        pieces[place:place + rng.choice((0, 0, 1, 1, 1, 3, 1000))] = replacement
    return "".join(pieces)


def assert_round_trip(db, name):
    row, exported = db.value(ROW, name), db.value(EXPORT, name)
    assert db.value(CREATE, exported) == name
    assert db.value(ROW, name) == row
    assert db.value(EXPORT, name) == exported


def try_mutations(db, seed, count):
    """Returns how many of the files were accepted."""
    rng, accepted = random.Random(seed), 0
    for _ in range(count):
        text = mutate(rng)
        try:
            try:
                name = db.value(CREATE, text)
            except psycopg.Error as error:
                assert error.sqlstate and not error.sqlstate.startswith("XX"), error
                assert re.search(r"line \d+, column \d+: ", error.diag.message_primary), error
                continue
            assert_round_trip(db, name)
        except (AssertionError, psycopg.Error) as failure:
            raise AssertionError(f"seed {seed}, file {text!r}") from failure
        finally:
            db.notices.clear()
        accepted += 1
    return accepted
