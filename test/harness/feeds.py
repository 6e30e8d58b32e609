"""A consumer of a feed, as an application would write one."""
import json
from collections import Counter


def image(data):
    return json.dumps(data, sort_keys=True)


def shown(db, relation):
    """A relation's rows, as a consumer holds them."""
    return Counter(map(image, db.column(f"SELECT to_jsonb(shown) FROM {relation} AS shown")))


class Consumer:
    """Keeps a copy in memory, and checks the order of what it is given."""

    def __init__(self, feed):
        self.feed = feed
        self.copy = Counter()
        self.position = 0

    def read(self, db):
        """Applies a read, and returns its (weight, data) pairs."""
        rows = db.rows("SELECT * FROM managed.read_feed(%s)", self.feed)
        order = [(position, weight) for position, weight, _ in rows]
        assert order == sorted(order)
        assert not rows or rows[0][0] > self.position or rows[0][1] == 0
        for self.position, weight, data in rows:
            if weight == 0:
                self.copy.clear()
            else:
                self.copy[image(data)] += weight
                assert self.copy[image(data)] >= 0, f"{data} went without having come"
        self.copy = +self.copy
        return [(weight, data) for _, weight, data in rows]

    def catch_up(self, db, relation):
        """Reads, checks the copy, and returns the weights."""
        weights = [weight for weight, _ in self.read(db)]
        assert self.copy == shown(db, relation)
        return weights
