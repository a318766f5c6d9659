"""Plans among obstacles, checked by Coal on the true shapes, apart from the planner's own code."""

from functools import partial
from pathlib import Path

import coal
import numpy as np
import pinocchio as pin
import pytest
import scenes
from curve_check import assert_safe, dense_times, executed
from robots import collision, joint, link, two_link, urdf

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.results.sensitivities import polish

PANDA = "package://example-robot-data/robots/panda_description"
BALL = 0.02


def box(name, size, position):
    pose = {"position": list(position), "orientation": [0, 0, 0, 1]}
    primitive = {"type": "box", "dimensions": list(size)}
    return {"id": name, "primitives": [primitive], "primitive_poses": [pose]}


def placed(item):
    position = np.array(item["primitive_poses"][0]["position"], float)
    return coal.Box(*item["primitives"][0]["dimensions"]), pin.SE3(np.eye(3), position)


def distance(first, second):
    poses = [coal.Transform3s(pose.rotation, pose.translation) for _, pose in (first, second)]
    request, result = coal.DistanceRequest(), coal.DistanceResult()
    return coal.distance(first[0], poses[0], second[0], poses[1], request, result)


def least_distance(trajectory, shapes_at, scene, samples=60):
    """Between the shapes at densely sampled positions and the scene's boxes."""
    positions, boxes = (
        executed(trajectory)(dense_times(trajectory, samples)),
        list(map(placed, scene)),
    )
    return min(
        distance(shape, other) for q in positions for shape in shapes_at(q) for other in boxes
    )


@pytest.fixture(scope="module")
def puck():
    """A ball on two slides, in the plane z = 0."""
    slide = {"kind": "prismatic", "lower": -1, "upper": 1, "velocity": 2}
    ball = collision(f'<sphere radius="{BALL}"/>')
    return Robot.from_urdf(
        urdf(
            *(link("base"), link("bridge", 1.0), link("puck", 1.0, extra=ball)),
            joint("x", "base", "bridge", axis=(1, 0, 0), **slide),
            joint("y", "bridge", "puck", axis=(0, 1, 0), **slide),
        )
    )


def ball_at(q):
    return [(coal.Sphere(BALL), pin.SE3(np.eye(3), np.array([*q, 0.0])))]


def rod(length):
    return collision(f'<box size="{length} 0.04 0.04"/>', (length / 2, 0, 0))


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link(upper=rod(0.6), fore=rod(0.4)))


def rods_at(robot, links=(("upper", 0.6), ("fore", 0.4))):
    return lambda q: [
        (
            coal.Box(size, 0.04, 0.04),
            robot.frame_pose(q, name) * pin.SE3(np.eye(3), np.array([size / 2, 0, 0])),
        )
        for name, size in links
    ]


WALL = [box("foil", (1e-4, 1.0, 0.5), (0, 0.1, 0))]


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"cost": "time"},
        {"cost": "acceleration", "duration": 2},
        {"start_velocity": [1.0, 0], "goal_velocity": [0.5, 0]},
        {"via": [[-0.2, 0.3], [0.2, 0.3]]},
        {"starts": 3},
    ],
    ids=str,
)
def test_a_thin_wall_is_not_jumped(puck, request_):
    trajectory = plan(puck, [-0.5, 0], [0.5, 0], scene=WALL, **request_)
    least = least_distance(trajectory, ball_at, WALL, samples=600)
    assert 0 < least < 0.03
    assert trajectory.certificate["clearance"] == pytest.approx(least, rel=0.1)
    assert_safe(puck, trajectory)


def test_the_clearance_is_a_constraint_that_the_optimum_comes_up_to(puck):
    """Round the wall's end, a free mass is best off on cubics that meet at the clearance."""
    request = {"scene": WALL, "cost": "acceleration", "duration": 2, "starts": 4}
    trajectory = plan(puck, [-0.5, 0], [0.5, 0], clearance=0.08, **request)
    assert 0.08 <= least_distance(trajectory, ball_at, WALL) < 0.09
    along, aside = 6 * 2.0 * 1.0**2 / 2**3, 2 * 6 * 1.0 * (0.4 + BALL + 0.08) ** 2 / 1**3
    assert along + aside < trajectory.cost < 1.04 * (along + aside)


