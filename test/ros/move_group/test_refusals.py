"""Requests that cannot be honoured."""

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from moveit_arm import FAR, HOME, Codes, fails, tool
from moveit_messages import (
    at_pose,
    constraints,
    diff,
    inside,
    joints,
    solid,
    state,
)
from moveit_msgs import msg

SEEN = msg.Constraints(visibility_constraints=[msg.VisibilityConstraint()])
REFUSED = [
    ({"group_name": "leg"}, Codes.INVALID_GROUP_NAME, "'leg'"),
    ({"goal": msg.Constraints()}, Codes.INVALID_GOAL_CONSTRAINTS, "at least one"),
    ({"goal": SEEN}, Codes.INVALID_GOAL_CONSTRAINTS, "visibility"),
    ({"goal": joints([np.nan] * 6)}, Codes.INVALID_GOAL_CONSTRAINTS, "'waist'"),
    ({"goal": joints([3.5, *HOME[1:]])}, Codes.GOAL_STATE_INVALID, "'waist'"),
    ({"goal": constraints(inside([2, 0, 0]))}, Codes.NO_IK_SOLUTION, "out of reach"),
    ({"goal": at_pose(tool(FAR), link="tcp")}, Codes.INVALID_LINK_NAME, "'tcp'"),
    ({"goal": at_pose(tool(FAR), frame="map")}, Codes.FRAME_TRANSFORM_FAILURE, "'map'"),
    ({"path_constraints": SEEN}, Codes.FAILURE, "visibility"),
    (
        {"trajectory_constraints": msg.TrajectoryConstraints(constraints=[joints(HOME)])},
        Codes.FAILURE,
        "trajectory_constraints",
    ),
    ({"reference_trajectories": [msg.GenericTrajectory()]}, Codes.FAILURE, "reference_traj"),
    ({"planner_id": "lin"}, Codes.FAILURE, "LIN"),
    ({"pipeline_id": "welding"}, Codes.FAILURE, "'welding'"),
    ({"planner_id": "CIRC"}, Codes.INVALID_MOTION_PLAN, "'interim'"),
    ({"max_velocity_scaling_factor": -0.1}, Codes.FAILURE, "max_velocity_scaling_factor"),
    ({"max_cartesian_speed": 0.1}, Codes.INVALID_LINK_NAME, "cartesian_speed_limited_link"),
    ({"options": {"look_around": True}}, Codes.FAILURE, "look_around"),
    ({"start": [3.0, 0, 0, 0, 0, 0]}, Codes.START_STATE_INVALID, "where the robot is"),
    ({"start_state": state([0.0], ["wiast"])}, Codes.INVALID_ROBOT_STATE, "'waist'"),
    (
        {"options": {"planning_scene_diff": diff(link_scale=[msg.LinkScale(scale=2.0)])}},
        Codes.FAILURE,
        "link_scale",
    ),
    (
        {"options": {"planning_scene_diff": diff(solid("fog", size=(3, 3, 3)))}},
        Codes.START_STATE_IN_COLLISION,
        "allow that in the collision matrix.",
    ),
]


@pytest.mark.parametrize(("fields", "code", "words"), REFUSED, ids=[row[2] for row in REFUSED])
def test_what_cannot_be_honoured_is_refused_with_a_code_and_a_reason(rig, fields, code, words):
    fields, sent = dict(fields), len(rig.sent)
    handle = rig.group.send(fields.pop("goal", joints(FAR)), **fields)
    fails(rig.group.finish(handle), code, words)
    assert (handle.ended_as, len(rig.sent)) == (GoalStatus.STATUS_ABORTED, sent)
