"""How the solver's work grows, and what a warm start saves: python benchmarks/scaling.py"""

import time
import timeit
import tracemalloc
from functools import partial

import numpy as np
from arms import arm

from riem_planner import Robot, plan
from riem_planner.planning.default_motion import brisk_speeds, default_objective
from riem_planner.planning.formulation import formulate
from riem_planner.planning.grids import grid
from riem_planner.planning.seeds.quintics import quintics
from riem_planner.planning.warm_up import warm_up
from riem_planner.request.keywords import make_task
from riem_planner.solver import workspace
from riem_planner.solver.interior_point import InteriorPoint, Schedule
from riem_planner.solver.program import Program

ITERATIONS = 5
REPEATS = 9
FREE = {"ignore": "collisions"}


def chain(joints):
    """A serial arm whose axes alternate."""
    inertia = '<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/>'
    parts = [
        f'<link name="link{i + 1}"><inertial><origin xyz="0 0 .05"/><mass value="1"/>{inertia}'
        f'</inertial></link><joint name="joint{i}" type="revolute"><parent link="link{i}"/>'
        f'<child link="link{i + 1}"/><origin xyz=".02 0 .1"/><axis xyz="0 {i % 2} {1 - i % 2}"/>'
        '<limit lower="-3" upper="3" effort="200" velocity="3"/></joint>'
        for i in range(joints)
    ]
    return Robot.from_urdf(f'<robot name="chain"><link name="link0"/>{"".join(parts)}</robot>')


def per_iteration(joints=7, segments=16, phases=1):
    """Milliseconds per iteration of the default motion under all limits, and the peak in MB."""
    postures = 0.8 * np.sin(np.outer(np.arange(phases + 1), np.linspace(0.9, 1.7, joints)))
    task = make_task(chain(joints), postures[0], postures[-1], via=postures[1:-1], **FREE)
    problem = formulate(task, postures, default_objective(task), None)
    seed = quintics(problem, postures, brisk_speeds(task), grid(segments))

    def iterate():
        solver = InteriorPoint(Program(problem, seed), Schedule(1e-2, 1e-9, 0.0, ITERATIONS))
        began = time.process_time()
        solver.run(lambda cost: None)
        return 1e3 * (time.process_time() - began) / solver.iterations

    milliseconds = min(iterate() for _ in range(REPEATS))
    workspace._SPARE.clear()  # arrays that are used again would not count
    tracemalloc.start()
    iterate()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return np.array([milliseconds, peak])


def warm_and_cold(seed):
    """Per kind of change to a Panda's default motion, the milliseconds cold and warm."""
    robot, random = arm("panda"), np.random.default_rng(seed)
    start, goal = random.uniform(robot.limits.lower + 0.3, robot.limits.upper - 0.3, (2, 7))
    earlier = plan(robot, start, goal, **FREE)
    q, v, a, _ = earlier.sample(0.02)
    moved = {"start": start, "goal": goal + random.uniform(-0.01, 0.01, 7)}
    later = {"start": q + random.uniform(-1e-3, 1e-3, 7), "goal": goal}
    later |= {"start_velocity": v, "start_acceleration": a}

    def milliseconds(request, warm):
        replan = partial(plan, robot, **request, **FREE, warm_start=warm)
        times = timeit.repeat(replan, "gc.enable()", time.process_time, REPEATS, number=1)
        return 1e3 * min(times)

    return [[milliseconds(request, warm) for warm in (None, earlier)] for request in (moved, later)]


def main():
    warm_up(collisions=False)
    print("| Growth | ms per iteration | Ratio | MB | Ratio |\n" + "| --- " * 5 + "|")
    for what, small, large in (
        ("16 → 160 segments", {}, {"segments": 160}),
        ("5 → 50 phases between via points", *({"segments": 4, "phases": n} for n in (5, 50))),
        ("2 → 7 joints", {"joints": 2}, {}),
        ("7 → 14 joints", {}, {"joints": 14}),
    ):
        pairs = zip(per_iteration(**small), per_iteration(**large), strict=True)
        print(
            f"| {what} | " + " | ".join(f"{a:.2f} → {b:.2f} | {b / a:.1f}" for a, b in pairs) + " |"
        )
    print("\n| Change | Cold, ms | Warm, ms | Ratio |\n" + "| --- " * 4 + "|")
    means = np.exp(np.log([warm_and_cold(seed) for seed in range(30)]).mean(axis=0))
    changes = "Goal moved by up to 0.01 rad", "20 ms later, and up to 0.001 rad off"
    for what, (cold, warm) in zip(changes, means, strict=True):
        print(f"| {what} | {cold:.1f} | {warm:.1f} | {cold / warm:.1f} |")


if __name__ == "__main__":
    main()
