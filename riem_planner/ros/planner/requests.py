"""Carrying out a request: gathering what it needs, planning it, and handing it to the execution."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakSet

from riem_planner.budget import watched_by
from riem_planner.control.objects import Objects
from riem_planner.control.stopping import stopped
from riem_planner.errors import PlannerError, Status
from riem_planner.model.robot import Robot
from riem_planner.ros.planner.asked import Asked
from riem_planner.ros.planner.execution import Blocked, Execution
from riem_planner.ros.planner.goals import (
    Job,
    named_positions,
    request_keywords,
    unnamed_vectors,
)
from riem_planner.ros.planner.legs import OWN_OBJECTS, PlannedJob, make_job, with_own_objects
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.motion import Motion
from riem_planner.ros.planner.plans import Planned, make_plan, read_task
from riem_planner.ros.planner.steps import check_steps
from riem_planner.ros.planner.waiting import DISCOVERY_TIME, Turns, Waiter
from riem_planner.ros.statuses import Feedback, GoalError, Result
from riem_planner.task import Task

PLANNING_LEAD = 0.6
"""Seconds first allowed for planning a goal that joins a running motion."""
MOST_DETOURS = 3
_FIXED = ("start", "start_velocity", "start_acceleration", "via", "steps", "duration", "attached")
"""Keywords that would mean something else for the rest of a motion. So would a goal with `by`."""
_OF_THE_GOAL = (Status.CANCELLED, Status.GOAL_OUT_OF_RANGE, Status.GOAL_IN_COLLISION)

Shown = Callable[[Planned], None]
"""Is given each plan that a goal gets, before any of it is sent."""


class Requests:
    """Plans one request at a time, in order of arrival, in a thread beside the callbacks.

    A `request` is a message of our own, or an async function that gives it as `Asked`.

    Attributes:
        movers: the goals that move the robot, or are about to.
        latest_mover: the one of them that came last.
    """

    def __init__(
        self,
        live: LiveRobot,
        execution: Execution,
        waiter: Waiter,
        objects: Callable[[], Objects],
    ) -> None:
        self._live, self._execution, self._waiter, self._objects = live, execution, waiter, objects
        self._planning, self._moving = Turns(waiter), Turns(waiter)
        self._runs_job = False
        self.movers: WeakSet[Job] = WeakSet()
        self.latest_mover: Job | None = None

    def note_mover(self, job: Job) -> None:
        if job not in self.movers:
            self.movers.add(job)
            self.latest_mover = job

    async def find_robot(self, job: Job) -> Robot:
        await self._discover(job, lambda: self._live.knows_joints() and self._live.robot)
        return self._live.model()

    async def find_states(self, job: Job) -> None:
        await self._discover(job, lambda: not self._live.stale_joints())

    async def plan(self, job: Job, request: Any, show: Shown) -> Planned:
        """Plan, and move nothing."""
        live = self._live
        asked = await self._read(request, await self.find_robot(job))
        if "start" not in asked.keywords:
            await self.find_states(job)
        async with self._planning.take(job.check_cancelled):
            if "start" not in asked.keywords:
                state, robot = live.state(), live.model()
                rest = abs(state.velocities).max() <= live.rest_velocity  # what is left is noise
                velocities = 0 * state.velocities if rest else state.velocities
                asked = asked.starting(robot, state.positions, velocities, warnings=state.warnings)
            planned = await self._plan(job, asked, lambda _: None, asked.others)
        show(planned)
        return planned

    async def move(
        self, job: Job, request: Any, show: Shown, most_detours: int = MOST_DETOURS
    ) -> None:
        """Plan and execute. Where a new obstacle stops the robot, plan again from there."""
        self.note_mover(job)
        asked: Asked | None = None
        for detours in range(most_detours + 1):
            try:
                faults = self._execution.faults
                check = partial(self._check_may_move, job)
                with self._moving.place(check) as turn:  # no newer goal overtakes
                    asked = asked or await self._prepare(job, request)
                    await turn()
                    motion = await self._take_over(job, asked, faults, show)
                return await self._execution.follow(motion)
            except Blocked as cause:
                newer = self._moving.waiting or self._execution.motion
                if asked is None or asked.keywords.keys() & _FIXED or asked.is_relative:
                    raise
                if detours == most_detours or job.cancelled or newer:
                    raise
                warning = f"the goal was planned again, because {cause}"
                asked = replace(asked, warnings=(*asked.warnings, warning))

    async def execute(self, job: Job, planned: Planned, show: Shown) -> None:
        """Execute an earlier plan as it is, if its robot, start and scene still allow it."""

        async def at_hand() -> Planned:
            return planned

        await self.execute_later(job, at_hand, show)

    async def execute_later(
        self, job: Job, find: Callable[[], Awaitable[Planned]], show: Shown
    ) -> None:
        """The same for a plan that is made or verified once it is this goal's turn to move."""
        self.note_mover(job)
        with self._moving.place(partial(self._check_may_move, job)) as turn:
            await self._connect(job)
            await turn()
            planned = await find()
            self._live.check_same(planned.robot)
            self._execution.check(planned.task)
            show(planned := planned.warned(*self._live.warnings(planned.robot, {})))
            motion = await self._execution.start(job, planned, None)
        await self._execution.follow(motion)

    @asynccontextmanager
    async def alone(self, job: Job) -> AsyncIterator[None]:
        """Keep the robot to one goal. Other goals that would move it are refused meanwhile."""
        self.note_mover(job)
        async with self._moving.take(partial(self._check_may_move, job)):
            self._runs_job = True
            try:
                yield
            finally:
                self._runs_job = False

    async def plan_job(self, job: Job, request: Any) -> PlannedJob:
        """Plan a job's steps from where the robot rests, among the node's objects and its own."""
        asked = await self._prepare(job, request, whole_job=True)
        async with self._planning.take(job.check_cancelled):
            state, objects, bring = self._live.state(), self._objects(), None
            if any(asked.keywords.get(key) is not None for key in OWN_OBJECTS):
                robot = await self._waiter.in_thread(self._live.as_measured())
                bring = partial(with_own_objects, robot, state.positions, asked.keywords)
                objects = await self._waiter.in_thread(partial(bring, objects))
            others = {key: item for key, item in asked.keywords.items() if key not in OWN_OBJECTS}
            at_rest = replace(asked, keywords=others).starting(
                self._live.model(), state.positions, 0 * state.positions, warnings=state.warnings
            )
            planned = await self._plan(job, at_rest, self._check_from_rest, None, make_job, objects)
        assert isinstance(planned, PlannedJob)
        return replace(planned, bring=bring)

    def _check_may_move(self, job: Job) -> None:
        job.check_cancelled()
        if self._runs_job:
            raise GoalError("a job is under way. Cancel it, or wait for its end.", Result.BUSY)

    async def _take_over(self, job: Job, asked: Asked, faults: int, show: Shown) -> Motion:
        execution, live, lead, brake = self._execution, self._live, PLANNING_LEAD, False
        while True:
            await self._waiter.until(lambda: job.cancelled or not self._is_ending())
            async with self._planning.take(job.check_cancelled):
                self._check_faults(faults)
                old = execution.motion
                if old is None or asked.keywords.keys() & _FIXED[:3] or asked.is_relative:
                    state = live.state()
                    at_rest = asked.starting(
                        live.model(), state.positions, 0 * state.positions, warnings=state.warnings
                    )
                    show(planned := await self._plan(job, at_rest, self._check_from_rest))
                    return await execution.start(job, planned, planned.objects)
                known = base = old.reference
                began, join = live.now(), known.snapped(execution.ahead(old, lead))
                if brake or not known.times[0] < join < known.end:
                    search = partial(stopped, old.planned.task.robot, known, join)
                    base = (await self._waiter.in_thread(search)).settled()
                    join, brake = base.end, True
                from_then = asked.starting(old.planned.robot, *base.state(join))
                try:
                    planned = await self._plan(job, from_then, execution.check)
                except PlannerError as error:
                    if brake or error.status in _OF_THE_GOAL:
                        raise
                    brake = True  # there may be a plan from rest
                    continue
            self._check_faults(faults)
            show(planned)
            if joined := await execution.replace(job, planned, old, known, base, join):
                return joined
            lead = 1.5 * max(lead, live.now() - began)

    def _is_ending(self) -> bool:
        """Whether the running motion is better left to end than joined."""
        motion = self._execution.motion
        if motion is None:
            return False
        late = self._execution.ahead(motion, 0.0) > motion.reference.end
        lost = not (motion.playhead.following and self._execution.commander.reports.is_fresh())
        return motion.held or isinstance(motion.ending, Blocked) or late or lost

    def _check_faults(self, faults: int) -> None:
        if self._execution.faults != faults:
            raise GoalError(
                "the motion that this goal was to replace has failed, so nothing more is sent.",
                Result.EXECUTION_FAILED,
            )

    def _check_from_rest(self, task: Task) -> None:
        self._execution.check(task)
        self._execution.check_start(task)

    async def _prepare(self, job: Job, request: Any, whole_job: bool = False) -> Asked:
        """Read the request, and connect to the controller.

        It is read first, so that a bad goal waits for no controller, and again if the controller
        turns out to have other joints.
        """
        robot = await self.find_robot(job)
        asked = await self._read(request, robot, whole_job)
        await self._connect(job)
        model = self._live.model()
        return asked if model is robot else await self._read(request, model, whole_job)

    async def _read(self, request: Any, robot: Robot, whole_job: bool = False) -> Asked:
        read, cap = partial(request_keywords, request, robot), self._execution.cap
        if callable(request):
            asked: Asked = await request()
            capped = replace(asked, keywords=cap.applied(asked.keywords))
            return replace(capped, warnings=(*asked.warnings, *cap.warnings(asked.keywords)))
        long = len(request.options) + len(request.cost) > 1000  # YAML is slow to parse
        keywords = await self._waiter.in_thread(read) if long else read()
        check_steps(keywords, whole_job)
        warnings = cap.warnings(keywords)
        if self._live.has_controllers_order and (unnamed := unnamed_vectors(request, keywords)):
            warnings.append(
                f"{', '.join(unnamed)}: values without joint names are taken in the controller's "
                f"order, which is not the URDF's: {', '.join(robot.joint_names)}. Give the names."
            )
        if any(effort and math.isfinite(effort) for effort in request.goal.effort):
            warnings.append("goal.effort is not used: a plan cannot be asked to press.")
        return Asked(cap.applied(keywords), named_positions(request.start), tuple(warnings))

    async def _connect(self, job: Job) -> None:
        link = self._execution.commander.link
        await self._discover(job, lambda: link.is_present() and self._live.now())
        link.require()
        await self.find_robot(job)
        await self.find_states(job)

    async def _discover(self, job: Job, found: Callable[[], object]) -> None:
        await self._waiter.until(lambda: job.cancelled or found(), DISCOVERY_TIME)
        job.check_cancelled()

    async def _plan(
        self,
        job: Job,
        asked: Asked,
        check: Callable[[Task], None],
        others: dict[str, float] | None = None,
        make: Callable[..., Planned] = make_plan,
        among: Objects | None = None,
    ) -> Planned:
        """Plan a request in a thread, with feedback.

        Joints that are not planned stand where `others` has them, or else as measured. The
        objects are the node's, unless `among` gives others.
        """
        latest: dict[str, float] = {}

        def progress(step: Any) -> None:
            latest.update(iteration=int(step.iteration), cost=float(step.cost))
            job.check_cancelled()

        def report() -> None:
            job.report(Feedback.PLANNING, **latest)

        def read() -> tuple[Objects, Robot, Task]:
            with watched_by(job.check_cancelled):  # a scene's meshes can take long
                objects = asked.amend(nodes) if asked.amend else nodes
                return objects, *read_task(load(), keywords, objects)

        keywords, load = asked.keywords, self._live.as_measured(others, asked.joints)
        nodes = among or self._objects()
        report()
        objects, robot, task = await self._waiter.in_thread(read)
        check(task)
        warnings = [*self._live.warnings(robot, asked.others), *objects.cautions(keywords, task)]
        work = partial(make, robot, keywords, objects, task, progress)
        try:
            planned = await self._waiter.in_thread(work, report)
        except PlannerError as error:
            if error.status == Status.DURATION_TOO_SHORT:
                raise PlannerError(f"{error}{self._execution.cap.hint}", error.status) from None
            raise
        if objects is not nodes:
            planned = replace(planned, objects=nodes, amended=objects)
        return planned.warned(*asked.warnings, *warnings)
