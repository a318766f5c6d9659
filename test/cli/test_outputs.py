"""No output replaces an input, and one that cannot be written gives the cause."""

import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from recordings import command, performed, quintics
from refusals import refused
from robots import collision, two_link

import riem_planner
from riem_planner import Robot, plan_batch
from riem_planner.cli.output import Outputs

TRIANGLE = "v 0 0 0\nv 0.02 0 0\nv 0 0.02 0\nf 1 2 3\n"
XACRO = """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:include filename="included.urdf"/></robot>"""
REQUEST = {"urdf": "arm.xacro", "start": [0, 0], "goal": [0.3, 0], "scene": "cell/scene.yaml"}
INDIRECT = ["included.urdf", "link.obj", "cell/post.obj", "cell/corners.bin"]
COMMANDS = {
    "plan": ["plan", "move.json"],
    "inspect": ["inspect", "arm.xacro"],
    "simulate": ["simulate", "mechanism.yaml"],
    "analyze": ["analyze", "bag", "--urdf", "arm.xacro", "--motions", "0"],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Inputs that name other inputs. Afterwards, all of them have to be as they were."""
    monkeypatch.chdir(tmp_path)
    Path("cell").mkdir()
    scene = [{"id": name, "meshes": [{"filename": name}]} for name in ("post.obj", "bin.gltf")]
    for name, text in {
        "arm.xacro": XACRO,
        "included.urdf": two_link(fore=collision('<mesh filename="link.obj"/>')),
        "link.obj": TRIANGLE,
        "cell/post.obj": TRIANGLE,
        "cell/bin.gltf": json.dumps({"buffers": [{"uri": "corners.bin"}]}),
        "cell/corners.bin": "corners",
        "cell/scene.yaml": json.dumps(scene),
        "move.json": json.dumps(REQUEST | {"scene": []}),
        "mechanism.yaml": "format: 1\nurdf: arm.xacro\nduration: 0.01",
    }.items():
        Path(name).write_text(text)
    performed(Robot.from_urdf(two_link()), quintics([[0, 0], [1, 0]], 1, 0.2)).write(Path("bag"))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    yield
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("flag", ["-o", "--html"])
@pytest.mark.parametrize("name", INDIRECT)
def test_a_plan_replaces_no_input_even_if_it_would_end_before_reading_it(capsys, flag, name):
    flags = ["--scene", "cell/scene.yaml", "--set", "time_budget=1e-9", flag, name]
    status, _, errors = command(capsys, *COMMANDS["plan"], *flags)
    assert (status, f"{name} is also an input" in errors) == (2, True)


@pytest.mark.parametrize("name", INDIRECT[:2])
@pytest.mark.parametrize("kind", ["simulate", "analyze"])
def test_other_commands_replace_no_file_of_the_robot(capsys, kind, name):
    status, _, errors = command(capsys, *COMMANDS[kind], "--csv", name)
    assert (status, f"{name} is also an input" in errors) == (2, True)


@pytest.mark.parametrize(
    ("name", "change"), [*((name, {}) for name in INDIRECT), ("included.urdf", {"joints": ["x"]})]
)
def test_a_batch_replaces_no_input(name, change):
    with ThreadPoolExecutor(1) as threads, refused("line 1", "also an input"):
        plan_batch([REQUEST | change], name, executor=threads)


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_full_standard_output_gives_the_cause(capsys, monkeypatch, kind):
    with open("/dev/full", "wb", buffering=0) as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(full, write_through=True))
        status, _, errors = command(capsys, *COMMANDS[kind])
    assert status == 2
    assert errors.endswith("error: cannot write standard output: No space left on device.\n")


@pytest.mark.parametrize("arguments", [["--help"], ["batch", "move.json", "-j", "1"]])
def test_a_process_with_a_full_standard_output_ends_with_one_error(arguments, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(riem_planner.__file__).parents[1]), os.pathsep)
    with open("/dev/full", "w") as full:
        program = [sys.executable, "-m", "riem_planner.cli", *arguments]
        done = subprocess.run(program, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("No space left on device.\n")
    assert "Traceback" not in done.stderr


def test_the_output_that_is_full_is_blamed_and_the_other_is_kept():
    with refused("cannot write /dev/full: No space"), Outputs([]) as outputs:
        full, other = outputs.output("/dev/full"), outputs.output("link.obj")
        other.write("new")
        full.write("new")


def test_an_output_is_not_blamed_for_another_error():
    with pytest.raises(FileNotFoundError), Outputs([]) as outputs:
        outputs.output("link.obj")
        Path("missing").read_text()


def test_a_file_in_a_flag_s_list_starts_from_the_working_folder_and_is_protected(
    capsys, monkeypatch
):
    monkeypatch.chdir("cell")
    flags = ["--set", "scene=[scene.yaml]", "-o", "post.obj"]
    status, _, errors = command(capsys, "plan", "../move.json", *flags)
    assert (status, "post.obj is also an input" in errors) == (2, True)
