"""An end that is within the clearance lowers it near that end, and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest
from curve_check import dense_times, executed
from refusals import refused, warned
from robots import collision, two_link
from scenes import box, gantry, polyline, world

from riem_planner import Robot, Status, plan
from riem_planner.collision.world import World
from riem_planner.request.keywords import make_task
from riem_planner.verification.collisions.check import check_motion

RADIUS, CLEARANCE = 0.05, 0.05
TABLE = np.array([(-2, -2, -0.1), (2, 2, 0)])
LEFT, RIGHT = np.array([[-0.7, 0, RADIUS + 0.005], [0.7, 0, RADIUS + 0.02]])
ON_TABLE = {"scene": [box("table", *TABLE)], "clearance": CLEARANCE}


def gaps_and_travel(trajectory, boxes, *ends):
    """Along the motion: the ball's distance from the boxes, and from the nearest end."""
    q = executed(trajectory)(dense_times(trajectory, 100))
    beyond = [np.maximum(np.maximum(low - q, q - high), 0) for low, high in boxes]
    away = np.linalg.norm(q - np.array(ends)[:, None], axis=2).min(axis=0)
    return np.linalg.norm(beyond, axis=2).min(axis=0) - RADIUS, away


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"cost": "time"},
        {"cost": "acceleration", "duration": 3},
        {"via": [[0, 0.5, RADIUS + 0.01]]},
        {"goal": {"frame": "z_carriage", "position": RIGHT.tolist()}},
        {"start_velocity": [0.3, 0, 0]},
    ],
    ids=lambda request: "-".join(request),
)
def test_a_ball_rises_to_the_clearance_between_two_low_ends(request_):
    trajectory = plan(gantry(), **{"start": LEFT, "goal": RIGHT, **ON_TABLE, **request_})
    gaps, away = gaps_and_travel(trajectory, [TABLE], LEFT, RIGHT, *request_.get("via", ()))
    assert gaps.min() >= 0.0044
    assert gaps[away > 0.25].min() >= CLEARANCE
    assert warned(trajectory.warnings, "near an end", "z_carriage and table (4.5 mm")
    assert not warned(trajectory.warnings, "whole motion")


def test_each_end_lowers_it_only_as_far_as_it_needs():
    near = world(gantry(), LEFT, RIGHT, **ON_TABLE)
    up = np.array([0, 0, 0.2])
    check_motion(near, *polyline(LEFT, LEFT + up, RIGHT + up, RIGHT))
    with refused("come within 18 mm", status=Status.COLLISION):
        check_motion(near, *polyline(LEFT, LEFT + up, RIGHT + up, RIGHT - [0, 0, 0.01], RIGHT))
    with refused("come within", status=Status.COLLISION):
        check_motion(near, *polyline(LEFT, RIGHT))


def test_it_is_lowered_all_along_a_deep_shaft():
    sides = [[(x, -2, -2), (x + 2, 2, 0.4)] for x in (-2.06, 0.06)]
    scene = [box(f"side{index}", *corners) for index, corners in enumerate(sides)]
    start, goal = [0, 0, 0], [0.9, 0, 0.52]
    trajectory = plan(gantry(), start, goal, scene=scene, clearance=CLEARANCE)
    gaps, away = gaps_and_travel(trajectory, np.array(sides), start)
    assert gaps.min() >= 0.0089
    assert gaps[away > 0.8].min() >= CLEARANCE


def test_a_far_slot_in_the_same_object_is_no_way_through():
    parts = [box("wall", (0, y, -2), (0.02, y + 2, 2)) for y in (-2.06, 0.06)]
    both = {key: parts[0][key] + parts[1][key] for key in ("primitives", "primitive_poses")}
    request = {"scene": [{"id": "wall", **both}], "clearance": CLEARANCE, "time_budget": 0.5}
    with refused("clearance", status=Status.NO_ROUTE):
        plan(gantry(), [-RADIUS - 0.005, 0.8, 0], [0.5, 0, 0], **request)


def test_a_link_that_cannot_get_away_is_named_and_lowers_it_for_no_other():
    hub, tip = (
        collision('<sphere radius="0.1"/>'),
        collision('<sphere radius="0.05"/>', (0.4, 0, 0)),
    )
    robot = Robot.from_urdf(two_link(upper=hub, fore=tip))
    floor = box("floor", (-2, -1, -0.3), (2, 1, -0.11))
    start = [-0.055, 0]
    trajectory = plan(robot, start, [0.5, -1.45], scene=[floor], clearance=CLEARANCE)
    assert warned(trajectory.warnings, "whole motion", "upper and floor (9 mm)")
    assert warned(trajectory.warnings, "near an end", "fore and floor")


def test_any_rest_of_a_plan_passes_again_with_its_zones():
    trajectory = plan(gantry(), LEFT, RIGHT, via=[[0, 0.5, RADIUS + 0.01]], **ON_TABLE)
    task, curve = make_task(gantry(), LEFT, RIGHT, **ON_TABLE), trajectory._spline.polynomial()
    with refused(status=Status.COLLISION):
        check_motion(World(task), curve, trajectory.duration)
    later = replace(task, start=trajectory.sample(0.3).positions)
    check_motion(World(later, earlier=trajectory._leeway), curve, trajectory.duration)


def test_the_room_has_the_gradient_of_its_differences():
    near, step = world(gantry(), LEFT, RIGHT, **ON_TABLE), 1e-6
    positions = LEFT + np.outer(np.linspace(0.01, 0.3, 12), [0.9, 0.3, 0.2])
    found = near.rooms(positions, 1.0)
    moved = [near.rooms(positions + step * axis, 1.0).distance for axis in np.eye(3)]
    assert (found.gradient[:, 0] < 0).any()
    np.testing.assert_allclose(found.gradient, (moved - found.distance).T / step, atol=1e-4)
