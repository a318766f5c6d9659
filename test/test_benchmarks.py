"""The benchmarks' judge, scenes and peer, on which the manual's figures rest."""

import copy
import re
import subprocess
import sys
from pathlib import Path

import all_tables
import furniture
import numpy as np
import pytest
import yaml
from case_files import read_cases, timed_plan
from judge import Cell, score
from motion_bench_maker import read_problems

ROOT = Path(__file__).parents[1]


def case_and_plan(file, name):
    [case] = [case for case in read_cases(file) if case["id"] == name]
    return case, timed_plan(case)[0].to_dict()


def hurried(plan, factor):
    """The same path, `factor` times as fast."""
    plan = copy.deepcopy(plan)
    for point in plan["points"]:
        point["time_from_start"] /= factor
        point["velocities"] = np.multiply(point["velocities"], factor)
        point["accelerations"] = np.multiply(point["accelerations"], factor**2)
    return plan


def test_the_judge_agrees_with_a_published_optimum_and_finds_a_plan_that_beats_it():
    case, plan = case_and_plan("literature", "luus")
    cost, faults = score(case, plan)
    assert (cost, faults) == (pytest.approx(2.982293, rel=1e-3), [])
    faults = " ".join(score(case, hurried(plan, 1.01))[1])
    assert "effort limit" in faults
    assert "reports the cost" in faults


def test_the_judge_finds_a_tool_off_its_line_and_a_broken_constraint():
    case, plan = case_and_plan("jobs", "line-ur5-0")
    assert score(case, plan)[1] == []
    slow = {"tool_speed": {"frame": case["goal"]["frame"], "limit": 0.01}}
    assert score(case | slow, plan)[1] == ["step 1: breaks tool_speed"]
    free = timed_plan(case, path=None)[0].to_dict()
    assert any("leaves its path" in fault for fault in score(case, free)[1])


def test_the_judge_passes_over_no_key_and_no_step():
    case, plan = case_and_plan("literature", "luus")
    with pytest.raises(ValueError, match="cannot check clearance, via"):
        score(case | {"via": [case["start"]], "clearance": 0.1}, plan)
    steps = [{"goal": case.pop("goal")}, {"goal": case["start"]}]
    plan["steps"] = [{"end_time": plan["points"][-1]["time_from_start"]}]
    assert score(case | {"steps": steps[:1]}, plan)[1] == []
    assert score(case | {"steps": steps}, plan)[1] == ["its steps are not the request's"]
    with pytest.raises(ValueError, match="cannot check keep, velocity_scaling"):
        score(case | {"steps": [steps[0] | {"velocity_scaling": 0.1}], "keep": []}, plan)


@pytest.mark.parametrize("arm", [furniture.panda, furniture.ur5])
def test_a_generated_scene_is_repeatable_and_its_obstacles_count(arm):
    request = furniture.draw(arm(), 3)
    assert request == furniture.draw(arm(), 3)
    assert request["scene"] != furniture.draw(arm(), 7)["scene"]
    assert score(request, timed_plan(request)[0].to_dict())[1] == []
    blind = timed_plan(request, scene=[])[0].to_dict()
    assert score(request, blind)[1] == ["step 1: collides"]


def test_motion_bench_makers_form_is_read_and_invalid_ends_are_left_out(tmp_path):
    request, folder = furniture.draw(furniture.panda(), 0), tmp_path / "shelf_panda"
    names, low = request["joints"], Cell(request).lower
    folder.mkdir()
    for number, goal in enumerate((request["goal"], (low - 0.1).tolist()), 1):
        wanted = [{"joint_name": n, "position": q} for n, q in zip(names, goal, strict=True)]
        asked = {
            "start_state": {"joint_state": {"name": names, "position": request["start"]}},
            "goal_constraints": [{"joint_constraints": wanted[::-1]}],
        }
        scene = {"world": {"collision_objects": request["scene"]}}
        (folder / f"request{number:04}.yaml").write_text(yaml.dump(asked))
        (folder / f"scene{number:04}.yaml").write_text(yaml.dump(scene))
    assert read_problems(tmp_path) == [request | {"id": "shelf-001"}]


def test_the_peer_reaches_the_reference_optimum(tmp_path):
    from peers import fatrop

    [case] = [case for case in read_cases("effort") if case["id"] == "pendulum-acceleration-2"]
    assert fatrop.prepare(case, tmp_path)() > 0
    unreachable = {"notes": {"reference_cost": 0.99 * case["notes"]["reference_cost"]}}
    assert fatrop.prepare(case | unreachable, tmp_path) is None


def test_one_command_runs_each_benchmark_that_the_manual_names(tmp_path):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    named = set(re.findall(r"python benchmarks/(\w+\.py)", manual)) - {"all_tables.py"}
    assert named == {command.split()[0] for command in all_tables.COMMANDS.values()}
    output = tmp_path / "tables.md"
    command = [sys.executable, all_tables.__file__, "masses", "-o", output]
    subprocess.run(command, check=True)
    assert re.search(r"## masses\n.*panda.*\d\.\d", output.read_text(), re.DOTALL | re.IGNORECASE)
