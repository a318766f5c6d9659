"""What one of MoveIt's requests starts from: its group, its robot state and its scene."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.warm_up import prepare
from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice
from riem_planner.model.loading.group_tips import group_tips
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.model.robot import Robot
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.codes import Codes, Refusal, refusing
from riem_planner.ros.moveit.editing import SceneEditor, Snapshot
from riem_planner.ros.moveit.keeper import SceneKeeper
from riem_planner.ros.moveit.serving import MoveItJob
from riem_planner.ros.moveit.stance import stated_joints
from riem_planner.ros.planner.asked import Asked
from riem_planner.ros.planner.goals import Job

_KEPT_ROBOTS = 8


@dataclass(frozen=True, eq=False)
class Situation:
    """The robot and the scene as one request has them.

    Attributes:
        robot: it plans the group's joints, and has the others where the state has them.
        joints: those joints, if they are not the node's own.
        snapshot: with the request's own positions and changes to the scene.
        stated, velocities: the joints' values that the request gives itself.
        amend: makes those changes to any objects; None if it has none.
    """

    robot: Robot
    joints: tuple[str, ...] | None
    snapshot: Snapshot
    stated: dict[str, float]
    velocities: dict[str, float]
    amend: Callable[[Objects], Objects] | None

    @property
    def start(self) -> Array:
        """[joint]: the positions of the group's joints."""
        return np.array(list(map(self.snapshot.stance.position, self.robot.joint_names)))

    def asked(self, keywords: dict[str, Any], from_start: bool = True) -> Asked:
        """A request to the node. Without `from_start`, the node chooses where it begins."""
        if from_start:
            speeds = [self.velocities.get(name, 0.0) for name in self.robot.joint_names]
            keywords = {**keywords, "start": self.start.tolist(), "start_velocity": speeds}
        return Asked(keywords, self.stated, (), self.amend, self.joints)

    def scene_keys(self) -> dict[str, Any]:
        """A request's keys for the objects."""
        return self.snapshot.objects.beside(self.robot, {})


class Situations:
    """Reads them.

    Args:
        settlers: each waits until the changes that one source has sent are in the scene.
    """

    def __init__(
        self,
        parts: NodeParts,
        keeper: SceneKeeper,
        settlers: Sequence[Callable[[Job], Awaitable[None]]],
    ) -> None:
        self._parts, self._keeper, self._settlers = parts, keeper, settlers
        self._robots: deque[Robot] = deque(maxlen=_KEPT_ROBOTS)
        """The node forgets a robot that nothing holds, and loading one takes long."""
        self._tips = lru_cache(1)(self._read_tips)

    async def settle(self, job: Job) -> None:
        await self._parts.requests.find_robot(job)
        for settle in self._settlers:
            await settle(job)

    async def snapshot(self, job: MoveItJob, state: Any, diff: Any = None) -> Situation:
        """The situation for the node's own robot as it was loaded, which is enough for poses."""
        parts = self._parts
        await self.settle(job)
        before = self._keeper.snapshot()
        read = partial(stated_joints, robot=before.robot, foreign=before.foreign)
        stated, velocities = read(state)
        if diff is not None:
            stated = read(diff.robot_state)[0] | stated
        if not stated.keys() >= set(before.robot.joint_names):
            await parts.requests.find_states(job)
            before = self._keeper.snapshot()
        if max(map(abs, velocities.values()), default=0.0) <= parts.live.rest_velocity:
            velocities = {}  # what is left is noise

        @lru_cache(1)
        def amended(objects: Objects) -> Snapshot:
            editor = SceneEditor(replace(before, objects=objects))
            with refusing(Codes.FAILURE, "planning_scene_diff"):
                if diff is not None:
                    editor.take_scene(diff, whole=False)
            with refusing(Codes.INVALID_ROBOT_STATE, "the robot state"):
                editor.take_state(state)
                return editor.result()

        after = await parts.waiter.in_thread(partial(amended, before.objects))
        listed = {entry.object.id for entry in state.attached_collision_objects}
        unlisted = sorted(before.objects.carried.keys() & after.objects.carried.keys() - listed)
        if unlisted and state.joint_state.name and not state.is_diff:
            job.notes.append(
                f"the robot state is no diff and does not list {', '.join(unlisted)}, but what "
                "the robot carries is still avoided. To leave one out, list it with REMOVE."
            )
        amend = None if after.objects is before.objects else lambda some: amended(some).objects
        return Situation(before.robot, None, after, stated, velocities, amend)

    async def read(
        self, job: MoveItJob, group: str | None, state: Any, diff: Any = None
    ) -> Situation:
        """The situation for a group. An empty name means the node's joints, and None all."""
        found = await self.snapshot(job, state, diff)
        for name in found.robot.joint_names:
            found.snapshot.stance.position(name)
        joints = _joints_of(found.robot, group)
        load, in_thread = (
            self._parts.live.as_measured(found.stated, joints),
            self._parts.waiter.in_thread,
        )
        with refusing(Codes.INVALID_ROBOT_STATE):
            robot = await in_thread(load)
        if robot not in self._robots:
            await in_thread(partial(prepare, robot))  # its meshes cost a request none of its time
            self._robots.append(robot)
        return replace(found, robot=robot, joints=joints)

    def tip(self, group: str) -> str:
        """The link that a pose is for if it names none."""
        tips = self._tips(self._parts.live.model()).get(group, [])
        if len(tips) != 1:
            raise Refusal(
                f"the group {group!r} does not end in one link, so the request has to name one.",
                Codes.INVALID_LINK_NAME,
            )
        return tips[0]

    def budget(self, allowed: float) -> float:
        """The seconds that a request gets. As in MoveIt, one that states none allows 1 s."""
        if not 0 <= allowed <= math.inf:
            raise PlannerError(f"the time allowed must be 0 or more, not {allowed}.")
        return float(min(max(allowed or 1.0, self._parts.values["least_planning_time"]), 86_400.0))

    def _read_tips(self, robot: Robot) -> dict[str, list[str]]:
        values = self._parts.values
        if not (values["srdf"] or values["moveit_config"]):
            return {}
        srdf = values["srdf"] or MoveItConfig(values["moveit_config"]).srdf()
        return group_tips(srdf, robot.description, values["xacro_args"])


def require_scene(objects: Objects) -> None:
    """Refuse to judge collisions while a part of the scene is not known."""
    if objects.unknown:
        code = Codes.SENSOR_INFO_STALE if objects.blind else Codes.COLLISION_CHECKING_UNAVAILABLE
        raise Refusal(objects.unknown, code)


def _joints_of(robot: Robot, group: str | None) -> tuple[str, ...] | None:
    """A group's joints, less those in the parameter `locked`; None if they are the node's own."""
    semantics, movable = robot.semantics, robot.description.movable
    with refusing(Codes.INVALID_GROUP_NAME):
        if group is None:
            names = [name for name, joint in movable.items() if not joint.mimic]
        elif not group:
            return None
        elif group in semantics.faults:
            raise PlannerError(semantics.faults[group])
        elif not semantics.groups:
            raise PlannerError(
                f"the group {group!r} needs an SRDF: give 'srdf' or 'moveit_config'."
            )
        else:
            names = list(semantics.groups[choice(group, semantics.groups, "group")])
        if group in semantics.mobile:
            raise PlannerError(f"the group {group!r} moves the base, which cannot be planned.")
        if not (joints := tuple(n for n in names if n not in robot.tree.selection.given)):
            raise PlannerError(f"the group {group!r} has no joint that moves and is not locked.")
    return None if set(joints) == set(robot.joint_names) else joints
