"""The verdict on motions that are known to graze an obstacle, since it was put in their way."""

import numpy as np
import pinocchio as pin
import pytest
from robots import collision, joint, link, random_tree, urdf
from scenes import bin_triangles, mesh, polyline, primitive, world
from scipy.spatial.transform import Rotation

from riem_planner import PlannerError, Robot
from riem_planner.curves.spline import Spline
from riem_planner.verification.collisions.check import TooClose, check_motion

DEPTH = 2e-4
"""By how much an obstacle is within the clearance."""


def random_shape(random):
    """A URDF's geometry, of 0.5 mm to 0.2 m, and its farthest point in a direction."""
    a, b, c = sides = 10 ** random.uniform(-3.3, -0.7, 3)
    return [
        (f'<box size="{a} {b} {c}"/>', lambda d: np.sign(d) * sides / 2),
        (f'<sphere radius="{a}"/>', lambda d: a * d),
        (
            f'<cylinder radius="{a}" length="{b}"/>',
            lambda d: np.r_[a * d[:2] / np.hypot(*d[:2]), np.sign(d[2]) * b / 2],
        ),
        (
            f'<capsule radius="{a}" length="{b}"/>',
            lambda d: a * d + [0, 0, np.sign(d[2]) * b / 2],
        ),
    ][random.integers(4)]


def obstacles_at(point, outward):
    """Tiny, thin and huge obstacles, each of which has this point on its surface."""
    turn = Rotation.align_vectors([outward], [[0, 0, 1]])[0]
    corners = turn.apply(bin_triangles(4, 0.02, 0.005, 0.05).reshape(-1, 3))
    return [
        primitive("grain", "sphere", [3e-4], point + 3e-4 * outward),
        primitive("foil", "box", [0.02, 0.02, 2e-4], point + 1e-4 * outward, turn.as_quat()),
        primitive("wire", "cylinder", [40, 3e-4], point + 20 * outward, turn.as_quat()),
        primitive("globe", "sphere", [30], point + 30 * outward),
        mesh("cup", point + corners),
        {"id": "speck", "points": [point], "voxel": 0.002, "self_margin": 0},
    ]


@pytest.mark.parametrize("seed", range(4))
def test_no_graze_passes_on_a_tree_with_slides_and_mimic_joints(seed):
    random, joints, caught = np.random.default_rng(seed), 3 + seed, 0
    *parts, tail = random_tree(seed, joints, mimic=True).split("</link>")
    shapes, places = [random_shape(random) for _ in parts], random.uniform(-1, 1, (len(parts), 6))
    text = "".join(
        f"{part}{collision(shape, 0.1 * place[:3], place[3:])}</link>"
        for part, (shape, _), place in zip(parts, shapes, places, strict=True)
    )
    links = ["base", *(f"link{index}" for index in range(joints + 2)), "tool"]
    skipped = (f'<disable_collisions link1="{a}" link2="{b}"/>' for a in links for b in links)
    robot = Robot.from_urdf(text + tail, srdf=urdf(*skipped))
    for clearance in (0.0, 0.0, 0.003, 0.01):
        knots = random.normal(size=(3, joints, 3)) * np.where(robot.angular, 2, 0.3)[:, None]
        motion = Spline(np.array([0, 0.3, 1.0]), knots, np.array([0, 2]))
        time, index = random.uniform(0.1, 0.9), random.integers(1, len(links))
        mount = pin.SE3(pin.rpy.rpyToMatrix(places[index, 3:]), 0.1 * places[index, :3])
        pose = robot.frame_pose(motion(np.array([time]))[0], links[index]) * mount
        direction = Rotation.random(None, random).apply([0, 0, 1])
        outward = pose.rotation @ direction
        point = pose.act(shapes[index][1](direction)) + (clearance - DEPTH) * outward
        for obstacle in obstacles_at(point, outward):
            request = {"scene": [obstacle], "clearance": clearance, "ignore": "limits"}
            try:
                near = world(robot, *knots[[0, -1], :, 0], **request)
            except PlannerError:  # it is in the way of an end too
                continue
            if near.pair_count and not near.leeway.zones:
                with pytest.raises(TooClose) as refusal:
                    check_motion(near, motion, 1.0)
                assert refusal.value.time < time + 2e-3
                caught += 1
    assert caught >= 10


@pytest.mark.parametrize("shape", ['<sphere radius="0"/>', '<box size="0 0 0.1"/>'])
def test_a_shape_with_no_width_is_followed_when_a_slide_takes_it_off_an_axis(shape):
    probe = link("probe", 1).replace("</link>", f"{collision(shape)}</link>")
    turn = joint("turn", "base", "arm", "revolute", axis=(0, 0, 1))
    slide = joint("slide", "arm", "probe", "prismatic", axis=(1, 0, 0))
    robot = Robot.from_urdf(urdf(link("base"), link("arm", 1), probe, turn, slide))
    ball, ends = primitive("ball", "sphere", [0.02], (0.49, 0.1, 0)), ([0, 0.5], [1, 0.5])
    with pytest.raises(TooClose, match="'probe' and 'ball' collide"):
        check_motion(world(robot, *ends, scene=[ball], ignore="limits"), *polyline(*ends))
