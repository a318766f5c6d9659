"""The manual's snippets run as written, and its links lead somewhere."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OFFLINE_COMMANDS = ("riem-planner plan ", "riem-planner inspect ")
ROS_MODULE = re.compile(r"(rclpy|riem_planner\.ros|riem_planner_interfaces|\w+_msgs)(\.|$)")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def needs_ros(snippet):
    """Whether it imports ROS, or our part that does. Comments and strings do not count."""
    names = []
    for node in ast.walk(ast.parse(snippet)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [package + alias.name for alias in node.names]
    return any(ROS_MODULE.match(name) for name in names)


def scripts(page):
    """Those that need a running robot are covered by the tests of the ROS examples."""
    return [block for block in blocks(page, "python") if not needs_ros(block)]


def requests(page):
    if page.stem == "tutorial":  # it has a test of its own
        return []
    whole = [block for block in blocks(page, "yaml") if re.search(r"^start:", block, re.MULTILINE)]
    return [block for block in whole if "urdf" in yaml.safe_load(block)]


def commands(page):
    """Those that need no file of the reader's."""
    lines = [
        line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()
    ]
    ours = [line for line in lines if line.startswith(OFFLINE_COMMANDS)]
    return [line for line in ours if "urdf/double_pendulum.urdf" in line]


def each(find):
    return [pytest.param(item, id=page.stem) for page in PAGES for item in find(page)]


@pytest.fixture
def run(tmp_path):
    """Runs Python in a folder that looks like the repository's root."""
    for name in ("urdf", "examples"):
        shutil.copytree(ROOT / name, tmp_path / name)

    def python(*arguments, text=None):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, input=text, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return python


@pytest.mark.parametrize(
    "script", each(lambda page: ["\n".join(scripts(page))] * bool(scripts(page)))
)
def test_python_snippets_run(run, tmp_path, script):
    (tmp_path / "snippets.py").write_text(script)
    assert run("snippets.py") or len(list(tmp_path.iterdir())) > 3


@pytest.mark.parametrize(
    ("snippet", "needs"),
    [
        ("from riem_planner.ros.client import Client", True),
        ("from riem_planner import plan, ros", True),
        ("def main():\n    import os, rclpy.node as node", True),
        ("from sensor_msgs.msg import JointState", True),
        ("from riem_planner import plan  # needs no rclpy", False),
        ("import rosbags\nprint('import rclpy')", False),
    ],
)
def test_a_snippet_needs_ros_by_what_it_imports(snippet, needs):
    assert needs_ros(snippet) == needs


@pytest.mark.parametrize("text", each(requests))
def test_requests_are_planned(run, text):
    assert '"status": "ok"' in run("-m", "riem_planner.cli", "plan", "-", text=text)


@pytest.mark.parametrize("line", each(commands))
def test_commands_succeed(run, tmp_path, line):
    printed = run("-m", "riem_planner.cli", *shlex.split(line, comments=True)[1:])
    assert printed or (tmp_path / "plan.json").stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_api_reference_is_current():
    written = subprocess.check_output(
        [sys.executable, ROOT / "docs" / "write_api.py", "-"], text=True
    )
    assert written == (ROOT / "docs" / "api.md").read_text(), "run python docs/write_api.py"
