"""Whether a controller can move a robot with passive joints."""

from collections.abc import Mapping
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.ros.planner.waiting import DISCOVERY_TIME, Waiter
from riem_planner.ros.statuses import GoalError, Result


async def check_controller(
    node: Node, values: Mapping[str, Any], waiter: Waiter, robot: Robot
) -> None:
    """Refuse a controller that does not know which joints are passive.

    One that only servoes the motors would neither damp a swing nor balance.
    """
    if not robot.has_passive:
        return
    if values["interface"] != "action":
        raise GoalError(
            "a robot with passive joints is moved only with interface: action. Over the topic, a "
            "motion that has gone wrong could not be called off.",
            Result.EXECUTION_FAILED,
        )
    client, theirs = (
        node.create_client(GetParameters, f"{values['controller']}/get_parameters"),
        set[str](),
    )
    try:
        if await waiter.until(client.service_is_ready, DISCOVERY_TIME):
            answer = client.call_async(GetParameters.Request(names=["passive"]))
            answer.add_done_callback(lambda _: waiter.wake())
            if await waiter.until(answer.done, DISCOVERY_TIME):
                theirs = {name for one in answer.result().values for name in one.string_array_value}
    finally:
        node.destroy_client(client)
    if theirs - {""} != robot.tree.selection.passive:
        names = joint_names(robot, robot.passive)
        raise GoalError(
            f"the controller {values['controller']!r} does not have {names} as its parameter "
            "'passive', so it could neither damp a swing nor balance. Use "
            "controller_node, with the planner's 'passive'.",
            Result.NO_CONTROLLER,
        )
