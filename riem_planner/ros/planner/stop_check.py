"""Judging a stop that leaves its path: by the steps that it is in, and by the present objects."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from riem_planner.collision.scene import Scene
from riem_planner.collision.world import World
from riem_planner.constraints.constraint import Limit
from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference
from riem_planner.control.stop_warnings import holds_when_slower
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.model.robot import Robot
from riem_planner.ros.planner.course import RuledCourse
from riem_planner.ros.planner.rules import Rules
from riem_planner.signals.enclosures import Enclosures
from riem_planner.task import Phase
from riem_planner.verification.collisions.check import check_motion
from riem_planner.verification.limits import TOLERANCE


class Harm(IntEnum):
    """What a stop breaks, from the least grave."""

    NONE = 0
    SMOOTHNESS = 1
    """A constraint on accelerations or torques, which no arm's stop on its path keeps either."""
    CLEARANCE = 2
    CONSTRAINT = 3
    """One on postures or speeds."""
    COLLISION = 4


class Broken(NamedTuple):
    """A rule that a stop does not keep. The words follow "does not keep"."""

    harm: Harm
    words: str


class StopCheck:
    """Says what the stops from one course break.

    Args:
        robot: the node's, with the joints that are not planned as they stand now.
    """

    def __init__(self, course: RuledCourse, objects: Objects, robot: Robot) -> None:
        self._course, planned = course, course.planned
        same = objects is planned.objects and robot is planned.robot
        if same or not planned.task.check_collisions:
            self._now = planned.task
        else:
            self._now = replace(planned, robot=robot).among(objects, None)
        self._allowed_since = frozenset(map(frozenset, objects.allowed))

    def scene(self, steps: list[Rules], clear: bool = True) -> Scene:
        """The present objects, with the strictest contacts and clearance of some steps."""
        own, planned = [one.phase.scene for one in steps], self._course.planned.task.scene
        elsewhere = frozenset().union(*(planned.allowed - scene.allowed for scene in own))
        allowed = self._now.scene.allowed - (elsewhere - self._allowed_since)
        grips = frozenset().union(*(scene.grips for scene in own)) & allowed
        scene = Scene(self._now.scene.solids, allowed, grips=grips)
        if not clear:
            return scene
        paddings = own[0].paddings if len({one.paddings for one in own}) == 1 else ()
        return replace(scene, clearance=max(one.clearance for one in own), paddings=paddings)

    def broken(self, stop: Reference) -> list[Broken]:
        """All that a stop breaks, but for the plan's joint limits, which its search verifies."""
        found: list[Broken] = []
        for rules, part in self._course.portions(stop):
            for limit, entry in exceeded(rules, part):
                found.append(Broken(harm_of(limit, rules.phase.robot), rules.name_of(limit, entry)))
            if self._now.check_collisions and (near := self._too_near(rules, part, clear=True)):
                if hit := self._too_near(rules, part, clear=False):
                    found.append(Broken(Harm.COLLISION, f"clear of collisions ({hit})"))
                else:
                    found.append(Broken(Harm.CLEARANCE, f"{rules.named('the clearance')} ({near})"))
        return found

    def _too_near(self, rules: Rules, part: Reference, clear: bool) -> str | None:
        """The stop has the plan's leeway. Its own ends earn it none."""
        curve, scene = part.shifted(-part.times[0]), self.scene([rules], clear)
        robot, (start, end) = self._now.robot, curve.positions[[0, -1]]
        task = replace(self._now, start=start, phases=(Phase(robot, JointGoal(end), scene),))
        if leeway := self._course.planned.leeway_in(rules.phase.scene):
            names = {solid.link for solid in scene.solids} | robot.description.links.keys()
            leeway = leeway._replace(newcomers=frozenset(names))
        try:
            world = World(task, earlier=leeway)
            check_motion(world, curve.curve, curve.end)
        except PlannerError as error:  # its time, or its "start" and "goal", would mislead
            return str(error).partition(". ")[0].partition(" at t")[0]
        return None


def harm_of(limit: Limit, robot: Robot) -> Harm:
    """How grave it is to break a constraint."""
    return Harm.CONSTRAINT if holds_when_slower(limit, robot) else Harm.SMOOTHNESS


def exceeded(rules: Rules, curve: Reference) -> Iterator[tuple[Limit, int]]:
    """The constraints of a step that a curve may break, each with its worst entry."""
    assert curve.accelerations is not None
    knots = np.stack([curve.positions, curve.velocities, curve.accelerations], axis=2)
    spline = Spline(curve.times - curve.times[0], knots, np.array([0, len(knots) - 1]))
    motion = Enclosures(rules.phase.robot, spline)
    for limit in rules.phase.constraints:
        amounts, sizes, _ = limit.measure(motion)
        worst = amounts.max(axis=0) / np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1.0)
        if not worst.max() <= TOLERANCE:
            yield limit, int(worst.argmax())
