"""Robots with passive joints, and checks of their plans that use none of the planner's."""

import re
from pathlib import Path

import numpy as np
from curve_check import assert_safe, dense_times, executed
from robots import collision, joint, link, urdf

from riem_planner import Robot

URDFS = Path(__file__).parents[2] / "urdf"
CRANE, PENDULUM = ((URDFS / f"{name}.urdf").read_text() for name in ("crane", "double_pendulum"))
X, Y, DOWN = (1, 0, 0), (0, 1, 0), (0, 0, -1)


def crane(**keys):
    return Robot.from_urdf(CRANE, passive=["sway"], **keys)


def pendubot(text=PENDULUM):
    return Robot.from_urdf(text, passive=["elbow"])


def cart_pole(extra=""):
    """That of Kelly's tutorial on direct collocation."""
    text = urdf(
        link("base"),
        link("cart", 1.0),
        link("pole", 0.3, (0, 0, -0.5), (0, 0, 0)),
        joint(
            "slide", "base", "cart", "prismatic", axis=X, lower=-2, upper=2, effort=20, velocity=99
        ),
        joint("hinge", "cart", "pole", lower=-10, upper=10, velocity=99, extra=extra),
    )
    return Robot.from_urdf(text, passive=["hinge"])


def furuta():
    text = urdf(
        link("base"),
        link("arm", 0.095, (0.04, 0, 0), (6e-5,) * 3),
        link("pole", 0.024, (0, 0, -0.065), (3e-5,) * 3),
        joint("rotor", "base", "arm", axis=(0, 0, 1), effort=0.05, velocity=40),
        joint("hinge", "arm", "pole", "continuous", (0.085, 0, 0), axis=X, effort=0, velocity=0),
    )
    return Robot.from_urdf(text, passive=["hinge"])


def ball_and_beam():
    text = urdf(
        link("base"),
        link("beam", 1.0, (0, 0, 0), (0.1,) * 3),
        link("ball", 0.1, (0, 0, 0), (1e-4,) * 3),
        joint("tilt", "base", "beam", axis=Y, effort=5),
        joint("roll", "beam", "ball", "prismatic", axis=X, lower=-1, upper=1),
    )
    return Robot.from_urdf(text, passive=["roll"])


def gantry_crane():
    """Its joints are x, y, two angles of sway, and the length of a rope that hangs from z = 5."""
    ball = collision('<sphere radius="0.3"/>')
    text = urdf(
        link("base"),
        *(
            link(name, mass)
            for name, mass in (("bridge", 200), ("trolley", 50), ("p", 1), ("r", 1))
        ),
        link("load", 100, inertia=(2, 2, 2), extra=ball),
        joint(
            "x", "base", "bridge", "prismatic", (0, 0, 5), axis=X, upper=9, effort=600, velocity=2
        ),
        joint("y", "bridge", "trolley", "prismatic", axis=Y, effort=300, velocity=1),
        joint("pitch", "trolley", "p", axis=Y, lower=-0.6, upper=0.6),
        joint("roll", "p", "r", axis=X, lower=-0.6, upper=0.6),
        joint(
            "rope", "r", "load", "prismatic", axis=DOWN, lower=1, upper=4.5, effort=2e3, velocity=1
        ),
    )
    return Robot.from_urdf(text, passive=["pitch", "roll"])


def heavier(text, factor):
    """A URDF with all masses and inertias multiplied."""
    numbers = r'((?:mass value|i[xyz]{2})=")(.*?)"'
    return re.sub(numbers, lambda found: f'{found[1]}{factor * float(found[2])}"', text)


def assert_motorless(robot, trajectory):
    """It keeps its limits, and its certificate bounds a passive torque that is next to none."""
    assert_safe(robot, trajectory)
    curve, times = executed(trajectory), dense_times(trajectory, 7)
    peaks = abs(robot.inverse_dynamics(*(curve(times, order) for order in range(3)))).max(axis=0)
    stated = np.array(list(trajectory.certificate["passive_torque"].values()))
    assert (peaks[robot.passive] <= stated + 1e-7 * peaks.max()).all()
    assert stated.max() < 1e-3 * peaks[~robot.passive].max()
