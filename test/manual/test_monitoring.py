"""The exporter's configuration and the alert rules of docs/monitoring.md, with the real programs."""
import json
import re
import socket
import subprocess
import urllib.request
from contextlib import suppress

from harness import ROOT, wait_until

CONFIGURATION, RULES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL)


def scrape(address):
    with suppress(OSError):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        lines = opener.open(f"http://{address}/metrics").read().decode().splitlines()
        return dict(line.rsplit(" ", 1) for line in lines if line.startswith("sql_"))
    return {}


def exported(db, role, directory):
    """Every series of one scrape, with its value."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = "%s:%d" % listener.getsockname()
    configuration, count = re.subn(r"postgres://\S+", f"postgres://{role}@/{db.name}?sslmode=disable", CONFIGURATION)
    assert count == 1
    (directory / "exporter.yml").write_text(configuration)
    command = ["prometheus-sql-exporter", "-config.file", directory / "exporter.yml", "-web.listen-address", address]
    with subprocess.Popen(command, env=db.cluster.environment()) as exporter:
        try:
            return wait_until(lambda: found if "sql_managed_clock" in str(found := scrape(address)) else None)
        finally:
            exporter.kill()


def firing(series, directory):
    """The alerts that fire when those values have stood for ten minutes, and the clock has gone on."""
    def history(name, value):
        return "0+60x10" if "sql_managed_clock" in name else " ".join([value] * 11)

    (directory / "rules.yml").write_text(RULES)
    (directory / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [{
        "interval": "1m",
        "input_series": [{"series": name, "values": history(name, value)} for name, value in series.items()],
        "promql_expr_test": [{"expr": "ALERTS{alertstate='firing'}", "eval_time": "10m", "exp_samples": []}]}]}))
    subprocess.run(["promtool", "check", "rules", "rules.yml"], cwd=directory, check=True)
    result = subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=directory, capture_output=True, text=True)
    alerts = set(re.findall(r'alertname="(\w+)"', result.stdout + result.stderr))
    assert bool(alerts) == bool(result.returncode), result
    return alerts


def test_the_exporter_serves_the_numbers_and_the_rules_fire_on_them(live_db, tmp_path):
    db = live_db
    role = db.create_role(member=False)
    db.execute(f"GRANT pg_monitor TO {role}; CREATE TABLE t AS SELECT generate_series(1, 7) AS v")
    db.execute("SELECT managed.create_model('MODEL (name shown, kind VIEW); SELECT v FROM t')")
    db.deploy("copy", "TABLE t")
    series = exported(db, role, tmp_path)
    assert [value for name, value in series.items() if '"rows_inserted"' in name and "public.copy" in name] == ["7"]
    assert firing(series, tmp_path) == set()

    db.execute("SELECT managed.suspend('copy');"
               "UPDATE managed_internal.progress SET data_timestamp = data_timestamp - interval '3 hours'")
    assert firing(exported(db, role, tmp_path), tmp_path) == {"ManagedModelsUnhealthy", "ManagedModelBehind"}
    assert firing({}, tmp_path) == {"ManagedModelsUnwatched"}