def test_a_narrow_slot_is_threaded(puck):
    gap = 2 * BALL + 0.008
    scene = [box(f"side{s}", (0.2, 2.0, 0.5), (0, 0.3 + s * (1 + gap / 2), 0)) for s in (1, -1)]
    trajectory = plan(puck, [-0.6, -0.4], [0.6, -0.2], scene=scene)
    assert 0 < least_distance(trajectory, ball_at, scene) <= 0.004
    assert_safe(puck, trajectory)


def test_no_route_is_a_status_of_its_own(puck):
    with pytest.raises(PlannerError, match="no route") as caught:
        plan(
            puck, [-0.5, 0], [0.5, 0], scene=[box("dam", (0.01, 3, 1), (0, 0, 0))], time_budget=0.5
        )
    assert caught.value.status == Status.NO_ROUTE


def test_the_shortest_duration_allows_for_the_detour(puck):
    move = {"start": [-0.2, 0.1], "goal": [0.2, 0.1], "cost": "acceleration", "scene": WALL}
    assert plan(puck, **move, duration=0.4, ignore="collisions").duration == 0.4
    with pytest.raises(PlannerError) as caught:
        plan(puck, **move, duration=0.4)
    assert caught.value.status == Status.DURATION_TOO_SHORT
    shortest = float(str(caught.value).partition("works is ")[2].split()[0])
    assert least_distance(plan(puck, **move, duration=shortest), ball_at, WALL) > 0


def test_ends_within_the_clearance_are_planned(puck):
    trajectory = plan(puck, [-BALL - 0.001, 0], [BALL + 0.002, 0], scene=WALL, clearance=0.03)
    assert least_distance(trajectory, ball_at, WALL) > 0.0008
    assert "clearance of 30 mm is lowered" in trajectory.warnings[-1]


def test_a_covariant_optimum_stays_above_the_table(arm):
    table, move = [box("table", (3, 1, 0.1), (0, 0, -0.6))], {"cost": "covariant", "duration": 1.5}
    free, held = (
        plan(arm, [-0.4, -0.1], [-0.3, 0.0], scene=table, **move, ignore=ignore)
        for ignore in (["collisions"], [])
    )
    assert least_distance(free, rods_at(arm), table) < 0 < least_distance(held, rods_at(arm), table)
    quintic = plan(arm, [-0.4, -0.1], [-0.3, 0.0], cost={"jerk": 1e6, "covariant": 1}, duration=1.5)
    assert free.cost < held.cost < quintic.cost
    assert_safe(arm, held)


def test_a_covariant_optimum_does_not_pass_through_the_arm():
    post = box("post", (0.06, 0.06, 1.2), (0, 0, -0.75))
    text = two_link(upper=rod(0.6), fore=rod(0.4))
    column = collision('<box size="0.06 0.06 1.2"/>', (0, 0, -0.75))
    robot = Robot.from_urdf(text.replace('<link name="base">', f'<link name="base">{column}'))
    move = {"start": [-0.5, -0.2], "goal": [-0.3, -0.1], "cost": "covariant", "duration": 1.3}
    fore = rods_at(robot, [("fore", 0.4)])
    assert least_distance(plan(robot, **move, ignore="collisions"), fore, [post]) < 0
    assert least_distance(plan(robot, **move), fore, [post]) > 0


