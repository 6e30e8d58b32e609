"""Options, credentials, and everything that can go wrong between a request and its reply."""
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.installation import temporary_directory
from standin import Fault, Keys, StandIn, Target, new_user_key, private_pem
from standin.fuzzing import fuzz_replies

BUILD = "DYNAMIC TABLE"
SECRET = "s3cret-0f-the-user"


def assert_applied_once(sf):
    assert sf.changes() == sf.db.column("SELECT statement FROM managed.push_log")
    assert set(sf.states()) == {"succeeded"}


def test_bad_options_are_refused(sf):
    server = "ALTER SERVER sf OPTIONS ({})".format
    mapping = "CREATE USER MAPPING FOR PUBLIC SERVER sf OPTIONS ({})".format
    for statement, message in [
            (server("ADD acount 'x'"), "Valid options here are: account"),
            (server("DROP account"), '"account" is required'),
            (server("SET account 'a/b'"), "account identifier"),
            (server("SET url 'http://127.0.0.1'"), "https://"),
            (server("SET max_attempts '0'"), "integer"),
            (server("SET database ''"), "cannot be empty"),
            *((server(f"ADD sources '{sources}'"), "raw = PROD.RAW") for sources in (
                "raw", "raw =", "raw = a.b.c", "raw.t = t", "a.b.c = d.e", "raw = a; x = b", "raw = a, RAW = b", " ")),
            (server(f"ADD token '{SECRET}'"), "invalid option"),
            (mapping(f"password '{SECRET}'"), "invalid option"),
            (mapping(f"token '{SECRET}'"), 'requires option "token_type"'),
            (mapping(f"token '{SECRET}', token_type 'basic'"), "OAUTH"),
            (mapping(f"token '{SECRET}\r\nX: y', token_type 'OAUTH'"), "line breaks"),
            (mapping(f"private_key '{SECRET}'"), 'requires option "user"'),
            (mapping(f"user 'u', private_key '{SECRET}', token 't', token_type 'OAUTH'"), "together")]:
        error = str(sf.db.error(statement))
        assert message in error and SECRET not in error
    assert SECRET not in sf.db.cluster.log()


def test_only_superusers_choose_host_and_authority(sf):
    user = sf.db.connect(sf.db.create_role())
    for option in (f"url '{sf.account.url}'", f"ca_file '{sf.account.keys.certificate_file}', url '{sf.account.url}'"):
        error = user.error(f"CREATE SERVER s FOREIGN DATA WRAPPER managed_snowflake OPTIONS (account 'a', {option})")
        assert f'permission denied to set option "{option.split()[0]}"' in str(error)


def test_target_needs_usage(queued):
    user = queued.db.connect(queued.db.create_role())
    for statement in ("CALL managed.push('sf')", "SELECT managed.remote_status('sf')",
                      "SELECT managed.plan(target => 'sf')", "SELECT managed.resume_target('sf')",
                      "SELECT managed.check_target('sf')", "SELECT managed.repair('sf')",
                      "SELECT managed.refresh('sales.totals', target => 'sf')"):
        assert user.error(statement).sqlstate == "42501"
        assert "does not exist" in str(user.error(statement.replace("'sf'", "'nowhere'")))
    assert user.rows("TABLE managed.push_log") == []
    assert user.error("CALL managed.push(NULL)").sqlstate == "22004"
    assert queued.account.requests == []


def test_statements_go_with_the_mapping_of_who_queued_them(sf):
    role = sf.db.create_role()
    sf.db.execute(f"GRANT USAGE ON FOREIGN SERVER sf TO {role}")
    sf.account.tokens[SECRET] = "OAUTH"
    sf.log_in(role, token=SECRET, token_type="oauth")
    sf.db.execute(f"SET ROLE {role}")
    sf.define()
    sf.call("apply")
    sf.db.execute("RESET ROLE")
    sf.push()
    assert {request.headers["Authorization"] for request in sf.account.requests} == {f"Bearer {SECRET}"}

    sf.db.execute(f"SET ROLE {role}")
    sf.call("refresh", "sales.totals")
    sf.db.execute(f"RESET ROLE; REVOKE USAGE ON FOREIGN SERVER sf FROM {role}")
    assert "permission denied" in str(sf.push_error())
    assert sf.states()[-1] == "failed"


