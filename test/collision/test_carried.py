"""A carried object may touch its support, but not go into it. Boxes make depths plain geometry."""

import json
from dataclasses import replace

import coal
import numpy as np
import pinocchio as pin
import pytest
from curve_check import dense_times, executed
from lifting import BELOW, carrying, lifter, part_corners
from refusals import refused, warned
from robots import collision, joint, link
from scenes import box, box_triangles, mesh, polyline, primitive, turned, world

from riem_planner import Robot, Status, plan
from riem_planner.solver import weak_form
from riem_planner.verification.collisions.check import check_motion


def block(name, low, high, as_mesh=False):
    if not as_mesh:
        return box(name, low, high)
    if high[2] > low[2]:
        return mesh(name, box_triangles(low, high))
    corners = np.array([low, (high[0], low[1], low[2]), high, (low[0], high[1], low[2])])
    return mesh(name, corners[[[0, 1, 2], [0, 2, 3]]])


def depths(trajectory, part, support):
    """Along the motion: the shortest shift along an axis that parts two boxes."""
    q = executed(trajectory)(dense_times(trajectory, 400))
    return np.minimum(q + part[1] - support[0], support[1] - (q + part[0])).min(axis=1)


@pytest.mark.parametrize(
    ("height", "thickness", "gap", "as_mesh"),
    [
        *((0.2, 0.04, gap, False) for gap in (0, 1e-4, 1.5e-3, 2e-3, 0.03, -2e-3, -0.015)),
        *((2e-3, 0.04, gap, False) for gap in (0, 1.5e-3, -1e-3, -3e-3)),
        *((1e-4, 1e-4, gap, False) for gap in (0, 0.01)),
        (0.2, 1e-4, -2e-3, False),
        (0.2, 0.04, 0, True),
        (2e-3, 0.04, -1e-3, True),
        (0, 0.04, 0, True),
        (0.1, 0, 0, True),
        (0, 0, 0, True),
    ],
)
def test_a_part_goes_round_the_edge_of_its_table(height, thickness, gap, as_mesh):
    """The goal is lower than the table and beyond it, so the straight way leads through it."""
    part, table = part_corners(height), np.array([(-0.3, -0.3, -thickness), (0.3, 0.3, 0)])
    request = carrying(block("part", *part, as_mesh), block("table", *table, as_mesh))
    trajectory = plan(lifter(), [0, 0, BELOW + gap], [0.5, 0, BELOW - 0.1], **request)
    q = executed(trajectory)(dense_times(trajectory, 400))
    over = (abs(q[:, :2]) < 0.349).all(axis=1)
    above = BELOW - q[:, 2] <= max(-gap, 0) + 1e-3
    assert not (over[:-1] & over[1:] & above[:-1] & ~above[1:]).any()
    assert depths(trajectory, part, table).max() <= max(-gap, 0) + 1e-3
    assert warned(trajectory.warnings, "'part' and 'table' overlap") == (gap <= -1e-3)


def test_a_part_is_lifted_over_the_wall_of_the_bin_that_it_rests_in():
    floor, wall = np.array([[(-0.3, -0.3, -0.02), (0.3, 0.3, 0)], [(0.29, -1, 0), (0.31, 1, 0.1)]])
    shapes = [box("bin", *corners) for corners in (floor, wall)]
    both = {key: shapes[0][key] + shapes[1][key] for key in ("primitives", "primitive_poses")}
    part = part_corners(0.2)
    request = carrying(box("part", *part), {"id": "bin", **both})
    trajectory = plan(lifter(), [0, 0, BELOW], [0.7, 0, BELOW + 0.02], **request)
    assert max(depths(trajectory, part, one).max() for one in (floor, wall)) <= 1e-3


@pytest.mark.parametrize("gap", [2e-3, -2e-3])
@pytest.mark.parametrize("orientation", [{}, {"orientation": [0, 0, 0, 1]}], ids=["free", "given"])
def test_a_part_is_put_down_by_a_pose_from_beside_its_table(gap, orientation):
    part, table = part_corners(0.2), np.array([(-0.3, -0.3, -0.04), (0.3, 0.3, 0)])
    goal = {"frame": "hand", "position": [0, 0, BELOW + gap], **orientation}
    request = carrying(box("part", *part), box("table", *table)) | {"clearance": 0.02}
    trajectory = plan(lifter(), [0.5, 0, BELOW - 0.1], goal, cost="time", **request)
    assert depths(trajectory, part, table).max() <= max(-gap, 0) + 1e-3


