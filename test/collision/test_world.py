"""Ends, paths and verdicts among obstacles. The gantry's ball makes distances plain geometry."""

import pickle

import coal
import numpy as np
import pinocchio as pin
import pytest
from refusals import refused, warned
from robots import cartesian, collision, two_link
from scenes import (
    bin_triangles,
    box,
    box_triangles,
    gantry,
    mesh,
    polyline,
    primitive,
    turned,
    world,
)

from riem_planner.collision import paths
from riem_planner.collision.paths import find_path
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.files import locate, package_folder
from riem_planner.model.robot import Robot
from riem_planner.request.keywords import make_task
from riem_planner.verification.collisions.check import TooClose, check_motion

LEFT, RIGHT = np.array([-0.5, 0.0, 0.0]), np.array([0.5, 0.0, 0.0])
TABLE = box("table", (-1, -1, -0.1), (1, 1, 0))


def idle():
    pass


def gaps(path, corners, radius):
    """The ball's distance from boxes at many points of a path, in closed form."""
    points = np.linspace(path[:-1], path[1:], 4000).reshape(-1, 3)
    beyond = [np.maximum(np.maximum(low - points, points - high), 0) for low, high in corners]
    return np.linalg.norm(beyond, axis=2).min(axis=0) - radius


def boxes(corners):
    return [box(f"wall{index}", *pair) for index, pair in enumerate(corners)]


@pytest.mark.parametrize(
    ("key", "words", "status"),
    [
        ("start", "the start", Status.START_IN_COLLISION),
        ("goal", "the goal", Status.GOAL_IN_COLLISION),
        ("via", "via point 2", Status.GOAL_IN_COLLISION),
    ],
)
def test_an_end_in_collision_is_refused_by_name(key, words, status):
    request = {"start": [0, 0, 0.5], "goal": [0, 0, 0.5]}
    request[key] = [[0, 0, 0.3], [0, 0, 0.04]] if key == "via" else [0, 0, 0.04]
    with refused("'z_carriage'", "'table'", words, "allowed_contacts", status=status):
        world(gantry(), **request, scene=[TABLE])


def test_solutions_for_a_pose_can_be_tried_and_made_ends():
    pose = {"frame": "z_carriage", "position": [0, 0, 0.052]}
    task = make_task(gantry(), [0, 0, 0.5], pose, scene=[TABLE], clearance=0.02)
    assert World(task).is_free(np.array([0, 0, 0.0502]))
    assert not World(task).is_free(np.array([0, 0, 0.05]))
    assert World(task).spacing.least == pytest.approx([0.0201])
    assert World(task, [[0, 0, 0.052]]).spacing.least == pytest.approx([0.0018])


@pytest.mark.parametrize("hollow", [False, True])
def test_a_shape_wholly_inside_a_closed_mesh_is_noticed(hollow):
    solid = bin_triangles(wall=0.3, height=0.9) if hollow else box_triangles([-0.5] * 3, [0.5] * 3)
    with refused("'block'", status=Status.START_IN_COLLISION):
        world(gantry(), [0.35, 0.35, 0.15], [0.9] * 3, scene=[mesh("block", solid)])


def test_the_clearance_is_lowered_only_for_pairs_within_it_at_an_end():
    post = primitive("post", "cylinder", (1, 0.1), (0, 0.5, 0.5))
    near = world(gantry(), [0, 0, 0.06], [0.5, 0, 0.5], scene=[TABLE, post], clearance=0.03)
    required = {near.names(pair)[1]: value for pair, value in enumerate(near.spacing.least)}
    assert required == pytest.approx({"table": 0.009, "post": 0.0301})
    assert warned(near.warnings, "30 mm", "near an end", "z_carriage and table (9 mm, ")


def test_links_that_are_built_close_together_keep_half_of_what_they_have():
    ball = collision('<sphere radius="0.29"/>')
    text = two_link(fore=ball).replace('"base"></link>', f'"base">{ball}</link>')
    near = world(Robot.from_urdf(text), [0, 0], [1, 1], clearance=0.05)
    assert near.spacing.most == pytest.approx([0.0101])


def test_a_proxy_that_overlaps_at_an_end_is_refined():
    dished = turned([(0, -0.1), (0.1, -0.1), (0.1, 0), (0.06, -0.002), (0, -0.002)], 16)
    start, goal = np.array([0.5, 0, -0.3]), np.array([0, 0, 0.009])
    request = {"scene": [mesh("dish", dished)]}
    assert world(gantry(0.01), start, start, **request).contacts(goal, 1).distance.min() < 0
    near = world(gantry(0.01), start, goal, **request)
    assert 5e-4 < near.contacts(goal, 1).distance.min() <= 1e-3 + 1e-9
    path = find_path(near, start, goal, idle)
    assert 0 < check_motion(near, *polyline(*path)).clearance <= 1e-3 + 1e-9


def test_a_robot_with_no_geometry_cannot_be_given_obstacles():
    with refused("no moving link", "collision geometry"):
        world(Robot.from_urdf(cartesian()), LEFT, RIGHT, scene=[TABLE])


