"""Reading MoveIt's Constraints message into conditions on a posture."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pinocchio as pin
from scipy.spatial import ConvexHull, QhullError
from shape_msgs.msg import SolidPrimitive

from riem_planner.errors import PlannerError
from riem_planner.goals.goal import TOLERANCE
from riem_planner.inputs.values import choice, number, numbers
from riem_planner.model.description import NamedFrame
from riem_planner.model.robot import Robot
from riem_planner.ros.moveit.codes import Codes, Refusal, refusing
from riem_planner.ros.moveit.conditions import (
    JointRange,
    Placed,
    PointInside,
    PostureCondition,
    TurnWithin,
)
from riem_planner.ros.moveit.poses import placement_of, rotation_of, vector_of
from riem_planner.ros.moveit.stance import Stance

MOST_ALTERNATIVES = 5000
MOST_FACES = 200
_WIDEST = 1e4
"""In m or rad. A wider tolerance, up to infinity, counts as this."""
_SHAPES = {
    SolidPrimitive.BOX: ("box", (0.5, 0.5, 0.5)),
    SolidPrimitive.SPHERE: ("sphere", (1.0,)),
    SolidPrimitive.CYLINDER: ("cylinder", (0.5, 1.0)),
}
"""Their kinds, and the factors from their dimensions to `PointInside.sizes`."""


def is_blank(message: Any) -> bool:
    """Whether a Constraints message asks nothing."""
    kinds = ("joint", "position", "orientation", "visibility")
    return not any(getattr(message, f"{kind}_constraints") for kind in kinds)


class ConstraintReader:
    """Reads constraints for the joints of `robot`, which starts as `stance` has it.

    Attributes:
        used_start: whether a target was given in a frame that the planned joints move together
            with its link. Such a frame counts where it is at the start.
        notes: about how a constraint was read.
    """

    def __init__(self, robot: Robot, stance: Stance) -> None:
        self._robot, self._stance = robot, stance
        self._start = Placed(stance.pose, stance.position)
        self.used_start = False
        self.notes: list[str] = []

    def each(self, message: Any) -> Iterator[list[PostureCondition]]:
        """For each constraint in its order, the conditions of which one has to hold."""
        if message.visibility_constraints:
            raise PlannerError("visibility constraints are not supported. Remove them.")
        for joint in message.joint_constraints:
            yield [self._joint(joint)]
        for position in message.position_constraints:
            yield list(self._positions(position))
        for orientation in message.orientation_constraints:
            yield [self._orientation(orientation)]

    def alternatives(self, message: Any) -> list[list[PostureCondition]]:
        """The lists of conditions of which one has to hold in whole.

        A constraint on something that the planned joints do not move has to hold already.
        """
        options = []
        for conditions in self.each(message):
            if self._is_moved(conditions[0]):
                options.append(conditions)
            elif (excess := self.distance(conditions)) > 0:
                raise PlannerError(
                    f"{conditions[0].subject} is {excess:.4g} beyond its tolerance, and the "
                    "group's joints do not move it. Choose another group."
                )
        if math.prod(map(len, options)) > MOST_ALTERNATIVES:
            raise PlannerError(f"its regions make more than {MOST_ALTERNATIVES} alternatives.")
        return [_merged(chosen) for chosen in itertools.product(*options)]

    def along_path(self, message: Any) -> list[PostureCondition]:
        """The conditions of path constraints."""
        conditions, *others = self.alternatives(message)
        if others:
            raise PlannerError("a region may have only one shape here. Give one, or a convex mesh.")
        for one in conditions:
            sizes = one.half if isinstance(one, JointRange) else getattr(one, "tolerances", 1.0)
            if isinstance(one, PointInside) and one.kind != "hull":
                sizes = one.sizes
            if np.min(sizes) < TOLERANCE:
                raise PlannerError(f"{one.subject} has a tolerance of 0. Give it a narrow range.")
        return conditions

    def as_the_start_has_it(self, condition: PostureCondition) -> PostureCondition:
        """A condition on the path, with a rotation vector's axes as its client must have meant.

        They are the header's since MoveIt 2.12, and were the target's before. Clients of both
        kinds exist. The older reading is taken only where the start rules the newer one out.
        """
        if not isinstance(condition, TurnWithin) or condition.axes is None:
            return condition
        older = replace(condition, axes=np.eye(3))
        if not self.distance([condition]) or self.distance([older]):
            return condition
        self.notes.append(
            f"the start is outside the tolerances on {condition.subject} along the header's axes, "
            "so they are taken along the target's own, as MoveIt did before 2.12."
        )
        return older

    def distance(self, conditions: Sequence[PostureCondition]) -> float:
        """By how much the start misses the nearest of some conditions, in m or rad; or 0."""
        excess = min(one.excess(self._start) for one in conditions)
        return excess if excess > TOLERANCE else 0.0

    def link(self, name: str) -> NamedFrame:
        """A constraint's `link_name`, which may also be a carried object or its subframe."""
        try:
            if name:
                return self._stance.find(name)
        except Refusal as error:
            raise Refusal(f"link_name: {error}", Codes.INVALID_LINK_NAME) from None
        raise Refusal("a constraint needs a link_name.", Codes.INVALID_LINK_NAME)

    def _is_moved(self, condition: PostureCondition) -> bool:
        if isinstance(condition, JointRange):
            return condition.joint in self._robot.joint_names
        return bool(self._robot.tree.body_of(condition.frame.link) or condition.target.link)

    def _target(self, header: Any, frame: NamedFrame, placement: pin.SE3) -> NamedFrame:
        base, body_of = self._stance.find(header.frame_id), self._robot.tree.body_of
        if body_of(base.link) not in (0, body_of(frame.link)):
            return NamedFrame(base.link, base.placement * placement)
        self.used_start |= bool(body_of(base.link))
        return NamedFrame("", self._stance.pose(base) * placement)

    def _joint(self, message: Any) -> JointRange:
        movable = self._robot.description.movable
        joint = movable[choice(message.joint_name, movable, "joint")]
        position = number(message.position, f"the position of {joint.name!r}")
        below, above = _tolerances(message.tolerance_below, message.tolerance_above)
        middle, half = position + (above - below) / 2, (above + below) / 2
        if (mimic := joint.mimic) and mimic.multiplier:
            joint = movable[mimic.leader]
            middle, half = (middle - mimic.offset) / mimic.multiplier, half / abs(mimic.multiplier)
        return JointRange(joint.name, middle, half, joint.kind == "continuous")

    def _positions(self, message: Any) -> Iterator[PointInside]:
        link, region = self.link(message.link_name), message.constraint_region
        offset = pin.SE3(np.eye(3), vector_of(message.target_point_offset, "target_point_offset"))
        frame = NamedFrame(link.link, link.placement * offset)
        shapes, poses = region.primitives, region.primitive_poses
        if len(shapes) != len(poses) or len(region.meshes) != len(region.mesh_poses):
            raise PlannerError("a constraint_region needs one pose for each of its shapes.")
        if not (shapes or region.meshes):
            raise PlannerError("a constraint_region needs a shape, such as a small sphere.")
        sizes = [*map(_primitive, shapes), *map(_hull, region.meshes)]
        for size, pose in zip(sizes, [*poses, *region.mesh_poses], strict=True):
            target = self._target(message.header, frame, placement_of(pose))
            yield PointInside(message.link_name, frame, target, *size)

    def _orientation(self, message: Any) -> TurnWithin:
        if message.parameterization not in (message.XYZ_EULER_ANGLES, message.ROTATION_VECTOR):
            raise PlannerError(f"the parameterization {message.parameterization} is unknown.")
        frame, rotation = self.link(message.link_name), rotation_of(message.orientation)
        target = self._target(message.header, frame, pin.SE3(rotation, np.zeros(3)))
        given = (abs(getattr(message, f"absolute_{axis}_axis_tolerance")) for axis in "xyz")
        axes = rotation if message.parameterization == message.ROTATION_VECTOR else None
        return TurnWithin(message.link_name, frame, target, np.array(_tolerances(*given)), axes)


