"""Finding the URDF, the SRDF, the limits and the controllers of a MoveIt configuration."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, locate_folder, read_text
from riem_planner.inputs.values import blaming, mapping, number, positive, record
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.loading.controllers import (
    Controller,
    listed_controllers,
    managed_controllers,
)
from riem_planner.model.loading.substitutions import substituted

_RECORD = ".setup_assistant"
_CARTESIAN_FILES = ("pilz_cartesian_limits.yaml", "cartesian_limits.yaml")
_CARTESIAN_RATES = {
    "max_trans_vel": "velocity",
    "max_trans_acc": "acceleration",
    "max_trans_dec": "acceleration",
    "max_rot_vel": "angular_velocity",
}
_OBSOLETE = ("max_rot_acc", "max_rot_dec")
"""The Pilz planner no longer reads these."""
_CONTROLLER_FILES = (
    "moveit_controllers.yaml",
    "simple_moveit_controllers.yaml",
    "controllers.yaml",
    "ros_controllers.yaml",
    "ros2_controllers.yaml",
    "controllers_*.yaml",
)
"""The first of them that lists a trajectory controller is read."""


class MoveItConfig:
    """A MoveIt configuration package, or a folder with its files.

    Args:
        name: A folder, a package's name, or a package:// URI.
        near: Where a relative path starts, and around which packages are looked for.
    """

    def __init__(self, name: object, near: Path | None = None) -> None:
        with blaming("moveit_config"):
            self.folder = locate_folder(name, near)

    def urdf(self) -> Path:
        """Find the URDF: the one that the Setup Assistant was given, or else the only one here."""
        stated = self._record("URDF")
        if not stated.get("relative_path"):
            return self._only("urdf", ("*.urdf", "*.urdf.xacro"))
        package = f"package://{stated['package']}/" if stated.get("package") else ""
        with blaming(f"{self.folder / _RECORD} names a URDF that is missing, so give 'urdf'"):
            return locate(f"{package}{stated['relative_path']}", self.folder)

    def urdf_arguments(self) -> dict[str, str]:
        """Give the xacro arguments with which the Setup Assistant read the URDF."""
        words = str(self._record("URDF").get("xacro_args") or "").split()
        return dict(word.split(":=", 1) for word in words if ":=" in word)

    def srdf(self) -> Path:
        """Find the SRDF: the one that the Setup Assistant wrote, or else the only one here."""
        return self._recorded_srdf() or self._only("srdf", ("*.srdf", "*.srdf.xacro"))

    def limits(self, urdf: str) -> Path | None:
        """Find joint_limits.yaml, or else the file that a support package has for this URDF."""
        model = Path(urdf).name.partition(".")[0]
        candidates = [place / "joint_limits.yaml" for place in self._places]
        candidates.append(Path(urdf).parent.parent / "config" / f"{model}_joint_limits.yaml")
        return next(filter(os.path.isfile, candidates), None)

    def controllers(
        self, xacro_args: object = None, joints: Collection[str] | None = None
    ) -> list[Controller]:
        """List the trajectory controllers. Given the robot's `joints`, variables are filled in."""
        for path in self._existing(_CONTROLLER_FILES):
            with blaming(path):
                document = mapping(parse_yaml(read_text(path)) or {}, "the file")
                found = listed_controllers(document) or list(managed_controllers(document))
                if found and joints is not None:
                    named = (substituted(one.joints, xacro_args, joints) for one in found)
                    pairs = zip(found, named, strict=True)
                    found = [replace(one, joints=tuple(names)) for one, names in pairs]
            if found:
                return found
        return []

    def cartesian_limits(self) -> dict[str, float]:
        """Give the Pilz planner's limits on a tool's rates in SI units, or none without its file.

        The keys are `velocity`, `angular_velocity` and `acceleration`, which also bounds braking.
        """
        limits: dict[str, float] = {}
        for path in self._existing(_CARTESIAN_FILES)[:1]:
            with blaming(path):
                document = mapping(parse_yaml(read_text(path)) or {}, "the file")
                stated = record(
                    document.get("cartesian_limits"),
                    "cartesian_limits",
                    tuple(_CARTESIAN_RATES),
                    _OBSOLETE,
                )
                for key in _CARTESIAN_RATES:
                    limit, rate = (
                        positive(abs(number(stated[key], key)), key),
                        _CARTESIAN_RATES[key],
                    )
                    limits[rate] = min(limit, limits.get(rate, limit))
        return dict(sorted(limits.items()))

    def files(self) -> list[Path]:
        """List the files here that may bear on the robot."""
        names = (_RECORD, "joint_limits.yaml", "*.srdf*", "*.urdf*", *_CONTROLLER_FILES)
        return self._existing(names)

    @cached_property
    def _places(self) -> list[Path]:
        """The folders in which files are looked for."""
        places = [self.folder / name for name in ("config", "srdf", "urdf", "")]
        if srdf := self._recorded_srdf():
            places.insert(0, srdf.parent)
        return list(dict.fromkeys(places))

    def _record(self, part: str) -> Mapping[Any, Any]:
        """What the Setup Assistant noted of the URDF or the SRDF, if anything."""
        if not os.path.isfile(path := self.folder / _RECORD):
            return {}
        with blaming(path):
            document = mapping(parse_yaml(read_text(path), repeats=True) or {}, "the file")
            record = mapping(document.get("moveit_setup_assistant_config") or {}, "its entry")
            return mapping(record.get(part) or record.get(part.lower()) or {}, part)

    def _recorded_srdf(self) -> Path | None:
        path = self.folder / str(self._record("SRDF").get("relative_path") or "")
        return path if os.path.isfile(path) else None

    def _existing(self, patterns: tuple[str, ...]) -> list[Path]:
        found = (sorted(place.glob(pattern)) for pattern in patterns for place in self._places)
        return [path for paths in found for path in paths if path.is_file()]

    def _only(self, key: str, patterns: tuple[str, ...]) -> Path:
        """The one such file that no other includes."""
        texts = {}
        for path in self._existing(patterns):
            with blaming(path):
                texts[path] = read_text(path)
        whole = [
            path
            for path in texts
            if not any(
                f'{before}{path.name}"' in text
                for other, text in texts.items()
                for before in '/"'
                if other != path
            )
        ]
        if len(whole) == 1:
            return whole[0]
        names = ", ".join(path.name for path in whole)
        found = f"several {key.upper()} files: {names}" if whole else f"no {key.upper()}"
        raise PlannerError(f"moveit_config: {self.folder} has {found}. Give {key!r} as well.")
