"""The node's scene as MoveIt sees it: changes to it, in turn, and those that it lacks."""

import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from riem_planner.collision.clouds.warm_up import warm_up_clouds
from riem_planner.errors import PlannerError
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.editing import Extras, SceneEditor, Snapshot
from riem_planner.ros.moveit.poses import placement_of
from riem_planner.ros.moveit.shapes import Exports
from riem_planner.ros.moveit.stance import Tie
from riem_planner.ros.planner.waiting import DISCOVERY_TIME
from riem_planner.ros.statuses import GoalError, Result

Edit = Callable[[SceneEditor], None]
_LOAD = "what the robot carries"


class SceneKeeper:
    """Makes MoveIt's changes to the node's objects.

    A topic has no answer. So while a change that came on one is missing, the objects are marked as
    outdated: the robot brakes, and plans are refused with the reason.

    Attributes:
        gaps: for each missing change, by what it is about, why it is missing.
    """

    def __init__(self, parts: NodeParts) -> None:
        self._parts, self._exports, self.extras = parts, Exports(), Extras()
        self._static: dict[str, Tie] = {}
        self.gaps: dict[str, str] = {}
        warm_up_clouds()  # an octomap may come in mid-motion
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        parts.node.create_subscription(TFMessage, "/tf_static", self._take_transforms, latched)

    def snapshot(self) -> Snapshot:
        live = self._parts.live
        stale = live.stale_joints()
        positions = {name: q for name, q in live.positions().items() if name not in stale}
        return Snapshot(
            live.model(),
            positions,
            frozenset(live.heard_joints()),
            self._parts.objects(),
            self.extras,
            tuple(self._static.values()),
            self._exports,
        )

    async def await_robot(self) -> None:
        """Wait for the description, however long it takes: a topic's change must not be lost."""
        parts = self._parts
        await parts.waiter.until(lambda: parts.live.robot or parts.node.closing)

    async def change(
        self, edits: Sequence[Edit], following: bool = False, patient: bool = True
    ) -> None:
        """Make all of the edits or none. The caller has the turn at changing the objects.

        The load changes only at rest. With `patient` the robot is braked for that; without, such a
        change is refused while it moves.
        """
        parts = self._parts
        while True:
            before = self.snapshot()
            try:
                after = await parts.waiter.in_thread(_editing(before, edits, following))
            except PlannerError as error:
                if not await self._found_joints(error):
                    raise
                continue
            if after.objects.carried == before.objects.carried or not parts.execution.is_moving:
                break
            if not patient:
                raise GoalError(f"{_LOAD} can change only while it rests.", Result.BUSY)
            self.mark(_LOAD, f"{_LOAD} was changed while it moved. Change it at rest.")
            try:
                await parts.waiter.until(lambda: not parts.execution.is_moving)
            finally:
                self.mark(_LOAD, None)
        self.extras = after.extras
        if after.objects is not before.objects:
            parts.use(replace(after.objects, blind=parts.objects().blind))
            parts.draw(after.robot, after.objects)

    def mark(self, subject: str, why: str | None) -> None:
        """Note why a change is missing, or with None that it no longer is. It needs the turn."""
        if why is None:
            self.gaps.pop(subject, None)
        else:
            self.gaps[subject] = why
        objects, outdated = self._parts.objects(), next(iter(self.gaps.values()), "")
        if outdated != objects.outdated:
            self._parts.use(replace(objects, outdated=outdated))

    def reason(self, error: Exception) -> str:
        """Why a change has failed. The node has to go on even after a fault of its own."""
        if isinstance(error, PlannerError):
            return str(error)
        self._parts.node.get_logger().error(traceback.format_exc())
        return f"{error!r}."

    async def _found_joints(self, error: PlannerError) -> bool:
        """Whether a change failed for want of joint states, which discovery has since brought."""
        live = self._parts.live
        if "joint_states" not in str(error) or not live.stale_joints():
            return False
        return await self._parts.waiter.until(lambda: not live.stale_joints(), DISCOVERY_TIME)

    def _take_transforms(self, message: Any) -> None:
        for one in message.transforms:
            parent, child = (n.removeprefix("/") for n in (one.header.frame_id, one.child_frame_id))
            self._static.pop(child, None)
            with suppress(PlannerError):  # as in tf, its frame is then unknown
                self._static[child] = parent, child, placement_of(one.transform)


def _editing(before: Snapshot, edits: Sequence[Edit], following: bool) -> Callable[[], Snapshot]:
    def edit() -> Snapshot:
        editor = SceneEditor(before, following)
        for one in edits:
            one(editor)
        return editor.result()

    return edit
