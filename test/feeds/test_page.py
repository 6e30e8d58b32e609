"""docs/applications.md gives the results that it claims, and its consumer works."""
import re
import subprocess
import sys

from harness import ROOT, wait_until

PAGE = (ROOT / "docs/applications.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_examples_and_the_consumer(live_db):
    db = live_db
    claims = []
    for block in blocks("sql"):
        db.cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", database=db.name, input=block)
        claims += [(str(db.value(sql)), claim) for sql, claim in re.findall(r"^(.*); +-- (\d+)$", block, re.MULTILINE)]
    assert claims == [("15", "15"), ("90", "90")]
    wait_until(lambda: not db.difference("daily_copy", "TABLE shop.daily"), "the destination")

    with subprocess.Popen([sys.executable, "-c", *blocks("python")], env=db.cluster.environment(db.name),
                          stdout=subprocess.PIPE, text=True) as consumer:
        try:
            assert [consumer.stdout.readline().split()[0] for _ in range(91)] == ["clear"] + ["add"] * 90
            db.execute("INSERT INTO payments VALUES (now(), 1)")
            db.execute("SELECT managed.wait_for('shop.daily')")
            went, came = consumer.stdout.readline(), consumer.stdout.readline()
            assert re.match("remove .*'total': 15", went) and re.match("add .*'total': 16", came)
        finally:
            consumer.kill()
