"""Conditional instruments in a causal DAG: check one, find them, or choose the columns for a fit."""

from civlearn.graph._check import Check, check
from civlearn.graph._find import Instrument, find
from civlearn.graph._parse import GraphLike, parse
from civlearn.graph._roles import roles

__all__ = ["Check", "GraphLike", "Instrument", "check", "find", "parse", "roles"]
