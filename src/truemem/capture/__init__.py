"""Deciding what in a message is worth remembering. It uses no store, and the clock only for the day.

A hook starts a process for each prompt, so records here are named tuples: a dataclass takes a millisecond to define.
"""

from truemem.capture.days import read_day
from truemem.capture.pipeline import Verdict, classify, explain, extract, read
from truemem.capture.setting import reach_of

__all__ = ["Verdict", "classify", "explain", "extract", "reach_of", "read", "read_day"]
