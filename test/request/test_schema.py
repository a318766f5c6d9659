"""What follows from the keys' declarations: the JSON Schema, the manual and the typed keywords."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Unpack, get_type_hints

import numpy as np
import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator
from refusals import refused
from robots import two_link
from test_scene_reading import ECHOED

from riem_planner import Robot, plan
from riem_planner.cli.main import commands
from riem_planner.constraints import CONSTRAINTS
from riem_planner.constraints.constraint import Constraint
from riem_planner.costs import COSTS
from riem_planner.costs.cost import Cost
from riem_planner.goals import GOALS
from riem_planner.goals.goal import Goal
from riem_planner.inputs.fields import Number, Positive, Weight
from riem_planner.inputs.schema import Unit, keys_of
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.fields import MovingFrame
from riem_planner.request.files import read_request
from riem_planner.request.json_schema import request_schema
from riem_planner.request.keys import PlanKeywords, Request
from riem_planner.request.keywords import make_task
from riem_planner.request.manual import with_tables
from riem_planner.signals.bound import Bound

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "test" / "released"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLAIN = {"urdf": "arm.urdf", "start": [0, 0], "goal": [1, 1]}
POSE = {"frame": "tool", "position": [0.5, 0, 0.2]}
BALL = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.1]}]}


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(CliRunner().invoke(commands, ["schema"], catch_exceptions=False).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_the_released_requests_and_the_manuals_fit_the_schema(validator):
    names = ("every_key.yaml", "saved_as_ansi.yaml", "saved_on_windows.yaml")
    requests = [read_request(RELEASED / name) for name in names]
    requests += map(json.loads, (RELEASED / "requests.jsonl").read_text().splitlines())
    blocks = re.findall(r"^```yaml\n(.*?)^```", "".join(map(Path.read_text, PAGES)), re.S | re.M)
    examples = [parse_yaml(block) for block in blocks if re.search(r"^(goal|keep):", block, re.M)]
    assert len(examples) >= 5
    for request in (*requests, *examples):
        validator.validate(PLAIN | request)


@pytest.mark.parametrize(
    "keys",
    [
        {"goal": ["free", "90 deg"], "goal_velocity": "free", "duration": "1e1"},
        {"start": "folded", "goal": POSE | {"orientation": None}, "cost": None},
        {"cost": {"torque": {"elbow": 2}, "covariant_power": {"exponent": 2}}, "ignore": "limits"},
        {"scene": parse_yaml(ECHOED), "shortest_way": "no"},
        {"scene": "cell.yaml", "xacro_args": {"tool": False}, "locked": {"finger": "1°"}},
    ],
    ids=" ".join,
)
def test_other_forms_fit_the_schema(validator, keys):
    validator.validate(PLAIN | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"duraton": 1},
        {"duration": 0},
        {"duration": "1,5"},
        {"goal": None},
        {"goal": POSE | {"orientaton": [0, 0, 0, 1]}},
        {"via": [POSE | {"rpy": [0, 0]}]},
        {"cost": "covarient"},
        {"cost": {"tim": 1}},
        {"cost": "covariant_power"},
        {"terminal_cost": {"position": {"targt": [0, 0]}}},
        {"keep": [{"uprigt": {"frame": "tool", "within": 0.1}}]},
        {"keep": [{"upright": {"frame": "tool", "withn": 0.1}}]},
        {"payload": {"frame": "tool", "mas": 1}},
        {"tool_speed": {"frame": "tool"}},
        {"scene": [BALL | {"primitive_pose": []}]},
        {"scene": {"world": {"collision_objects": [BALL | {"pose": {"positon": [0, 0, 0]}}]}}},
        {"attached": [{"link_name": "tool", "object": BALL, "mas": 1}]},
        {"ignore": ["collision"]},
    ],
    ids=str,
)
def test_the_schema_and_the_reader_both_refuse(validator, keys):
    request = PLAIN | keys
    assert not validator.is_valid(request)
    del request["urdf"]
    with refused():
        make_task(Robot.from_urdf(two_link()), **request)


def test_every_key_is_described(validator):
    described = validator.schema["properties"]
    assert described.keys() == keys_of(Request).all.keys()
    assert all(form["description"] for form in described.values())
    assert described["time_budget"]["default"] == 60
    assert described["time_budget"]["description"].endswith("Unit: s.")


def test_the_manuals_tables_are_up_to_date():
    pages = {page.name: page.read_text() for page in PAGES if "<!-- table:" in page.read_text()}
    assert {"requests.md", "robots.md"} <= pages.keys()
    stale = [name for name, text in pages.items() if with_tables(text) != text]
    assert not stale, "run: python -m riem_planner.request.manual docs/*.md"


def test_the_keywords_of_plan_are_the_declared_keys():
    assert get_type_hints(plan)["request"] == Unpack[PlanKeywords]


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from riem_planner.cli.main import commands;"
        "commands.main(['--help'], standalone_mode=False);"
        "assert not {'bs4', 'numpy', 'pinocchio', 'pydantic'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "schema" in done.stdout


@dataclass(frozen=True, eq=False)
class Altitude(Cost):
    """How high a frame is carried."""

    frame: MovingFrame
    """What is carried."""
    weight: Weight = 1.0

    def rate(self, state):
        return self.weight * state.frame(self.frame).position[2]


@dataclass(frozen=True, eq=False)
class Below(Constraint):
    """A frame stays under a ceiling."""

    frame: MovingFrame
    ceiling: Annotated[Positive, Unit("m")] = 2.0
    """How high the ceiling is."""

    name = "below"

    def bound(self, state):
        return Bound(state.frame(self.frame).position[2], most=self.ceiling)


@dataclass(frozen=True, eq=False)
class AtHeight(Goal):
    """A frame ends at a height."""

    frame: MovingFrame
    height: Number

    def bound(self, state):
        return Bound(state.frame(self.frame).position[2], self.height, self.height)


NEW_TERMS = {
    "cost": {"acceleration": 1, "altitude": {"frame": "tool", "weight": "0.5"}},
    "keep": [{"below": {"frame": "tool", "ceiling": 0.35}}],
    "goal": {"frame": "tool", "height": 0.3},
}


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(COSTS, "altitude", Altitude)
    monkeypatch.setitem(CONSTRAINTS, "below", Below)
    monkeypatch.setitem(GOALS, "at_height", AtHeight)


def test_a_registered_term_is_read(registered):
    robot = Robot.from_urdf(two_link())
    task = make_task(robot, [0, 0], via=[POSE], **NEW_TERMS)
    assert vars(task.objective.costs[1]) == {"frame": "tool", "weight": 0.5}
    assert vars(task.phases[0].constraints[0]) == {"frame": "tool", "ceiling": 0.35}
    assert [type(phase.goal) for phase in task.phases] == [GOALS["pose"], AtHeight]
    with refused("keep entry 1", "Did you mean 'ceiling'"):
        make_task(robot, [0, 0], [1, 1], keep=[{"below": {"frame": "tool", "celing": 1}}])
    with refused("'altitude' needs 'frame'"):
        make_task(robot, [0, 0], [1, 1], cost="altitude")


def test_a_registered_constraint_is_kept(registered):
    robot = Robot.from_urdf(two_link())

    def highest(**keys):
        motion = plan(robot, [0, 0], [0.3, 0], start_velocity=[1, 0], duration=2, **keys)
        positions = motion.sample(np.linspace(0, 2, 50)).positions
        return max(robot.frame_pose(q, "tool").translation[2] for q in positions)

    assert highest(keep=NEW_TERMS["keep"]) <= 0.35 + 1e-6 < highest(cost="acceleration")


def test_a_registered_goal_is_reached(registered):
    robot = Robot.from_urdf(two_link())
    end = plan(robot, [0, 0], duration=2, **NEW_TERMS).sample(2).positions
    assert robot.frame_pose(end, "tool").translation[2] == pytest.approx(0.3, abs=1e-6)


def test_a_registered_term_is_in_the_schema_and_the_manual(validator, registered):
    extended = Draft7Validator(request_schema())
    for key, value in NEW_TERMS.items():
        assert not validator.is_valid(PLAIN | {key: value})
        extended.validate(PLAIN | {key: value})
    page = with_tables((ROOT / "docs" / "requests.md").read_text())
    assert "| `altitude` | | How high a frame is carried | | |" in page
    assert "| | `ceiling` | How high the ceiling is | m | `2` |" in page
    assert "| `at_height` | | A frame ends at a height | | |" in page


def test_a_field_with_no_reader_is_the_programmers_error():
    @dataclass(frozen=True)
    class Careless:
        limit: float

    with pytest.raises(TypeError, match=r"Careless\.limit does not say how it is read"):
        keys_of(Careless)
