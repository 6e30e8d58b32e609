"""Feeds the client mangled replies, by way of remote_status, which reads every part of one."""
import gzip
import json
import random

import psycopg

from .faults import Fault

ODD_VALUES = [None, True, -1, 1.5, 10 ** 40, "", "x" * 5000, "\0", "\ud800", "💥", "../..", "%s%n", "NaN", "1e400",
              "333334", "000709", "391908", "00000", [], [[]], [None], [[1]], {}, {"name": None}, [{}] * 2000]
STATUSES = [200] * 8 + [202, 204, 301, 400, 401, 404, 408, 422, 429, 500, 999]

# Those of a connection, of credentials, and of Snowflake's own refusal
EXPECTED_ERRORS = ("08", "28", "HV")


def mangle_value(value, chance):
    """Replaces or removes one part."""
    if not value or not isinstance(value, (dict, list)) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value = value.copy()
    if chance.random() < 0.2:
        del value[key]
    else:
        value[key] = mangle_value(value[key], chance)
    return value


def mangle_bytes(data, chance):
    start = chance.randrange(len(data))
    end = chance.choice([start, start + 1, start + 20, len(data)])
    return data[:start] + chance.randbytes(chance.randrange(3)) + data[end:]


def mangle(body, chance):
    body = json.loads(gzip.decompress(body)) if isinstance(body, bytes) else body
    for _ in range(chance.randrange(1, 4)):
        body = mangle_value(body, chance)
    data = json.dumps(body).encode()
    data = gzip.compress(data) if chance.random() < 0.2 else data
    return mangle_bytes(data, chance) if chance.random() < 0.2 else data


def fuzz_replies(sf, seed, count):
    """Returns (seed, error) for each round that ended in anything but rows or an error of the expected kinds."""
    sf.define("sales.one")
    sf.deploy("sales.two")
    sf.table("SALES.ONE").errors.append((2e9, "Division by zero"))
    sf.db.execute("ALTER SERVER sf OPTIONS (SET max_attempts '1')")
    sf.account.partition_rows = 1
    failures = []
    for number in range(seed, seed + count):
        chance = random.Random(number)
        kind = chance.choice(["submit", "poll", "poll", "poll", "partition"])
        sf.account.faults[:] = [Fault(chance.choice(STATUSES), lambda body: mangle(body, chance), on=kind,
                                      skip=chance.randrange(2) * (kind != "partition"), after_effect=True)]
        try:
            sf.db.rows("SELECT status::text FROM managed.remote_status('sf') status")
        except psycopg.Error as error:
            if not (error.sqlstate or "").startswith(EXPECTED_ERRORS):
                failures.append((number, str(error)))
        if sf.db.connection.broken:
            break
        sf.account.forget()
    return failures
