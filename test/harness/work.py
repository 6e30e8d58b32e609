"""What a refresh does, counted and not timed."""
import re
from dataclasses import dataclass


@dataclass
class Work:
    action: str
    reason: str
    statements: int
    rows: int  # that the nodes of their plans were asked for


def work_of(db, model, force_full=False):
    """Refreshes the model.  An attempt that was abandoned is counted in."""
    messages = []

    def keep(notice):
        messages.append(notice.message_primary)

    db.connection.add_notice_handler(keep)
    db.execute("SET client_min_messages = debug1")
    try:
        result = db.refresh(model, force_full=force_full)
    finally:
        db.connection.remove_notice_handler(keep)
    db.execute("RESET client_min_messages")
    pattern = rf"model {re.escape(result['model'])} ran (\d+) statements over (\d+) rows"
    counts = re.findall(pattern, "\n".join(messages))
    reason = db.value("SELECT reason FROM managed.refresh_history WHERE model = %s ORDER BY started_at DESC LIMIT 1",
                      result["model"])
    return Work(result["action"], reason, sum(int(n) for n, _ in counts), sum(int(n) for _, n in counts))
