"""Builds this clone's two packages with colcon, and gives the variables that source them."""

from __future__ import annotations

import json
import os
import re
import subprocess
from pathlib import Path

from bootstrap.cache import SOURCE, built_once, step
from bootstrap.environment import clean_variables
from bootstrap.stand_in import write_stand_ins

INTERFACES = SOURCE / "riem_planner_interfaces"
SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH")


def sourced_variables(prefix: Path) -> dict[str, str]:
    """The caller's variables, with the environment and the workspace ahead of their own paths."""
    folder = built_once("workspace", _inputs(prefix), lambda folder: _build(folder, prefix))
    ours = json.loads((folder / "paths.json").read_text())
    variables = clean_variables()
    for name in SEARCH_PATHS:
        theirs = [path for path in os.environ.get(name, "").split(":") if path]
        if name == "PYTHONPATH":  # another ROS's packages would hide the wheels
            theirs = [path for path in theirs if not re.search("(site|dist)-packages", path)]
        if name == "LD_LIBRARY_PATH":  # and its libraries theirs
            theirs = [path for path in theirs if not path.startswith("/opt/ros/")]
        variables[name] = ":".join(dict.fromkeys(ours[name] + theirs))
    return {**variables, "CONDA_PREFIX": str(prefix), "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}


def _inputs(prefix: Path) -> list[str]:
    """What a build depends on. Python and data files are linked, so their text is not part."""
    read = [SOURCE / name for name in ("package.xml", "setup.py", "setup.cfg")]
    read += [Path(__file__), *sorted(Path(__file__).parent.glob("stand_in*.py"))]
    read += sorted(file for file in INTERFACES.rglob("*") if file.is_file())
    linked = sorted(f for name in ("config", "launch", "urdf") for f in SOURCE.glob(f"{name}/*.*"))
    return [str(path) for path in (prefix, *read, *linked)] + [f.read_bytes().hex() for f in read]


def _build(folder: Path, prefix: Path) -> None:
    ours = {
        "PATH": str(prefix / "bin"),
        "AMENT_PREFIX_PATH": str(prefix),
        "CMAKE_PREFIX_PATH": str(prefix),
    }
    variables = {**clean_variables(), **ours, "PATH": f"{ours['PATH']}:{os.defpath}"}
    # colcon does not look for a package inside a package, so both are named.
    colcon: list[str | Path] = [prefix / "bin/colcon", "build", "--base-paths", SOURCE, INTERFACES]
    colcon += write_stand_ins(folder / "src")
    colcon += ["--symlink-install", "--cmake-args", "-DBUILD_TESTING=OFF"]
    step("building the workspace with colcon", colcon, folder, variables)

    dump = ". install/local_setup.sh && printenv " + " ".join(SEARCH_PATHS)
    lines = subprocess.check_output(["sh", "-c", dump], cwd=folder, env=variables, text=True)
    paths = {
        name: [path for path in line.split(":") if path.startswith(str(folder.parent))]
        for name, line in zip(SEARCH_PATHS, lines.splitlines())  # noqa: B905 (needs Python 3.10)
    }
    paths["PATH"].insert(0, str(folder / "install/riem_planner/lib/riem_planner"))
    (folder / "paths.json").write_text(json.dumps(paths))
