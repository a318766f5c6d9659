"""Reading mechanism files, and the two commands."""

import csv
import json
import math
import re

import pytest
from browser import colour_at, visit_text, wait_for_node
from click.testing import CliRunner
from linkages import load, part, slider_crank, write

from riem_planner.cli.main import commands
from riem_planner.errors import PlannerError, Status
from riem_planner.mechanisms import Mechanism, optimize, simulate

ENDS = "from: rod, to: piston"
BLOCK = """
duration: 0.5
step: 0.01
parameters: {force: {value: 1, min: -50, max: 50}}
actuators: {"%s": {joint: "%s", effort: force}}
objectives: {"%s": {position: "%s", target: 1, when: final}}
"""


def block(folder, name="block", in_xml="block"):
    parts = [part(in_xml, "ground", axis="1 0 0", kind="prismatic", mass=2)]
    return write(folder, parts, BLOCK % ((name,) * 4), in_xml)


def run(*arguments):
    runner = CliRunner()
    runner.mix_stderr = False  # click 8.1 would put standard error into stdout
    return runner.invoke(commands, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("text", "value", "slope"),
    [
        ("1e-1", 0.1, 0),
        ("'0.5'", 0.5, 0),
        ("90 deg", math.pi / 2, 0),
        ("!degrees 45", math.pi / 4, 0),
        ("pi / 4", math.pi / 4, 0),
        ("−x", -2, -1),
        ("3\N{NO-BREAK SPACE}× x", 6, 3),
        ("-x^2 + 1", -3, -4),
        ("3 / (x - 1)", 3, -3),
        ("sqrt(8 * x) * sin(x)", 4 * math.sin(2), math.sin(2) + 4 * math.cos(2)),
    ],
)
def test_formulas(tmp_path, text, value, slope):
    result = simulate(
        load(
            tmp_path,
            [part("wheel", "ground")],
            f"duration: 0.001\nparameters: {{x: 2}}\ninitial:\n  position:\n    wheel: {text}\n"
            "objectives: {angle: {position: wheel, when: final}}",
        )
    )
    assert result.positions[0, 0] == pytest.approx(value)
    assert result.gradients()[0, 0] == pytest.approx(2 * value * slope)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("closure: {}", "Did you mean 'closures'"),
        ("closures: [a]", "closures must be a mapping"),
        ("parameters: {m: 1}\nlinks: {rod: {mass: 2 m}}", "mass '2 m' is no formula. Use"),
        ("step: 0", "step must be above 0"),
        ("gravity: 9.81", "gravity must be a list"),
        (f"closures: {{a: {{type: ball, {ENDS}}}}}", "closure 'a': unknown type 'ball'"),
        (f"closures: {{a: {{type: revolute, {ENDS}}}}}", "needs an 'axis'"),
        (f"closures: {{a: {{type: revolute, axis: [0, 0, 0], {ENDS}}}}}", "axis is zero"),
        ("closures: {a: {type: point, from: rods, to: piston}}", "Did you mean 'rod'"),
        ("closures: {a: {type: point, from: rod, to: rod}}", "both ends are on link 'rod'"),
        ("closures: {a: {type: point, from: {link: rod, at: [1, 0]}, to: ground}}", "3 numbers"),
        (f"springs: {{s: {{stiffness: 1, {ENDS}}}}}", "natural 'length'"),
        (f"springs: {{s: {{damping: -1, {ENDS}}}}}", "damping must be 0 or more"),
        ("links: {rod: {mass: m}}", "link 'rod': mass 'm': unknown parameter 'm'"),
        ("links: {rod: {mass: '1,5'}}", "decimal point"),
        ("links: {rod: {mass: 2 kg}}", "must be a finite number, not '2 kg'"),
        ("links: {rod: {mass: 1 / 0}}", "no finite value"),
        ("links: {rod: {mass: 9^9^9}}", "no finite value"),
        ("links: {rod: {mass: exp(1)}}", "unknown function 'exp'"),
        ("links: {rod: {mass: (1).real}}", "neither a number nor a formula"),
        ("links: {rod: {mass: .nan}}", "finite"),
        ("links: {rod: {inertia: {ixx: -1}}}", "negative principal moment"),
        ("parameters: {a-b: 1}", "cannot name a parameter"),
        ("parameters: {k: {value: 3, min: 0, max: 2}}", "its value between them"),
        ("actuators: {m: {joint: crank}}", "either 'effort' or 'motion'"),
        ("actuators: {m: {joint: crank, effort: {times: [1, 1], values: [0, 0]}}}", "each above"),
        ("actuators: {m: {joint: crank, motion: {times: [0, 1], values: [0]}}}", "2 numbers"),
        ("initial: {position: {crank: 1}, guess: {crank: 1}}", "both a position and a guess"),
        ("initial: {position: {piston: 90 deg}}", "must be a finite number"),
        ("objectives: {o: {position: crank, velocity: crank}}", "exactly one of"),
        ("objectives: {o: {force: pin}}", "unknown closure 'pin'"),
        ("objectives: {o: {position: {link: rod}, target: 1}}", "target needs 3 numbers"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    with pytest.raises(PlannerError, match=f"mechanism.yaml: .*{re.escape(message)}") as raised:
        load(tmp_path, slider_crank(), f"duration: 1\n{text}")
    assert raised.value.status is Status.INVALID_INPUT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 2\nnew_key: 1", "has format 2, and this riem_planner reads format 1"),
        ("urdf: tree.urdf", "Add the line 'format: 1'"),
        ("", "a mechanism file is YAML"),
    ],
)
def test_the_format_is_checked_first(tmp_path, text, message):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(PlannerError, match=message):
        Mechanism.from_file(tmp_path / "m.yaml")


