"""move_action, plan_kinematic_path and execute_trajectory."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import DisplayTrajectory, RobotState, RobotTrajectory

from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.ros.messages import seconds
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.codes import Codes, Refusal, refusing
from riem_planner.ros.moveit.describing import to_state
from riem_planner.ros.moveit.keeper import SceneKeeper
from riem_planner.ros.moveit.motion_request import (
    COMMANDS,
    FASTEST,
    Keywords,
    check_supported,
    planner_of,
)
from riem_planner.ros.moveit.pilz import add_command
from riem_planner.ros.moveit.serving import MoveItJob, served
from riem_planner.ros.moveit.situation import Situation, Situations, require_scene
from riem_planner.ros.moveit.trajectories import as_reference, to_robot_trajectory, verified
from riem_planner.ros.planner.asked import Asked
from riem_planner.ros.planner.execution import Blocked
from riem_planner.ros.planner.plans import Planned

DEFAULT_ATTEMPTS = 5
"""MoveIt's, for `replan` with no `replan_attempts`."""


@dataclass
class PlanAnswer:
    """The parts of MoveIt's answer to a request for a plan, as they are filled in."""

    start: Any
    trajectory: Any
    seconds: float = 0.0


class Motions:
    """Plans and executes MoveIt's requests through the node's own planning and execution.

    Args:
        display: publishes a DisplayTrajectory.
    """

    def __init__(
        self,
        parts: NodeParts,
        keeper: SceneKeeper,
        situations: Situations,
        display: Callable[[Any], None],
    ) -> None:
        self._parts, self._keeper, self._situations = parts, keeper, situations
        self._display, config = display, parts.values["moveit_config"]
        self._cartesian_limits = MoveItConfig(config).cartesian_limits() if config else {}

    async def serve_plan(self, request: Any, response: Any) -> Any:
        asked, result = request.motion_plan_request, response.motion_plan_response
        answer = PlanAnswer(RobotState(), RobotTrajectory())
        result.error_code = await served(self._parts, partial(self._plan, asked, None, answer))
        result.group_name, result.planning_time = asked.group_name, answer.seconds
        result.trajectory_start, result.trajectory = answer.start, answer.trajectory
        return response

    async def serve_move(self, handle: Any) -> Any:
        request, options = handle.request.request, handle.request.planning_options
        answer = PlanAnswer(RobotState(), RobotTrajectory())
        work = partial(self._move, request, options, answer)
        if options.plan_only:
            work = partial(self._plan, request, options.planning_scene_diff, answer)
        return MoveGroup.Result(
            error_code=await served(self._parts, work, handle),
            trajectory_start=answer.start,
            planned_trajectory=answer.trajectory,
            planning_time=answer.seconds,
        )

    async def serve_execute(self, handle: Any) -> Any:
        code = await served(self._parts, partial(self._execute_given, handle.request), handle)
        return ExecuteTrajectory.Result(error_code=code)

    def show(self, situation: Situation, planned: Planned, trajectory: Any) -> Any:
        """Publish a plan for RViz, and give the RobotState at its start."""
        robot, reference = planned.robot, planned.reference
        first, speeds = (
            dict(zip(robot.joint_names, rows[0].tolist(), strict=True))
            for rows in (reference.positions, reference.velocities)
        )
        start = replace(situation.snapshot, positions={**situation.snapshot.positions, **first})
        state, name = to_state(start, velocities=speeds), robot.description.name
        self._display(
            DisplayTrajectory(model_id=name, trajectory=[trajectory], trajectory_start=state)
        )
        return state

    async def _plan(self, request: Any, diff: Any, answer: PlanAnswer, job: MoveItJob) -> None:
        show = self._showing(job, request, answer)
        situation = await self._situations.read(job, request.group_name, request.start_state, diff)
        read = partial(self._read, job, request, situation, True)
        await self._parts.requests.plan(job, read, partial(show, situation))

    async def _move(self, request: Any, options: Any, answer: PlanAnswer, job: MoveItJob) -> None:
        requests, waiter = self._parts.requests, self._parts.waiter
        requests.note_mover(job)
        if options.look_around:
            raise PlannerError("look_around is not supported: the node moves no sensor.")
        if options.replan and not 0 <= options.replan_delay < math.inf:
            raise PlannerError("replan_delay must be a number of seconds.")
        attempts = options.replan_attempts if options.replan_attempts > 0 else DEFAULT_ATTEMPTS
        for attempt in range(attempts if options.replan else 1):
            try:
                return await self._move_once(request, options, answer, job, attempt == 0)
            except Blocked as cause:
                if not options.replan or attempt + 1 == attempts:
                    raise
                await waiter.until(lambda: job.cancelled, options.replan_delay)
                job.check_cancelled()
                if requests.latest_mover is not job:
                    raise
                job.notes.append(f"the goal was planned again, because {cause}")

    async def _move_once(
        self, request: Any, options: Any, answer: PlanAnswer, job: MoveItJob, first: bool
    ) -> None:
        requests, show = self._parts.requests, self._showing(job, request, answer)
        state, diff = request.start_state, options.planning_scene_diff
        situation = await self._situations.read(job, request.group_name, state, diff)
        situation = await self._as_measured(job, request, situation, first)
        read = partial(self._read, job, request, situation, situation.joints is not None)
        if requests.latest_mover is not job:
            raise Refusal("a newer goal has taken over.", Codes.PREEMPTED)
        if situation.joints is None:
            return await requests.move(job, read, partial(show, situation), most_detours=0)
        own = situation.snapshot.robot.joint_names
        if strange := [name for name in situation.joints if name not in own]:
            raise Refusal(
                f"the group {request.group_name!r} has {', '.join(strange)}, and the node commands "
                f"only {self._parts.values['controller']}. Plan alone, and send the trajectory to "
                "that group's own controller.",
                Codes.CONTROL_FAILED,
            )

        async def plan() -> Planned:
            await requests.plan(job, read, partial(show, situation))
            return await self._verified(job, answer.trajectory, situation.amend)

        await requests.execute_later(job, plan, lambda _: None)

    async def _as_measured(
        self, job: MoveItJob, request: Any, situation: Situation, check: bool
    ) -> Situation:
        """A motion to execute begins where the robot is. `check` refuses another start state."""
        if not situation.stated:
            return situation
        measured = await self._situations.read(job, request.group_name, RobotState(is_diff=True))
        key = "path_tolerance" if self._parts.execution.is_moving else "start_tolerance"
        for name, position in situation.stated.items() if check else ():
            gap = position - measured.snapshot.stance.position(name)
            if measured.robot.description.joints[name].kind == "continuous":
                gap = math.remainder(gap, math.tau)
            if abs(gap) > self._parts.values[key]:
                raise Refusal(
                    f"{name!r} is {abs(gap):.3g} away from where the request has it ({key}). A "
                    "motion to execute begins where the robot is: leave start_state empty.",
                    Codes.START_STATE_INVALID,
                )
        snapshot = replace(situation.snapshot, positions=measured.snapshot.positions)
        return replace(measured, snapshot=snapshot, amend=situation.amend)

    async def _read(
        self, job: MoveItJob, request: Any, situation: Situation, from_start: bool
    ) -> Asked:
        require_scene(situation.snapshot.objects)
        check_supported(request)
        planner, tip = planner_of(request, job.notes), self._situations.tip
        keywords = Keywords(situation, self._situations.budget(request.allowed_planning_time))

        def read() -> Asked:
            keywords.add_speeds(request)
            if planner in COMMANDS:
                last = partial(tip, request.group_name)
                add_command(keywords, planner, request, last, self._cartesian_limits)
            else:
                keywords.add_goal(request.goal_constraints)
                keywords.add_path_constraints(request.path_constraints)
            if planner == FASTEST:
                keywords.given["cost"] = "time"
            job.notes += keywords.reader.notes
            fixed = from_start or planner in COMMANDS or keywords.reader.used_start
            return situation.asked(keywords.given, fixed)

        return await self._parts.waiter.in_thread(read)

    def _showing(
        self, job: MoveItJob, request: Any, answer: PlanAnswer
    ) -> Callable[[Situation, Planned], None]:
        """What to do with each plan that a request gets. Its planning time counts from now."""
        began = time.monotonic()

        def show(situation: Situation, planned: Planned) -> None:
            answer.seconds = time.monotonic() - began
            answer.trajectory = to_robot_trajectory(planned.robot, planned.reference)
            answer.start = self.show(situation, planned, answer.trajectory)
            job.notes += planned.warnings
            if 0 < request.allowed_planning_time < answer.seconds:
                job.notes.append(
                    f"planning took {answer.seconds:.2g} s, over allowed_planning_time "
                    "(least_planning_time)."
                )
            if job.notes:  # few clients show a message, and a failed motion's has only its cause
                self._parts.node.get_logger().warning(" ".join(dict.fromkeys(job.notes)))

        return show

    async def _execute_given(self, goal: Any, job: MoveItJob) -> None:
        parts, controller = self._parts, self._parts.values["controller"]
        parts.requests.note_mover(job)
        names = {name.rpartition("/")[2] for name in goal.controller_names}
        if names - {controller.rpartition("/")[2]}:
            raise Refusal(
                f"controller_names: the node commands only {controller}.", Codes.CONTROL_FAILED
            )

        async def find() -> Planned:
            await self._situations.settle(job)
            if seconds(goal.trajectory.joint_trajectory.header.stamp) > parts.live.now() + 0.1:
                raise Refusal(
                    "the trajectory is stamped to begin later. Send it then, with no stamp.",
                    Codes.INVALID_MOTION_PLAN,
                )
            return await self._verified(job, goal.trajectory, None)

        await parts.requests.execute_later(job, find, lambda planned: None)

    async def _verified(
        self, job: MoveItJob, trajectory: Any, amend: Callable[[Objects], Objects] | None
    ) -> Planned:
        parts = self._parts
        parts.live.state()  # it refuses joint states that are stale
        snapshot, load = self._keeper.snapshot(), parts.live.as_measured()
        require_scene(snapshot.objects)

        def verify() -> Planned:
            with refusing(Codes.INVALID_MOTION_PLAN, "the trajectory"):
                reference = as_reference(trajectory, snapshot.stance, parts.values)
                return verified(load, reference, snapshot.objects, amend, parts.execution.cap)

        planned = await parts.waiter.in_thread(verify)
        job.check_cancelled()
        return planned
