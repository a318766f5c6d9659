"""Writes docs/api.md from the docstrings of the public names: ./run python docs/write_api.py

With the argument `-`, it prints the page instead.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PUBLIC = {
    "riem_planner": {
        "plan": "",
        "check": "",
        "plan_batch": "",
        "excite": "",
        "Robot": "from_urdf from_description from_moveit_config joint_names inverse_kinematics "
        "collisions with_payload without_friction frame_pose frame_jacobian mass_matrix "
        "inverse_dynamics gravity_torque christoffel riemann sectional_curvature potential_hessian "
        "covariant_derivative parallel_transport geometry",
        "Trajectory": "load joint_names duration times steps chosen sample costates "
        "sensitivities advice to_dict",
        "Keep": "",
        "State": "",
        "PlannerError": "",
        "Status": "",
    },
    "riem_planner.ros.client": {
        "Client": "__init__ joint_positions plan move execute run_job change_scene close",
        "Goal": "wait result cancel",
    },
    "riem_planner.control.stopping": {"stopped": ""},
    "riem_planner.mechanisms": {
        "simulate": "",
        "optimize": "",
        "Mechanism": "from_file joint_names",
        "Simulation": "objectives accuracy warnings energy point reaction effort gradients",
        "Optimum": "",
    },
}
"""Per module, its public names; and for a class, its public members."""

INTERNAL = ("payloads", "semantics", "stops", "tree", "exhibit")
"""Attributes of `Robot` and `PlannerError` that only the planner's own parts read."""

INTRODUCTION = """\
# Python API

These names are public, and keep working in later releases. [Planning from Python](python.md) shows
them at work. The package ships its type annotations.
All values are in SI units, and n is the number of planned joints.

<!-- Written by docs/write_api.py from the docstrings. Change those, and run it. -->
"""


def page() -> str:
    parts = [INTRODUCTION]
    for module, names in PUBLIC.items():
        parts.append(f"## {module}\n")
        for name, members in names.items():
            thing = getattr(import_module(module), name)
            parts += _entry("###", name, thing)
            for member in members.split():
                label = name if member == "__init__" else f"{name}.{member}"
                parts += _entry("####", label, getattr(thing, member))
    return "\n".join(parts)


def _entry(level: str, name: str, thing: Any) -> Iterator[str]:
    text = inspect.getdoc(thing)
    if not text:
        sys.exit(f"{name} is public, so it needs a docstring.")
    is_made_by_users = inspect.isclass(thing) and "\nArgs:\n" in text
    if (inspect.isroutine(thing) and callable(thing)) or is_made_by_users:
        name += _arguments(thing)
    yield f"{level} `{name}`\n"
    for paragraph in text.split("\n\n"):
        yield _linked(_markdown(paragraph)) + "\n"


def _arguments(function: Any) -> str:
    """The signature without its annotations, which the text gives in words."""
    signature = inspect.signature(function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    return str(inspect.Signature(bare))


def _markdown(paragraph: str) -> str:
    """A docstring's paragraph, in which a section such as "Args:" becomes a list or a sentence."""
    title, _, body = paragraph.partition(":\n")
    if title == "Returns":
        text = " ".join(body.split())
        return f"Returns: {text}"
    if title not in ("Args", "Keyword Args", "Attributes", "Raises", "Yields"):
        return paragraph
    entries = [" ".join(one.split()) for one in re.split(r"\n(?=\S)", textwrap.dedent(body))]
    if title in ("Raises", "Yields"):
        return f"{title} {' '.join(entries)}"
    pairs = (entry.split(":", 1) for entry in entries)
    items = "\n".join(f"- `{name}`:{text}" for name, text in pairs if name not in INTERNAL)
    return f"The keywords are:\n\n{items}" if title == "Keyword Args" else items


def _linked(text: str) -> str:
    """The text, with a link in place of each path to a page of the manual."""
    return re.sub(r"docs/([\w-]+\.md)(#[\w-]+)?", r"[\1](\1\2)", text)


if __name__ == "__main__":
    if sys.argv[1:] == ["-"]:
        print(page(), end="")
    else:
        Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
