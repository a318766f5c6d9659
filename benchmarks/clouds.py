"""Plans among points beside plans among primitives: python benchmarks/clouds.py

A Panda moves between postures that are close to the obstacles, with its straight way blocked. The
time is the CPU time of `plan`, from the array of points to the verified motion, and the least of
two runs. The aim is 3 times that among primitives, plus 50 ms. Among the primitives, each stray
point is a small box. With --judge, Coal also measures each motion against every cube near it.
"""

import argparse
import itertools
import multiprocessing
import re
import time
from pathlib import Path

import numpy as np
import pinocchio as pin
from arms import ARMS, joint_names, urdf_path
from cloud_scenes import CELLS, CubeJudge, as_primitives, shape, surface_points

from riem_planner import Robot, plan
from riem_planner.collision.world import World
from riem_planner.request.keywords import make_task

POINTS, VOXEL = 300_000, 0.01
SENSORS = {"exact": (0.0, 0), "2 mm": (0.002, 0), "5 mm": (0.005, 0), "2 mm, strays": (0.002, 300)}
"""The standard deviation of a point's error, and how many points are anywhere in the cell."""
ROOM = 0.04, 0.07
"""The least and the most distance of an end from the primitives, in metres."""
_SRDF = "package://example-robot-data/robots/panda_description/srdf/panda.srdf"
_HOME = [0, -0.785, 0, -2.356, 0, 1.571, 0.785]


def panda():
    return Robot.from_urdf(ARMS["panda"].urdf, srdf=_SRDF, joints=joint_names("panda"))


def problems(robot, shapes, count):
    """Pairs of postures."""
    random, limits = np.random.default_rng(0), robot.limits
    empty = World(make_task(robot, _HOME, _HOME))
    task = make_task(robot, _HOME, _HOME, scene=as_primitives(shapes))
    world = World(_WithoutEnds(task))
    hand = np.array(
        [world.names(pair)[0].endswith(("hand", "finger")) for pair in range(world.pair_count)]
    )
    ends = []
    while len(ends) < 2 * count:
        q = random.uniform(limits.lower + 0.1, limits.upper - 0.1)
        near = world.contacts(q, ROOM[1])
        outer = ~world.internal[near.pair]
        if not (outer & hand[near.pair]).any() or near.distance[outer].min() < ROOM[0]:
            continue
        if (
            len(empty.contacts(q, 0.005).pair)
            or robot.frame_pose(q, "panda_hand").translation[2] < 0.1
        ):
            continue
        if len(ends) % 2 == 0 or len(world.contacts(np.linspace(ends[-1], q), 0.0001).pair):
            ends.append(q)
    return list(zip(ends[::2], ends[1::2], strict=True))


class _WithoutEnds:
    """A task's robot and scene, for a world in which any posture may be tried."""

    def __init__(self, task):
        self.robot, self.scene, self.limits = task.robot, task.scene, task.limits
        self.known_postures = []


def sensed(shapes, sensor, count, robot, ends):
    """A cloud of the shapes. Its strays leave the ends free."""
    noise, strays = SENSORS[sensor]
    random = np.random.default_rng(1)
    points = surface_points(shapes, count, random, noise)
    anywhere = random.uniform([-1, -1, 0], [1, 1, 1.3], (2 * strays, 3))
    links = [name for name, link in robot.description.links.items() if link.shapes]
    for q, link in itertools.product(ends, links):
        anywhere = anywhere[
            np.linalg.norm(anywhere - robot.frame_pose(q, link).translation, axis=1) > 0.2
        ]
    points[:strays] = anywhere[:strays]
    return points


def as_cloud(points):
    return [{"id": "cell", "points": points, "voxel": VOXEL}]


def timed(robot, ends, scene, runs=2):
    """Milliseconds, and the plan."""
    seconds = []
    for _ in range(runs):
        began = time.process_time()
        trajectory = plan(robot, *ends, scene=scene)
        seconds.append(time.process_time() - began)
    return 1e3 * min(seconds), trajectory


def least_gap(trajectory, points, instants=100):
    """The least distance of a moving link from a cube at some instants, up to 5 mm."""
    urdf, judge, least = str(urdf_path("panda")), CubeJudge(points, VOXEL), 0.005
    model = pin.buildModelFromUrdf(urdf)
    shapes = pin.buildGeomFromUrdf(
        model, urdf, pin.COLLISION, package_dirs=[str(Path(urdf).parents[4])]
    )
    data, placed = model.createData(), shapes.createData()
    for q in trajectory.sample(np.linspace(0, trajectory.duration, instants)).positions:
        pin.updateGeometryPlacements(model, data, shapes, placed, np.r_[q, 0, 0])
        for link, pose in zip(shapes.geometryObjects, placed.oMg, strict=True):
            if link.parentJoint:
                least = judge.distance(link.geometry, pose, least)
    return least


def extra_megabytes(cell):
    """By how much a cloud raises the peak memory of a process that has planned among primitives."""

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3

    robot = panda()
    (ends,) = problems(robot, CELLS[cell], 1)
    plan(robot, *ends, scene=as_primitives(CELLS[cell]))
    before = peak()
    plan(robot, *ends, scene=as_cloud(sensed(CELLS[cell], "5 mm", POINTS, robot, ends)))
    return peak() - before


def compare(robot, shapes, sensor, ends):
    """Milliseconds among primitives and among points, the ratio of durations, and that plan."""
    points = sensed(shapes, sensor, POINTS, robot, ends)
    cubes = (np.floor(points[: SENSORS[sensor][1]] / VOXEL) + 0.5) * VOXEL
    strays = [shape("box", [VOXEL] * 3, centre) for centre in cubes]
    before, reference = timed(robot, ends, as_primitives([*shapes, *strays]))
    after, trajectory = timed(robot, ends, as_cloud(points))
    return before, after, trajectory.duration / reference.duration, (trajectory, points)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=8, help="for each cell and sensor")
    parser.add_argument("--cells", nargs="+", default=list(CELLS), choices=CELLS)
    parser.add_argument("--judge", action="store_true")
    arguments, robot, gaps = parser.parse_args(), panda(), []
    columns = "Cell", "Noise", "Primitives, ms", "Points, ms", "Within the aim", "Duration"
    print(f"| {' | '.join(columns)} | Ten times the points |\n" + "| --- " * 7 + "|")
    for cell in arguments.cells:
        shapes = CELLS[cell]
        cases = problems(robot, shapes, arguments.problems)
        for sensor in SENSORS:
            *figures, plans = zip(
                *(compare(robot, shapes, sensor, one) for one in cases), strict=True
            )
            before, after, longer = np.array(figures)
            dense = sensed(shapes, sensor, 10 * POINTS, robot, cases[0])
            row = (
                f"{np.median(before):.0f}",
                f"{np.median(after):.0f}",
                f"{np.count_nonzero(after <= 3 * before + 50)} of {len(cases)}",
                f"{np.median(longer):.2f} ×",
                f"{timed(robot, cases[0], as_cloud(dense))[0] / after[0]:.1f} ×",
            )
            print(f"| {cell} | {sensor} | {' | '.join(row)} |", flush=True)
            gaps += [least_gap(*one) for one in plans if arguments.judge]
    if gaps:
        print(f"Least distance from a cube in {len(gaps)} motions: {1e3 * min(gaps):.2f} mm")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print(f"Most extra memory: {max(pool.map(extra_megabytes, arguments.cells, 1)):.0f} MB")


if __name__ == "__main__":
    main()
