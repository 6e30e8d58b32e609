"""Random decisions, recorded as a tree.

A failing query is shrunk by simplifying its decisions and generating it again,
so every candidate is still valid, has one answer, and has a known refresh mode.
The first option of every decision is the simplest, and is taken when the
recording has nothing to say.
"""
import functools
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Node:
    label: str = ""
    picks: list = field(default_factory=list)
    parts: list = field(default_factory=list)

    def descendants(self):
        for child in self.parts:
            yield child
            yield from child.descendants()

    def simplifications(self):
        """Trees that differ from this one in one place, boldest first."""
        if self.picks or self.parts:
            yield Node(self.label)
        yield from (node for node in self.descendants() if node.label == self.label)
        for i, pick in enumerate(self.picks):
            for simpler in sorted({0, pick - 1}) if pick else ():
                yield Node(self.label, [*self.picks[:i], simpler, *self.picks[i + 1:]], self.parts)
        for i, child in enumerate(self.parts):
            for simpler in child.simplifications():
                yield Node(self.label, self.picks, [*self.parts[:i], simpler, *self.parts[i + 1:]])


class Choices:
    """Decides at random, or else as a recording did.  Either way self.record is what it decided."""

    def __init__(self, random=None, recording=None):
        self.random = random
        self.record = Node()
        self._recording = recording or Node()

    @contextmanager
    def part(self, label):
        record, recording = self.record, self._recording
        position = sum(node.label == label for node in record.parts)
        recorded = [node for node in recording.parts if node.label == label]
        self._recording = recorded[position] if position < len(recorded) else Node()
        self.record = Node(label)
        record.parts.append(self.record)
        yield
        self.record, self._recording = record, recording

    def pick(self, options, weights=None):
        position = len(self.record.picks)
        if self.random:
            index = self.random.choices(range(len(options)), weights)[0]
        else:
            index = self._recording.picks[position] % len(options) if position < len(self._recording.picks) else 0
        self.record.picks.append(index)
        return options[index]

    def weighted(self, *pairs):
        """Picks from (weight, option) pairs, never one of weight zero."""
        weights, options = zip(*(pair for pair in pairs if pair[0]))
        return self.pick(options, weights)

    def chance(self, probability):
        return self.pick((False, True), (1 - probability, probability)) and probability > 0

    def count(self, *weights):
        """0, 1, 2 ... with these weights."""
        return self.pick(range(len(weights)), weights)


def part(method):
    """Keeps a generator method's decisions together, so that shrinking it leaves its neighbours alone."""
    @functools.wraps(method)
    def recorded(self, *arguments, **keywords):
        with self.choices.part(method.__name__):
            return method(self, *arguments, **keywords)
    return recorded
