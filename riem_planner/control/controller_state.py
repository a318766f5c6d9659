"""What a joint trajectory controller says of itself, and whether a motion may begin from there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.control.playhead import difference
from riem_planner.model.robot import Robot


@dataclass(frozen=True)
class ControllerState:
    """One message of a controller's `controller_state`, with vectors in the planned joints' order.

    Attributes:
        stamp: when the control cycle ran, by the controller's clock.
        time: how far the controller is into its trajectory, in seconds; 0 if it does not say.
        set_point, set_velocities: where its trajectory is at that time, and how fast. The
            velocities are not multiplied by the speed scaling.
        command: the position that it gave the hardware. ros2_control's controller commands the
            set point of one cycle later, even during a pause.
        positions, velocities: what it measures. None stands for what it does not report.
        began: when its trajectory began, by its clock.
    """

    stamp: float
    time: float
    set_point: Array
    set_velocities: Array | None
    command: Array
    positions: Array | None
    velocities: Array | None
    began: float | None = None


def set_point_speeds(states: Sequence[ControllerState]) -> Array:
    """How fast each joint's set point really moves, from two or more states in order of time."""
    first, last = states[0], states[-1]
    return abs(last.set_point - first.set_point) / (last.stamp - first.stamp)


def why_not_start(
    robot: Robot,
    states: Sequence[ControllerState],
    start: Array,
    *,
    start_tolerance: float,
    goal_tolerance: float,
    rest_velocity: float,
) -> str | None:
    """Why the controller's latest states forbid a motion from rest at `start`; None if they agree.

    The arm may rest as far from the set point as `goal_tolerance` allows, so the set point may be
    that much further from the start than the arm.
    """
    names, state = robot.joint_names, states[-1]
    speeds = set_point_speeds(states)
    if speeds.max() > rest_velocity:
        return (
            f"the controller is moving {names[speeds.argmax()]!r} at {speeds.max():.3g} "
            "(rest_velocity). Wait until the robot rests."
        )
    for positions, verb, tolerance in (
        (state.positions, "measures", start_tolerance),
        (state.command, "commands", start_tolerance + goal_tolerance),
    ):
        if positions is None:
            continue
        distances = abs(difference(positions, start, robot.continuous))
        if distances.max() > tolerance:
            joint = distances.argmax()
            return (
                f"the controller {verb} {names[joint]!r} at {positions[joint]:.4g}, which is "
                f"{distances[joint]:.3g} away from the start at {start[joint]:.4g} "
                "(start_tolerance). Check that joint_states is live, and that the arm is free to "
                "follow its controller."
            )
    return None


def whole_turns(robot: Robot, state: ControllerState, start: Array) -> Array:
    """The angle by which the controller counts each continuous joint ahead of `start`.

    A driver may wrap an angle that the controller does not. Without this offset the command would
    jump by whole turns.
    """
    turns = np.round((state.command - start) / math.tau)
    return np.where(robot.continuous, math.tau * turns, 0.0)
