"""The seed `halves`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_planner.costs.objective import Objective
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.planning.branch import Branch
from riem_planner.planning.seeding import WEAK_BARRIER, Seeding
from riem_planner.planning.seeds.quintics import move_times
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task
from riem_planner.worlds import Worlds


class Halves(Seed):
    """The two halves of a motion with via points, each planned alone, with a stop between them.

    Each half is an easier problem, and can be halved again. Joined, they are a safe motion.
    """

    name = "halves"

    def applies(self, seeding: Seeding) -> bool:
        return len(seeding.task.phases) > 1 and not seeding.too_hurried

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        task, postures, objective = seeding.task, seeding.postures, seeding.objective
        middle, rest = len(task.phases) // 2, np.zeros_like(task.start)
        phases = tuple(
            replace(phase, goal=JointGoal(posture))
            for phase, posture in zip(task.phases, postures[1:], strict=True)
        )
        task = replace(task, starts=1, shortest_way=False, steps=())
        first = replace(task, phases=phases[:middle], goal_velocity=rest, settle=True)
        second = replace(
            task,
            phases=phases[middle:],
            start=postures[middle],
            start_velocity=rest,
            start_acceleration=rest,
        )
        if seeding.duration is not None:
            times = move_times(seeding.problem, postures, seeding.speeds)
            until = float(seeding.duration * times[:middle].sum() / times.sum())
            first = replace(first, duration=until)
            second = replace(second, duration=seeding.duration - until)
        try:
            before = _planned(seeding, first, replace(objective, terminal=None))
            after = _planned(seeding, second, objective)
        except PlannerError:  # the whole may still have a plan, which does not stop there
            if seeding.watch.stopped:
                raise
            return
        times = np.concatenate([before.times, before.duration + after.times[1:]])
        times[-1] = seeding.duration or times[-1]
        knots = np.concatenate([before.knots, after.knots[1:]])
        waypoints = np.concatenate([before.waypoints, after.waypoints[1:] + before.waypoints[-1]])
        yield Spline(times, knots, waypoints)

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return seeding.solve(seeding.pinned, spline, WEAK_BARRIER)


def _planned(seeding: Seeding, half: Task, objective: Objective) -> Spline:
    branch = Branch(half.waypoints, lambda: Worlds(half) if half.check_collisions else None)
    return seeding.search(half, branch, objective, half.duration).solution.spline
