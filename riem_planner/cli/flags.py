"""Flags that stand in for the keys of a request."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from riem_planner.errors import PlannerError

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NUMBER_FIRST = re.compile(r"[-+]?\.?[0-9][0-9.,eE+-]*(deg|rad|°)?,?|free,?")
_VECTOR_FLAGS = ("--start", "--goal", "--via")
_PLAIN = ("moveit_config", "scene", "group", "duration", "clearance")
_LISTS = ("joints", "passive", "ignore", "start", "goal", "via", "gravity")
_GUARDED = (
    "scene",
    "attached",
    "limits",
    "override_limits",
    "payload",
    "keep",
    "frames",
    "passive",
)


class RequestCommand(click.Command):
    """A command whose vectors may be typed as separate words: --goal 1 -0.5."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Join the numbers that follow a vector's flag into one value."""
        joined: list[str] = []
        for word in args:
            if len(joined) > 1 and joined[-2] in _VECTOR_FLAGS and _NUMBER_FIRST.fullmatch(word):
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def file_flag(name: str, text: str) -> Callable[[_Function], _Function]:
    """A flag that names one file. Given twice it is refused, where click would drop the first."""

    def only(_context: click.Context, _option: object, files: tuple[str, ...]) -> str | None:
        if len(set(files)) > 1:
            raise PlannerError(f"{name} is given twice, and takes one file. Join them in one.")
        return files[0] if files else None

    return click.option(name, metavar="FILE", multiple=True, callback=only, help=text)


def _joint_flag(name: str, text: str) -> Callable[[_Function], _Function]:
    return click.option(name, metavar="JOINT=VALUE,...", multiple=True, help=f"{text} Repeatable.")


def robot_flags(command: _Function) -> _Function:
    """Add the flags that describe the robot, apart from its URDF."""
    options = [
        click.option(
            "--moveit-config",
            metavar="FOLDER",
            help="A MoveIt configuration's folder or package, with the SRDF and the limits.",
        ),
        file_flag("--srdf", "Groups, named states and collision pairs."),
        file_flag("--limits", "A MoveIt joint_limits.yaml."),
        file_flag("--override-limits", "The same, for limits that replace the URDF's."),
        click.option(
            "--xacro-arg", "xacro_args", metavar="NAME=VALUE", multiple=True, help="Repeatable."
        ),
        click.option("--joints", metavar="A,B,...", help="The planned joints, in order."),
        click.option("--group", metavar="NAME", help="Plan this SRDF group."),
        click.option("--passive", metavar="A,B,...", multiple=True, help="Joints with no motor."),
        _joint_flag("--locked", "Where other joints stay."),
        _joint_flag("--armature", "Rotor inertia at the joints."),
        click.option("--frames", metavar="YAML", help="Name: {parent, position, rpy}, in braces."),
        click.option("--gravity", metavar="X,Y,Z", help="Free fall in the root frame, in m/s²."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def apply_flags(request: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """The request with the flags that were given laid over it."""
    from riem_planner.inputs.values import blaming, mapping
    from riem_planner.inputs.yaml_text import parse_yaml
    from riem_planner.model.loading.moveit_config import MoveItConfig
    from riem_planner.request.files import FILE_KEYS

    given: dict[str, Any] = {}
    for key, text in flags.items():
        if text is None or text == ():
            continue
        with blaming(f"--{key.replace('xacro_args', 'xacro-arg')}"):
            if key == "set":
                values = assignments(text)
                if twice := [name for name in values if flags.get(name) not in (None, ())]:
                    raise PlannerError(f"{twice[0]!r} is also given by its own flag. Keep one.")
                given |= {name: parse_yaml(value) for name, value in values.items()}
            elif key in ("locked", "armature"):
                given[key] = {}
                for item in text:
                    given[key] |= mapping(_value(key, item), key)
            elif key == "xacro_args":
                given[key] = {**mapping(request.get(key) or {}, key), **assignments(text)}
            elif key == "via":
                given[key] = [_value(key, point) for point in text]
            elif key in ("ignore", "passive"):
                given[key] = _value(key, ",".join(text))
            else:
                given[key] = text if key in (*FILE_KEYS, *_PLAIN) else _value(key, text)
    for key in (*FILE_KEYS, "scene"):  # these start from the working folder, not the request's
        if key == "scene" and isinstance(given.get(key), list):
            given[key] = [*map(_from_here, given[key])]
        elif key in given:
            given[key] = _from_here(given[key])
    if isinstance(config := given.get("moveit_config"), str):
        given["moveit_config"] = os.path.abspath(MoveItConfig(config, Path()).folder)
    if "joints" in given or "group" in given:
        request = {key: value for key, value in request.items() if key not in ("joints", "group")}
    return request | given


def _from_here(value: Any) -> Any:
    """A path made absolute. Anything else stays as it is."""
    if isinstance(value, str) and "://" not in value:
        return os.path.abspath(os.path.expanduser(value))
    return value


def replaced_parts(request: dict[str, Any], flagged: dict[str, Any]) -> list[str]:
    """Warnings about a request's obstacles, limits, loads and constraints that flags put aside."""
    warnings = [
        f"a flag replaces the request's {key!r}, which therefore does not apply."
        for key in _GUARDED
        if request.get(key) and flagged.get(key) != request[key]
    ]
    before, after = request.get("locked"), flagged.get("locked") or {}
    if isinstance(before, dict) and (freed := [name for name in before if name not in after]):
        warnings.append(
            f"a flag replaces the request's 'locked', and leaves out {', '.join(freed)}. "
            "Name every locked joint in it."
        )
    return warnings


def assignments(items: tuple[str, ...] | list[str]) -> dict[str, str]:
    """NAME=VALUE, or NAME:=VALUE as ROS writes it."""
    values = {}
    for item in items:
        name, equals, value = item.partition("=")
        name = name.strip().removesuffix(":")
        if not equals or not name:
            raise PlannerError(f"write NAME=VALUE, not {item!r}.")
        if name in values:
            raise PlannerError(f"{name!r} is given twice.")
        values[name] = value
    return values


def _value(key: str, text: str) -> Any:
    """Read a flag's text: YAML in brackets or braces, NAME=VALUE pairs, a list, or a name."""
    from riem_planner.inputs.yaml_text import parse_yaml

    text = text.strip()
    if text.startswith(("[", "{", "!")):
        return parse_yaml(text)
    if "=" in text:
        return assignments(text.split(","))
    if key not in _LISTS:
        return text
    text = re.sub(r"(?<=[0-9.])\s+(?=(deg|rad|°))", "", text)
    items = [item.strip() for item in text.split(",")] if "," in text else text.split()
    if any(" " in item for item in items):
        raise PlannerError(
            f"{text!r} mixes commas and spaces. Separate values with one or the other, and "
            "write a decimal point."
        )
    is_name = key in ("start", "goal", "via") and len(items) == 1 and text[:1].isalpha()
    return text if is_name else items