@pytest.mark.parametrize("attempt", range(4))
def test_a_path_goes_round_a_thin_wall(attempt):
    corners = np.array([[(0, -0.6, -2), (1e-4, 2, 2)]])
    near = world(gantry(1e-3), LEFT, RIGHT, scene=boxes(corners), clearance=0.02)
    path = find_path(near, LEFT, RIGHT, idle, attempt)
    assert path[[0, -1]].tolist() == [LEFT.tolist(), RIGHT.tolist()]
    assert len(path) <= 4
    assert gaps(path, corners, 1e-3).min() > 0.022
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() < 1.1 * 2 * np.hypot(0.5, 0.62)


@pytest.mark.parametrize("attempt", range(4))
def test_edges_that_slip_through_foils_between_their_samples_are_cut_off(attempt):
    walls = [(x, side) for x, side in zip((-0.3, 0.0, 0.3), (1, -1, 1), strict=True)]
    corners = np.array(
        [[(x, min(-0.3 * s, 2 * s), -2), (x + 1e-5, max(-0.3 * s, 2 * s), 2)] for x, s in walls]
    )
    near = world(gantry(1e-4), LEFT, RIGHT, scene=boxes(corners))
    search = paths.PathSearch(near, LEFT, RIGHT[None], idle, attempt)
    path = search.connect([(1e-3, np.inf, 4000, 0.2)])
    assert search._cuts and gaps(path, corners, 1e-4).min() > 1e-4


def test_worlds_that_share_their_pieces_keep_their_own_ends_and_scratch():
    scene = [primitive("ball", "sphere", [0.1], (0.5, 0.5, 0))]
    task = make_task(gantry(), LEFT, "free", scene=scene, clearance=0.02)
    first, tight = World(task), np.array([0.5, 0.34, 0])
    second, fresh = World(task, [tight], like=first), World(task, [tight])
    assert second.arrangement is first.arrangement is not fresh.arrangement
    assert second.proxies.bench.shapes.poses is not first.proxies.bench.shapes.poses
    assert second.spacing.least.tolist() == fresh.spacing.least.tolist() != [0.0201]
    assert first.spacing.least == pytest.approx([0.0201])
    assert first.warnings != second.warnings == fresh.warnings
    with refused("collide at the goal", status=Status.GOAL_IN_COLLISION):
        World(task, [[0.5, 0.4, 0]], like=first)


def test_a_path_threads_a_narrow_slot_and_repeats():
    corners = np.array([[(-0.05, -2, -2), (0.05, 2, 0.446)], [(-0.05, -2, 0.554), (0.05, 2, 2)]])
    near = world(gantry(), LEFT, RIGHT, scene=boxes(corners))
    first, other, again = (find_path(near, LEFT, RIGHT, idle, attempt) for attempt in (0, 1, 0))
    assert gaps(first, corners, 0.05).min() > 1e-4
    assert abs(first).max() <= 1
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_path_ends_at_a_goal_that_can_be_reached():
    scene = boxes([[(0, -2, -2), (0.01, 2, 2)], [(-0.6, 0.4, -0.5), (0, 0.41, 0.5)]])
    goals = np.array([RIGHT, [-0.3, 0.9, 0]])
    near = World(make_task(gantry(), LEFT, "free", scene=scene), goals)
    assert find_path(near, LEFT, goals, idle)[-1].tolist() == goals[1].tolist()


def test_no_route_is_a_status_of_its_own(monkeypatch):
    near = world(gantry(1e-3), LEFT, RIGHT, scene=[box("wall", (0, -2, -2), (1e-4, 2, 2))])

    def stop(status):
        raise PlannerError("stop", status)

    with refused("time_budget", status=Status.NO_ROUTE):
        find_path(near, LEFT, RIGHT, lambda: stop(Status.TIME_BUDGET_SPENT))
    with refused(status=Status.CANCELLED):
        find_path(near, LEFT, RIGHT, lambda: stop(Status.CANCELLED))
    monkeypatch.setattr(paths, "ROUNDS", ((1e-2, 1.0, 1000, 0.03), (4e-4, np.inf, 1000, 0.0)))
    with refused("2000 samples", status=Status.NO_ROUTE):
        find_path(near, LEFT, RIGHT, idle)


@pytest.mark.parametrize("x", [-0.3137, 0.0, 0.4501])
def test_the_verdict_sees_a_thin_wall(x):
    near = world(gantry(1e-4), LEFT, RIGHT, scene=[box("wall", (x, -1, -1), (x + 1e-5, 1, 1))])
    with pytest.raises(TooClose, match="'z_carriage' and 'wall' collide") as caught:
        check_motion(near, *polyline(LEFT, RIGHT))
    assert caught.value.time == pytest.approx(x + 0.5, abs=1e-3)
    assert caught.value.names == ("z_carriage", "wall")
    assert pickle.loads(pickle.dumps(caught.value)).status is Status.COLLISION


