"""The part of control_msgs that the nodes use, with Jazzy's fields."""

from __future__ import annotations

_LIMITS = ["float64 position", "float64 velocity", "float64 acceleration"]


def _points(*names: str) -> list[str]:
    return [
        "std_msgs/Header header",
        "string[] joint_names",
        *(f"trajectory_msgs/JointTrajectoryPoint {name}" for name in names),
        "string[] multi_dof_joint_names",
        *(f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{name}" for name in names),
    ]


CONTROL_MSGS = {
    "msg/JointTolerance.msg": ["string name", *_LIMITS],
    "msg/JointComponentTolerance.msg": ["string joint_name", "uint16 component", *_LIMITS],
    "msg/JointTrajectoryControllerState.msg": [
        *_points("reference", "feedback", "error", "output"),
        "float64 speed_scaling_factor",
    ],
    "action/FollowJointTrajectory.action": [
        "trajectory_msgs/JointTrajectory trajectory",
        "trajectory_msgs/MultiDOFJointTrajectory multi_dof_trajectory",
        "JointTolerance[] path_tolerance",
        "JointComponentTolerance[] component_path_tolerance",
        "JointTolerance[] goal_tolerance",
        "JointComponentTolerance[] component_goal_tolerance",
        "builtin_interfaces/Duration goal_time_tolerance",
        "---",
        "int32 error_code",
        "int32 SUCCESSFUL=0",
        "int32 INVALID_GOAL=-1",
        "int32 INVALID_JOINTS=-2",
        "int32 OLD_HEADER_TIMESTAMP=-3",
        "int32 PATH_TOLERANCE_VIOLATED=-4",
        "int32 GOAL_TOLERANCE_VIOLATED=-5",
        "string error_string",
        "---",
        *_points("desired", "actual", "error"),
    ],
}
