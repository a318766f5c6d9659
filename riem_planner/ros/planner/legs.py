"""A job's plan, cut into legs at the steps where the arm picks, places or waits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riem_planner import plan
from riem_planner.arrays import Array
from riem_planner.checking.request import stated_in_si
from riem_planner.collision.scene import Scene
from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import in_degrees, mapping
from riem_planner.model.relocking import with_frames
from riem_planner.model.robot import Robot
from riem_planner.request.scene.reading import attached_name
from riem_planner.results.trajectory import StepResult, Trajectory
from riem_planner.ros.planner.plans import Planned, as_planned, read_task, with_clearances
from riem_planner.ros.planner.rules import rules_of
from riem_planner.task import Step, Task

_SHARED = ("payload", "ignore", "units", "frames", "clearance")
"""The keywords of a job that bear on each leg's load and scene. The rest is in its `rules`."""
OWN_OBJECTS = ("scene", "attached")
"""The keywords of a job that become the node's objects."""
_SAME_PLACE = 2e-3
"""In metres and radians. A pose that was rounded is missed by up to half of that."""


@dataclass(frozen=True, eq=False)
class JobLeg:
    """A motion from rest to rest with one load, as a plan of its own, and what follows it.

    Attributes:
        planned: its `objects` are those of the job's plan, after the earlier picks and places.
        number: that of its last step, from 1.
    """

    planned: Planned
    number: int
    step: Step

    @property
    def picks(self) -> str:
        """The id of the object that is taken at its end, or nothing."""
        return "" if self.step.pick is None else attached_name(self.step.pick)

    def check_objects(self, objects: Objects) -> None:
        """Refuse to go on if the load, or the object to pick, is not what was planned for."""
        planned = self.planned.objects
        if objects.carried != planned.carried:
            raise PlannerError(f"step {self.number}: what the robot carries has been changed.")
        if objects.standing.get(self.picks) != planned.standing.get(self.picks):
            raise PlannerError(
                f"step {self.number}: {self.picks!r} has been moved, added or removed since the "
                "job was planned. Send the remaining steps as a new job."
            )

    def after(self, objects: Objects) -> Objects:
        """Some objects as this leg's place and pick leave them.

        The gripper has acted as planned, whatever has been said of those two objects meanwhile.
        """
        step, planned = self.step, self.planned.objects
        if step.pick is None and step.place is None:
            return objects
        standing = {name: item for name, item in objects.standing.items() if name != self.picks}
        carried = {name: item for name, item in objects.carried.items() if name != self.picks}
        if self.picks in planned.standing:
            standing[self.picks] = planned.standing[self.picks]
        if step.place is not None:
            standing.pop(step.place, None)
            carried[step.place] = planned.carried[step.place]
        robot = _with_own_frames(self.planned.robot, self.planned.keywords)
        detach = [] if step.place is None else [step.place]
        add = {} if step.pick is None else {"attached": [step.pick]}
        restored = replace(objects, standing=standing, carried=carried)
        return restored.changed(robot, self.planned.reference.positions[-1], (), detach, add)


@dataclass(frozen=True, eq=False)
class PlannedJob(Planned):
    """A job's whole plan. Only its legs are executed.

    Attributes:
        bring: adds the objects that the job brings itself to the node's; None if it has none.
    """

    legs: tuple[JobLeg, ...] = ()
    steps: tuple[StepResult, ...] = ()
    bring: Callable[[Objects], Objects] | None = None


def with_own_objects(
    robot: Robot, q: Array, keywords: Mapping[str, Any], objects: Objects
) -> Objects:
    """Some objects with a job's `scene` and `attached` added, while the arm is at `q`."""
    add = {key: keywords[key] for key in OWN_OBJECTS if keywords.get(key) is not None}
    return objects.changed(_with_own_frames(robot, keywords), q, (), (), add)


def _with_own_frames(robot: Robot, keywords: Mapping[str, Any]) -> Robot:
    frames = mapping(keywords.get("frames") or {}, "frames")
    return with_frames(robot, frames, in_degrees(keywords.get("units")))


