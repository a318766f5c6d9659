"""Reading a trajectory of any kind, and putting its joints in the robot's order."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.columns import read_columns
from riem_planner.checking.rounding import rounding_of
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.tables import MAX_TABLE_BYTES, parse_table
from riem_planner.inputs.values import blaming, quote
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.robot import Robot
from riem_planner.results.points import TimedPoints, read_points
from riem_planner.results.trajectory import Trajectory

_LOCK_TOLERANCE = 1e-3
"""How far a joint that is not planned may be from where the request has it, in rad or m."""
_DOCUMENT = re.compile(r"""\bjoint_names["']?\s*:|\A\s*\{""")


class Readout(NamedTuple):
    """A trajectory's points, for the planned joints in their order.

    Attributes:
        errors: shaped like `points.states`: by how much rounding may have changed each.
        time_errors: [point]: the same for the times.
        unread: the columns and joints that the robot has no use for.
    """

    points: TimedPoints
    errors: Array
    time_errors: Array
    unread: list[str]


def read_trajectory(robot: Robot, trajectory: object) -> Readout:
    """Read a file, its parsed content, or a Trajectory."""
    if isinstance(trajectory, Trajectory):
        trajectory = trajectory.to_dict()
    if isinstance(trajectory, Mapping):
        return _of_document(robot, trajectory)
    if not isinstance(trajectory, (str, os.PathLike)):
        raise PlannerError(
            f"the trajectory must be a file's name, a Trajectory, or a mapping with joint_names "
            f"and points, not {quote(trajectory)}."
        )
    path = locate(trajectory)
    with blaming(path):
        text = read_text(path, MAX_TABLE_BYTES)
        suffix = path.suffix.lower()
        if suffix in (".json", ".yaml", ".yml") or (suffix != ".csv" and _DOCUMENT.search(text)):
            return _of_document(robot, parse_yaml(text))
        return _in_order(robot, Readout(*read_columns(robot, parse_table(text))))


def _of_document(robot: Robot, document: object) -> Readout:
    points = read_points(document)
    errors = np.stack([rounding_of(rows) for rows in points.states.transpose(2, 0, 1)], axis=2)
    return _in_order(robot, Readout(points, errors, rounding_of(points.times[:, None])[:, 0], []))


def _in_order(robot: Robot, read: Readout) -> Readout:
    points, names = read.points, read.points.joint_names
    if missing := [name for name in robot.joint_names if name not in names]:
        raise PlannerError(
            f"it has no positions for {', '.join(missing)}. It names {', '.join(names)}. Add them, "
            "or choose the joints in the request, with 'joints' or 'locked'."
        )
    order = [names.index(name) for name in robot.joint_names]
    known = robot.description.movable
    for index, name in enumerate(names):
        if name in known and index not in order:
            _require_as_requested(robot, points, name)
    unread = [*read.unread, *(name for name in names if name not in known)]
    states = points.states[:, order]
    points = replace(points, joint_names=robot.joint_names, states=states, effort=None)
    return Readout(points, read.errors[:, order], read.time_errors, unread)


def _require_as_requested(robot: Robot, points: TimedPoints, name: str) -> None:
    """Refuse a trajectory that moves a joint which the request locks, or which mimics another."""
    selection, positions = robot.tree.selection, points.states[..., 0]
    actual = positions[:, points.joint_names.index(name)]
    if name in selection.locked:
        wanted = np.full(len(actual), selection.locked[name])
        cure = "Add it to the request's 'joints', or give its position in 'locked'."
    else:
        rule = selection.moving[name]
        wanted = rule.multiplier * positions[:, points.joint_names.index(rule.leader)] + rule.offset
        cure = f"It mimics {rule.leader!r}, so leave it out."
    if abs(actual - wanted).max() > _LOCK_TOLERANCE:
        row = abs(actual - wanted).argmax()
        raise PlannerError(
            f"it has {name!r} at {actual[row]:g} at t = {points.times[row]:g} s, where the request "
            f"has it at {wanted[row]:g}. {cure}"
        )
