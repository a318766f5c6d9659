"""The seed `swing_up`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle

import numpy as np
from numpy.polynomial import Polynomial

from riem_planner.curves.spline import Spline
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.formulation import formulate
from riem_planner.planning.grids import grid
from riem_planner.planning.passive.swings import slowest_period, swings_up
from riem_planner.planning.refinement import solve_first
from riem_planner.planning.seeding import STRONG_BARRIER, Seeding
from riem_planner.planning.seeds.quintics import quintics
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.weak_form import Solution

_PERIODS = (2.0, 3.0, 1.4, 4.5)
"""The durations that are tried in turn where none is given, in periods of the slowest swing."""
_SEGMENTS_PER_PERIOD, _LEAST_SEGMENTS, _MOST_SEGMENTS = 24, 32, 192
_ENVELOPE = Polynomial.fromroots([0, 0, 0, 1, 1, 1]) * -64
_PACES = (0.5, 1.2)
"""Of the pumping, as shares of the pace of a small swing. A wide swing is slower."""
_SIZES = (1.0, 0.2)
"""Of a typical swing, in rad and in m."""
_ROOM_SHARE = 0.25


class SwingUp(Seed):
    """The quintics on an even grid, and then those plus a random pumping at the pendulum's pace.

    A grid that is coarse anywhere would pin a quick swing to where its knots are.
    """

    name = "swing_up"
    rescues = 8

    def applies(self, seeding: Seeding) -> bool:
        if not seeding.task.robot.has_passive or seeding.too_hurried or seeding.blocked:
            return False
        return swings_up(seeding.task.robot, seeding.postures)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        period = slowest_period(seeding.task.robot, seeding.postures)
        random, phases = np.random.default_rng(0), len(seeding.postures) - 1
        for attempt, periods in zip(count(), cycle(_PERIODS)):
            duration = seeding.duration or max(
                periods * period * phases, 2 * seeding.least_duration
            )
            segments = np.clip(
                _SEGMENTS_PER_PERIOD * duration / period, _LEAST_SEGMENTS, _MOST_SEGMENTS
            )
            timed = replace(seeding.problem, duration=duration)
            seed = quintics(
                timed, seeding.postures, seeding.speeds, grid(max(int(segments / phases), 4))
            )
            yield _pumped(seeding, seed, period, random) if attempt else seed

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        """Where time costs, a calm motion of the seed's duration is found first.

        Or the solver would shorten the motion while the passive joints still borrow torque, and be
        left with too little time to swing.
        """
        if seeding.duration is not None:
            return seeding.solve(seeding.problem, spline, STRONG_BARRIER)
        task = seeding.task
        calm = formulate(task, seeding.postures, default_objective(task), spline.duration)
        found = solve_first(calm, spline, seeding.watch, barrier=STRONG_BARRIER)
        return seeding.solve(seeding.problem, found.spline)


def _pumped(seeding: Seeding, seed: Spline, period: float, random: np.random.Generator) -> Spline:
    """The seed plus a random oscillation, which leaves every waypoint as it is."""
    limits, stops = seeding.task.limits, seed.times[seed.waypoints]
    pace = 2 * np.pi / period * random.uniform(*_PACES)
    size = np.where(seeding.task.robot.angular, *_SIZES) * random.uniform(0.5, 2.0)
    room = np.minimum(limits.upper - limits.lower, 2 * limits.velocity / pace)
    size = np.minimum(size, _ROOM_SHARE * room)
    wave = size * np.exp(2j * np.pi * random.random(len(size)) + 1j * pace * seed.times[:, None])
    phase = np.clip(np.searchsorted(stops, seed.times, "right") - 1, 0, len(stops) - 2)
    length = np.diff(stops)[phase, None]
    along = (seed.times - stops[phase])[:, None] / length
    e, slope, bend = (_ENVELOPE.deriv(order)(along) / length**order for order in range(3))
    rates = e, slope + 1j * pace * e, bend + 2j * pace * slope - pace**2 * e
    return replace(seed, knots=seed.knots + np.stack([(wave * one).real for one in rates], axis=2))
