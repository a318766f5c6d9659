"""When, and in what posture, a trajectory passes each waypoint of a request."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.curves import SAME_TIME, Interpretation, Passage
from riem_planner.checking.targets import (
    NEAR,
    frame_poses,
    gap_with_doubt,
    gaps_to_goal,
    nearest_entry,
)
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import TOLERANCE, Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.shift import ShiftGoal
from riem_planner.model.robot import Robot
from riem_planner.results.points import TimedPoints
from riem_planner.task import Task

_ZOOMS, _GRID = 6, 17


def find_passages(task: Task, motion: Interpretation) -> tuple[Task, list[Passage]]:
    """One for each waypoint, and the task as it is performed.

    Where a goal leaves open a pose that later steps are built on, that task has the trajectory's.
    """
    times, ends = motion.points.times, _step_ends(task, motion.points)
    passages = [motion.passage(times[0], JointGoal(task.start))]
    slacks = np.zeros(len(task.phases))
    for index in range(len(task.phases)):
        phase, since = task.phases[index], passages[-1].time
        robot, goal = phase.robot, phase.goal
        if index + 1 == len(task.phases):
            last = motion.passage(times[-1], goal)
            found = last._replace(goal=nearest_entry(robot, goal, last.posture[None]))
        elif task.steps:
            found = _end_of_step(robot, goal, motion, max(ends[index], since), phase.rest)
        elif task.pending is not None and task.pending.index == index:
            found = _start_of_shift(task, motion, since)
        else:
            found = _first_pass(robot, goal, motion, since)
        passages.append(found._replace(slack=float(slacks[index])))
        if (stage := task.pending) is not None and stage.index == index:
            slacks += _slacks_after(task, index, found)
            task = stage.with_choice(found.posture, False).as_far_as_known()
    return task, passages


def missed_by(robot: Robot, passage: Passage, allowed: float = NEAR) -> float:
    """By how much a passage misses its goal, in rad or m; 0 if it may be near enough."""
    errors = passage.errors + passage.doubt
    gap, doubt = gap_with_doubt(robot, passage.goal, passage.posture, errors)
    return 0.0 if gap <= allowed + doubt + passage.slack else gap


def _slacks_after(task: Task, index: int, passage: Passage) -> Array:
    """[phase]: how far each goal moves with the errors of a posture that it is built on."""
    slacks, errors = np.zeros(len(task.phases)), passage.errors + passage.doubt
    postures = np.vstack([passage.posture, passage.posture + np.diag(errors)])
    for later, phase in enumerate(task.phases[index + 1 :], index + 1):
        frame = phase.goal.frame if isinstance(phase.goal, ShiftGoal) else ""
        if not (frame := frame or (phase.path.frame if phase.path else "")):
            break
        positions, rotations = frame_poses(task.robot, frame, postures)
        turns = (rotations[0].inv() * rotations).magnitude()
        slacks[later] = np.linalg.norm(positions - positions[0], axis=1).sum() + turns.sum()
    return slacks


def _step_ends(task: Task, points: TimedPoints) -> Array:
    ends = np.array(points.step_ends)
    if len(task.steps) < 2:
        return points.times[-1:]
    if len(ends) != len(task.steps):
        told = f"has {len(ends)}" if len(ends) else "does not say when they end"
        raise PlannerError(
            f"the request has {len(task.steps)} steps, and the trajectory {told}. Give this job's "
            "plan file, or CSV whose column 'step' counts them from 1."
        )
    ordered = (np.diff(np.r_[points.times[0], ends]) >= 0).all()
    if not ordered or abs(ends[-1] - points.times[-1]) > SAME_TIME:
        raise PlannerError("the steps have to end in their order, and the last at the last point.")
    return ends


def _end_of_step(
    robot: Robot, goal: Goal, motion: Interpretation, told: float, rest: bool
) -> Passage:
    """A table may tell only a step's last row. Then the step ends there or before the next."""
    times = motion.points.times
    found = motion.passage(told, goal, rest)
    found = found._replace(goal=nearest_entry(robot, goal, found.posture[None]))
    gap = gaps_to_goal(robot, found.goal, found.posture[None])[0]
    if motion.points.source != "table" or gap <= TOLERANCE:
        return found
    row = int(times.searchsorted(found.time, "right")) - 1
    if times[row] == found.time and not missed_by(robot, found, TOLERANCE):
        return found
    closest = _closest(robot, goal, motion, times[row], times[min(row + 1, len(times) - 1)])
    return closest if times[row] == found.time else closest._replace(time=found.time)


def _first_pass(robot: Robot, goal: Goal, motion: Interpretation, since: float) -> Passage:
    """The first time from `since` on that the motion is at a via point; or else the nearest."""
    times = motion.dense_times(since, motion.points.times[-1])
    gaps = gaps_to_goal(robot, goal, motion.at(times))
    around = np.r_[gaps[0], gaps, gaps[-1]]
    before, after = around[:-2], around[2:]
    lowest = (gaps <= before) & (gaps <= after)
    # Between two samples the gap may fall by as much as it changes from one to the next.
    promising = lowest & (2 * gaps - np.maximum(before, after) <= 2 * NEAR)
    for row in [*np.flatnonzero(promising), gaps.argmin()]:
        begin, end = times[max(row - 1, 0)], times[min(row + 1, len(times) - 1)]
        if not missed_by(robot, found := _closest(robot, goal, motion, begin, end)):
            break
    return found


def _start_of_shift(task: Task, motion: Interpretation, since: float) -> Passage:
    """Of the times in a via point's region, the one from which the shift after it is best met."""
    index, end = task.pending.index, motion.points.times[-1]
    robot, following = task.robot, task.phases[index + 1].goal
    first = _first_pass(robot, task.phases[index].goal, motion, since)
    times = motion.dense_times(since, end)
    near = times[gaps_to_goal(robot, first.goal, motion.at(times)) <= 2 * NEAR]
    if not isinstance(following, ShiftGoal) or not len(near):
        return first
    later = motion.at(times[-1:] if index + 2 == len(task.phases) else times)

    def gap_after(posture: Array) -> float:
        goal = following.after(lambda frame: robot.frame_pose(posture, frame))
        return float(gaps_to_goal(robot, goal, later).min())

    rows = times.searchsorted([min(near[0], first.time), max(near[-1], first.time)])
    window = _around(times, rows[0])[0], _around(times, rows[1])[1]
    for _ in range(_ZOOMS):
        grid = np.linspace(*window, _GRID)
        postures = motion.at(grid)
        gaps = gaps_to_goal(robot, first.goal, postures) + [gap_after(q) for q in postures]
        window = _around(grid, best := int(gaps.argmin()))
    return motion.passage(grid[best], first.goal)


def _closest(robot: Robot, goal: Goal, motion: Interpretation, begin: float, end: float) -> Passage:
    """The earliest time, in a short span, at which the motion is nearest a goal."""
    goal = nearest_entry(robot, goal, motion.at(np.linspace(begin, end, _GRID)))
    for _ in range(_ZOOMS):
        grid = np.linspace(begin, end, _GRID)
        best = int(gaps_to_goal(robot, goal, motion.at(grid)).round(12).argmin())
        begin, end = _around(grid, best)
    return motion.passage(grid[best], goal)


def _around(grid: Array, index: int) -> tuple[float, float]:
    return grid[max(index - 1, 0)], grid[min(index + 1, len(grid) - 1)]
