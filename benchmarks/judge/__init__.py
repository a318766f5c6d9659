"""Scores a plan against a request as JSON, with Pinocchio and Coal and no code of the planner.

It reads the requests of `benchmarks/cases` and of the scene generators: SI units, quaternions,
targets in the root frame, and obstacles that are primitives.
"""

from judge.cell import Cell
from judge.verdict import score

__all__ = ["Cell", "score"]
