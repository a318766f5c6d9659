"""Self-collision along a whole curve."""

import itertools
import re

import numpy as np
import pinocchio as pin
import pytest
from refusals import refused, warned
from robots import collision, joint, link, random_tree, two_link, urdf
from scipy.interpolate import BPoly, PPoly
from scipy.spatial import ConvexHull

from riem_planner.collision.distances import Posture
from riem_planner.collision.warm_up import prepare
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.files import locate, package_folder
from riem_planner.model.robot import Robot
from riem_planner.request.keywords import make_task
from riem_planner.verification.collisions import check

BALL = collision('<sphere radius="0.05"/>')
NO_PAIRS = urdf('<disable_collisions link1="base" link2="upper"/>')


def check_motion(robot, curve, duration):
    start = curve(0.0)
    return check.check_motion(World(make_task(robot, start, start)), curve, duration)


def motion(*points, duration=2.0):
    """A polynomial whose Bernstein points are given."""
    return PPoly.from_bernstein_basis(
        BPoly(np.array(points, float)[:, None], [0, duration])
    ), duration


def arm(on_base, on_tool=BALL, **keywords):
    """The two-link arm, whose tool is 1 m out when it is straight."""
    text = two_link().replace('"base"></link>', f'"base">{on_base}</link>')
    return Robot.from_urdf(text.replace('"tool"></link>', f'"tool">{on_tool}</link>'), **keywords)


def write_boxes(path, *boxes):
    """An STL file of boxes, each given by its opposite corners."""
    facets = []
    for corners in boxes:
        points = np.array(list(itertools.product(*zip(*corners, strict=True))), float)
        for triangle in points[ConvexHull(points).simplices]:
            vertices = "".join("vertex {} {} {}\n".format(*point) for point in triangle)
            facets.append(f"facet normal 0 0 0\nouter loop\n{vertices}endloop\nendfacet\n")
    path.write_text(f"solid boxes\n{''.join(facets)}endsolid boxes\n")
    return collision(f'<mesh filename="{path}"/>')


@pytest.mark.parametrize("gap", [0.3, 0.02, 0.001])
def test_the_clearance_of_a_near_miss(gap):
    robot = arm(collision('<sphere radius="0.05"/>', (1.1 + gap, 0, 0)))
    clearance, _ = check_motion(robot, *motion([-1.03, 0], [1.3, 0]))
    assert gap <= clearance <= 1.03 * gap + 2e-5


@pytest.mark.parametrize("end", [1.0, 1.37, 2.9])
def test_a_thin_wall_cannot_be_jumped(end):
    wall = collision('<box size="0.1 0.1 0.0001"/>', (1, 0, 0))
    robot = arm(wall, collision('<sphere radius="0.0001"/>'))
    with refused("'base'", "'tool'", "ignore: [collisions]", status=Status.COLLISION) as caught:
        check_motion(robot, *motion([-0.77, 0], [end, 0]))
    time = float(re.search(r"t = ([\d.]+)", str(caught.value))[1])
    assert time == pytest.approx(2 * 0.77 / (0.77 + end), abs=2e-3)


def test_a_brief_excursion_between_equal_positions_is_seen():
    robot = arm(collision('<sphere radius="0.05"/>', (0, 0, 1)))
    points = np.zeros((3, 3, 2))
    points[1, 1, 0] = 4.0
    curve = PPoly.from_bernstein_basis(BPoly(points, [0, 0.7001, 0.7002, 2]))
    with refused("t = 0.700", status=Status.COLLISION):
        check_motion(robot, curve, 2.0)


def test_an_extended_slide_lengthens_the_lever():
    robot = Robot.from_urdf(
        urdf(
            link("base", extra=collision('<sphere radius="0.01"/>', (3, 0, 0))),
            link("turret", 1),
            link("ram", 1, extra=collision('<sphere radius="0.01"/>')),
            joint("turn", "base", "turret"),
            joint("slide", "turret", "ram", "prismatic", axis=(1, 0, 0)),
        )
    )
    with refused("'ram'", status=Status.COLLISION):
        check_motion(robot, *motion([-0.93, 3], [1.1, 3]))


def test_a_start_in_collision_is_called_so():
    with refused("at the start", status=Status.START_IN_COLLISION):
        check_motion(arm(collision('<sphere radius="0.2"/>', (1, 0, 0))), *motion([0, 0], [1, 0]))


def test_the_verdict_comes_from_the_mesh_and_not_its_hull(tmp_path):
    jaws = [[(0.8, y, -0.2), (1.2, y + 0.05, 0.2)] for y in (0.07, -0.12)]
    slot = write_boxes(tmp_path / "slot.stl", *jaws)
    assert check_motion(arm(slot), *motion([-1, 0], [1, 0])).clearance == pytest.approx(0.02, 1e-4)
    with refused(status=Status.COLLISION):
        check_motion(arm(slot, collision('<sphere radius="0.08"/>')), *motion([-1, 0], [1, 0]))


def test_meshes_are_found_in_packages_and_scaled(tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    write_boxes(tmp_path / "parts" / "block.stl", [(0, -50, -50), (400, 50, 50)])
    mesh = collision('<mesh filename="package://parts/block.stl" scale="0.001 0.001 0.001"/>')
    with refused("package://parts/block.stl", "Searched", "ignore: [collisions]"):
        prepare(arm(mesh, ""))
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path))
    assert check_motion(arm(mesh), *motion([0, 0], [0, 0])).clearance == pytest.approx(0.55, 1e-4)


