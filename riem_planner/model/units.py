"""Writing amounts with their units, and the names of limits and joints, in messages."""

from riem_planner.arrays import Mask
from riem_planner.model.robot import Robot

_UNITS = {
    "position": ("rad", "m"),
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s²", "m/s²"),
    "jerk": ("rad/s³", "m/s³"),
    "effort": ("N·m", "N"),
    "effort_rate": ("N·m/s", "N/s"),
}


def amount(value: float, kind: str, robot: Robot, joint: int) -> str:
    """A joint's position, velocity, effort or other limited quantity."""
    return f"{value:.5g} {_UNITS[kind][not robot.angular[joint]]}"


def limit_name(kind: str, robot: Robot, joint: int) -> str:
    return f"the {kind.replace('_', ' ')} limit of {robot.joint_names[joint]!r}"


def joint_names(robot: Robot, chosen: Mask) -> str:
    return ", ".join(
        repr(name) for name, named in zip(robot.joint_names, chosen, strict=True) if named
    )
