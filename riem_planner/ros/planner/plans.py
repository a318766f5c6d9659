"""A plan as the node keeps it: what was asked, its points, and checks that it still holds."""

import json
import math
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from riem_planner import plan
from riem_planner.collision.scene import Scene
from riem_planner.collision.world import Leeway, World
from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference
from riem_planner.control.stop_warnings import stop_warnings
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.model.robot import Robot
from riem_planner.request.keywords import make_task
from riem_planner.request.scene.clouds import without_known
from riem_planner.request.scene.reading import read_scene
from riem_planner.results.trajectory import Trajectory
from riem_planner.ros.planner.rules import Rules, rules_of
from riem_planner.task import Phase, Task
from riem_planner.verification.collisions.check import check_motion

EFFORTS = ("none", "full", "without_gravity")
EFFORT_SPACING, MAX_EFFORT_POINTS = 0.01, 10_000
"""Controllers interpolate effort linearly, so trajectories that carry it get close points."""
KEPT_PLANS = 32
Paddings = tuple[tuple[str, float], ...]
"""As in `Scene`."""


class StepClearance(NamedTuple):
    """The clearance that a plan keeps until so many seconds before its end, with its leeway."""

    before_end: float
    clearance: float
    paddings: Paddings
    leeway: Leeway | None


@dataclass(frozen=True, eq=False)
class Planned:
    """A plan, with what it was made from.

    Attributes:
        robot: the node's, without what the goal or the scene makes it carry.
        keywords: the goal's, without the node's objects.
        warnings: the plan's own, and the node's about its goal and its start.
        leeway: what the plan's ends allowed it, which holds for any part of it too.
        clearances: in their order, if its steps have their own. They stand in for the task's.
        handled: the objects that its job picks or places. A cloud's points on them are skipped.
        amended: `objects` with the goal's own changes, if it has any. It was planned among these.
        rules: each step's own. If there are none, the task's first phase holds throughout.
    """

    robot: Robot
    keywords: dict[str, Any]
    objects: Objects
    task: Task
    reference: Reference
    cost: float
    certificate: str
    warnings: tuple[str, ...]
    leeway: Leeway | None = None
    clearances: tuple[StepClearance, ...] = ()
    handled: frozenset[str] = frozenset()
    amended: Objects | None = None
    rules: tuple[Rules, ...] = ()

    def warned(self, *warnings: str) -> "Planned":
        """The same plan, with these warnings before its own, and none twice."""
        return replace(self, warnings=tuple(dict.fromkeys((*warnings, *self.warnings))))

    def leeway_in(self, scene: Scene) -> Leeway | None:
        """The leeway of the steps that keep this scene's clearance."""
        kept = scene.clearance, scene.paddings
        own = (one.leeway for one in self.clearances if (one.clearance, one.paddings) == kept)
        return next(own, self.leeway)

    def with_effort(self, reference: Reference, effort: str) -> Reference:
        """The points to send. An arm that compensates gravity knows only the node's own load."""
        if effort == "none":
            return reference
        span = reference.end - reference.times[0]
        points = reference.finer(max(EFFORT_SPACING, span / MAX_EFFORT_POINTS))
        assert points.accelerations is not None
        q, v, a = points.positions, points.velocities, points.accelerations
        torques = self.task.robot.inverse_dynamics(q, v, a)
        if effort == "without_gravity":
            torques -= self.robot.gravity_torque(q)
        return replace(points, effort=torques)

    def obstruction(
        self,
        reference: Reference,
        objects: Objects,
        cleared: Objects | None = None,
        clearance: float | None = None,
        until: float = math.inf,
    ) -> str | None:
        """What is in the way of a curve among the node's objects as they are now, if anything.

        Args:
            reference: it ends as the plan does, unless `clearance` is given.
            cleared: objects that the curve is known to avoid, so that only newer ones are checked.
            clearance: in place of the plan's.
            until: the curve's time beyond which nothing is checked.
        """
        if objects.unknown and clearance is None:  # a reason to brake, but none to give a stop up
            return objects.unknown.partition(". ")[0]
        if cleared and any(
            cleared.standing.keys().isdisjoint(pair) for pair in cleared.allowed - objects.allowed
        ):
            cleared = None  # two of the robot's links or loads may no longer touch
        if not self.task.check_collisions or (cleared and not objects.newer_than(cleared)):
            return None
        try:
            task, newcomers = self.among(objects, cleared), objects.newer_than(self.objects)
            for whole, (_, kept, paddings, leeway) in self._parts(reference, clearance):
                part = whole if until >= whole.end else whole.between(-math.inf, until)
                if part is None:
                    break
                curve = part.shifted(-part.times[0])
                scene = replace(task.scene, clearance=kept, paddings=paddings)
                start, goal = curve.positions[[0, -1]]
                phase = Phase(task.robot, JointGoal(goal), scene)
                earlier = leeway and leeway._replace(newcomers=frozenset(newcomers))
                world = World(replace(task, start=start, phases=(phase,)), earlier=earlier)
                check_motion(world, curve.curve, curve.end)
        except PlannerError as error:
            return str(error).partition(". ")[0].removesuffix(".")
        return None

    def _parts(
        self, reference: Reference, clearance: float | None
    ) -> Iterator[tuple[Reference, StepClearance]]:
        """A curve, cut where the clearance changes."""
        if clearance is not None or not self.clearances:
            kept = self.task.scene.clearance if clearance is None else clearance
            yield reference, StepClearance(0.0, kept, self.task.scene.paddings, self.leeway)
            return
        begin = -math.inf
        for step in self.clearances:
            if part := reference.between(begin, reference.end - step.before_end):
                yield part, step
            begin = reference.end - step.before_end

    def among(self, objects: Objects, cleared: Objects | None) -> Task:
        """The plan's task, with the node's objects as they are now.

        The goal's keywords are read only beside the objects that it was planned among. They may
        name one that has gone since, or hold one whose id the node has been given since.
        """
        then, task = self.objects, self.task
        carried = {solid.link for solid in task.scene.solids if solid.body}
        picked = {n: item for n, item in objects.newer_than(then).items() if n in carried}
        if cleared is None or picked:
            then, cleared = replace(then, standing={**then.standing, **picked}), None
            among = self.amended or self.objects
            among = replace(among, standing={**among.standing, **picked})
            task = make_task(self.robot, **among.beside(self.robot, self.keywords))
        newer = objects.newer_than(cleared or then)
        outdated = {name for name in then.standing if name in newer or name not in objects.standing}
        kept = [s for s in task.scene.solids if s.body or not (cleared or s.link in outdated)]
        added = [item for name, item in newer.items() if name not in carried]
        solids = read_scene(self.robot, task.start, {"scene": added})[1].solids
        if handled := [
            (s, s.placement) for s in task.scene.solids if s.link in self.handled - carried
        ]:
            solids = tuple(without_known(self.robot, solids, handled)[0])
        allowed = task.scene.allowed - set(map(frozenset, then.allowed - objects.allowed))
        allowed |= set(map(frozenset, objects.allowed))
        return task.with_scene(replace(task.scene, solids=(*kept, *solids), allowed=allowed))


