"""Placing the joints that are not planned where a planning scene's joint state has them."""

from collections.abc import Container

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming, coordinate, suggestion
from riem_planner.model.description import Joint
from riem_planner.model.relocking import relocked
from riem_planner.model.robot import Robot
from riem_planner.model.selection import LOCK_MARGIN
from riem_planner.request.scene.planning_scene import PlanningScene

_SAME = 1e-4
"""Positions that differ by less, in rad or m, do not conflict."""
_AT_REST = 0.05
"""A lower speed, in rad/s or m/s, is taken for a sensor's noise."""


def posed_by_scene(robot: Robot, scene: PlanningScene) -> tuple[Robot, list[str]]:
    """The robot with its unplanned joints where the scene has them, and warnings.

    `locked` comes before the scene, and so do the ROS node's measurements.
    """
    selection = robot.tree.selection
    with blaming(f"{scene.source}: joint_state"):
        stated = _positions(robot, scene, selection.locked)
        held = selection.locked if scene.measured_elsewhere else _held_by_locked(robot)
        free = {name: value for name, value in stated.items() if name not in held}
        moved = _with_mimics(robot, free)
        for name, position in moved.items():
            _check_range(robot.description.joints[name], position)
    cause = "the node's own position" if scene.measured_elsewhere else "'locked'"
    warnings = _strange_names(robot, scene)
    warnings += [
        f"the scene puts joint {name!r} at {position:g}, but {cause} comes first: it stays at "
        f"{selection.locked[name]:g}."
        for name, position in stated.items()
        if name in held and abs(position - selection.locked[name]) > _SAME
    ]
    omitted = [name for name in selection.locked if name not in moved and name not in held]
    if scene.names_joints and omitted:
        places = ", ".join(f"{name!r} at {selection.locked[name]:g}" for name in omitted)
        warnings.append(
            f"the scene's joint_state has no position for some joints that are not planned, so "
            f"they are taken to stand: {places}. Give them there, or in 'locked'."
        )
    posed = relocked(robot, moved)
    warnings += _broken_mimics(posed, free)
    warnings += [
        f"the scene has joint {name!r} moving at {speed:g}, but it is not planned and is taken "
        "to stand still."
        for name, speed in scene.velocities.items()
        if name in selection.locked and isinstance(speed, (int, float)) and abs(speed) > _AT_REST
    ]
    return posed, warnings


def planned_positions(robot: Robot, scene: PlanningScene, start: Array) -> Array:
    """Where the scene has the planned joints. Those that it does not name are as at the start."""
    starts = dict(zip(robot.joint_names, start, strict=True))
    with blaming("joint_state"):
        return np.array(list((starts | _positions(robot, scene, starts)).values()))


def _positions(robot: Robot, scene: PlanningScene, wanted: Container[str]) -> dict[str, float]:
    """The positions of the wanted joints. The others may hold anything, even NaN."""
    joints = robot.description.joints
    return {
        name: coordinate(value, f"joint {name!r}", angular=joints[name].angular)
        for name, value in scene.positions.items()
        if name in wanted
    }


def _leader(joint: Joint) -> str:
    return joint.name if joint.mimic is None else joint.mimic.leader


def _held_by_locked(robot: Robot) -> set[str]:
    """The joints that `locked` names, and those tied to them by <mimic>."""
    selection, joints = robot.tree.selection, robot.description.joints
    leaders = {_leader(joints[name]) for name in selection.given}
    return {name for name in selection.locked if _leader(joints[name]) in leaders}


def _with_mimics(robot: Robot, stated: dict[str, float]) -> dict[str, float]:
    """These positions, and those that they imply for leaders and followers that have none."""
    joints, locked = robot.description.joints, robot.tree.selection.locked
    positions = dict(stated)
    for name, position in stated.items():
        if (mimic := joints[name].mimic) and mimic.multiplier and mimic.leader in locked:
            positions.setdefault(mimic.leader, (position - mimic.offset) / mimic.multiplier)
    for name in locked:
        if (mimic := joints[name].mimic) and mimic.leader in positions:
            positions.setdefault(name, mimic.multiplier * positions[mimic.leader] + mimic.offset)
    return positions


def _check_range(joint: Joint, position: float) -> None:
    has_range = joint.mimic is None and not joint.lower == joint.upper == 0
    if has_range and not joint.lower - LOCK_MARGIN <= position <= joint.upper + LOCK_MARGIN:
        raise PlannerError(
            f"joint {joint.name!r} is at {position:g}, outside its range [{joint.lower:g}, "
            f"{joint.upper:g}]. Give radians or metres, or give its position in 'locked'."
        )


def _broken_mimics(robot: Robot, stated: dict[str, float]) -> list[str]:
    warnings = []
    for name, position in stated.items():
        if mimic := robot.description.joints[name].mimic:
            leader = robot.tree.selection.locked.get(mimic.leader, 0.0)
            if abs(position - (follows := mimic.multiplier * leader + mimic.offset)) > LOCK_MARGIN:
                warnings.append(
                    f"joint {name!r} is at the scene's {position:g}, although mimicking "
                    f"{mimic.leader!r} would put it at {follows:g}."
                )
    return warnings


def _strange_names(robot: Robot, scene: PlanningScene) -> list[str]:
    """Warnings about positions of joints that the robot lacks, or cannot move."""
    warnings, description = [], robot.description
    for name, position in scene.positions.items():
        if name not in description.joints:
            warnings.append(
                f"the scene gives a position for the joint {name!r}, which the URDF lacks. "
                + suggestion(name, description.movable)
            )
        elif name not in description.movable and position != 0:
            warnings.append(f"the scene's position of {name!r} is not used: that joint is fixed.")
    return warnings
