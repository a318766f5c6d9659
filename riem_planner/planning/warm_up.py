"""Compiling the kernels, or loading them from the cache, before the first plan is timed."""

import logging
import threading
from functools import cache
from pathlib import Path

import numpy as np

from riem_planner.budget import off_the_clock
from riem_planner.collision import warm_up as collision
from riem_planner.kernel_cache import cache_folder
from riem_planner.model.robot import Robot
from riem_planner.planning.branch import Branch
from riem_planner.planning.optimum import weak_optimum
from riem_planner.planning.search import Search
from riem_planner.planning.watch import Watch
from riem_planner.request.keywords import make_task
from riem_planner.solver import kernel
from riem_planner.solver.kernel.contacts import add_contacts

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


@cache
def _run_every_kernel() -> None:
    folder = cache_folder(Path(kernel.__file__).parent)
    if folder is None or not any(folder.rglob("*.nbc")):
        where = f"They are kept in {folder}." if folder else "Set NUMBA_CACHE_DIR to keep them."
        logging.getLogger("riem_planner").warning(
            "Compiling the planner's kernels, which takes about half a minute. %s", where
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
    program, none, empty = result.solution.program, np.zeros(0, np.int64), np.zeros((0, 6))
    program.factorise(1.0)
    add_contacts(none, empty, none, empty, np.zeros(0), np.zeros(0), program.elements)
