"""Compiling the kernels, or loading them from the cache, before the first plan is timed."""

import logging
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import off_the_clock
from riem_planner.collision import warm_up as collision
from riem_planner.curves.spline import Spline
from riem_planner.kernel_cache import cache_folder
from riem_planner.model.robot import Robot
from riem_planner.planning.branch import Branch
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.formulation import formulate
from riem_planner.planning.grids import grid
from riem_planner.planning.inverse_kinematics import InverseKinematics
from riem_planner.planning.optimum import weak_optimum
from riem_planner.planning.search import Search
from riem_planner.planning.watch import Watch
from riem_planner.request.keywords import make_task
from riem_planner.solver import kernel
from riem_planner.solver.clearance import run_barrier_kernels
from riem_planner.solver.program import Program
from riem_planner.verification.collisions.check import check_motion

_SLIDE = """<robot name="slide"><link name="base"/>
<link name="cart"><inertial><mass value="1"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="x" type="prismatic"><parent link="base"/><child link="cart"/>
<limit lower="-2" upper="2" effort="20" velocity="5"/></joint></robot>"""
_HEAP = 16 << 20
_LOCK = threading.Lock()


def warm_up(collisions: bool = True) -> None:
    """Make the kernels ready. They serve every robot, so this takes time only once."""
    with off_the_clock(), _LOCK:
        _run_every_kernel()
    if collisions:
        collision.warm_up()
        with off_the_clock(), _LOCK:
            _run_a_proof()


@cache
def _run_a_proof() -> None:
    world = collision.practice_world()
    motion = _moving(world.ends)
    check_motion(world, motion, motion.duration)


@cache
def _run_every_kernel() -> None:
    folder = cache_folder(Path(kernel.__file__).parent)
    if folder is None or not any(folder.rglob("*.nbc")):
        where = f"They are kept in {folder}." if folder else "Set NUMBA_CACHE_DIR to keep them."
        logging.getLogger("riem_planner").warning(
            "Compiling the planner's kernels, which takes about a minute. %s", where
        )
    # Once it has freed this much, glibc keeps a solve's memory for the next, and spares it a tenth
    # of its time in page faults.
    np.empty(_HEAP, np.uint8)
    # The effort limit is active, so that the constraints' kernels run too.
    task = make_task(Robot.from_urdf(_SLIDE), [0], [1], cost="acceleration", duration=0.5)
    assert task.objective is not None
    branches = [Branch(task.waypoints, lambda: None)]
    result = Search(task, branches, task.objective, task.duration, Watch(np.inf)).best().result
    weak_optimum(task, result)
    result.solution.program.factorise(1.0)
    run_barrier_kernels(result.solution.program.elements)
    _run_the_kernels_of_goals(task.robot)


def _run_the_kernels_of_goals(robot: Robot) -> None:
    task = make_task(robot, [0], {"frame": "cart", "position": [1, 0, 0]}, ignore="collisions")
    postures = InverseKinematics(task, robot, task.goal, lambda: None).descend(np.eye(2, 1))[0]
    problem = formulate(task, postures, default_objective(task), 1.0)
    program = Program(replace(problem, goals={1: task.goal}), _moving(postures).divided(grid(2)))
    _, c, e = program.evaluate(program.unknowns.initial)
    program.linearise(c, c, e, 1.0)
    program.factorise(0.0)
    program.changes(program.solve(program.gradient(c, e)))


def _moving(ends: Array) -> Spline:
    """From rest to rest in one second."""
    return Spline(np.arange(2.0), ends[..., None] * [1, 0, 0], np.arange(2))
