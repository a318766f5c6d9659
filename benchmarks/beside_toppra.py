"""plan() beside RRT-Connect, shortcuts and TOPP-RA: python benchmarks/beside_toppra.py

The requests are the Panda's of `furniture`, or MotionBenchMaker's. The peer takes the project's own
path search, rounds the corners as widely as the collision check allows, and times the curve by
TOPP-RA (pip install toppra) within the speed, acceleration and torque limits. Both times are CPU
times, and include the collision verdict.

With --ompl (pip install ompl), it compares the path search alone with OMPL's RRT-Connect instead.
"""

import argparse
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import chain
from pathlib import Path

import furniture
import numpy as np
import pinocchio as pin
from case_files import split
from motion_bench_maker import read_problems
from results import print_table
from scipy.interpolate import BSpline, PPoly
from tqdm import tqdm

from riem_planner import PlannerError, Status, plan
from riem_planner.collision.paths import find_path
from riem_planner.collision.warm_up import prepare
from riem_planner.collision.world import World
from riem_planner.planning.warm_up import warm_up
from riem_planner.planning.watch import Watch
from riem_planner.request.keywords import make_task
from riem_planner.verification.collisions.check import TooClose, check_motion

SCENES = 100
GRID = 200
SAMPLES = 1000
OMPL_SECONDS = 10.0
OMPL_STEP = 0.02
"""Between OMPL's checks of an edge, in radians."""


def measures(robot, duration, q, v, a):
    """Of a motion that is sampled evenly."""
    squares = np.square(robot.inverse_dynamics(q, v, a)).sum(axis=1)
    effort = (squares[1:] + squares[:-1]).mean() / 2 * duration
    return {"motion s": duration, "∫τ² dt": effort, "peak q̈": abs(a).max()}


def ours(robot, request):
    began = time.process_time()
    trajectory = plan(robot, **request)
    seconds = time.process_time() - began
    motion = trajectory.sample(np.linspace(0, trajectory.duration, SAMPLES))
    loaded = make_task(robot, **request).robot
    return seconds, measures(loaded, trajectory.duration, *motion[:3])


def rounded(world, path):
    """A cubic B-spline with control points on the path, made denser until it is collision-free."""
    import toppra

    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))]
    for pieces in 2 ** np.arange(10):
        knots = np.linspace(0, along[-1], pieces + 1)
        padded = np.pad(knots, 3, "edge")
        sites = np.convolve(padded[1:-1], np.ones(3) / 3, "valid")
        points = np.column_stack([np.interp(sites, along, joint) for joint in path.T])
        spline = BSpline(padded, points, 3)
        slopes = [(1, spline(end, 1)) for end in knots[[0, -1]]]
        curve = toppra.SplineInterpolator(knots, spline(knots), bc_type=slopes)
        try:
            check_motion(world, curve.cspl, along[-1])
        except TooClose:
            continue
        return curve, pieces
    raise PlannerError("the corners cannot be rounded", Status.COLLISION)


def peer(robot, request):
    import toppra
    from toppra import constraint

    began = time.process_time()
    task = make_task(robot, **request)
    world, limits = World(task), task.limits
    curve, pieces = rounded(
        world, find_path(world, task.start, task.waypoints[-1], Watch(task.time_budget))
    )

    def both_ways(limit):
        return np.outer(np.minimum(limit, 1e6), [-1, 1])

    # TOPP-RA cannot express viscous friction. Coulomb friction is kept in reserve, as in plan().
    # It asks for one state at a time, so it gets Pinocchio's own call, without our checks of input.
    torque = partial(pin.rnea, task.robot.model, task.robot.model.createData())
    bounds = [
        constraint.JointVelocityConstraint(both_ways(limits.velocity)),
        constraint.JointTorqueConstraint(
            torque, both_ways(limits.effort - task.robot.friction), np.zeros(len(task.start))
        ),
    ]
    if np.isfinite(limits.acceleration).any():
        bounds.append(constraint.JointAccelerationConstraint(both_ways(limits.acceleration)))
    grid = np.linspace(*curve.path_interval, max(GRID, 4 * pieces))
    solver = toppra.algorithm.TOPPRA(bounds, curve, grid, parametrizer="ParametrizeConstAccel")
    if (timed := solver.compute_trajectory(0, 0)) is None:
        raise PlannerError("TOPP-RA found no timing", Status.NOT_CONVERGED)
    seconds, times = time.process_time() - began, np.linspace(0, timed.duration, SAMPLES)
    return seconds, measures(task.robot, timed.duration, *(timed(times, k) for k in range(3)))