def test_credentials_can_be_put_right_and_reach_no_message(queued, keys):
    key = private_pem(keys.user_key, SECRET)
    seen = []
    for credentials, message in [
            ({"user": "svc"}, "no credentials"),
            ({"user": "svc", "private_key": key}, "could not read the private key"),
            ({"user": "svc", "private_key": key, "passphrase": SECRET + "?"}, "could not read the private key"),
            ({"user": "svc", "private_key": private_pem(new_user_key(1024))}, "2048 bits"),
            ({"user": "other", "private_key": key, "passphrase": SECRET}, "390144"),
            ({"token": SECRET, "token_type": "PROGRAMMATIC_ACCESS_TOKEN"}, "390303")]:
        queued.log_in(**credentials)
        seen.append(str(queued.push_error()))
        assert message in seen[-1]
        seen += queued.db.column("SELECT o::text FROM managed_internal.outbox o")
        assert set(queued.states()) == {"pending"}
    queued.log_in(user="svc", private_key=key, passphrase=SECRET)
    queued.push()
    assert_applied_once(queued)

    secrets = {request.headers["Authorization"].split()[1] for request in queued.account.requests}
    everything = "\n".join([*seen, *queued.db.notices, queued.db.cluster.log()])
    assert [secret for secret in {*secrets, SECRET, key.splitlines()[2]} if secret in everything] == []


def test_programmatic_access_token(queued):
    queued.account.tokens[SECRET] = "PROGRAMMATIC_ACCESS_TOKEN"
    queued.log_in(token=SECRET, token_type="programmatic_access_token")
    queued.push()
    assert_applied_once(queued)


def test_token_names_the_account_without_its_region(db, account):
    account.subject = "XY12345.SVC"
    sf = Target(db, account, role="deployer")
    db.execute("ALTER SERVER sf OPTIONS (SET account 'xy12345.us-east-2.aws')")
    sf.deploy()
    assert {request.body["role"] for request in account.requests} == {"DEPLOYER"}


@pytest.mark.parametrize("wrong", ["authority", "host"])
def test_certificate_is_verified(db, wrong):
    keys = Keys(temporary_directory(), address="127.0.0.2" if wrong == "host" else "127.0.0.1")
    with StandIn(keys) as account:
        sf = Target(db, account, **({"ca_file": None} if wrong == "authority" else {}))
        sf.define()
        sf.call("apply")
        assert "certificate" in str(sf.push_error())
        assert account.requests == []


PASSING_FAULTS = {
    "401": dict(status=401), "429": dict(status=429, body={"code": "390505", "message": "Too many requests."}),
    "500": dict(status=500), "503": dict(status=503, body=b"<html>"), "504": dict(status=504), "dropped": {},
    "not JSON": dict(status=200, body=b'{"code": '), "not UTF-8": dict(status=200, body=b'{"message": "\xff"}'),
    "empty": dict(status=200, body={}), "bad gzip": dict(status=200, body=b"\x1f\x8b garbage"),
    "cut short": dict(status=200, body=b"{}", headers={"Content-Length": 100}),
    "deep": dict(status=200, body=b"[" * 200000),
}


@pytest.mark.parametrize("on", ["submit", "poll"])
def test_passing_faults_are_retried_under_one_request_id(sf, on):
    sf.deploy()
    for name, fault in PASSING_FAULTS.items():
        fault = Fault(**fault, on=on, matching="REFRESH", after_effect=True)
        sf.account.faults[:] = [fault]
        sf.account.requests.clear()
        assert len(sf.run("refresh", "sales.totals")) == 1 and fault.times == 0, name
        first, *others = sf.account.requests_of("submit", "REFRESH")
        assert "retry" not in first.query
        assert [other.query for other in others] == [{**first.query, "retry": "true"}] * (on == "submit"), name


def test_retries_are_bounded_and_sending_can_go_on(queued):
    queued.account.faults.append(Fault(503, matching=BUILD, times=3, after_effect=True))
    assert "503" in str(queued.push_error())
    assert queued.db.rows("SELECT state, attempts, error IS NULL FROM managed.push_log")[:3] == [
        ("succeeded", 1, True), ("pending", 3, False), ("pending", 0, True)]
    queued.push()
    assert_applied_once(queued)


def test_statement_that_keeps_running_is_polled(queued):
    running = {"code": "333334", "message": "Asynchronous execution in progress."}
    queued.account.faults += [Fault(202, running, on="poll", matching=BUILD, times=2),
                              Fault(429, running, on="poll", matching=BUILD, times=2)]
    queued.push()
    assert [len(queued.account.requests_of(kind, BUILD)) for kind in ("submit", "poll")] == [1, 5]
    assert_applied_once(queued)


def test_429_with_a_status_is_no_setback(queued):
    queued.account.faults.append(Fault(429, lambda body: {"statementHandle": body["statementHandle"]}, on="poll",
                                       matching=BUILD, times=4, after_effect=True))
    queued.push()
    assert_applied_once(queued)