def test_an_arm_on_a_table_lifts_a_part_over_a_fence():
    joints = [f"panda_joint{i}" for i in range(1, 8)]
    panda = Robot.from_urdf(
        f"{PANDA}/urdf/panda.urdf", srdf=f"{PANDA}/srdf/panda.srdf", joints=joints
    )
    start, goal = ([turn, 0.35, 0, -2.35, 0, 2.7, 0.785] for turn in (-0.7, 0.7))
    grip = pin.SE3(np.eye(3), np.array([0, 0, 0.13]))
    floor = (panda.frame_pose(start, "panda_hand") * grip).translation[2] - 0.03
    table = box("table", (2, 2, 0.1), (0, 0, -0.0499))
    stand = box("stand", (0.5, 1.4, floor), (0.55, 0, floor / 2))
    fence = box("fence", (0.5, 0.01, 0.25), (0.55, 0, floor + 0.125))
    part = {
        "link_name": "panda_hand",
        "object": box("part", (0.04, 0.04, 0.06), grip.translation),
        "weight": 1.5,
        "touch_links": ["panda_hand", "panda_leftfinger", "panda_rightfinger"],
    }
    request = {"scene": [table, stand, fence], "attached": [part]}
    with pytest.raises(PlannerError, match=r"'part'.*'stand'|'stand'.*'part'"):
        plan(panda, start, goal, **request)
    trajectory = plan(panda, start, goal, **request, allowed_contacts=[["part", "stand"]])

    def part_at(q):
        return [(coal.Box(0.04, 0.04, 0.06), panda.frame_pose(q, "panda_hand") * grip)]

    assert least_distance(trajectory, part_at, [fence]) > 0
    assert least_distance(trajectory, part_at, [stand]) > -0.005
    assert_safe(
        panda.with_payload({"frame": "panda_hand", "mass": 1.5, "com": [0, 0, 0.13]}), trajectory
    )


@pytest.mark.parametrize(
    "part",
    [
        scenes.primitive("part", "box", [0.06] * 3),
        scenes.primitive("part", "cylinder", [0.06, 0.03]),
        scenes.mesh("part", scenes.box_triangles([-0.03] * 3, [0.03] * 3)),
    ],
    ids=["box", "cylinder", "mesh"],
)
def test_a_flat_part_is_lifted_alike_from_any_noisy_start(pendulum_urdf, part):
    """Which of its corners is the lowest changes at the least tilt. The base need not turn far."""
    folder = Path(pendulum_urdf).parent
    arm = Robot.from_urdf(folder / "arm.urdf.xacro", limits=folder / "../config/arm_limits.yaml")
    pick, place = (
        {"frame": "tool", "position": [0.5, y, 0.075], "orientation": [0, 1, 0, 0]}
        for y in (-0.35, 0.35)
    )
    approach = plan(arm, [0, 0.1, 1.4, 0, 1.5, 0], pick)
    start = approach.sample(approach.duration).positions
    table = box("table", (1.2, 1.4, 0.05), (0.3, 0, -0.025))
    request = {
        "scene": [table, box("wall", (0.4, 0.04, 0.3), (0.5, 0, 0.15))],
        "attached": [
            {"link_name": "tool", "object": part | {"pose": {"position": [0, 0, 0.045]}}, "mass": 1}
        ],
        "allowed_contacts": [["part", "table"]],
        "clearance": 0.01,
    }
    for noise in np.random.default_rng(0).normal(0, 1e-5, (4, 6)):
        trajectory = plan(arm, start + noise, place, **request)
        assert trajectory.sample(trajectory.duration).positions[0] == pytest.approx(-start[0], 1e-3)


