"""A mechanism file and its URDF."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName, locate, read_text
from riem_planner.inputs.values import blaming, choice, coordinate, mapping, positive, quote, record
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.mechanisms.formulas import check_name
from riem_planner.mechanisms.parts import Parts
from riem_planner.mechanisms.reading import SECTIONS, read_parts
from riem_planner.model.description import Description
from riem_planner.model.loading.urdf import read_urdf_file
from riem_planner.model.loading.xacro_files import unused_arguments
from riem_planner.model.selection import MAX_MOVING

FORMAT = 1
MAX_PARAMETERS = 1000
_OPTIONAL = ("xacro_args", "gravity", "step", "parameters", "notes", *SECTIONS)


@dataclass(frozen=True, eq=False, repr=False)
class Mechanism:
    """A mechanism with closed loops: a URDF's tree, with closures, springs and actuators.

    Load one with `Mechanism.from_file`. docs/mechanisms.md has the file format.

    Attributes:
        parameters: Name → the value that the file gives, in SI units.
        bounds: Name → the least and the greatest value, of each that `optimize` may change.
        duration: How long a run lasts, in s.
        step: The integrator's time step, in s.
        warnings: What was doubtful or left unused in the files.
        files: The paths of the mechanism file and of the URDF.
    """

    parameters: dict[str, float]
    bounds: dict[str, tuple[float, float]]
    duration: float
    step: float
    warnings: tuple[str, ...]
    files: tuple[Path, Path]
    _document: dict[str, Any]
    _description: Description
    _size: float

    @classmethod
    def from_file(cls, name: FileName) -> "Mechanism":
        """Load a mechanism from a YAML or JSON file.

        Args:
            name: The file's path, or a package:// URI.

        Raises:
            PlannerError: If the file or its URDF cannot be read, or is faulty.
        """
        path = locate(name)
        with blaming(path):
            document = _checked(parse_yaml(read_text(path)))
            urdf = locate(document["urdf"], path.parent)
            description = read_urdf_file(urdf, document.get("xacro_args"))
            if not 0 < (count := len(description.movable)) <= MAX_MOVING:
                raise PlannerError(f"the URDF has {count} moving joints; give 1 to {MAX_MOVING}.")
            parameters, bounds = _parameters(document.get("parameters", {}))
            parts = read_parts(document, description, parameters)
            duration = positive(document["duration"], "duration")
            step = positive(document.get("step", 1e-3), "step")
        warnings = [*description.warnings, *parts.warnings]
        warnings += unused_arguments(document.get("xacro_args"), description.xacro_arguments)
        warnings += [
            f"joint {joint.name!r} has Coulomb friction, which is not simulated."
            for joint in description.movable.values()
            if joint.friction
        ]
        return cls(
            parameters,
            bounds,
            duration,
            step,
            tuple(warnings),
            (path, urdf),
            document,
            description,
            _typical_length(parts),
        )

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The names of the joints that move, in the order of all vectors."""
        return tuple(self._description.movable)


def parts_at(mechanism: Mechanism, changes: object) -> tuple[Parts, float]:
    """The parts with some parameters changed, and a typical length, which none of them changes."""
    parameters = dict(mechanism.parameters)
    for name, value in mapping(changes, "parameters").items():
        parameters[choice(name, parameters, "parameter")] = _value(value, f"parameter {name!r}")
    return read_parts(mechanism._document, mechanism._description, parameters), mechanism._size


def _checked(document: object) -> dict[str, Any]:
    if not isinstance(document, Mapping):
        raise PlannerError(
            "a mechanism file is YAML with the keys 'format', 'urdf' and 'duration', and this "
            + ("is empty." if document is None else f"holds {quote(document)}.")
        )
    version = document.get("format")
    if version is None:
        raise PlannerError(f"the file does not state its format. Add the line 'format: {FORMAT}'.")
    if isinstance(version, bool) or version not in (FORMAT, str(FORMAT)):
        raise PlannerError(
            f"the file has format {quote(version)}, and this riem_planner reads format {FORMAT}."
        )
    return record(document, "mechanism", ("format", "urdf", "duration"), _OPTIONAL)


def _value(given: object, what: str) -> float:
    return coordinate(given, what, angular=True)


def _parameters(section: object) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
    entries = mapping(section, "parameters")
    if len(entries) > MAX_PARAMETERS:
        raise PlannerError(f"there are {len(entries)} parameters; the limit is {MAX_PARAMETERS}.")
    parameters, bounds = {}, {}
    for name, entry in entries.items():
        what = f"parameter {check_name(name)!r}"
        if not isinstance(entry, Mapping):
            parameters[name] = _value(entry, what)
            continue
        keys = ("min", "value", "max")
        given = record(entry, what, keys)
        least, value, most = (_value(given[key], f"{what} {key}") for key in keys)
        if not least <= value <= most or least == most:
            raise PlannerError(
                f"{what} needs min < max and its value between them, and has min {least:g}, "
                f"value {value:g} and max {most:g}."
            )
        parameters[name], bounds[name] = value, (least, most)
    return parameters, bounds


def _typical_length(parts: Parts) -> float:
    """The median of the lengths in the links, which makes angles comparable with distances."""
    offsets = [joint.placement.translation for joint in parts.description.joints.values()]
    offsets += [marker.at[:, 0] for marker in parts.markers if marker.point]
    lengths = np.linalg.norm(offsets, axis=1)
    lengths = lengths[lengths > 1e-6]
    return float(np.median(lengths)) if len(lengths) else 1.0