def test_the_verdict_holds_a_motion_to_the_clearance():
    scene = [primitive("ball", "sphere", [0.1], (0.0123, 0.17, 0))]
    verdict = check_motion(
        world(gantry(), LEFT, RIGHT, scene=scene, clearance=0.0198), *polyline(LEFT, RIGHT)
    )
    assert verdict.clearance == pytest.approx(0.02, rel=1e-4)
    with refused("come within 20.1 mm", status=Status.COLLISION):
        check_motion(
            world(gantry(), LEFT, RIGHT, scene=scene, clearance=0.02), *polyline(LEFT, RIGHT)
        )


def test_a_carried_object_is_checked():
    rod = primitive("rod", "cylinder", (0.4, 0.01), (0, 0, -0.2))
    request = {"scene": [box("sill", (0, -1, -1), (0.1, 1, -0.3))]}
    bare = check_motion(world(gantry(), LEFT, RIGHT, **request), *polyline(LEFT, RIGHT))
    assert bare.clearance == pytest.approx(0.25)
    request["attached"] = [{"link_name": "z_carriage", "object": rod, "mass": 1}]
    with refused("'rod' and 'sill'", "t = 0.49", status=Status.COLLISION):
        check_motion(world(gantry(), LEFT, RIGHT, **request), *polyline(LEFT, RIGHT))


@pytest.mark.parametrize("as_mesh", [False, True])
def test_a_part_is_lifted_off_a_table_but_not_dragged_through_it(as_mesh):
    corners = (-0.03, -0.03, 0), (0.03, 0.03, 0.1)
    part = mesh("part", box_triangles(*corners)) if as_mesh else box("part", *corners)
    held = [{"link_name": "z_carriage", "object": {"id": "part"}, "mass": 1}]
    start, goal, request = [0, 0, 0.15], [0.5, 0, 0.5], {"scene": [TABLE, part], "attached": held}
    with refused("'part' and 'table'", "[[part, table]]", status=Status.START_IN_COLLISION):
        world(gantry(), start, goal, **request)
    near = world(gantry(), start, goal, **request, allowed_contacts=[["table", "part"]])
    assert check_motion(near, *polyline(start, goal)).clearance == pytest.approx(0.1)
    with refused("'part' and 'table' collide", status=Status.COLLISION):
        check_motion(near, *polyline(start, [0.2, 0, 0.1495], goal))


def test_what_cannot_move_against_an_obstacle_or_may_touch_it_is_skipped():
    ball = collision('<sphere radius="0.1"/>')
    text = two_link(upper=ball, fore=ball).replace('"base"></link>', f'"base">{ball}</link>')
    request = {"scene": [TABLE], "allowed_contacts": [["upper", "table"]]}
    near = world(Robot.from_urdf(text), [1, 0], [2, 0], **request)
    names = {frozenset(near.names(pair)) for pair in range(near.pair_count)}
    assert names == {frozenset(("base", "fore")), frozenset(("fore", "table"))}


def test_verdicts_among_obstacles_agree_with_dense_sampling_by_pinocchio():
    path = locate("package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf")
    robot, model = Robot.from_urdf(path), pin.buildModelFromUrdf(str(path))
    share = [str(package_folder("example-robot-data").parent)]
    shapes = pin.buildGeomFromUrdf(model, str(path), pin.COLLISION, package_dirs=share)
    triangles = bin_triangles(12, 0.3) + np.array([0.55, 0, 0])
    scene = [mesh("bin", triangles), primitive("rod", "cylinder", (2, 0.005), (0.3, -0.4, 0))]
    bin_shape, links = coal.BVHModelOBBRSS(), shapes.ngeoms
    bin_shape.beginModel(0, 0)
    for corners in triangles:
        bin_shape.addTriangle(*corners)
    bin_shape.endModel()
    for shape, at in (
        (bin_shape, np.zeros(3)),
        (coal.Cylinder(0.005, 2), np.array([0.3, -0.4, 0])),
    ):
        added = shapes.addGeometryObject(pin.GeometryObject("", 0, pin.SE3(np.eye(3), at), shape))
        for link in range(links):
            shapes.addCollisionPair(pin.CollisionPair(link, added))
    data, state = model.createData(), shapes.createData()
    start, random, verdicts = (
        np.array([0, -1.1, 1.4, -1.87, -1.57, 0]),
        np.random.default_rng(0),
        [],
    )
    near = world(robot, start, "free", scene=scene)
    for _ in range(30):
        curve, duration = polyline(start, *(start + random.uniform(-0.45, 0.45, (2, 6))))
        samples = curve(np.linspace(0, duration, 300))
        touching = any(pin.computeCollisions(model, data, shapes, state, q, True) for q in samples)
        try:
            verdicts.append(check_motion(near, curve, duration).clearance > 0)
        except TooClose:
            verdicts.append(False)
        assert verdicts[-1] != touching
    assert 5 <= sum(verdicts) <= 25
