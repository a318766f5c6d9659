"""MoveIt's allowed collision matrix, beside the node's pairs of things that may touch."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from moveit_msgs.msg import AllowedCollisionEntry, AllowedCollisionMatrix

from riem_planner.collision.pairing import listing
from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.request.scene.planning_scene import PlanningScene, read_planning_scene
from riem_planner.request.scene.warnings import wanted_but_skipped

Pairs = frozenset[tuple[str, ...]]


def read_matrix(message: Any, robot: Robot, objects: Objects) -> PlanningScene:
    """A scene with only the matrix's `entries` and `defaults`. They may name things yet to come."""
    stated = {
        "entry_names": list(message.entry_names),
        "entry_values": [list(row.enabled) for row in message.entry_values],
        "default_entry_names": list(message.default_entry_names),
        "default_entry_values": list(message.default_entry_values),
    }
    matrix = read_planning_scene({"allowed_collision_matrix": stated})
    fixed = (pair for pair in objects.fixed.allowed if matrix.entries.get(frozenset(pair)) is False)
    if unchecked := [*wanted_but_skipped(robot, matrix), *sorted(map(" and ".join, fixed))]:
        raise PlannerError(
            "allowed_collision_matrix forbids contacts that are never checked, since the SRDF or "
            f"the fixed scene allows them: {listing(unchecked)}. Change that file instead."
        )
    return matrix


def without_name(matrix: PlanningScene, name: str) -> PlanningScene:
    """The matrix once an object has been removed."""
    entries = {pair: allowed for pair, allowed in matrix.entries.items() if name not in pair}
    return replace(matrix, entries=entries)


def allowed_pairs(
    robot: Robot, names: Collection[str], before: Pairs, old: PlanningScene, new: PlanningScene
) -> Pairs:
    """The node's pairs among the links and these objects, once one matrix has replaced another.

    A pair that the old one did not bring stays, unless the new one forbids it.
    """
    present = {*robot.description.links, *names}
    forbidden = {pair for pair, allowed in new.entries.items() if not allowed}
    pairs = set(map(frozenset, before)) - old.allowed(list(present)) - forbidden
    pairs |= new.allowed(list(present)) - (robot.semantics.skipped_pairs or frozenset())
    return frozenset(tuple(sorted(pair)) for pair in pairs if len(pair) == 2 and pair <= present)


def to_matrix(robot: Robot, objects: Objects, matrix: PlanningScene) -> Any:
    """The message with all that may touch: by the SRDF, the fixed scene and any change since."""
    pairs = {*map(frozenset, objects.allowed | objects.fixed.allowed)}
    pairs |= robot.semantics.skipped_pairs or frozenset()
    shaped = (name for name, link in robot.description.links.items() if link.shapes)
    names = sorted({*shaped, *(name for pair in (*pairs, *matrix.entries) for name in pair)})
    pairs |= matrix.allowed(names)
    rows = ([frozenset((name, other)) in pairs for other in names] for name in names)
    return AllowedCollisionMatrix(
        entry_names=names,
        entry_values=[AllowedCollisionEntry(enabled=row) for row in rows],
        default_entry_names=list(matrix.defaults),
        default_entry_values=list(matrix.defaults.values()),
    )
