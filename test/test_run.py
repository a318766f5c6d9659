"""./run, the folders that it builds, the isolation of the tests, and the pip package."""

import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from riem_planner.request.files import read_request
from riem_planner.request.input_files import request_files

SOURCE = Path(__file__).parent.parent
BUILDER = """
import sys
from bootstrap.cache import built_once

def build(folder):
    assert not list(folder.iterdir())
    (folder / "part").touch()
    print("building", flush=True)
    input()

print(built_once("thing", sys.argv[1:], build))
"""


@pytest.fixture
def builder(tmp_path):
    """Starts a process whose build lasts until it is sent a line."""
    variables = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return lambda *inputs: subprocess.Popen(
        [sys.executable, "-c", BUILDER, *inputs], cwd=SOURCE, env=variables, text=True, **pipes
    )


def test_two_runs_at_once_build_once_and_other_inputs_build_again(builder):
    first = builder("a")
    assert first.stdout.readline() == "building\n"
    second = builder("a")
    assert "waiting" in second.stderr.readline()
    folder = first.communicate("\n")[0]
    assert second.communicate("\n")[0] == folder
    said, other = builder("b").communicate("\n")[0].splitlines()
    assert said == "building"
    assert other != folder.strip()


def test_a_killed_build_is_done_again_from_nothing(builder):
    with builder("a") as killed:
        assert killed.stdout.readline() == "building\n"
        killed.kill()
    again = builder("a")
    assert again.communicate("\n")[0].startswith("building\n")
    assert again.returncode == 0


def test_a_command_keeps_its_folder_streams_and_status_despite_another_ros(tmp_path):
    foreign = tmp_path / "jazzy/lib/python3.12/site-packages"
    foreign.mkdir(parents=True)
    (foreign / "rclpy.py").write_text("raise SystemExit(9)")
    script = (
        "import os, sys, rclpy, riem_planner, riem_planner_interfaces.action\n"
        "print(input(), os.getcwd(), os.path.realpath(riem_planner.__file__)); sys.exit(3)"
    )
    done = subprocess.run(
        [SOURCE / "run", "python", "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(foreign)},
        input="hello\n",
        capture_output=True,
        text=True,
    )
    module = SOURCE.resolve() / "riem_planner/__init__.py"
    assert (done.returncode, done.stdout) == (3, f"hello {tmp_path} {module}\n"), done.stderr
    assert subprocess.run([SOURCE / "run", "no-such-command"]).returncode == 127


def test_dds_listens_on_loopback_alone():
    from riem_planner.ros.processes import NodeProcesses

    def open_files():
        return {Path(os.path.realpath(file)).name for file in Path("/proc/self/fd").iterdir()}

    earlier = open_files()  # Gazebo keeps its sockets, once another test has started it
    with NodeProcesses("listener"):
        ours = open_files() - earlier
        table = [row.split() for row in Path("/proc/self/net/udp").read_text().splitlines()[1:]]
    bound = {row[1].partition(":")[0] for row in table if f"socket:[{row[9]}]" in ours}
    assert {socket.inet_ntoa(bytes.fromhex(address)[::-1]) for address in bound} == {"127.0.0.1"}


def test_the_wheel_is_whole_and_needs_no_ros(tmp_path):
    copy = tmp_path / "source"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns(".*", "build", "demo_output"))
    build = [
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "-w",
        tmp_path,
        copy,
    ]
    subprocess.run([sys.executable, "-m", *build], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        metadata = wheel.read(next(name for name in names if name.endswith("METADATA"))).decode()
    files = (
        path for path in (SOURCE / "riem_planner").rglob("*.*") if "__pycache__" not in path.parts
    )
    assert {str(path.relative_to(SOURCE)) for path in files} <= set(names)
    assert any(name.endswith("share/riem_planner/urdf/double_pendulum.urdf") for name in names)
    shared = {name.partition("share/riem_planner/")[2] for name in names}
    for cell in ("palletising", "machine_tending", "dispensing"):
        request = read_request(SOURCE / "examples" / f"{cell}.yaml")
        named = {path.resolve() for path in request_files(request, SOURCE / "examples")}
        assert {f"examples/{cell}.yaml", *(str(p.relative_to(SOURCE)) for p in named)} <= shared

    needed = set(re.findall(r"Requires-Dist: ([\w-]+)", metadata))
    *conda, pip = yaml.safe_load((SOURCE / "environment.yml").read_text())["dependencies"]
    assert needed <= {re.match(r"[\w-]+", line)[0] for line in (*conda, *pip["pip"])}
    assert not [name for name in needed if name.startswith(("ros-", "gz"))]
