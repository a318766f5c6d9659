"""move_group's services and topics for its scene."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningScene
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from octomap_msgs.msg import OctomapWithPose
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import QoSProfile
from std_srvs.srv import Empty

from riem_planner.ros.messages import subscribe
from riem_planner.ros.moveit.backlog import Backlog
from riem_planner.ros.moveit.changes import (
    MAP,
    Change,
    Subject,
    of_attached,
    of_object,
    of_scene,
)
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.describing import EVERY_PART, to_scene, to_state
from riem_planner.ros.moveit.editing import SceneEditor
from riem_planner.ros.moveit.keeper import SceneKeeper
from riem_planner.ros.moveit.serving import served
from riem_planner.ros.planner.goals import Job

_QUEUE = QoSProfile(depth=1024)
_SHOW_EVERY = 0.1


class SceneServer:
    """Takes changes from services and topics in order of arrival, and tells what the scene is."""

    def __init__(self, parts: NodeParts, keeper: SceneKeeper) -> None:
        self._parts, self._keeper, node = parts, keeper, parts.node
        self._backlog = Backlog(parts, keeper, self._take_in)
        self._refused: set[Subject] = set()
        self._shown: tuple[Any, ...] = ()
        self._showing = False
        topics = {
            "planning_scene": (PlanningScene, of_scene),
            "collision_object": (CollisionObject, of_object),
            "attached_collision_object": (AttachedCollisionObject, of_attached),
        }
        self._readers = [
            subscribe(node, kind, parts.name(topic), partial(self._take, topic, read), _QUEUE)
            for topic, (kind, read) in topics.items()
        ]
        monitored = parts.name("monitored_planning_scene")
        self._monitored = node.create_publisher(PlanningScene, monitored, 100)
        node.every(_SHOW_EVERY, self._look)
        service = partial(node.create_service, callback_group=ReentrantCallbackGroup())
        service(ApplyPlanningScene, parts.name("apply_planning_scene"), self._serve_apply)
        service(GetPlanningScene, parts.name("get_planning_scene"), self._serve_get)
        service(Empty, parts.name("clear_octomap"), self._serve_clear)

    async def settle(self, job: Job) -> None:
        """Wait for every change that has reached the node, so that a request sees it."""
        for read in self._readers:
            read()
        await self._backlog.settle(job)

    def _take(self, topic: str, read: Callable[[Any], Change], message: Any) -> None:
        self._backlog.add((topic, read(message)))

    async def _take_in(self, batch: Sequence[tuple[str, Change]]) -> None:
        """Each change reads the whole scene again, so those that wait are first tried as one."""
        if len(batch) > 1 and not await self._made([change for _, change in batch]):
            return
        for topic, change in batch:
            if why := await self._made([change]):
                self._refuse(topic, change, why)

    async def _made(self, changes: list[Change], patient: bool = True) -> str:
        """Make all of the changes or none. Gives the reason for none."""
        try:
            await self._keeper.change([change.edit for change in changes], patient=patient)
        except Exception as error:
            return self._keeper.reason(error)
        for change in changes:
            self._forget(change.settles)
        return ""

    def _refuse(self, topic: str, change: Change, why: str) -> None:
        said = f"a message on {topic} was refused: {why}"
        self._parts.node.get_logger().error(said)
        for subject in change.needs:
            self._refused.add(subject)
            cure = subject.cure(self._parts.objects().fixed.objects)
            self._keeper.mark(str(subject), f"{said} Nothing is planned until {cure}.")

    def _forget(self, is_settled: Callable[[Subject], bool]) -> None:
        for subject in list(filter(is_settled, self._refused)):
            self._refused.remove(subject)
            self._keeper.mark(str(subject), None)

    async def _apply(self, change: Change, job: Job) -> str:
        await self._parts.requests.find_robot(job)
        await self.settle(job)
        async with self._parts.changing.take(job.check_cancelled):
            if why := await self._made([change], patient=False):
                self._parts.node.get_logger().error(f"a change to the scene is refused: {why}")
            return why

    async def _serve_apply(self, request: Any, response: Any) -> Any:
        async def work(job: Job) -> None:
            response.success = not await self._apply(of_scene(request.scene), job)

        await served(self._parts, work)
        return response

    async def _serve_clear(self, _request: Any, response: Any) -> Any:
        edit = partial(SceneEditor.take_octomap, message=OctomapWithPose())
        await served(self._parts, partial(self._apply, Change(edit, (), MAP.__eq__)))
        return response

    async def _serve_get(self, request: Any, response: Any) -> Any:
        async def work(job: Job) -> None:
            await self._parts.requests.find_robot(job)
            await self.settle(job)
            wanted = request.components.components or EVERY_PART
            describe = partial(to_scene, self._keeper.snapshot(), wanted)
            response.scene = await self._parts.waiter.in_thread(describe)

        response.scene.is_diff = response.scene.robot_state.is_diff = True  # if there is no robot
        await served(self._parts, work)
        return response

    def _look(self) -> None:
        """Tell RViz of the whole scene if it has changed, or else of where the robot is."""
        parts, listeners = self._parts, self._monitored.get_subscription_count()
        if not listeners or parts.live.robot is None or self._showing:
            self._shown = self._shown if listeners else ()
            return
        snapshot = self._keeper.snapshot()
        objects = snapshot.objects
        shapes = [item for item in objects.standing.values() if item.get("points") is None]
        now = listeners, snapshot.robot, snapshot.extras, shapes, objects.carried, objects.allowed
        if now == self._shown:
            state = to_state(snapshot, attached=False)
            return self._monitored.publish(PlanningScene(is_diff=True, robot_state=state))
        self._shown, self._showing = now, True
        made = parts.waiter.begin(lambda: self._monitored.publish(to_scene(snapshot)))
        made.add_done_callback(lambda _: setattr(self, "_showing", False))
