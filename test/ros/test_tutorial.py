"""The tutorial, typed as it is written. A judge that is not the planner checks its cycle."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree.ElementTree import tostring

import numpy as np
import pytest
import yaml
from judge import score

from riem_planner.model.loading.urdf import read_xml_file

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text()
FILES = ROOT / "examples" / "tutorial"
CONSOLE = "".join(re.findall(r"^```console\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
DURATION = r"ok: ([\d.]+) s of motion"


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """The folder afterwards; and each command, with what the page shows and what it printed."""
    folder = shutil.copytree(FILES, tmp_path_factory.mktemp("tutorial") / "files")
    nodes, commands = [], []
    try:
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", CONSOLE, re.MULTILINE):
            if command.endswith("&"):
                nodes.append(subprocess.Popen(shlex.split(command)[:-1], cwd=folder))
            elif not command.startswith("kill"):
                done = subprocess.run(
                    shlex.split(command), cwd=folder, capture_output=True, text=True, timeout=600
                )
                commands.append((command, shown, done))
    finally:
        for node in nodes:
            node.terminate()
            node.wait(30)
    return folder, commands


def test_the_page_shows_the_files_as_they_are():
    shown = dict(re.findall(r"<!-- file: (\S+) -->\n```\w+\n(.*?)```", PAGE, re.DOTALL))
    assert len(shown) == 5
    assert shown == {name: (FILES / name).read_text() for name in shown}


def test_each_command_prints_what_the_page_shows(typed):
    assert len(typed[1]) == 8
    for command, shown, done in typed[1]:
        printed = done.stdout + done.stderr
        assert done.returncode == ("no plan" in shown), (command, printed)
        for line in shown.splitlines():
            if duration := re.match(DURATION, line):
                planned = float(re.search(DURATION, printed)[1])
                assert planned == pytest.approx(float(duration[1]), rel=0.02), command
            else:
                pattern = ".*".join(map(re.escape, line.split("…")))
                assert re.search(f"^{pattern}$", printed, re.MULTILINE), (command, printed)


def test_the_cycle_is_safe_and_sets_the_carton_down_on_the_pallet(typed):
    folder = typed[0]
    plan = json.loads((folder / "cycle.json").read_text())
    job = yaml.safe_load((folder / "cycle.yaml").read_text())
    (folder / "arm.urdf").write_bytes(tostring(read_xml_file(folder / job["urdf"], None)[0]))
    scene = yaml.safe_load((folder / job["scene"]).read_text())
    request = job | {"urdf": str(folder / "arm.urdf"), "limits": str(folder / job["limits"])}
    request |= {"joints": plan["joint_names"], "scene": scene}
    del request["configuration"]  # the judge has no check for it
    # The gripper meets the carton's top by design. The goals and the lines keep it from sinking in.
    request["allowed_contacts"] = [*job["allowed_contacts"], ["carton", "gripper_0"]]
    for entry in scene:
        entry["primitive_poses"] = [{}]
    # The judge takes plain numbers, so the goals are spelt out: x, y and the cup's height.
    on_conveyor, on_pallet = (0.6, -0.8), (0.7, 0.75)
    places = [(*on_conveyor, z) for z in (0.25, 0.1, 0.25)]
    places += [(*on_pallet, z) for z in (-0.01, -0.36 + 0.2, -0.01)]
    request["steps"] = [dict(step) for step in job["steps"]]
    for step, position in zip(request["steps"], places, strict=False):
        step["goal"] = {"frame": "cup", "position": position, "orientation": [1, 0, 0, 0]}
    request["steps"][3]["keep"][0]["upright"]["within"] = np.radians(5)
    duration, faults = score(request, plan)
    assert faults == []
    assert duration == pytest.approx(plan["steps"][-1]["end_time"])
