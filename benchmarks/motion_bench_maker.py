"""MotionBenchMaker's Panda problems (Kavraki Lab), from your own copy, as requests.

The copy is as published: a folder for each kind of scene, named like `box_panda`, which holds
pairs of `sceneNNNN.yaml` and `requestNNNN.yaml`. It may also be an archive of those, such as
`resources/panda/problems.tar.bz2` of VAMP.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import yaml
from furniture import panda
from judge import Cell

EACH = 50
"""How many problems are read of each kind of scene."""


def read_problems(path):
    """The requests whose start and goal are valid for example-robot-data's Panda."""
    with tempfile.TemporaryDirectory() as scratch:
        if not path.is_dir():
            shutil.unpack_archive(
                path, scratch, **{"filter": "data"} if ".tar" in path.name else {}
            )
        root = path if path.is_dir() else Path(scratch)
        folders = sorted({file.parent for file in root.rglob("request*.yaml")})
        requests = [
            _request(file)
            for folder in folders
            if folder.name.endswith("_panda")
            for file in sorted(folder.glob("request*.yaml"))[:EACH]
        ]
    if not requests:
        sys.exit(f"{path} has no folder like box_panda, with request0001.yaml and scene0001.yaml")
    valid = [request for request in requests if _is_valid(request)]
    print(f"{len(valid)} of {len(requests)} problems have valid ends.", file=sys.stderr)
    return valid


def _request(file):
    number, group = file.stem.removeprefix("request"), file.parent.name.removesuffix("_panda")
    asked, scene = (
        yaml.load(file.with_stem(kind + number).read_text(), yaml.CSafeLoader)
        for kind in ("request", "scene")
    )
    state = asked["start_state"]["joint_state"]
    start = dict(zip(state["name"], state["position"], strict=True))
    goal = {
        c["joint_name"]: c["position"] for c in asked["goal_constraints"][0]["joint_constraints"]
    }
    arm = panda()
    return arm | {
        "id": f"{group}-{int(number):03}",
        "start": [start[joint] for joint in arm["joints"]],
        "goal": [goal[joint] for joint in arm["joints"]],
        "scene": scene["world"]["collision_objects"],
        "notes": {"group": group},
    }


def _is_valid(request):
    cell, ends = Cell(request), (request["start"], request["goal"])
    in_range = all((cell.lower <= end).all() and (end <= cell.upper).all() for end in ends)
    return in_range and not cell.collides(ends)
