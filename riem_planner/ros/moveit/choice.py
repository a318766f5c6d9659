"""The parameters that turn MoveIt's interface on, and what it is given of the planner node."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.ros.parameters import Parameter
from riem_planner.ros.planner.execution import Execution
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.requests import Requests
from riem_planner.ros.planner.waiting import Turns, Waiter
from riem_planner.ros.running import ClosableNode

PARAMETERS = (
    Parameter("moveit", False, "Whether to serve move_group's actions, services and topics"),
    Parameter("moveit_namespace", "", "Where to serve them, if not in the node's namespace"),
    Parameter("scene_topic", "", "A running move_group's monitored_planning_scene, to follow"),
    Parameter(
        "least_planning_time",
        10.0,
        "Seconds that a MoveIt request gets, if it allows fewer",
        (0.0, 3600.0),
    ),
)


@dataclass(frozen=True)
class NodeParts:
    """The planner node's parts.

    Attributes:
        changing: the turns at changing the objects.
        objects, use, draw: give the node's objects, replace them, and show them.
        serve: does a request's work, and writes `status` and `message` into its result.
        action: makes an action server from a type, a name and a callback.
    """

    node: ClosableNode
    values: dict[str, Any]
    live: LiveRobot
    waiter: Waiter
    execution: Execution
    requests: Requests
    changing: Turns
    objects: Callable[[], Objects]
    use: Callable[[Objects], None]
    draw: Callable[[Robot, Objects], None]
    serve: Callable[..., Awaitable[None]]
    action: Callable[..., Any]

    def name(self, own: str) -> str:
        """Where one of move_group's names is served."""
        space = self.values["moveit_namespace"]
        return f"{space.rstrip('/')}/{own}" if space else own


def start_moveit(parts: NodeParts) -> object:
    """Start what the parameters ask for, and give what has to be kept alive."""
    if not (parts.values["moveit"] or parts.values["scene_topic"]):
        return None
    try:
        from riem_planner.ros.moveit.server import MoveGroupServer
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise PlannerError(
            f"the parameters 'moveit' and 'scene_topic' need the ROS package {package}. "
            "Install it, and source its workspace."
        ) from None
    return MoveGroupServer(parts)
