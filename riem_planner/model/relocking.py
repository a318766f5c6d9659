"""Copies of a robot with another tree: with its locked joints moved, or with more frames."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

from riem_planner.model.description import Description, NamedFrame
from riem_planner.model.frames import read_frames
from riem_planner.model.robot import Robot
from riem_planner.model.selection import Selection
from riem_planner.model.tree import Tree

_KEPT_TREES = 8
_Locks = tuple[tuple[str, float], ...]
_BUILDERS: WeakKeyDictionary[Tree, Callable[[_Locks], Tree]] = WeakKeyDictionary()
"""The latest trees made from each tree. They are reused, since their shapes are slow to prepare."""
_FRAMED: WeakKeyDictionary[Tree, dict[Hashable, Tree]] = WeakKeyDictionary()


def relocked(robot: Robot, positions: Mapping[str, float]) -> Robot:
    """Copy a robot with some of its locked joints at other positions. It keeps its payloads."""
    selection = robot.tree.selection
    locks = {**selection.locked, **positions}
    if locks == selection.locked:
        return robot
    builder = lru_cache(_KEPT_TREES)(partial(_build, robot.description, selection))
    return _on_tree(robot, _BUILDERS.setdefault(robot.tree, builder)(tuple(locks.items())))


def with_frames(robot: Robot, given: Mapping[str, object], degrees: bool) -> Robot:
    """Copy a robot with the frames of a request's `frames` added. It keeps its payloads."""
    if not given:
        return robot
    return with_placed_frames(robot, read_frames(robot.description, given, degrees))


def with_placed_frames(robot: Robot, frames: dict[str, NamedFrame]) -> Robot:
    """Copy a robot with these as all of its named frames. It keeps its payloads."""
    key = tuple((n, one.link, one.placement.homogeneous.tobytes()) for n, one in frames.items())
    known = _FRAMED.setdefault(robot.tree, {})
    if (tree := known.get(key)) is None:
        if len(known) >= _KEPT_TREES:
            known.clear()
        tree = known[key] = Tree(replace(robot.description, frames=frames), robot.tree.selection)
    return _on_tree(robot, tree)


def _on_tree(robot: Robot, tree: Tree) -> Robot:
    model = tree.model.copy()
    for load in robot.payloads:
        frame = model.frames[tree.frames[load.name]]
        model.appendBodyToJoint(frame.parentJoint, load.inertia, frame.placement)
    return replace(robot, tree=tree, model=model)


def _build(description: Description, selection: Selection, locks: _Locks) -> Tree:
    return Tree(description, replace(selection, locked=dict(locks)))
