"""The planner's action and services."""

import logging
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from trajectory_msgs.msg import JointTrajectory

from riem_planner.control.fixed_scene import read_fixed_scene
from riem_planner.control.objects import Objects, moves_load
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.planning.warm_up import warm_up
from riem_planner.request.files import parse_options
from riem_planner.ros.messages import to_trajectory
from riem_planner.ros.moveit import choice as moveit
from riem_planner.ros.parameters import (
    LATCHED,
    ROBOT_KEYS,
    ROBOT_SOURCES,
    Parameter,
    declare,
    unknown_parameters,
)
from riem_planner.ros.planner import braking, cloud_topic, execution
from riem_planner.ros.planner.controller_choice import controller_name
from riem_planner.ros.planner.displays import Diagnostics, Markers
from riem_planner.ros.planner.goals import Job, end_goal
from riem_planner.ros.planner.jobs import JobRunner, SteppedJob
from riem_planner.ros.planner.legs import PlannedJob
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.plans import Planned, Shelf
from riem_planner.ros.planner.requests import Requests
from riem_planner.ros.planner.waiting import Turns, Waiter
from riem_planner.ros.running import ClosableNode, run
from riem_planner.ros.statuses import Feedback, GoalError, Result
from riem_planner_interfaces.action import PlanTrajectory, RunJob
from riem_planner_interfaces.srv import ChangeScene, ConfirmGrip, Plan

SCENE = Parameter("scene", "", "A floor or a cell that all plans avoid: a file, or YAML text")
PARAMETERS = (
    *ROBOT_SOURCES,
    *ROBOT_KEYS,
    SCENE,
    *execution.PARAMETERS,
    *cloud_topic.PARAMETERS,
    *moveit.PARAMETERS,
)
MAX_JOBS = 64
RESULT_TIMEOUT = 10
"""Seconds for which a result is kept. Every kept one slows each message about any goal."""


