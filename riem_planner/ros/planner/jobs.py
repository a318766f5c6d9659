"""Carrying out a job as one goal: its legs in turn, with the gripper and the waits between them."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.ros.planner.execution import Execution
from riem_planner.ros.planner.goals import Job
from riem_planner.ros.planner.legs import JobLeg, PlannedJob
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.requests import Requests
from riem_planner.ros.planner.waiting import Waiter
from riem_planner.ros.statuses import GoalError
from riem_planner_interfaces.action import PlanTrajectory, RunJob

GRIPPER_TIMEOUT = 30.0
_UNCHANGED = "The arm rests there, and the node's objects are as before that step's pick or place."
_AS_PLANNED = "The gripper had been told to act, so the node has that pick or place as planned."

ObjectChange = Callable[[Robot, Callable[[Objects], Objects]], Awaitable[None]]
"""Makes a change to the node's objects, in its turn among other changes."""


class SteppedJob(Job):
    """A goal of the action RunJob. Its feedback also tells the step, and what is gripped."""

    def __init__(self, handle: Any, closing: Callable[[], bool]) -> None:
        super().__init__(handle, closing)
        self.leg: JobLeg | None = None

    def begin(self, leg: JobLeg) -> None:
        """Go on to a leg. Its first feedback is never left out as a repeat of the last."""
        self.leg, self._phase = leg, ""

    def _feedback(self, phase: str, **fields: float) -> Any:
        feedback = RunJob.Feedback(phase=phase, **fields)
        if self.leg is not None:
            feedback.step = self.leg.number
            if phase == RunJob.Feedback.GRIPPING:
                feedback.pick, feedback.place = self.leg.picks, self.leg.step.place or ""
        return feedback


class JobRunner:
    """Runs one job at a time. While it does, no other goal moves the robot."""

    def __init__(
        self,
        requests: Requests,
        execution: Execution,
        live: LiveRobot,
        waiter: Waiter,
        objects: Callable[[], Objects],
        change: ObjectChange,
    ) -> None:
        self._requests, self._execution, self._live = requests, execution, live
        self._waiter, self._objects, self._change = waiter, objects, change
        self._awaited: int | None = None
        self._gripped: bool | None = None

    async def run(
        self, job: SteppedJob, goal: Any, result: Any, show: Callable[[PlannedJob], None]
    ) -> None:
        """Plan the job, and return when its last step is done. `result.steps_done` keeps count."""
        if not 0 <= goal.gripper_timeout < math.inf:
            raise PlannerError("gripper_timeout must be a number of seconds, or 0 for the default.")
        async with self._requests.alone(job):
            planned = await self._requests.plan_job(job, PlanTrajectory.Goal(options=goal.options))
            job.check_cancelled()
            if planned.bring is not None:
                await self._change(planned.robot, planned.bring)
            show(planned)
            for leg in planned.legs:
                job.begin(leg)
                leg.check_objects(self._objects())
                try:
                    motion = await self._execution.start(job, leg.planned, leg.planned.objects)
                    await self._execution.follow(motion)
                except PlannerError as error:
                    raise GoalError(
                        f"before the end of step {leg.number}: {error}", error.status
                    ) from None
                result.steps_done = leg.number - 1
                until = self._live.now() + leg.step.wait
                if leg.picks or leg.step.place:
                    await self._grip(job, leg, goal, result)
                await self._dwell(job, leg, until)
                result.steps_done = leg.number

    def confirm(self, step: int, gripped: bool) -> None:
        """Take the caller's word on the pick or the place that a job waits for."""
        if step != self._awaited or self._gripped is not None:
            raise PlannerError(f"no job waits for the gripper at step {step}.")
        self._gripped = gripped
        self._waiter.wake()

    async def _grip(self, job: SteppedJob, leg: JobLeg, goal: Any, result: Any) -> None:
        """Once the gripper has acted, the step counts as done and the node's objects change.

        That holds also if the job has to end here, since later plans must know the load.
        """
        leg.check_objects(self._objects())
        job.check_cancelled()
        if goal.wait_for_gripper:
            await self._await_gripper(job, leg, goal.gripper_timeout or GRIPPER_TIMEOUT)
        else:  # once told, the gripper is taken to act, also if the job is cancelled now
            job.report(RunJob.Feedback.GRIPPING)
        found: list[Objects] = []

        def change(objects: Objects) -> Objects:
            found.append(objects)
            return leg.after(objects)

        await self._change(leg.planned.robot, change)
        result.steps_done = leg.number
        try:
            leg.check_objects(found[0])
        except PlannerError as error:
            raise GoalError(f"{error} {_AS_PLANNED}", error.status) from None

    async def _dwell(self, job: SteppedJob, leg: JobLeg, until: float) -> None:
        while (left := until - self._live.now()) > 0:
            if job.cancelled:
                raise GoalError(
                    f"step {leg.number}: {job.why_cancelled}, with {left:.3g} s of its wait left. "
                    "The arm rests there.",
                    PlanTrajectory.Result.CANCELLED,
                )
            job.report(RunJob.Feedback.DWELLING)
            await self._waiter.tick()

    async def _await_gripper(self, job: SteppedJob, leg: JobLeg, timeout: float) -> None:
        self._awaited, self._gripped, deadline = leg.number, None, time.monotonic() + timeout
        try:
            while self._gripped is None and not job.cancelled and time.monotonic() < deadline:
                job.report(RunJob.Feedback.GRIPPING)
                await self._waiter.tick()
        finally:
            self._awaited = None
        if self._gripped:
            return
        why, status = "the gripper has failed", RunJob.Result.GRIPPER_FAILED
        if job.cancelled:
            why, status = job.why_cancelled, PlanTrajectory.Result.CANCELLED
        elif self._gripped is None:
            why = f"confirm_grip was not called within {timeout:g} s (gripper_timeout)"
        raise GoalError(f"step {leg.number}: {why}. {_UNCHANGED}", status)