@pytest.mark.parametrize("depth", [0, 3e-3])
def test_a_robot_that_cannot_lift_slides_a_part_along(depth):
    left, right = (
        box(n, (x, -1, -1), (x + 0.5, 1, depth - BELOW))
        for n, x in zip("ab", (-0.5, 0), strict=True)
    )
    request = carrying(box("part", *part_corners(0.1)), left, right)
    assert plan(lifter(axes="xy"), [-0.4, 0], [0.4, 0.2], **request).duration < 2


def test_a_peg_leaves_a_tight_hole_along_its_axis():
    walls = [box_triangles((x, -0.3, 0), (x + 0.1, 0.3, 0.05)) for x in (-0.1499, 0.0499)]
    request = carrying(box("part", *part_corners(0.1)), mesh("slot", np.concatenate(walls)))
    start, above = np.array([[0, 0, BELOW], [0, 0, BELOW + 0.1]])
    near = world(lifter(), start, above, **request)
    check_motion(near, *polyline(start, above))
    with refused("'part' and 'slot' collide", "not go into", status=Status.COLLISION):
        check_motion(near, *polyline(start, [1.1e-3, 0, BELOW + 0.01], above))


def test_a_part_that_is_buried_at_an_end_is_refused():
    request = carrying(box("part", *part_corners(0.05)), box("sand", (-1, -1, -1), (1, 1, 0)))
    with refused("'part' and 'sand'", "not sink into it", status=Status.GOAL_IN_COLLISION):
        plan(lifter(), [0, 0, 0.5], [0, 0, 0.1], **request)


def test_a_part_does_not_pass_through_a_link_that_may_touch_it():
    pad = collision('<box size="0.02 0.02 0.02"/>', (0, 0, 0.05 - BELOW))
    slide = joint("grip", "hand", "finger", "prismatic", axis=(1, 0, 0))
    robot = lifter(link("finger", 0.1, extra=pad), slide)
    request = carrying(box("part", *part_corners(0.1)), touch_links=["finger"])
    open_, shut, beyond, inside = ([0, 0, 0, x] for x in (0.2, 0.058, -0.2, 0))
    assert plan(robot, open_, shut, **request).duration < 1
    with refused("'part' and 'finger' collide", status=Status.COLLISION):
        check_motion(world(robot, open_, beyond, **request), *polyline(open_, beyond))
    assert warned(plan(robot, open_, inside, **request).warnings, "through", "part and finger")


def test_a_link_that_may_touch_an_object_is_said_to_be_unchecked():
    request = {
        "scene": [primitive("ball", "sphere", [0.1])],
        "allowed_contacts": [["hand", "ball"]],
    }
    trajectory = plan(lifter(), [-0.5, 0, 0], [0.5, 0, 0], **request)
    assert warned(trajectory.warnings, "passing through", "hand and ball")


@pytest.mark.parametrize(
    ("width", "thickness", "overlap"), [(2e-3, 0.01, 3e-4), (0.1, 0.03, 3e-3), (0.1, 0.03, 0.01)]
)
def test_a_wall_that_it_overlaps_from_either_side_is_gone_round(width, thickness, overlap):
    part = np.array([(-width / 2, -0.05, -BELOW), (width / 2, 0.05, 0.1 - BELOW)])
    wall = np.array([(-thickness / 2, -0.2, 0), (thickness / 2, 0.2, 0.06)])
    x = (width + thickness) / 2 - overlap
    request = carrying(box("part", *part), box("wall", *wall))
    trajectory = plan(lifter(), [-x, 0, BELOW], [x, 0, BELOW], **request)
    assert depths(trajectory, part, wall).max() <= overlap + 1e-3


def test_a_deep_overlap_at_an_end_hides_no_rail_of_the_same_mesh():
    table, rail = np.array([[(-1, -1, -0.1), (1, 1, 0)], [(0.25, -1, 0), (0.26, 1, 0.025)]])
    both, part = np.concatenate([box_triangles(*table), box_triangles(*rail)]), part_corners(0.2)
    request = carrying(box("part", *part), mesh("table", both))
    trajectory = plan(lifter(), [0, 0, BELOW - 0.03], [0.5, 0, BELOW], **request)
    assert depths(trajectory, part, rail).max() <= 1e-3


