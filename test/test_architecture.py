"""The direction of imports, and the rule that a name means one thing."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "riem_planner"
LAYERS = [
    "arrays errors",
    "budget",
    "inputs kernel_cache",
    "mesh_files",
    "compiler lanes model",
    "curves paths collision mechanisms gazebo",
    "signals",
    "costs constraints goals",
    "task",
    "request worlds",
    "solver verification",
    "planning control",
    "results",
    "planner",
    "analysis batch checking",
    "queries",
    "pages",
    "cli ros",
]
"""A part may import from earlier lines only, so not from the others on its own line."""
LAYER_OF = {part: index for index, line in enumerate(LAYERS) for part in line.split()}
MODULES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
    if path != PACKAGE / "__init__.py"
}
PUBLIC = {"plan": "planner", "Robot": "queries", "plan_batch": "batch", "Trajectory": "results"}


def imports(tree):
    """The dotted names that a module imports, also inside its functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(path):
    """The readers of mesh files know nothing of robots, and so count as a part of their own."""
    return "mesh_files" if "mesh_files" in path.parts else path.parts[0].removesuffix(".py")


def test_imports_point_one_way():
    wrong = []
    for path, tree in MODULES.items():
        for name in imports(tree):
            if name.startswith("riem_planner."):
                used = part_of(Path(*name.split(".")[1:]))
                used = PUBLIC.get(used, used)
                if used != part_of(path) and LAYER_OF[used] >= LAYER_OF[part_of(path)]:
                    wrong.append(f"{path} imports {name}")
    assert not wrong


def test_the_verifier_loads_nothing_of_the_solver():
    script = "import sys, riem_planner.verification.verdict; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "riem_planner.verification.collisions.proof" in loaded
    assert not [name for name in loaded if name.startswith("riem_planner.solver")]


@pytest.mark.parametrize(("library", "part"), [("rclpy", "ros"), ("gz", "gazebo")])
def test_one_part_imports_each_framework(library, part):
    users = {
        part_of(path)
        for path, tree in MODULES.items()
        if any(name.split(".")[0] == library for name in imports(tree))
    }
    assert users == {part}


def test_no_class_name_is_defined_twice():
    classes = (node for tree in MODULES.values() for node in tree.body)
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    names["Goal"] -= 1  # the ROS client's, which is public and named after an action's goal
    names["Robot"] -= 1  # the public one, which is the model's with two more methods
    assert [name for name, count in names.items() if count > 1] == []


def test_the_manual_names_every_part():
    page = (PACKAGE.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    folders = {path.parts[0] for path in MODULES if len(path.parts) > 1}
    assert [folder for folder in sorted(folders) if f"`{folder}/`" not in page] == []