def test_result_needs_only_what_the_specification_requires(sf):
    sf.account.faults.append(Fault(200, {"code": "090001"}, on="poll", matching="CREATE", times=4, after_effect=True))
    sf.deploy()
    assert len(sf.account.requests_of("poll", "CREATE")) == 4
    metadata = {"numRows": 0, "rowType": [{"name": "name"}]}
    sf.account.faults.append(Fault(200, {"resultSetMetaData": metadata}, on="poll", matching="SHOW"))
    assert [row["state"] for row in sf.status()] == ["missing"]


@pytest.mark.parametrize("ascii_only", [False, True])
def test_characters_that_the_database_cannot_hold(cluster, account, ascii_only):
    with cluster.connect("postgres") as admin:
        admin.execute(f"CREATE DATABASE latin_{ascii_only} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    with cluster.connect(f"latin_{ascii_only}".lower()) as db:
        db.execute("CREATE EXTENSION managed_models")
        sf = Target(db, account)
        sf.catalog.warehouses.append("倉庫")
        sf.deploy()
        body = json.dumps({"code": "000904", "message": "倉\0\t\\u庫"}, ensure_ascii=ascii_only).encode()
        account.faults.append(Fault(422, body, matching="REFRESH"))
        sf.call("refresh", "sales.totals")
        assert "000904: ??\t\\u?" in str(sf.push_error())
    cluster.drop_database(db.name)


def test_account_is_asked_about_warehouses_only_when_it_matters(sf):
    sf.deploy()
    sf.run("refresh", "sales.totals")
    assert len(sf.account.requests_of("submit", "SHOW WAREHOUSES")) == 1


def test_answer_may_come_at_once(queued):
    queued.account.synchronous = True
    queued.push()
    assert queued.account.requests_of("poll") == []
    assert_applied_once(queued)


def test_forgotten_handle_is_submitted_again(queued):
    queued.account.faults.append(Fault(422, {"code": "000709"}, on="poll", matching=BUILD))
    queued.push()
    assert_applied_once(queued)


@pytest.mark.parametrize("on, status, code", [("submit", 400, "390142"), ("submit", 422, "000904"),
                                              ("poll", 408, "000630"), ("poll", 422, "000604")])
def test_refusal_is_final(queued, on, status, code):
    queued.account.faults.append(Fault(status, {"code": code, "message": "Nein,\ngrüß dich"}, on=on, matching=BUILD))
    assert f"{code}: Nein,\ngrüß dich" in str(queued.push_error())
    assert queued.states() == ["succeeded", "failed", "cancelled", "cancelled"]
    assert len(queued.account.requests_of("submit", BUILD)) == 1


def test_being_shut_out_leaves_a_lost_answer_in_doubt(queued):
    queued.account.faults += [Fault(matching=BUILD, after_effect=True), Fault(403, matching=BUILD)]
    assert "403" in str(queued.push_error())
    queued.push()
    assert_applied_once(queued)


@pytest.mark.parametrize("status, on", [(307, "submit"), (308, "poll")])
def test_redirect_repeats_the_request_and_is_not_followed(queued, status, on):
    queued.account.faults.append(Fault(status, headers={"Location": f"{queued.account.url}/elsewhere"}, on=on,
                                       matching=BUILD, times=2, after_effect=True))
    queued.push()
    assert len(queued.account.requests_of(on, BUILD)) == 3
    assert_applied_once(queued)


def test_reply_is_capped_above_the_size_of_a_partition(queued):
    def padded(megabytes):
        return gzip.compress(b'{"code": "090001"}' + b" " * (megabytes << 20), 1)

    queued.account.faults += [Fault(200, padded(193), matching=BUILD),
                              Fault(200, padded(80), matching=BUILD, after_effect=True)]
    assert "too large" in str(queued.push_error())
    queued.push()
    assert_applied_once(queued)


def test_one_roles_credentials_hold_up_no_other_role(sf):
    role = sf.db.create_role()
    sf.db.execute(f"GRANT USAGE ON FOREIGN SERVER sf TO {role}")
    for number, credentials in enumerate([None, {"token": SECRET, "token_type": "OAUTH"}]):
        if credentials:
            sf.log_in(role, **credentials)
        sf.db.execute(f"SET ROLE {role}")
        sf.define("theirs.totals")
        sf.call("apply")
        sf.db.execute("RESET ROLE")
        assert "still pending" in str(sf.push_error())
        sf.define(f"sales.mine{number}")
        sf.call("apply", "prod", False, [f"sales.mine{number}"])
        assert "theirs.totals" in str(sf.push_error())
        assert "pending" not in sf.states()
        assert sf.plan()["theirs.totals"] == ("added", "build")
        assert sf.view(f"SALES.MINE{number}")


def test_statement_that_is_not_utf8_fails_alone(cluster, account):
    with cluster.connect("postgres") as admin:
        admin.execute("CREATE DATABASE any_bytes TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
    with cluster.connect("any_bytes") as db:
        db.execute("SET client_encoding = 'UTF8'; CREATE EXTENSION managed_models")
        sf = Target(db, account)
        db.execute(r"SELECT managed.create_model(E'MODEL (name sales.bad, kind FULL); SELECT \'\xff\' AS x')")
        db.execute("SELECT FROM managed.apply('dev', target => 'sf'); SELECT managed.drop_model('sales.bad')")
        sf.define()
        sf.call("apply")
        assert "0xff" in str(sf.push_error())
        assert sf.view() and "pending" not in sf.states()
    cluster.drop_database(db.name)


def test_every_statement_is_tagged(sf):
    sf.deploy(environment="dev")
    deployment = sf.db.value("SELECT deployment FROM managed.environments")
    assert {request.body["parameters"]["query_tag"] for request in sf.account.requests} == {
        f"managed_models environment=dev deployment={deployment}"}
    sf.account.requests.clear()
    sf.set_option("query_tag", 'team "a"')
    sf.deploy()
    sf.status()
    assert {request.body["parameters"]["query_tag"] for request in sf.account.requests} == {'team "a"'}


def test_request_times_out(queued):
    queued.db.execute("ALTER SERVER sf OPTIONS (ADD request_timeout '1')")
    queued.account.faults.append(Fault(hang=True, matching=BUILD, after_effect=True))
    queued.push()
    assert_applied_once(queued)


def test_partitions_are_fetched(sf):
    for name in "abc":
        sf.define(f"sales.{name}")
    sf.run("apply")
    sf.account.partition_rows = 1
    sf.account.faults.append(Fault(503, on="partition"))
    assert [row["state"] for row in sf.status()] == ["active"] * 3
    sf.account.faults.append(Fault(200, {"data": []}, on="partition"))
    assert "not as many" in str(sf.db.error("SELECT managed.remote_status('sf')"))


@pytest.mark.parametrize("hang", [False, True], ids=["between polls", "in a poll"])
def test_cancel_stops_the_remote_statement(queued, hang):
    queued.account.slow = BUILD
    queued.account.faults += [Fault(hang=True, on="poll", matching=BUILD)] * hang
    with ThreadPoolExecutor() as pool:
        pushed = pool.submit(queued.push_error)
        wait_until(lambda: queued.account.requests_of("poll", BUILD))
        queued.db.connection.cancel()
        assert pushed.result().sqlstate == "57014"
    assert len(queued.account.requests_of("cancel", BUILD)) == 1
    queued.account.slow = None
    queued.push()
    assert_applied_once(queued)


@pytest.mark.parametrize("status", [200, 408, 422])
def test_cancel_during_submission_stops_the_remote_statement(queued, status):
    queued.account.slow = BUILD
    queued.account.faults.append(Fault(202, lambda body: body, matching=BUILD, after_effect=True,
                                       action=queued.db.connection.cancel))
    assert queued.push_error().sqlstate == "57014"
    assert len(queued.account.requests_of("cancel", BUILD)) == 1

    queued.account.slow = None
    queued.account.faults.append(Fault(status, lambda body: body, on="poll", matching=BUILD, after_effect=True))
    other = queued.db.connect()
    other.execute("SET lock_timeout = '20s'")
    other.execute("CALL managed.push('sf')")
    assert_applied_once(queued)


def test_cancel_does_not_wait_for_a_submission_that_hangs(queued):
    queued.account.faults.append(Fault(hang=True, matching=BUILD, action=queued.db.connection.cancel))
    assert queued.push_error().sqlstate == "57014"
    assert len(queued.account.requests_of("submit", BUILD)) == 1


def test_statement_timeout_stops_the_remote_statement(sf):
    sf.deploy()
    sf.account.slow = "SHOW"
    sf.db.execute("SET statement_timeout = '700ms'")
    assert "statement timeout" in str(sf.db.error("SELECT managed.remote_status('sf')"))
    assert len(sf.account.requests_of("cancel", "SHOW")) == 1


def test_mangled_replies(sf):
    assert fuzz_replies(sf, seed=1, count=60) == []