def test_a_tray_on_a_joint_of_its_own_is_not_taken_for_a_finger():
    tray = link("tray", 1.0, extra=collision('<box size="0.3 0.3 0.01"/>', (0, 0, -0.005)))
    robot = lifter(tray, joint("turn", "base", "tray", axis=(0, 0, 1)))
    request = carrying(box("part", *part_corners(0.05))) | {"allowed_contacts": [["part", "tray"]]}
    ends = [
        [{"z": BELOW - down}.get(name, 0) for name in robot.joint_names] for down in (0.009, 0.1)
    ]
    with refused("'part' and 'tray' collide", status=Status.COLLISION):
        check_motion(world(robot, *ends, **request), *polyline(*ends))


def test_a_ring_is_lifted_off_a_peg_that_it_fits_closely():
    ring = turned([(0.0204, 0), (0.04, 0), (0.04, 0.02), (0.0204, 0.02)], 24)
    peg = primitive("peg", "cylinder", (0.06, 0.02), (0, 0, 0.03))
    request = carrying(mesh("part", ring - [0, 0, BELOW]), peg)
    assert plan(lifter(), [0, 0, BELOW], [0, 0, BELOW + 0.2], **request).duration < 1


def test_a_verified_motion_is_returned_when_it_cannot_be_refined(monkeypatch):
    solve = weak_form.solve

    def only_coarse(problem, seed, *rest):
        solution = solve(problem, seed, *rest)
        return replace(solution, converged=solution.converged and len(seed.lengths) <= 12)

    monkeypatch.setattr(weak_form, "solve", only_coarse)
    part, table = part_corners(0.2), np.array([(-0.3, -0.3, -0.04), (0.3, 0.3, 0)])
    request = carrying(box("part", *part), box("table", *table))
    trajectory = plan(lifter(), [0, 0, BELOW], [0.5, 0, BELOW - 0.1], **request)
    assert depths(trajectory, part, table).max() <= 1e-3
    assert warned(trajectory.warnings, "not optimal")
    json.dumps(trajectory.to_dict(), allow_nan=False)


def test_a_ur10_takes_a_carton_off_a_conveyor_and_down_beside_another():
    """It starts 2 mm above the conveyor, and ends 5 mm from its neighbour, under a clearance."""
    arm = Robot.from_urdf("package://example-robot-data/robots/ur_description/urdf/ur10_robot.urdf")
    size, grip = (0.3, 0.2, 0.2), pin.SE3(np.eye(3), np.array([0, 0, 0.12]))
    pick, place = (
        {"frame": "tool0", "position": position, "orientation": [1, 0, 0, 0]}
        for position in ([0.7, -0.5, 0.422], [0.7, 0.5, 0.02])
    )
    approaches = (
        plan(arm, [-0.8, -1.3, 1.6, -1.9, -1.57, -2.4], pick),
        plan(arm, [0.4, -0.8, 1.8, -2.5, -1.57, -1.1], place),
    )
    fixed = {
        "conveyor": [(0.45, -0.8, 0.1), (1.5, -0.1, 0.2)],
        "pallet": [(0.4, 0.3, -0.3), (1.2, 1.0, -0.2)],
        "neighbour": [(0.855, 0.4, -0.2), (1.155, 0.6, 0)],
    }
    carton = primitive("carton", "box", size, grip.translation)
    trajectory = plan(
        arm,
        *(approach.sample(approach.duration).positions for approach in approaches),
        scene=[box(name, *corners) for name, corners in fixed.items()],
        attached=[{"link_name": "tool0", "object": carton, "mass": 4}],
        allowed_contacts=[["carton", "conveyor"], ["carton", "pallet"]],
        clearance=0.05,
    )
    for q in executed(trajectory)(dense_times(trajectory, 40)):
        pose, gaps = arm.frame_pose(q, "tool0") * grip, {}
        for name, (low, high) in fixed.items():
            shapes = (
                *(coal.Box(*size), coal.Transform3s(pose.rotation, pose.translation)),
                *(coal.Box(*np.subtract(high, low)), coal.Transform3s(np.add(low, high) / 2)),
            )
            gaps[name] = coal.distance(*shapes, coal.DistanceRequest(), coal.DistanceResult())
        assert min(gaps["conveyor"], gaps["pallet"]) > -1e-3
        far = np.linalg.norm(pose.translation - [0.7, 0.5, -0.1]) > 0.25
        assert gaps["neighbour"] > (0.05 if far else 0.004)