def test_bad_keywords_are_refused(tmp_path):
    mechanism = Mechanism.from_file(block(tmp_path))
    with pytest.raises(PlannerError, match="Did you mean 'force'"):
        simulate(mechanism, parameters={"forse": 1})
    with pytest.raises(PlannerError, match="steps that fit in memory"):
        simulate(mechanism, step=1e-12)
    with pytest.raises(PlannerError, match="outside its bounds"):
        optimize(mechanism, parameters={"force": 60})
    with pytest.raises(PlannerError, match="no parameter may change"):
        optimize(load(tmp_path, slider_crank(), "duration: 1"))


def test_simulate_prints_gradients_and_writes_a_table(tmp_path):
    table = tmp_path / "run.csv"
    flags = ["--set", "force=8", "--duration", 1, "--gradients", "--csv", table]
    result = json.loads(run("simulate", block(tmp_path), *flags).stdout)
    assert result["objectives"] == {"block": pytest.approx(1)}  # x = force t² / 4 = 2
    assert result["gradients"] == {"block": {"force": pytest.approx(0.5)}}
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert len(rows) == 101
    assert {key: float(value) for key, value in rows[-1].items()} == pytest.approx(
        {"time": 1, "position block": 2, "velocity block": 4, "acceleration block": 4}
        | {"effort block": 8, "energy": 16}
    )


def test_optimize_writes_a_page_on_which_names_stay_text(tmp_path):
    name, page = "=</script><b>$x^$", tmp_path / "page.html"
    path = block(tmp_path, name, name.replace("<", "&lt;"))
    result = run("optimize", path, "-o", page)
    assert result.exit_code == 0
    assert json.loads(result.stdout)["parameters"] == {"force": pytest.approx(16, rel=1e-4)}
    html = page.read_text(encoding="utf-8")
    assert "=&lt;/script&gt;&lt;b&gt;$x^$" in html
    assert "<b>" not in html
    assert html.count("</script>") == 1
    assert not re.search(r'(src|href)="(?!#|data:)', html)
    assert "the cost fell by 100%" in html
    with visit_text(html, width=700, height=600, scale=0.5) as (shown, complaints):
        shown.locator("iframe").scroll_into_view_if_needed()
        last = shown.evaluate("show(count - 1), poses['/pins/1'].at(-1).slice(0, 3)")
        shown.wait_for_function("drawn === wanted")
        wait_for_node(shown.frames[1], "/pins/1")
        red, _, blue = colour_at(shown.frames[1], last)
        assert max(map(abs, last)) > 0.1
        assert red > blue + 60  # the block is drawn where it ends
        assert (shown.locator("#plots [id^=axes_]").count(), complaints) == (4, [])


def test_a_failed_run_leaves_an_older_page_as_it_was(tmp_path):
    text = "closures: {pin: {type: point, from: rod, to: {link: ground, at: [5, 0, 0]}}}"
    path = write(tmp_path, slider_crank(), f"duration: 1\n{text}")
    (tmp_path / "page.html").write_text("older")
    result = run("simulate", path, "-o", tmp_path / "page.html")
    assert result.exit_code == 1
    assert "closure 'pin' is off by 4 m" in result.stderr
    assert (tmp_path / "page.html").read_text() == "older"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("output", ["mechanism.yaml", "tree.urdf", "missing/page.html"])
def test_an_output_that_cannot_be_written_is_bad_input(tmp_path, output):
    assert run("simulate", block(tmp_path), "-o", tmp_path / output).exit_code == 2
    assert Mechanism.from_file(tmp_path / "mechanism.yaml").joint_names == ("block",)
