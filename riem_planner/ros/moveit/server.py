"""move_group's names, and who serves each."""

from functools import partial
from typing import Any

from moveit_msgs import srv
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import DisplayTrajectory, PlannerInterfaceDescription
from rclpy.callback_groups import ReentrantCallbackGroup
from std_msgs.msg import String

from riem_planner.ros.moveit.cartesian import CartesianPaths
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.codes import SOURCE
from riem_planner.ros.moveit.following import SceneFollower
from riem_planner.ros.moveit.keeper import SceneKeeper
from riem_planner.ros.moveit.motion_request import COMMANDS, DEFAULT, FASTEST, PILZ
from riem_planner.ros.moveit.motions import Motions
from riem_planner.ros.moveit.postures import PostureServices
from riem_planner.ros.moveit.scene_server import SceneServer
from riem_planner.ros.moveit.situation import Situations


class MoveGroupServer:
    """Follows a move_group's scene, serves move_group's names, or both."""

    def __init__(self, parts: NodeParts) -> None:
        self._parts, node, keeper = parts, parts.node, SceneKeeper(parts)
        settlers = [SceneFollower(parts, keeper).settle] if parts.values["scene_topic"] else []
        if not parts.values["moveit"]:
            return
        situations = Situations(parts, keeper, [*settlers, SceneServer(parts, keeper).settle])
        display = node.create_publisher(DisplayTrajectory, parts.name("display_planned_path"), 10)
        motions = Motions(parts, keeper, situations, display.publish)
        postures, paths = (
            PostureServices(parts, situations),
            CartesianPaths(parts, situations, motions),
        )
        node.create_subscription(String, parts.name("trajectory_execution_event"), self._take, 10)
        service = partial(node.create_service, callback_group=ReentrantCallbackGroup())
        for name, kind, serve in (
            ("plan_kinematic_path", srv.GetMotionPlan, motions.serve_plan),
            ("compute_cartesian_path", srv.GetCartesianPath, paths.serve),
            ("compute_ik", srv.GetPositionIK, postures.serve_ik),
            ("compute_fk", srv.GetPositionFK, postures.serve_fk),
            ("check_state_validity", srv.GetStateValidity, postures.serve_validity),
            ("query_planner_interface", srv.QueryPlannerInterfaces, _serve_interfaces),
            ("get_planner_params", srv.GetPlannerParams, lambda _, response: response),
            ("set_planner_params", srv.SetPlannerParams, self._serve_settings),
        ):
            service(kind, parts.name(name), serve)
        self._actions = (
            parts.action(
                ExecuteTrajectory, parts.name("execute_trajectory"), motions.serve_execute
            ),
            parts.action(MoveGroup, parts.name("move_action"), motions.serve_move),
        )

    def _take(self, event: Any) -> None:
        """A stop ends every goal that moves the robot or is about to, of any action."""
        if event.data != "stop":
            why = f"trajectory_execution_event: {event.data[:40]!r} is unknown. Only 'stop' is."
            self._parts.node.get_logger().error(why)
            return
        for job in self._parts.requests.movers:
            job.stop("a stop came on trajectory_execution_event")
        self._parts.waiter.wake()

    def _serve_settings(self, request: Any, response: Any) -> Any:
        if keys := ", ".join(request.params.keys):
            why = f"set_planner_params is refused: {SOURCE} has no parameters such as {keys[:200]}."
            self._parts.node.get_logger().error(why)
        return response


def _serve_interfaces(_request: Any, response: Any) -> Any:
    response.planner_interfaces = [
        PlannerInterfaceDescription(name=SOURCE, pipeline_id=pipeline, planner_ids=names)
        for pipeline, names in ((SOURCE, [DEFAULT, FASTEST, *COMMANDS]), (PILZ, list(COMMANDS)))
    ]
    return response
