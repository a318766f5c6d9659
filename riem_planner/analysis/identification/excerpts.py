"""The pieces of recordings that a fit is made to, and those that it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riem_planner.analysis.motions.estimation import Estimate, RateFilter
from riem_planner.analysis.motions.figures import rms
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot

MOST_PIECES, SHORTEST_PIECE, LONGEST_PIECE = 200, 0.5, 2.0
LEAST_WINDOW = 0.2
"""Seconds of smoothing, which pass about 9 Hz. Above that, real gears flex and rattle, and what
that adds to the accelerations would make every inertia come out too small."""
LEFT_OUT = 4
"""Without a bag to check on, every fourth piece is kept out of the fit."""


class Excerpt(NamedTuple):
    """A few seconds of motion. `directions` are the velocities' signs, smoothed like the effort."""

    motion: Estimate
    directions: Array


@dataclass(frozen=True)
class Excerpts:
    """Some pieces of recordings."""

    pieces: list[Excerpt]

    @property
    def seconds(self) -> float:
        return sum(float(np.ptp(piece.motion.times)) for piece in self.pieces)

    @cached_property
    def rows(self) -> Estimate:
        columns = zip(*(vars(piece.motion).values() for piece in self.pieces), strict=True)
        return Estimate(*map(np.concatenate, columns))

    def scaled(self, factors: Array) -> "Excerpts":
        """The same, with each joint's effort times a factor. NaN leaves a joint's effort out."""
        return Excerpts(
            [
                piece._replace(motion=replace(piece.motion, effort=factors * piece.motion.effort))
                for piece in self.pieces
            ]
        )

    def errors(self, robot: Robot) -> Array:
        """Each joint's RMS torque error."""
        return rms(self.rows.effort - robot.inverse_dynamics(*self.rows.state))


def split(fitted: Sequence[RateFilter], checked: Sequence[RateFilter]) -> tuple[Excerpts, Excerpts]:
    """The samples to fit, and others to score the fit on."""
    total = sum(end - start for each in fitted for start, end in each.stretches)
    pieces = _pieces(fitted, float(np.clip(total / (4 * LEFT_OUT), SHORTEST_PIECE, LONGEST_PIECE)))
    others = _pieces(checked, LONGEST_PIECE) if checked else pieces[1::LEFT_OUT]
    if not checked:
        del pieces[1::LEFT_OUT]
    if len(pieces) < 2 or not others:
        raise PlannerError("the bags are too short to fit and to score. Record a few seconds.")
    return Excerpts(pieces), Excerpts(others)


def _pieces(estimators: Sequence[RateFilter], length: float) -> list[Excerpt]:
    """Take pieces that are spread evenly over each recording.

    They are thinned, since samples much closer than the smoothing window add nothing.
    """
    pieces = []
    for estimator in estimators:
        kept = slice(None, None, max(int(estimator.window / estimator.step / 10), 1))
        for start, end in estimator.spread(MOST_PIECES // len(estimators) + 1, length):
            if end - start > LEAST_WINDOW:
                motion = estimator(start, end)
                directions = estimator.smoothed(motion.times, np.sign(motion.velocities))
                pieces.append(Excerpt(motion[kept], directions[kept]))
    return pieces
