"""The launch variables in the names of a MoveIt configuration, as in `$(var prefix)joint_1`."""

import re
from collections.abc import Collection

from riem_planner.errors import PlannerError
from riem_planner.model.loading.xacro_files import arguments_as_text

_VARIABLE = re.compile(r"\$(?:\((?:var|arg)\s+|\{)([\w.-]+)\s*[)}]")


def variables_in(names: Collection[str]) -> frozenset[str]:
    """List the variables that these names hold."""
    return frozenset(variable for name in names for variable in _VARIABLE.findall(name))


def substituted(names: Collection[str], xacro_args: object, joints: Collection[str]) -> list[str]:
    """Give the names with their variables filled in.

    A variable is taken from `xacro_args`. Failing that, it is the one text that makes the most
    names those of the robot's `joints`.
    """
    values, filled = arguments_as_text(xacro_args), list(names)
    for variable in sorted(variables_in(names), key=lambda name: (name not in values, name)):
        value = values[variable] if variable in values else _fitting(variable, filled, joints)
        filled = [_filled(name, variable, value) for name in filled]
    return filled


def _filled(name: str, variable: str, value: str) -> str:
    return _VARIABLE.sub(lambda found: value if found[1] == variable else found[0], name)


def _fitting(variable: str, names: list[str], joints: Collection[str]) -> str:
    matches: dict[str, int] = {}
    for name in names:
        before, found, after = _filled(name, variable, "\0").partition("\0")
        for joint in joints if found else ():
            if joint.startswith(before) and joint[len(before) :].endswith(after):
                value = joint[len(before) : len(joint) - len(after)]
                matches[value] = matches.get(value, 0) + 1
    best = [value for value, count in matches.items() if count == max(matches.values())]
    if len(best) != 1:
        options = f"It could be {' or '.join(map(repr, best[:4]))}. " * bool(best)
        raise PlannerError(
            f"its joints' names hold the launch substitution $(var {variable}). {options}"
            f"Give {variable!r} in xacro_args."
        )
    return best[0]
