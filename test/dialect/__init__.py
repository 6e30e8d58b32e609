"""Queries for the translator, and a way to run what it makes of them."""
from .cases import REFUSED, SOURCES, TRANSLATED, ZONES, comparable
from .imitation import Imitation

__all__ = ["Imitation", "REFUSED", "SOURCES", "TRANSLATED", "ZONES", "comparable"]
