"""The folds of an arm: where its shoulder, its elbow or its wrist flips to the other branch.

Each is a formula of the posture, of size 1 or so, whose sign tells the branch. They are found from
the joints' axes. On the usual six-axis arms, their product is the Jacobian's determinant.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree
from riem_planner.signals.measured import Measurements
from riem_planner.signals.state import State, cross

ON_A_FOLD = 2e-3
"""A posture whose formula is smaller than this is on neither branch."""
_ALIGNED = 1e-2
"""In rad or m: URDFs round their angles, and calibrated ones are a little askew."""


class Fold(NamedTuple):
    """A part of the arm that can flip, such as "elbow ('joint_3')", and the formula of its side."""

    name: str
    formula: Callable[[State], Any]


class _Axis(NamedTuple):
    """A joint's axis: in the frame of its link, and as a line in the root frame at q = 0."""

    joint: str
    link: str
    local: Array
    origin: Array
    direction: Array

    def along(self, state: State) -> Any:
        return state.frame(self.link).direction(self.local)

    def is_parallel(self, other: "_Axis") -> bool:
        return bool(np.linalg.norm(np.cross(self.direction, other.direction)) < _ALIGNED)

    def distance(self, point: Array) -> float:
        return float(np.linalg.norm(np.cross(self.direction, point - self.origin)))


class _Spot(NamedTuple):
    """A point: in some frame, and in the root frame at q = 0."""

    frame: str
    local: Array
    place: Array

    def at(self, state: State) -> Any:
        return state.frame(self.frame).point(self.local)


_FOLDS: WeakKeyDictionary[Tree, tuple[Fold, ...]] = WeakKeyDictionary()


def folds_of(robot: Robot) -> tuple[Fold, ...]:
    """The folds of each of a robot's arms. They are found once."""
    if robot.tree not in _FOLDS:
        _FOLDS[robot.tree] = tuple(fold for arm in _arms(robot) for fold in _folds(robot, arm))
    return _FOLDS[robot.tree]


def sides(robot: Robot, postures: Array) -> Array:
    """[row, fold]: 1 or −1 for each posture's branch, and 0 where it is on the fold."""
    if not (folds := folds_of(robot)):
        return np.zeros((len(postures), 0))
    values = Measurements(robot, postures).evaluate(lambda at: [one.formula(at) for one in folds])
    return np.asarray(np.sign(values) * (abs(values) > ON_A_FOLD))


def _arms(robot: Robot) -> list[list[_Axis]]:
    """The planned joints that turn, in runs from one fork of the tree to the next."""
    model, zero = robot.model, np.zeros(len(robot.angular))
    turning = [name for name in robot.tree.selection.moving if name in robot.joint_names]
    joints = [robot.description.joints[name] for name in turning]
    bodies = {robot.tree.body_of(joint.child): joint for joint in joints if joint.angular}
    above = {
        body: next((b for b in list(model.supports[body])[-2::-1] if b in bodies), 0)
        for body in bodies
    }
    arms: dict[int, list[_Axis]] = {}  # by their last bodies
    for body, joint in bodies.items():
        pose = robot.frame_pose(zero, joint.child)
        line = pose.translation.copy(), pose.rotation @ joint.axis
        only_child = list(above.values()).count(above[body]) == 1
        earlier = arms.pop(above[body], []) if only_child else []
        arms[body] = [*earlier, _Axis(joint.name, joint.child, joint.axis, *line)]
    return list(arms.values())


def _folds(robot: Robot, arm: list[_Axis]) -> Iterator[Fold]:
    if len(arm) >= 7 and not any(a.is_parallel(b) for a, b in pairwise(arm[-7:])):
        # Such an arm swivels from one side of its shoulder to the other with no flip.
        yield Fold(f"elbow ({arm[-4].joint!r})", partial(_bend, arm[-5:-2]))
        yield Fold(f"wrist ({arm[-2].joint!r})", partial(_bend, arm[-3:]))
        return
    arm = arm[-6:]
    has_wrist = len(arm) == 6 and not any(a.is_parallel(b) for a, b in pairwise(arm[3:]))
    for index, (upper, lower) in enumerate(pairwise(arm[:3])):
        end = _end_of_forearm(robot, arm[index + 1 :])
        lengths = upper.distance(lower.origin), lower.distance(end.place)
        if upper.is_parallel(lower) and min(lengths) > _ALIGNED:
            if index and not arm[0].is_parallel(upper):
                centre = _nearest(arm[4], arm[5]) if has_wrist else end
                formula = partial(_lean, arm[0], upper, centre, sum(lengths))
                yield Fold(f"shoulder ({arm[0].joint!r})", formula)
            formula = partial(_knee, upper, lower, end, lengths[0] * lengths[1])
            yield Fold(f"elbow ({lower.joint!r})", formula)
            break
    if has_wrist:
        yield Fold(f"wrist ({arm[4].joint!r})", partial(_bend, arm[3:]))


def _end_of_forearm(robot: Robot, axes: list[_Axis]) -> _Spot:
    """For the axes from the elbow on: the wrist's centre, or else the outermost frame."""
    elbow, *later = axes
    if len(later) > 1 and not (later[0].is_parallel(elbow) or later[0].is_parallel(later[1])):
        return _nearest(later[0], later[1])
    if later:
        return _Spot(later[0].link, np.zeros(3), later[0].origin)
    zero, body = np.zeros(len(robot.angular)), robot.tree.body_of(elbow.link)
    names = (name for name in robot.tree.frames if robot.tree.body_of(name) == body)
    points = (_Spot(name, np.zeros(3), robot.frame_pose(zero, name).translation) for name in names)
    return max(points, key=lambda point: elbow.distance(point.place))


def _nearest(axis: _Axis, other: _Axis) -> _Spot:
    """The point of an axis that is nearest to the next one."""
    directions = np.column_stack([axis.direction, -other.direction])
    along = np.linalg.lstsq(directions, other.origin - axis.origin, rcond=None)[0][0]
    return _Spot(axis.link, along * axis.local, axis.origin + along * axis.direction)


def _bend(axes: list[_Axis], state: State) -> Any:
    """The sine of the angle between two axes, about the joint between them."""
    before, joint, after = axes
    return joint.along(state) @ cross(before.along(state), after.along(state))


def _knee(upper: _Axis, lower: _Axis, end: _Spot, size: float, state: State) -> Any:
    """The sine of the angle between the upper arm and the forearm."""
    shoulder, elbow = (state.frame(axis.link).position for axis in (upper, lower))
    return lower.along(state) @ cross(elbow - shoulder, end.at(state) - elbow) / size


def _lean(base: _Axis, upper: _Axis, centre: _Spot, reach: float, state: State) -> Any:
    """How far the wrist is in front of the first axis, as a share of the reach."""
    forward = cross(base.along(state), upper.along(state))
    return (centre.at(state) - state.frame(base.link).position) @ forward / reach
