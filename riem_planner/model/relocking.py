"""Moving a robot's locked joints, which are those that are not planned."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

from riem_planner.model.description import Description
from riem_planner.model.robot import Robot
from riem_planner.model.selection import Selection
from riem_planner.model.tree import Tree

_KEPT_TREES = 8
_Locks = tuple[tuple[str, float], ...]
_BUILDERS: WeakKeyDictionary[Tree, Callable[[_Locks], Tree]] = WeakKeyDictionary()
"""The latest trees made from each tree. They are reused, since their shapes are slow to prepare."""


def relocked(robot: Robot, positions: Mapping[str, float]) -> Robot:
    """Copy a robot with some of its locked joints at other positions. It keeps its payloads."""
    selection = robot.tree.selection
    locks = {**selection.locked, **positions}
    if locks == selection.locked:
        return robot
    builder = lru_cache(_KEPT_TREES)(partial(_build, robot.description, selection))
    tree = _BUILDERS.setdefault(robot.tree, builder)(tuple(locks.items()))
    model = tree.model.copy()
    for load in robot.payloads:
        frame = model.frames[tree.frames[load.name]]
        model.appendBodyToJoint(frame.parentJoint, load.inertia, frame.placement)
    return replace(robot, tree=tree, model=model)


def _build(description: Description, selection: Selection, locks: _Locks) -> Tree:
    return Tree(description, replace(selection, locked=dict(locks)))