def test_a_flat_mesh(tmp_path):
    (tmp_path / "sheet.obj").write_text("v 2 -1 -1\nv 2 1 -1\nv 2 0 1\nf 1 2 3\n")
    robot = arm(collision(f'<mesh filename="{tmp_path / "sheet.obj"}"/>'))
    assert check_motion(robot, *motion([-1, 0], [1, 0])).clearance == pytest.approx(0.95, 1e-3)


def test_geometry_that_cannot_be_used_is_refused(tmp_path):
    (tmp_path / "bad.stl").write_text("version 1 of a pointer to a large file")
    for geometry, word in [
        (f'<mesh filename="{tmp_path / "bad.stl"}"/>', "bad.stl"),
        ('<cone radius="1"/>', "<cone>"),
        ('<sphere radius="-1"/>', "negative"),
    ]:
        with refused("'base'", word):
            prepare(arm(collision(geometry)))


def test_what_is_unchecked_is_said():
    clearance, warnings = check_motion(Robot.from_urdf(two_link()), *motion([0, 0], [1, 1]))
    assert clearance is None
    assert warned(warnings, "no collision geometry")
    assert warned(prepare(arm(BALL)).warnings, "unchecked: upper")


def test_pairs_without_an_srdf():
    rod = collision('<box size="0.6 0.05 0.05"/>', (0.3, 0, 0))
    jaws = [
        link(name, 0.1, extra=collision('<sphere radius="0.01"/>', (0.3, 0, 0)))
        + joint(name, "fore", name, "prismatic", axis=(0, sign, 0), lower=0, upper=0.1, extra=extra)
        for name, sign, extra in (("left", 1, ""), ("right", -1, '<mimic joint="left"/>'))
    ]
    cover = link("cover", extra=BALL) + joint("clip", "upper", "cover", "fixed", (0.6, 0, 0))
    text = two_link(cover, *jaws, upper=rod, fore=rod)
    checked = prepare(Robot.from_urdf(text))
    assert warned(checked.warnings, "adjacent", "fore and upper")
    assert warned(checked.warnings, "always touch", "cover and fore")
    assert warned(checked.warnings, "jaws", "left and right")
    assert {(a.link, b.link) for a, b in checked.pairs} == set(
        itertools.product(("upper", "cover"), ("left", "right"))
    )
    with refused(status=Status.START_IN_COLLISION):
        check_motion(Robot.from_urdf(text, srdf=NO_PAIRS), *motion([0, 0, 0.1], [0, 0, 0.1]))


def test_an_srdf_disables_a_pair_and_copies_share_the_geometry():
    srdf = urdf('<disable_collisions link1="tool" link2="base"/>')
    robot = arm(collision('<sphere radius="0.2"/>', (1, 0, 0)), srdf=srdf)
    assert check_motion(robot, *motion([0, 0], [1, 0])).clearance is None
    assert prepare(robot.with_payload({"frame": "tool", "mass": 1})) is prepare(robot)


@pytest.mark.parametrize("seed", range(6))
def test_no_joint_changes_a_distance_faster_than_its_lever(seed):
    shapes = collision('<box size="0.2 0.02 0.05"/>', (0.1, 0, 0.1), (1, 2, 3))
    shapes += collision('<cylinder radius="0.02" length="0.3"/>', (0, 0.1, 0))
    text = random_tree(seed, 5).replace("</link>", f"{shapes}</link>")
    robot = Robot.from_urdf(text, srdf=urdf('<disable_collisions link1="base" link2="tool"/>'))
    checked, step = prepare(robot), 0.05
    for q in np.random.default_rng(seed).uniform(-3, 3, (4, 5)) * robot.angular:
        postures = [Posture(robot.tree, at) for at in (q, *(q + step * np.eye(5)))]
        gaps = np.maximum([[p.distance(*pair) for pair in checked.pairs] for p in postures], 0)
        assert (step * checked.levers + 1e-5 >= abs(gaps[1:] - gaps[0]).T).all()


def test_verdicts_on_a_panda_agree_with_dense_sampling_by_pinocchio():
    folder = "package://example-robot-data/robots/panda_description"
    files = [str(locate(f"{folder}/{kind}/panda.{kind}")) for kind in ("urdf", "srdf")]
    robot = Robot.from_urdf(files[0], srdf=files[1], locked={"panda_finger_joint1": 0})
    model = pin.buildModelFromUrdf(files[0])
    share = [str(package_folder("example-robot-data").parent)]
    shapes = pin.buildGeomFromUrdf(model, files[0], pin.COLLISION, package_dirs=share)
    shapes.addAllCollisionPairs()
    pin.removeCollisionPairs(model, shapes, files[1])
    data, state = model.createData(), shapes.createData()
    random, verdicts = np.random.default_rng(0), []
    for _ in range(20):
        curve, duration = motion(*random.uniform(robot.limits.lower, robot.limits.upper, (3, 7)))
        path = np.pad(curve(np.linspace(0, duration, 300)), ((0, 0), (0, 2)))
        touching = any(pin.computeCollisions(model, data, shapes, state, q, True) for q in path)
        try:
            verdicts.append(check_motion(robot, curve, duration).clearance > 0)
        except PlannerError:
            verdicts.append(False)
        assert verdicts[-1] != touching
    assert 0 < sum(verdicts) < len(verdicts)
