"""Plans and times requests for `beside_release`, with whichever riem_planner is on the path.

Each line in is a request, and each line out its plan and CPU time. It uses public names alone.
"""

import json
import sys
import time
from functools import cache

import numpy as np

from riem_planner import PlannerError, Robot, plan

ROBOT_KEYS = {"urdf", "srdf", "limits", "joints", "locked", "armature"}


@cache
def robot(keys_as_json):
    keys = json.loads(keys_as_json)
    return Robot.from_urdf(keys.pop("urdf"), **keys)


def answer(request):
    arm = robot(json.dumps({key: request[key] for key in request if key in ROBOT_KEYS}))
    keys = {key: request[key] for key in request.keys() - ROBOT_KEYS - {"id", "notes"}}
    if "earlier_goal" in request["notes"]:
        keys["warm_start"] = plan(arm, **keys | {"goal": request["notes"]["earlier_goal"]})
    began = time.process_time()
    try:
        trajectory = plan(arm, **keys)
    except PlannerError:
        return {"seconds": time.process_time() - began, "cost": np.nan}
    return {"seconds": time.process_time() - began} | trajectory.to_dict()


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
