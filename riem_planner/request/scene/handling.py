"""Picking and placing: how the load and the scene change from one step of a job to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.pairing import DEEPEST_GRIP
from riem_planner.collision.pairs import checked_pairs
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.supports import stand_ins
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import suggestion
from riem_planner.model.robot import Robot
from riem_planner.request.scene.reading import PoseOf, SceneReader, attached_name

_NEAR, _HANDS_LENGTH = 0.05, 0.5
"""Metres by which a picked object may be from the hand's shapes, or from a hand that has none."""

Pairs = frozenset[frozenset[str]]


@dataclass(frozen=True)
class Touches:
    """The links that touch an object where it is picked or placed, as pairs of names.

    Attributes:
        resting: those that only meet its surface. They are still kept from sinking into it.
        deep: the others, such as fingers that are modelled as shut.
    """

    resting: Pairs = frozenset()
    deep: Pairs = frozenset()

    def __or__(self, other: "Touches") -> "Touches":
        return Touches(self.resting | other.resting, self.deep | other.deep)


@dataclass(frozen=True, eq=False)
class Cell:
    """The robot with its load and the objects where they are, between two picks or places."""

    _reader: SceneReader
    _scenes: dict[tuple[float, object, Touches], Scene] = field(default_factory=dict)

    @property
    def robot(self) -> Robot:
        """The robot with what it carries."""
        return self._reader.robot

    @property
    def warnings(self) -> list[str]:
        """About the pick or the place that led here."""
        return self._reader.warnings

    @property
    def newest(self) -> str:
        """The name of the object that was picked last."""
        return next(reversed(self._reader.grips))

    def scene(self, clearance: float | None, touches: Touches | None = None) -> Scene:
        """The scene of one step. Steps that are alike get the same one, and so share a world."""
        own = (
            self._own if clearance is None else replace(self._own, clearance=clearance, paddings=())
        )
        key = own.clearance, own.paddings, touches or Touches()
        if key not in self._scenes:
            allowed = own.allowed | key[2].resting | key[2].deep
            grips = key[2].resting - own.allowed
            self._scenes[key] = replace(own, allowed=allowed, grips=grips)
        return self._scenes[key]

    def picked(self, entry: Mapping[str, Any], pose_of: PoseOf, by_shapes: bool = False) -> "Cell":
        """The cell after an object is gripped where it stands. `entry` is as in `attached`.

        `by_shapes` measures the hand's gap to the object by the robot's shapes, which loads them.
        """
        name, reader = attached_name(entry), self._reader.copy()
        if name in reader.grips:
            raise PlannerError(f"the arm already holds {name!r}. Place it first.")
        shapes = any(entry["object"].get(key) for key in ("primitives", "meshes"))
        if name not in reader.objects and not shapes:
            raise PlannerError(
                f"there is no object {name!r}. {suggestion(name, list(reader.objects))} Put it in "
                "the scene, or give its shapes here."
            )
        reader.attach(entry, None, pose_of)
        link, solids = reader.grips[name].links[0], reader.objects[name]
        if not solids[0].body:
            raise PlannerError(f"no planned joint moves {link!r}. Name the link that grips.")
        holder = reader.robot.model.frames[reader.robot.frame_id(link)].placement
        if shapes and reader.has_clouds:  # their place is known only now
            body = pose_of(link) * holder.inverse()
            reader.take_out([(solid, body * solid.placement) for solid in solids])
        tip = reader.robot.model.frames[reader.robot.frame_id(entry["link_name"])].placement
        parts = checked_pairs(self.robot).solids if by_shapes else ()
        hand = [part for part in parts if part.link in reader.grips[name].links]
        if gap := _shortfall(self.robot, hand, solids, tip.translation):
            reader.warnings.append(
                f"{name!r} is at least {gap:.2g} m from {link!r} when it is picked, and is carried "
                "at that distance. Check its id and the step's goal."
            )
        return Cell(reader)

    def placed(self, name: str, pose_of: PoseOf) -> "Cell":
        """The cell after a carried object is let go where it is."""
        reader = self._reader.copy()
        if name not in reader.grips:
            held = ", ".join(map(repr, reader.grips)) or "nothing"
            raise PlannerError(f"the arm does not hold {name!r}: it holds {held}. Pick it first.")
        reader.detach(name, pose_of)
        return Cell(reader)

    def touches(self, name: str) -> Touches:
        """Of the links that may touch a carried object, those that do."""
        links, solids = self._reader.grips[name].links, self._reader.objects[name]
        anywhere = Posture(self.robot.tree, self.robot.offset)
        resting, deep = set[frozenset[str]](), set[frozenset[str]]()
        for part in (one for one in checked_pairs(self.robot).solids if one.link in links):
            pair = frozenset((part.link, name))
            for solid in solids:
                if part.body != solid.body:  # a finger that moves may be anywhere
                    deep.add(pair)
                elif anywhere.distance(part, solid) <= 2 * CONTACT or anywhere.nested(part, solid):
                    shallow = stand_ins(part, solid, [anywhere], DEEPEST_GRIP) is not None
                    (resting if shallow else deep).add(pair)
        return Touches(frozenset(resting - deep), frozenset(deep))

    def any_touches(self, entry: Mapping[str, Any]) -> Touches:
        """All the links that may touch an object once it is picked, whatever the grasp."""
        posture = np.zeros(len(self.robot.joint_names))
        anywhere = self.picked(entry, partial(self.robot.frame_pose, posture))
        links = anywhere._reader.grips[name := anywhere.newest].links
        return Touches(deep=frozenset(frozenset((link, name)) for link in links))

    @cached_property
    def _own(self) -> Scene:
        return self._reader.scene()


def _shortfall(robot: Robot, hand: Sequence[Solid], held: Sequence[Solid], origin: Array) -> float:
    """How far the hand's shapes are from an object, or 0 if they may well reach it.

    `origin` is that of the link that holds it, which may be a frame at a gripper's tip.
    """
    gap = min(float(np.linalg.norm(solid.ball[0] - origin)) - solid.ball[1] for solid in held)
    if not hand or any(part.body != held[0].body for part in hand):  # a finger may be anywhere
        return gap if gap > _HANDS_LENGTH else 0.0
    anywhere = Posture(robot.tree, robot.offset)
    gap = min(gap, *(anywhere.distance(part, solid) for part in hand for solid in held))
    return gap if gap > _NEAR else 0.0
