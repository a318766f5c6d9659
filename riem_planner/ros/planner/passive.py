"""What the planner node does differently for a robot with passive joints."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from riem_planner.control.objects import Objects
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.ros.planner.commander import Commander
from riem_planner.ros.planner.lookout import no_room
from riem_planner.ros.planner.motion import Motion
from riem_planner.ros.planner.passive_stop import Way, planned_stop
from riem_planner.ros.planner.waiting import DISCOVERY_TIME, Waiter
from riem_planner.ros.statuses import GoalError, Result

_FIRST_BUDGET, _SENDING = 0.25, 0.1
"""Seconds for the first search for a stop, and for sending it. Each further try gets twice that."""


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


async def brake_passive(
    motion: Motion, commander: Commander, waiter: Waiter, objects: Callable[[], Objects]
) -> str:
    """Replace the trajectory by one that leads to an equilibrium nearby. Says where it ends.

    Raises:
        Unheeded: if both the plan and every stop that was found collide.
    """
    planned, playhead, budget, sending = motion.planned, motion.playhead, _FIRST_BUDGET, _SENDING
    not_before, lacking = 0.0, ""
    while motion.detour is None:
        await commander.await_following(playhead, planned.robot)
        running = motion.reference
        join = running.snapped(max(commander.earliest(playhead, budget + sending), not_before))
        if join >= running.end:
            break
        course, rest = motion.courses(join, join)[0], running.after(playhead.time)
        cleared = None if motion.remeasured else motion.cleared
        way = Way(replace(planned, robot=motion.robot), rest, objects(), cleared)
        search = partial(planned_stop, course, way, join, budget, insist=not lacking)
        found = await waiter.in_thread(search)
        if found.collision:
            raise no_room(found.collision)
        if found.stop is None:
            lacking, not_before = found.broken or lacking, found.better_from
            if found.is_needless:
                break
        elif await commander.splice(planned, playhead, running.then(found.stop), join):
            motion.detour, motion.checked, motion.cleared = (
                course.leaving_by(found.stop),
                None,
                None,
            )
            motion.stops = "at an equilibrium on the way"
            if found.broken:
                motion.stops += f", by a stop that does not keep {found.broken}"
            elif lacking:
                motion.stops += (
                    f", later than usual: no earlier stop was found that keeps {lacking}"
                )
        budget, sending = 2 * budget, 2 * sending
    if lacking and not motion.stops:
        return f"at its goal, since no earlier stop was found that keeps {lacking}"
    return motion.stops or "at its goal, since no earlier stop was found for its passive joints"