def _tolerances(*values: float) -> list[float]:
    if not all(value >= 0 for value in values):
        raise PlannerError(f"tolerances and dimensions must be 0 or more, not {list(values)}.")
    return [min(value, _WIDEST) for value in values]


def _primitive(shape: Any) -> tuple[str, Any]:
    if shape.type not in _SHAPES:
        raise PlannerError("a constraint_region may have boxes, spheres, cylinders and meshes.")
    kind, factors = _SHAPES[shape.type]
    sizes = numbers(_tolerances(*shape.dimensions), f"a {kind}'s dimensions", len(factors))
    return kind, sizes * factors


def _hull(mesh: Any) -> tuple[str, Any]:
    """As in MoveIt, a mesh stands for its convex hull."""
    with refusing(Codes.INVALID_GOAL_CONSTRAINTS, "a constraint_region's mesh"):
        try:
            hull = ConvexHull([vector_of(vertex, "a vertex") for vertex in mesh.vertices])
        except (QhullError, ValueError, IndexError):
            raise PlannerError("it encloses no volume.") from None
        if len(faces := np.unique(hull.equations.round(9), axis=0)) > MOST_FACES:
            raise PlannerError(f"its convex hull has more than {MOST_FACES} faces.")
    return "hull", faces


def _merged(conditions: Sequence[PostureCondition]) -> list[PostureCondition]:
    """With one range for each joint. A group's goal names a mimic joint beside its leader."""
    ranges: dict[str, JointRange] = {}
    for one in conditions:
        if isinstance(one, JointRange):
            old = ranges.setdefault(one.joint, one)
            gap = one.middle - old.middle
            gap = math.remainder(gap, math.tau) if one.continuous else gap
            low, high = max(-old.half, gap - one.half), min(old.half, gap + one.half)
            if low > high + TOLERANCE:
                raise PlannerError(f"its constraints on {one.subject} contradict each other.")
            middle, half = old.middle + (low + high) / 2, max(high - low, 0.0) / 2
            ranges[one.joint] = replace(old, middle=middle, half=half)
    return [*ranges.values(), *(one for one in conditions if not isinstance(one, JointRange))]