def make_job(
    robot: Robot,
    keywords: dict[str, Any],
    objects: Objects,
    task: Task,
    progress: Callable[[Any], None],
) -> PlannedJob:
    """Plan a job among the node's objects, and cut it up."""
    trajectory = plan(robot, progress=progress, **objects.beside(robot, keywords))
    whole = as_planned(trajectory, robot, keywords, objects, task)
    legs: list[JobLeg] = []
    first, solved = 0, trajectory._task
    handled = [attached_name(step.pick) for step in solved.steps if step.pick]
    objects = objects.without_points_on(handled, robot, solved.start)
    handled += [step.place for step in solved.steps if step.place]
    for number, (step, phases) in enumerate(solved.step_phases(), 1):
        asked = replace(step, wait=step.wait - step.dwell)
        if asked.wait or step.pick or step.place or number == len(solved.steps):
            planned = _part(whole, trajectory, range(first, phases.stop), step, objects)
            legs.append(JobLeg(replace(planned, handled=frozenset(handled)), number, asked))
            first, objects = phases.stop, legs[-1].after(objects)
    return PlannedJob(**vars(whole), legs=tuple(legs), steps=trajectory.steps)


def _part(
    whole: Planned, trajectory: Trajectory, phases: range, last: Step, objects: Objects
) -> Planned:
    """Some phases up to the `last` step's own wait, as the plan of a request among the objects."""
    spline, solved, robot = trajectory._spline, trajectory._task, whole.robot
    stops = spline.waypoints[phases.start : phases.stop + 1]
    times = spline.times[stops[0] : stops[-1] + (not last.wait)]
    reference = _points(trajectory, np.r_[times, times[-1] + last.dwell])
    ends = (stated_in_si(robot, q) for q in reference.positions[[0, -1]])
    keywords = {key: whole.keywords[key] for key in _SHARED if key in whole.keywords}
    keywords |= zip(("start", "goal"), ends, strict=True)
    scenes = [solved.phases[index].scene for index in phases]
    task = read_task(robot, keywords, objects)[1]
    _check_same(task.scene, scenes[0])
    if contacts := _contacts(task, scenes):
        keywords["allowed_contacts"] = contacts
        task = read_task(robot, keywords, objects)[1]
    grips = frozenset().union(*(scene.grips for scene in scenes))
    task = replace(task.with_scene(replace(task.scene, grips=grips)), limits=solved.limits)
    planned = Planned(robot, keywords, objects, task, reference, 0.0, whole.certificate, ())
    return with_clearances(replace(planned, rules=rules_of(trajectory, phases)), trajectory, phases)


def _points(trajectory: Trajectory, knots: Array) -> Reference:
    """At whole nanoseconds from 0, with the exact zeros that a controller wants at the end."""
    times = np.unique(np.floor((knots - knots[0]) * 1e9 + 1e-3)) / 1e9
    q, v, a, _ = trajectory.sample(np.minimum(knots[0] + times, knots[-1]))
    v[-1] = 0.0
    a[-1, abs(a[-1]) < 1e-5] = 0.0
    return Reference(times, q, v, a)


def _contacts(task: Task, scenes: list[Scene]) -> list[list[str]]:
    """The pairs that the job allows in these scenes, beyond those that the node does."""
    present = {solid.link for solid in task.scene.solids} | task.robot.description.links.keys()
    allowed = frozenset().union(*(scene.allowed for scene in scenes)) - task.scene.allowed
    return sorted(sorted(pair) for pair in allowed if len(pair) == 2 and pair <= present)


def _check_same(nodes: Scene, planned: Scene) -> None:
    """The node watches a leg among its own objects, so they have to be those of the plan."""
    ours, theirs = _places(nodes), _places(planned)
    for name in sorted(ours.keys() | theirs.keys()):
        one, other = ours.get(name, []), theirs.get(name, [])
        if len(one) != len(other) or abs(np.subtract(one, other)).max() > _SAME_PLACE:
            raise PlannerError(
                f"the node would keep {name!r} in another place than the plan has it. Give its "
                "angles in radians, or add it with change_scene and pick it by its id."
            )


def _places(scene: Scene) -> Mapping[str, list[list[float]]]:
    places: dict[str, list[list[float]]] = {}
    for solid in scene.solids:
        numbers = [solid.body, *solid.placement.homogeneous.ravel()]
        places.setdefault(solid.link, []).append(numbers)
    return places
