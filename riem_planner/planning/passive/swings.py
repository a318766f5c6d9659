"""What the swinging of the passive joints says about a motion, before it is solved."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.equilibria import swing_rates
from riem_planner.model.robot import Robot

_WIDE = 1.0
"""A passive joint that turns by more than this has no small swing, in rad."""
_NEUTRAL = 0.05
"""A mode that is slower than this is hardly moved by gravity, in rad/s."""
_NEUTRAL_PERIOD = 1.0
"""In seconds. It stands in where no mode swings."""


def swings_up(robot: Robot, postures: Array) -> bool:
    """Whether a passive joint has to swing wide, up or down, between postures [row, joint]."""
    turns = np.ptp(postures, axis=0)[robot.passive & robot.angular]
    toppling = {int((swing_rates(robot, q) < -_NEUTRAL).sum()) for q in postures}
    return bool((turns > _WIDE).any()) or len(toppling) > 1


def slowest_period(robot: Robot, postures: Array) -> float:
    """The period of the slowest small swing at some postures [row, joint], in seconds."""
    rates = abs(np.array([swing_rates(robot, q) for q in postures]))
    swinging = rates[rates > _NEUTRAL]
    return float(2 * np.pi / swinging.min()) if len(swinging) else _NEUTRAL_PERIOD