class PlannerNode(ClosableNode):
    """Serves the planner's action and services. Every request gets exactly one result."""

    def __init__(self) -> None:
        super().__init__("riem_planner")
        values = declare(self, PARAMETERS)
        values["controller"] = controller_name(values, "controller" in self._parameter_overrides)
        self._mistakes = unknown_parameters(self, PARAMETERS)
        for warning in self._mistakes:
            self.get_logger().warning(warning)
        self._waiter = waiter = Waiter(self)
        self._markers, self._changing = Markers(self), Turns(waiter)
        self._objects = Objects(fixed=read_fixed_scene(values["scene"]))
        self._live = live = LiveRobot(self, values, self._place_scene)
        self._execution = execution.Execution(self, values, live, waiter, lambda: self._objects)
        self._markers.is_moving = lambda: self._execution.is_moving
        self._requests = Requests(live, self._execution, waiter, lambda: self._objects)
        self._runner = JobRunner(
            self._requests,
            self._execution,
            live,
            waiter,
            lambda: self._objects,
            self._change_for_job,
        )
        self._jobs, self._shelf = 0, Shelf()
        self._plans = self.create_publisher(JointTrajectory, "~/planned_trajectory", LATCHED)
        warm_up()
        braking.warm_up()
        self._diagnostics = Diagnostics(self, live, self._execution)
        self._diagnostics.blind = lambda: self._objects.unknown
        scene = self._changing, lambda: self._objects, self._use, self._markers.show_objects
        if values["cloud_topic"]:
            cloud_topic.CloudTopic(self, values, live, waiter, *scene)
        group = ReentrantCallbackGroup()
        self.create_service(Plan, "~/plan", self._serve_call, callback_group=group)
        self.create_service(ChangeScene, "~/change_scene", self._serve_change, callback_group=group)
        self.create_service(ConfirmGrip, "~/confirm_grip", self._serve_grip, callback_group=group)
        action = partial(
            ActionServer,
            self,
            callback_group=group,
            cancel_callback=self._take_cancel,
            result_timeout=RESULT_TIMEOUT,
        )
        own = self, values, live, waiter, self._execution, self._requests
        self._moveit = moveit.start_moveit(moveit.NodeParts(*own, *scene, self._serve, action))
        self._job_action = action(RunJob, "~/run_job", self._serve_job)
        self._action = action(PlanTrajectory, "~/plan_trajectory", self._serve_goal)
        self.get_logger().info("ready")

    def is_idle(self) -> bool:
        return not self._jobs

    def begin_closing(self) -> None:
        self._waiter.wake()

    def _place_scene(self, robot: Robot) -> Mapping[str, float]:
        """Check the fixed scene against a new robot, and return its unplanned joints' positions."""
        self._objects = objects = self._objects.around(robot)
        for warning in objects.fixed.warnings:
            self.get_logger().warning(warning)
        if objects.fixed.objects:
            self._markers.show_objects(robot, objects)
        return objects.fixed.positions

    def _use(self, objects: Objects) -> None:
        self._objects = replace(objects, fixed=self._objects.fixed)  # of the latest robot
        self._waiter.wake()

    def _take_cancel(self, _handle: Any) -> Any:
        self._waiter.wake()
        return CancelResponse.ACCEPT

    async def _serve_call(self, request: Any, response: Any) -> Any:
        await self._serve(None, response, partial(self._plan, request, response))
        return response

    async def _serve_change(self, request: Any, response: Any) -> Any:
        await self._serve(None, response, partial(self._change, request, response))
        response.objects = sorted([*self._objects.fixed.objects, *self._objects.standing])
        response.attached = sorted(self._objects.carried)
        return response

    async def _serve_goal(self, handle: Any) -> Any:
        goal, result = handle.request, Result()
        work = self._move if goal.execute or goal.plan_id else self._plan
        await self._serve(handle, result, partial(work, goal, result))
        end_goal(handle, result.status)
        return result

    async def _serve_job(self, handle: Any) -> Any:
        result = RunJob.Result()
        show = partial(self._show_job, result)
        work = partial(self._runner.run, goal=handle.request, result=result, show=show)
        await self._serve(handle, result, work, SteppedJob)
        end_goal(handle, result.status)
        return result

    def _serve_grip(self, request: Any, response: Any) -> Any:
        try:
            self._runner.confirm(request.step, not request.failed)
            response.status = Result.OK
        except PlannerError as error:
            response.status, response.message = str(error.status), str(error)
        return response

    async def _serve(
        self, handle: Any, result: Any, work: Callable[..., Awaitable[None]], kind: type[Job] = Job
    ) -> None:
        self._jobs += 1
        try:
            if self._jobs > MAX_JOBS:
                raise GoalError(f"{MAX_JOBS} requests are waiting. Try again later.", Result.BUSY)
            job = kind(handle, lambda: self.closing)
            job.report(Feedback.WAITING)
            await work(job)
            result.status = Result.OK
        except PlannerError as error:
            result.status, result.message = str(error.status), str(error)
            self.get_logger().warning(f"{result.status}: {result.message}")
        except Exception as error:
            result.status, result.message = Result.INTERNAL_ERROR, repr(error)
            self.get_logger().error(traceback.format_exc())
        finally:
            self._jobs -= 1
            self._diagnostics.last_result = result.status

    async def _plan(self, request: Any, result: Any, job: Job) -> None:
        planned = await self._requests.plan(job, request, partial(self._show, result))
        result.plan_id = self._shelf.keep(planned)

    async def _move(self, goal: Any, result: Any, job: Job) -> None:
        def show(planned: Planned) -> None:
            self._show(result, planned)
            if result.message:  # the result comes only after the motion, and not after a failure
                self.get_logger().warning(result.message)

        if not goal.plan_id:
            return await self._requests.move(job, goal, show)
        if goal != PlanTrajectory.Goal(plan_id=goal.plan_id, execute=True):
            raise PlannerError("with a plan_id, set execute and leave every other field empty.")
        await self._requests.execute(job, self._shelf.find(goal.plan_id), show)

    def _show(self, result: Any, planned: Planned) -> None:
        points = planned.with_effort(planned.reference, self._execution.commander.effort)
        result.trajectory = to_trajectory(points, planned.robot.joint_names)
        result.cost, result.certificate = planned.cost, planned.certificate
        result.message = " ".join((*self._mistakes, *planned.warnings))
        self._plans.publish(result.trajectory)
        self._markers.show_plan(planned, self._objects)

    def _show_job(self, result: Any, planned: PlannedJob) -> None:
        result.trajectory = to_trajectory(planned.reference, planned.robot.joint_names)
        result.cost, result.certificate = planned.cost, planned.certificate
        result.end_times = [step.end_time for step in planned.steps]
        result.chosen = [-1 if step.chosen is None else step.chosen for step in planned.steps]
        if message := " ".join((*self._mistakes, *planned.warnings)):
            result.message = message
            self.get_logger().warning(message)
        self._plans.publish(result.trajectory)
        self._markers.show_plan(planned, self._objects)

    async def _change_for_job(self, robot: Robot, change: Callable[[Objects], Objects]) -> None:
        """Add a job's own objects to the node's, or make its place and pick."""
        async with self._changing.take():
            objects = await self._waiter.in_thread(partial(change, self._objects))
            self._objects = replace(objects, fixed=self._objects.fixed)
            self._markers.show_objects(robot, objects)

    async def _change(self, request: Any, response: Any, job: Job) -> None:
        live, in_thread = self._live, self._waiter.in_thread
        async with self._changing.take(job.check_cancelled):
            robot = await self._requests.find_robot(job)
            add = await in_thread(partial(parse_options, request.add))
            q, remove, detach = np.zeros(len(robot.joint_names)), request.remove, request.detach
            if not (add or remove or detach):
                return
            if loading := moves_load(self._objects, remove, detach, add):
                await self._requests.find_states(job)
                q = self._resting_position()
            load, before = live.as_measured(), self._objects
            objects = await in_thread(lambda: before.changed(load(), q, remove, detach, add))
            if loading:
                self._resting_position()
            self._objects = replace(objects, fixed=self._objects.fixed)  # of the latest robot
            response.message = " ".join(objects.warnings)
            self._waiter.wake()
            self._markers.show_objects(robot, objects)

    def _resting_position(self) -> Any:
        state = self._live.state()
        if self._execution.is_moving or abs(state.velocities).max() > self._live.rest_velocity:
            raise GoalError("what the robot carries can change only while it rests.", Result.BUSY)
        return state.positions


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("riem_planner").setLevel(logging.INFO)  # it says when it compiles
    sys.setswitchinterval(5e-4)  # or every callback waits 5 ms for a thread that plans
    run(PlannerNode)
