"""The key `keep`, and orientations as roll, pitch and yaw."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from refusals import refused, warned
from robots import joint, link, two_link
from scipy.spatial.transform import Rotation

from riem_planner import Robot, plan, plan_batch
from riem_planner.cli.main import commands
from riem_planner.constraints.users import Keep
from riem_planner.request.files import parse_options
from riem_planner.request.keywords import make_task

URDF = two_link(link("table"), joint("stand", "base", "table", "fixed", (1, 0, 0), (0, 0, 1)))
ROBOT = Robot.from_urdf(URDF)
POSE = {"frame": "tool", "position": [0.5, 0, 0.2]}


def task(goal=(1, 2), **keywords):
    return make_task(ROBOT, [0, 0], goal, **keywords)


def upright(**keys):
    return [{"upright": {"frame": "tool", "within": 0.1} | keys}]


@pytest.mark.parametrize(
    ("within", "units"),
    [("3 deg", None), (3, "degrees"), (np.radians(3), None), (f"{np.radians(3)} rad", "degrees")],
)
def test_within_is_an_angle(within, units):
    made = task(keep=upright(within=within, axis=np.array([0, 0, -2])), units=units, via=[[0, 1]])
    for phase in made.phases:
        (kept,) = phase.constraints
        assert (kept.within, kept.axis) == (pytest.approx(np.radians(3)), (0, 0, -1))
    assert len(made.phases) == 2 and made.warnings == ()


def test_a_whole_number_of_radians_is_questioned():
    assert warned(task(keep=upright(within=3)).warnings, "172°", "'3 deg'")
    assert task(keep=upright(within="1 rad")).warnings == ()


def test_own_constraints_stand_beside_named_ones_and_outlast_ignored_limits():
    own = Keep(lambda state: state.position[0], most=2, name="own")
    first, second = task(keep=(own, *upright()), ignore="limits").phases[0].constraints
    assert first.name == "own" and second.axis == (0, 0, 1)


@pytest.mark.parametrize(
    ("keep", "words"),
    [
        (upright()[0], ["keep must be a list"]),
        (["upright"], ["keep entry 1", "such as {upright:"]),
        ([{"upright": None, "frame": "tool", "within": 0.1}], ["with its keys inside"]),
        ([{"upright": None}], ["upright must be a mapping"]),
        ([*upright(), {"uprigt": {}}], ["keep entry 2", "Did you mean 'upright'"]),
        ([lambda state: 0], ["Keep(function"]),
        (upright(within=None), ["needs 'within'"]),
        (upright(within=0), ["above 0"]),
        (upright(within=5), ["286.5 deg", "'3 deg'"]),
        (upright(axis=[0, 0, 0]), ["axis has no length"]),
        (upright(axes=[0, 0, 1]), ["Did you mean 'axis'"]),
        (upright(frame="table"), ["no planned joint moves"]),
    ],
)
def test_bad_entries_are_refused(keep, words):
    with refused(*words):
        task(keep=keep)


def test_keep_means_the_same_from_every_source(tmp_path):
    (tmp_path / "arm.urdf").write_text(URDF)
    plain = {"urdf": str(tmp_path / "arm.urdf"), "start": [0, 0], "goal": [0.5, -0.5]}
    plain |= {"start_velocity": [0.3, 0]}
    keep, text = upright(within="2 deg"), "[{upright: {frame: tool, within: 2°}}]"
    (tmp_path / "plain.json").write_text(json.dumps(plain))
    (tmp_path / "kept.json").write_text(json.dumps(plain | {"keep": keep}))
    motion = {key: value for key, value in plain.items() if key != "urdf"}

    def command(*words):
        output = tmp_path / "plan.json"  # before click 8.2, stdout would have the warnings too
        done = CliRunner().invoke(commands, ["plan", *map(str, words), "-o", str(output)])
        assert done.exit_code == 0
        return json.loads(output.read_text())

    def tilt(record):
        return max(abs(sum(point["positions"])) for point in record["points"])

    batch = io.StringIO()
    with ThreadPoolExecutor(1) as executor:
        plan_batch([plain | {"keep": keep}], batch, executor=executor, progress=False)
    records = [
        plan(ROBOT, **motion, keep=keep).to_dict(),
        plan(ROBOT, **motion, **parse_options(f"keep: {text}")).to_dict(),
        command(tmp_path / "kept.json"),
        command(tmp_path / "plain.json", "--set", f"keep={text}"),
        json.loads(batch.getvalue()),
    ]
    assert max(map(tilt, records)) <= np.radians(2) + 1e-6 < tilt(command(tmp_path / "plain.json"))
    assert_allclose([record["cost"] for record in records], records[0]["cost"])
    assert warned(command(tmp_path / "kept.json", "--set", "keep=[]")["warnings"], "'keep'")


@pytest.mark.parametrize(
    ("rpy", "units"),
    [
        (np.radians([10, -20, 130]), None),
        ([10, -20, 130], "degrees"),
        ({"yaw": "130°", "pitch": "-20 deg", "roll": np.radians(10)}, None),
    ],
)
def test_rpy_turns_about_fixed_axes_as_in_a_urdf(rpy, units):
    pose = POSE | {"rpy": rpy}
    made = task(pose | {"relative_to": "table"}, via=[pose], units=units)
    turn = Rotation.from_euler("xyz", [10, -20, 130], degrees=True)
    assert_allclose(made.phases[0].goal.rotation, turn.as_matrix())
    assert_allclose(made.goal.rotation, (Rotation.from_euler("z", 1) * turn).as_matrix())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"rpy": [0, 0, 0], "orientation": [0, 0, 0, 1]}, ["goal", "Keep one"]),
        ({"rpy": [180, 0, 0]}, ["'180 deg'"]),
        ({"rpy": [0, 0, 0, 1]}, ["3 angles"]),
        ({"rotation": np.eye(3)}, ["Did you mean 'orientation'"]),
    ],
)
def test_bad_orientations_are_refused(keys, words):
    with refused(*words):
        task(POSE | keys)