def read_task(robot: Robot, keywords: dict[str, Any], objects: Objects) -> tuple[Robot, Task]:
    """Check a request among the node's objects. Returns the robot as given, and the task."""
    task = make_task(robot, **objects.beside(robot, keywords))
    objects.check_heeded(task)
    return robot, task


def make_plan(
    robot: Robot,
    keywords: dict[str, Any],
    objects: Objects,
    task: Task,
    progress: Callable[[Any], None],
) -> Planned:
    """Plan a request, and sample it at whole nanoseconds, as a message holds its points."""
    trajectory = plan(robot, progress=progress, **objects.beside(robot, keywords))
    planned = as_planned(trajectory, robot, keywords, objects, task)
    if all(step.clearance is None for step in task.steps):
        return planned
    return with_clearances(planned, trajectory, range(len(trajectory._task.phases)))


def with_clearances(planned: Planned, trajectory: Trajectory, phases: range) -> Planned:
    """The plan that is some phases of a job's trajectory, with what each step keeps clear."""
    task, spline = planned.task, trajectory._spline
    if not task.check_collisions:
        return planned
    stops = spline.waypoints[phases.start : phases.stop + 1]
    ends = spline.times[stops[0]] + planned.reference.end - spline.times[stops[1:]]
    ends[-1] = 0.0  # the last wait is no part of it
    scenes = (trajectory._task.phases[index].scene for index in phases)
    kept = [(scene.clearance, scene.paddings) for scene in scenes]
    postures = spline.knots[stops[1:], :, 0]
    leeways = {
        (most, own): World(
            task.with_scene(replace(task.scene, clearance=most, paddings=own)), postures
        ).leeway
        for most, own in set(kept)
    }
    clearances = tuple(
        StepClearance(float(end), *one, leeways[one])
        for end, one, following in zip(ends, kept, [*kept[1:], None], strict=True)
        if one != following
    )
    return replace(planned, leeway=leeways[min(kept)], clearances=clearances)


def as_planned(
    trajectory: Trajectory, robot: Robot, keywords: dict[str, Any], objects: Objects, task: Task
) -> Planned:
    """A request's trajectory, as the node keeps it."""
    times = np.unique(np.floor(trajectory.times * 1e9 + 1e-3)) / 1e9  # down, to stay within it
    q, v, a, _ = trajectory.sample(np.minimum(times, trajectory.duration))
    if not np.any(task.goal_velocity != 0):  # joint_trajectory_controller wants exact zeros
        v[-1] = 0.0
        a[-1, abs(a[-1]) < 1e-5] = 0.0
    certificate = json.dumps(trajectory.certificate)
    points, cost = Reference(times, q, v, a), float(trajectory.cost)
    warnings, leeway = (*trajectory.warnings, *stop_warnings(task)), trajectory._leeway
    planned = Planned(robot, keywords, objects, task, points, cost, certificate, warnings, leeway)
    return replace(planned, rules=rules_of(trajectory, range(len(trajectory._task.phases))))


class Shelf:
    """Keeps the latest plans that were not executed, under ids that no other node's plans have."""

    def __init__(self) -> None:
        self._plans: dict[str, Planned] = {}

    def keep(self, planned: Planned) -> str:
        self._plans[name := uuid.uuid4().hex] = planned
        if len(self._plans) > KEPT_PLANS:
            del self._plans[next(iter(self._plans))]
        return name

    def find(self, name: str) -> Planned:
        if name not in self._plans:
            raise PlannerError(
                f"there is no plan {name[:40]!r}: the node keeps its last {KEPT_PLANS}. Plan again."
            )
        return self._plans[name]