def path_measures(world, path):
    curve = PPoly(np.array([np.diff(path, axis=0), path[:-1]]), np.arange(len(path)))
    check_motion(world, curve, len(path) - 1)
    return {"length": np.linalg.norm(np.diff(path, axis=0), axis=1).sum(), "corners": len(path) - 2}


def our_path(robot, request):
    task = make_task(robot, **request)
    world, began = World(task), time.process_time()
    path = find_path(world, task.start, task.waypoints[-1], Watch(OMPL_SECONDS))
    return time.process_time() - began, path_measures(world, path)


def ompl_path(robot, request):
    """RRT-Connect and OMPL's simplifier, with the project's compiled distances as the check."""
    from ompl import base, geometric, util

    util.setLogLevel(util.LOG_ERROR)
    task = make_task(robot, **request)
    world, count, began = World(task), len(task.start), time.process_time()
    space, bounds = base.RealVectorStateSpace(count), base.RealVectorBounds(count)
    start, goal = space.allocState(), space.allocState()
    for joint, (low, high) in enumerate(zip(task.limits.lower, task.limits.upper, strict=True)):
        start[joint], goal[joint] = task.start[joint], task.waypoints[-1][joint]
        bounds.setLow(joint, min(max(low, -7.0), start[joint], goal[joint]))
        bounds.setHigh(joint, max(min(high, 7.0), start[joint], goal[joint]))
    space.setBounds(bounds)
    space.setLongestValidSegmentFraction(OMPL_STEP / space.getMaximumExtent())
    setup, reach = geometric.SimpleSetup(space), world.spacing.most.max()
    setup.setStateValidityChecker(lambda q: not len(world.contacts(q[0:count], reach).pair))
    setup.setStartAndGoalStates(start, goal)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    setup.solve(OMPL_SECONDS)
    if not setup.haveExactSolutionPath():
        raise PlannerError("OMPL found no path", Status.NO_ROUTE)
    connected = time.process_time() - began
    setup.simplifySolution()
    found = setup.getSolutionPath()
    path = np.array([found.getState(row)[0:count] for row in range(found.getStateCount())])
    seconds = time.process_time() - began
    return seconds, path_measures(world, path) | {"first path ms": 1e3 * connected}


def figures(rows):
    """One planner's figures by their titles, over the requests that it solved."""
    solved = [row for row in rows if row]
    cells = {"Solved": str(len(solved))}
    if solved:
        median, slow = 1e3 * np.percentile([seconds for seconds, _ in solved], [50, 95])
        cells |= {"Median, ms": f"{median:.0f}", "95%, ms": f"{slow:.0f}"}
        for key in solved[0][1]:
            cells[f"Median {key}"] = f"{np.median([row[1][key] for row in solved]):.4g}"
    return cells


def report(results):
    """A table whose cells have our figure, then the peer's."""
    planners = [groups | {"All": [*chain(*groups.values())]} for groups in results.values()]
    titles = [*figures(planners[1]["All"])]
    rows = []
    for group, own in planners[0].items():
        both = [figures(groups[group]) for groups in planners]
        cells = (" / ".join(one.get(title, "-") for one in both) for title in titles)
        rows.append((group, len(own), *cells))
    print_table((" / ".join(results), "Problems", *titles), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--motion-bench-maker", type=Path, help="the path of your copy")
    parser.add_argument("--every", type=int, default=1, help="take every nth request")
    parser.add_argument("--ompl", action="store_true")
    options = parser.parse_args()
    planners = {"riem_planner": ours, "RRT-Connect + TOPP-RA": peer}
    if options.ompl:
        planners = {"find_path": our_path, "OMPL": ompl_path}
    else:
        import toppra  # noqa: F401  (its import is not part of a plan)

        warm_up()
    copy = options.motion_bench_maker
    requests = read_problems(copy) if copy else furniture.generated(furniture.panda(), SCENES)
    results = {name: defaultdict(list) for name in planners}
    for given in tqdm(requests[:: options.every], disable=None):
        robot, request = split(given)
        prepare(robot)
        for name, planner in planners.items():
            try:
                row = planner(robot, request)
            except PlannerError as error:
                row = None
                tqdm.write(f"{given['id']}, {name}: {error.status}", sys.stderr)
            results[name][given["notes"]["group"]].append(row)
    report(results)


if __name__ == "__main__":
    main()