@pytest.fixture(scope="module")
def crane():
    """A heavy gantry with a wrist, and the request to lift a crate over a wall."""
    hook = collision('<box size="0.4 0.05 0.05"/>', (0.1, 0, 0))
    slide = {"kind": "prismatic", "lower": 0, "upper": 6, "effort": 3000, "velocity": 2}
    text = urdf(
        *(link("base"), link("bridge", 400), link("trolley", 120), link("mast", 60)),
        *(link("hook", 5, (0.1, 0, 0), extra=hook), link("tool")),
        joint("x", "base", "bridge", xyz=(0, 0, 2), axis=(1, 0, 0), **slide),
        joint("y", "bridge", "trolley", axis=(0, 1, 0), **slide),
        joint("down", "trolley", "mast", axis=(0, 0, -1), **slide),
        joint("turn", "mast", "hook", "continuous", (0, 0, -0.25), axis=(0, 0, 1), effort=20),
        joint("tip", "hook", "tool", "fixed", (0.3, 0, 0)),
    )
    crate = {"link_name": "hook", "mass": 30, "object": box("crate", [0.2] * 3, (0.3, 0, -0.13))}
    scene = [box("floor", (8, 8, 0.1), (3, 1, 0.35)), box("wall", (0.002, 12, 0.7), (3, 1, 0.75))]
    request = {"scene": scene, "attached": [crate], "allowed_contacts": [["crate", "floor"]]}
    return partial(plan, Robot.from_urdf(text), **request)


PICK, PLACE = [1, 1, 1.12, 0], [5, 1, 1.12, 0]


def test_replanning_all_the_way_puts_a_part_down_on_time(crane):
    first = latest = crane(PICK, PLACE)
    for _ in range(int(first.duration / 0.1) - 1):
        q, v, a, _ = latest.sample(0.1)
        latest = crane(q, PLACE, start_velocity=v, start_acceleration=a, warm_start=latest)
    assert latest.duration < 0.25


def test_a_position_with_a_turn_to_spare_is_reached_beside_a_support(crane):
    trajectory = crane(PICK, {"frame": "tool", "position": [5.3, 1, 0.63]})
    assert trajectory.cost < 1.01 * crane(PICK, PLACE).cost
    assert trajectory.certificate["iterations"] < 400


def test_a_part_sunk_into_its_support_is_pointed_out(crane):
    assert "overlap by up to 20.2 mm" in "".join(crane(PICK, [5, 1, 1.14, 0]).warnings)
    assert "overlap" not in "".join(crane(PICK, PLACE).warnings)
    with pytest.raises(PlannerError, match="not sink into it"):
        crane(PICK, {"frame": "tool", "position": [5.3, 1, 0.61]})


def test_a_pose_goal_takes_the_branch_that_is_free(arm):
    goal, start = {"frame": "tool", "position": [0.5, 0, 0.6]}, [0.0, 0.9]
    usual = plan(arm, start, goal)
    elbow = arm.frame_pose(usual.sample(usual.duration).positions, "fore").translation
    block = [box("block", (0.03, 0.3, 0.03), elbow)]
    other = plan(arm, [2.0, -0.3], goal, scene=block)
    assert other.sample(other.duration).positions[1] < 0 < usual.sample(usual.duration).positions[1]
    assert least_distance(other, rods_at(arm), block) > 0
    with pytest.raises(PlannerError, match="postures") as caught:
        plan(arm, start, goal, scene=[box("block", (0.05, 0.3, 0.05), (0.5, 0, 0.6))])
    assert caught.value.status == Status.GOAL_IN_COLLISION


def test_sensitivities_hold_beside_an_obstacle(puck):
    trajectory = plan(puck, [-0.5, 0], [0.5, 0], scene=WALL, cost="acceleration", duration=2)
    (found,) = (item for item in trajectory.sensitivities() if item.parameter == "duration")
    # They are those of the converged optimum. The plan stops short of it, by a share that varies.
    optimum = polish(trajectory._memory.problem, trajectory._spline).cost
    assert found.derivative == pytest.approx(-3 * optimum / 2, rel=1e-3)
    assert trajectory.cost == pytest.approx(optimum, rel=3e-2)


def test_a_warm_start_heeds_old_and_new_obstacles(puck):
    free = plan(puck, [-0.5, 0], [0.5, 0])
    around = plan(puck, [-0.5, 0], [0.5, 0], scene=WALL, warm_start=free)
    again = plan(puck, [-0.5, 0], [0.51, 0], scene=WALL, warm_start=around)
    assert min(least_distance(one, ball_at, WALL) for one in (around, again)) > 0
    assert again.certificate["iterations"] < around.certificate["iterations"]
