"""Compiling the collision kernels, and the work that is done once for each robot."""

import logging
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from weakref import WeakSet

import numpy as np
import pinocchio as pin

from riem_planner.budget import off_the_clock
from riem_planner.collision import kernel
from riem_planner.collision.fitting import link_covers
from riem_planner.collision.pairs import CheckedPairs, checked_pairs
from riem_planner.collision.paths import find_path
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.meshes import Mesh
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.world import World
from riem_planner.kernel_cache import cache_folder
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree

_SLIDE = """<robot name="slide"><link name="base"/>
<link name="cart"><inertial><mass value="1"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><geometry><sphere radius="0.1"/></geometry></collision></link>
<joint name="x" type="prismatic"><parent link="base"/><child link="cart"/>
<limit lower="-2" upper="2" effort="20" velocity="5"/></joint></robot>"""
_LOCK = threading.Lock()
_PREPARED: WeakSet[Tree] = WeakSet()


def prepare(robot: Robot) -> CheckedPairs:
    """Load the robot's collision geometry and fit its proxies, and ready the kernels if needed."""
    checked = checked_pairs(robot)
    if checked.solids and robot.tree not in _PREPARED:
        warm_up()
        for patches in link_covers(robot).values():
            for patch in patches:
                _ = patch.piece
        _PREPARED.add(robot.tree)
    return checked


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    with off_the_clock(), _LOCK:
        practice_world()


@cache
def practice_world() -> World:
    """A tiny world. Making it compiles the kernels that it and a search in it need."""
    folder = cache_folder(Path(kernel.__file__).parent)
    if folder is None or not any(folder.rglob("*.nbc")):
        logging.getLogger("riem_planner").warning(
            "Compiling the collision kernels, which takes about a quarter of a minute."
        )
    robot, ends = Robot.from_urdf(_SLIDE), np.array([[0.0], [1.0]])
    faces = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]], np.int64)
    mesh = Mesh(np.eye(4, 3) + 0.1, faces)  # within reach, or the world would leave it out
    mesh.contains_any(np.full((1, 3), 0.2))
    scene = Scene((Solid("block", 0, pin.SE3.Identity(), "mesh", mesh=mesh),))
    task = SimpleNamespace(
        robot=robot, scene=scene, limits=robot.limits, known_postures=[("an end", q) for q in ends]
    )
    world = World(task)
    find_path(world, ends[0], ends[1:], lambda: None)
    return world
