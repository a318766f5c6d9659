"""Following the scene of a running move_group."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from moveit_msgs.msg import PlanningScene
from moveit_msgs.srv import GetPlanningScene
from rclpy.qos import QoSProfile

from riem_planner.errors import PlannerError
from riem_planner.ros.messages import subscribe
from riem_planner.ros.moveit.backlog import Backlog
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.describing import EVERY_PART
from riem_planner.ros.moveit.editing import SceneEditor
from riem_planner.ros.moveit.keeper import SceneKeeper
from riem_planner.ros.planner.goals import Job

_SUBJECT = "scene_topic"
_LOOK_EVERY, _ASK_AGAIN, _GIVE_UP = 0.2, 1.0, 10.0
"""In seconds: between looks at the topic's publisher, between questions, and for an answer."""


class SceneFollower:
    """Takes move_group's whole scene from its service, and then each diff from its topic.

    Until then, after a diff that is refused and once move_group has gone, the node's objects are
    marked as outdated and the whole scene is asked for again.
    """

    def __init__(self, parts: NodeParts, keeper: SceneKeeper) -> None:
        self._parts, self._keeper, node = parts, keeper, parts.node
        self._topic = node.resolve_topic_name(parts.values["scene_topic"])
        service = f"{self._topic.rpartition('/')[0]}/get_planning_scene"
        ours = node.resolve_service_name(parts.name("get_planning_scene"))
        if parts.values["moveit"] and service == ours:
            raise PlannerError(
                f"the move_group of scene_topic already serves {service} and the other names. Set "
                "'moveit_namespace' to serve them elsewhere, or leave 'moveit' off."
            )
        self._client = node.create_client(GetPlanningScene, service)
        self._read = subscribe(node, PlanningScene, self._topic, self._take, QoSProfile(depth=1024))
        self._backlog: Backlog[Any] = Backlog(parts, keeper, self._take_in)
        """Scenes to take in. None stands for the loss of move_group."""
        self._since_asking: list[Any] = []
        self._asking: Any = None
        self._asked_at, self._is_whole = 0.0, False
        self._unheard = (
            f"no scene has come from the move_group at {self._topic} (scene_topic). Check that it "
            f"runs, publishes its scene, and serves {service}."
        )
        keeper.mark(_SUBJECT, self._unheard)
        node.every(_LOOK_EVERY, self._look)

    async def settle(self, job: Job) -> None:
        """Wait for every diff that has reached the node."""
        self._read()
        await self._backlog.settle(job)

    def _look(self) -> None:
        present = self._parts.node.count_publishers(self._topic) > 0
        if self._is_whole and not present:
            self._backlog.add(None)
        waited = time.monotonic() - self._asked_at
        if self._asking is not None and waited > _GIVE_UP:
            self._client.remove_pending_request(self._asking)
            self._asking = None
        due = present and not self._is_whole and self._asking is None and waited > _ASK_AGAIN
        if due and self._client.service_is_ready():
            request = GetPlanningScene.Request()
            request.components.components = EVERY_PART
            self._asking, self._asked_at = self._client.call_async(request), time.monotonic()
            self._since_asking = []
            self._asking.add_done_callback(self._take_answer)

    def _take_answer(self, answer: Any) -> None:
        """Diffs that have overtaken the answer may be newer than it, so they are taken again."""
        if answer is self._asking:
            self._asking, scene = None, answer.result().scene
            scene.is_diff = scene.robot_state.is_diff = False
            for one in (scene, *self._since_asking):
                self._backlog.add(one)

    def _take(self, scene: Any) -> None:
        if self._asking is not None:
            self._since_asking.append(scene)
        self._backlog.add(scene)

    async def _take_in(self, batch: Sequence[Any]) -> None:
        edits: list[Any] = []
        whole = self._is_whole
        for scene in batch:
            if scene is None or not scene.is_diff:
                edits, whole = [], scene is not None
            if whole and not _is_posture_alone(scene):
                edits.append(partial(SceneEditor.take_scene, scene=scene, whole=not scene.is_diff))
        why = None if whole else self._unheard if self._is_whole else self._keeper.gaps[_SUBJECT]
        try:
            if edits:
                await self._keeper.change(edits, following=True)
        except Exception as error:
            why = f"the scene on {self._topic} is refused: {self._keeper.reason(error)}"
            self._parts.node.get_logger().error(why, throttle_duration_sec=5.0)
        self._is_whole = why is None
        self._keeper.mark(_SUBJECT, why)


def _is_posture_alone(scene: Any) -> bool:
    """Whether a diff tells only where the joints are, as most of move_group's do."""
    bare = PlanningScene(name=scene.name, robot_model_name=scene.robot_model_name, is_diff=True)
    bare.robot_state.is_diff, bare.robot_state.joint_state = True, scene.robot_state.joint_state
    return bool(scene == bare)
