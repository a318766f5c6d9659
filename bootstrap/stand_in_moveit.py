"""The part of moveit_msgs 2.6 (Jazzy's) that the planner node serves, and the types that it holds.

A file is written as one text, in which commas part the fields and the constants.
"""

from __future__ import annotations


def _files(kind: str, **types: str) -> dict[str, list[str]]:
    return {f"{kind}/{name}.{kind}": text.split(", ") for name, text in types.items()}


def _constants(kind: str, values: str) -> str:
    return ", ".join(f"{kind} {value}" for value in values.split())


_HEADER = "std_msgs/Header header"
_POSE, _STAMPED, _VECTOR = (f"geometry_msgs/{name}" for name in ("Pose", "PoseStamped", "Vector3"))
_JOINTS = "trajectory_msgs/JointTrajectory"
_SHAPES = (
    f"shape_msgs/SolidPrimitive[] primitives, {_POSE}[] primitive_poses, "
    f"shape_msgs/Mesh[] meshes, {_POSE}[] mesh_poses"
)
_SPEEDS = (
    "float64 max_velocity_scaling_factor, float64 max_acceleration_scaling_factor, "
    "string cartesian_speed_limited_link, float64 max_cartesian_speed"
)
_PLANNER = "string pipeline_id, string planner_config, string group"
_CODE = "MoveItErrorCodes error_code"
_CODES = """
    SUCCESS=1 UNDEFINED=0 FAILURE=99999 PLANNING_FAILED=-1 INVALID_MOTION_PLAN=-2
    MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE=-3 CONTROL_FAILED=-4
    UNABLE_TO_AQUIRE_SENSOR_DATA=-5 TIMED_OUT=-6 PREEMPTED=-7 START_STATE_IN_COLLISION=-10
    START_STATE_VIOLATES_PATH_CONSTRAINTS=-11 GOAL_IN_COLLISION=-12
    GOAL_VIOLATES_PATH_CONSTRAINTS=-13 GOAL_CONSTRAINTS_VIOLATED=-14 INVALID_GROUP_NAME=-15
    INVALID_GOAL_CONSTRAINTS=-16 INVALID_ROBOT_STATE=-17 INVALID_LINK_NAME=-18
    INVALID_OBJECT_NAME=-19 FRAME_TRANSFORM_FAILURE=-21 COLLISION_CHECKING_UNAVAILABLE=-22
    ROBOT_STATE_STALE=-23 SENSOR_INFO_STALE=-24 COMMUNICATION_FAILURE=-25 START_STATE_INVALID=-26
    GOAL_STATE_INVALID=-27 UNRECOGNIZED_GOAL_TYPE=-28 CRASH=-29 ABORT=-30 NO_IK_SOLUTION=-31
"""
_COMPONENTS = """
    SCENE_SETTINGS=1 ROBOT_STATE=2 ROBOT_STATE_ATTACHED_OBJECTS=4 WORLD_OBJECT_NAMES=8
    WORLD_OBJECT_GEOMETRY=16 OCTOMAP=32 TRANSFORMS=64 ALLOWED_COLLISION_MATRIX=128
    LINK_PADDING_AND_SCALING=256 OBJECT_COLORS=512
"""

OBJECT_RECOGNITION_MSGS = _files("msg", ObjectType="string key, string db")
OCTOMAP_MSGS = _files(
    "msg",
    Octomap=f"{_HEADER}, bool binary, string id, float64 resolution, int8[] data",
    OctomapWithPose=f"{_HEADER}, {_POSE} origin, Octomap octomap",
)

_SCENES = _files(
    "msg",
    AllowedCollisionEntry="bool[] enabled",
    AllowedCollisionMatrix="string[] entry_names, AllowedCollisionEntry[] entry_values, "
    "string[] default_entry_names, bool[] default_entry_values",
    AttachedCollisionObject="string link_name, CollisionObject object, string[] touch_links, "
    f"{_JOINTS} detach_posture, float64 weight",
    CollisionObject=f"{_HEADER}, {_POSE} pose, string id, object_recognition_msgs/ObjectType type, "
    f"{_SHAPES}, shape_msgs/Plane[] planes, {_POSE}[] plane_poses, string[] subframe_names, "
    f"{_POSE}[] subframe_poses, {_constants('byte', 'ADD=0 REMOVE=1 APPEND=2 MOVE=3')}, "
    "byte operation",
    ContactInformation=f"{_HEADER}, geometry_msgs/Point position, {_VECTOR} normal, float64 depth, "
    "string contact_body_1, uint32 body_type_1, string contact_body_2, uint32 body_type_2, "
    + _constants("uint32", "ROBOT_LINK=0 WORLD_OBJECT=1 ROBOT_ATTACHED=2"),
    CostSource=f"float64 cost_density, {_VECTOR} aabb_min, {_VECTOR} aabb_max",
    LinkPadding="string link_name, float64 padding",
    LinkScale="string link_name, float64 scale",
    ObjectColor="string id, std_msgs/ColorRGBA color",
    PlanningScene="string name, RobotState robot_state, string robot_model_name, "
    "geometry_msgs/TransformStamped[] fixed_frame_transforms, "
    "AllowedCollisionMatrix allowed_collision_matrix, LinkPadding[] link_padding, "
    "LinkScale[] link_scale, ObjectColor[] object_colors, PlanningSceneWorld world, bool is_diff",
    PlanningSceneComponents=f"{_constants('uint32', _COMPONENTS)}, uint32 components",
    PlanningSceneWorld="CollisionObject[] collision_objects, octomap_msgs/OctomapWithPose octomap",
    RobotState="sensor_msgs/JointState joint_state, "
    "sensor_msgs/MultiDOFJointState multi_dof_joint_state, "
    "AttachedCollisionObject[] attached_collision_objects, bool is_diff",
)
_CONSTRAINTS = _files(
    "msg",
    BoundingVolume=_SHAPES,
    ConstraintEvalResult="bool result, float64 distance",
    Constraints="string name, JointConstraint[] joint_constraints, "
    "PositionConstraint[] position_constraints, OrientationConstraint[] orientation_constraints, "
    "VisibilityConstraint[] visibility_constraints",
    JointConstraint="string joint_name, float64 position, float64 tolerance_above, "
    "float64 tolerance_below, float64 weight",
    OrientationConstraint=f"{_HEADER}, geometry_msgs/Quaternion orientation, string link_name, "
    "float64 absolute_x_axis_tolerance, float64 absolute_y_axis_tolerance, "
    "float64 absolute_z_axis_tolerance, uint8 parameterization, "
    f"{_constants('uint8', 'XYZ_EULER_ANGLES=0 ROTATION_VECTOR=1')}, float64 weight",
    PositionConstraint=f"{_HEADER}, string link_name, {_VECTOR} target_point_offset, "
    "BoundingVolume constraint_region, float64 weight",
    TrajectoryConstraints="Constraints[] constraints",
    VisibilityConstraint=f"float64 target_radius, {_STAMPED} target_pose, int32 cone_sides, "
    f"{_STAMPED} sensor_pose, float64 max_view_angle, float64 max_range_angle, "
    f"{_constants('uint8', 'SENSOR_Z=0 SENSOR_Y=1 SENSOR_X=2')}, uint8 sensor_view_direction, "
    "float64 weight",
    WorkspaceParameters=f"{_HEADER}, {_VECTOR} min_corner, {_VECTOR} max_corner",
)
_PLANS = _files(
    "msg",
    CartesianPoint=f"{_POSE} pose, geometry_msgs/Twist velocity, geometry_msgs/Accel acceleration",
    CartesianTrajectory=f"{_HEADER}, string tracked_frame, CartesianTrajectoryPoint[] points",
    CartesianTrajectoryPoint="CartesianPoint point, builtin_interfaces/Duration time_from_start",
    DisplayTrajectory="string model_id, RobotTrajectory[] trajectory, RobotState trajectory_start",
    GenericTrajectory=f"{_HEADER}, {_JOINTS}[] joint_trajectory, "
    "CartesianTrajectory[] cartesian_trajectory",
    MotionPlanRequest="WorkspaceParameters workspace_parameters, RobotState start_state, "
    "Constraints[] goal_constraints, Constraints path_constraints, "
    "TrajectoryConstraints trajectory_constraints, GenericTrajectory[] reference_trajectories, "
    "string pipeline_id, string planner_id, string group_name, int32 num_planning_attempts, "
    f"float64 allowed_planning_time, {_SPEEDS}",
    MotionPlanResponse="RobotState trajectory_start, string group_name, "
    f"RobotTrajectory trajectory, float64 planning_time, {_CODE}",
    MoveItErrorCodes=f"int32 val, {_constants('int32', _CODES)}, string message, string source",
    PlannerInterfaceDescription="string name, string pipeline_id, string[] planner_ids",
    PlannerParams="string[] keys, string[] values, string[] descriptions",
    PlanningOptions="PlanningScene planning_scene_diff, bool plan_only, bool look_around, "
    "int32 look_around_attempts, float64 max_safe_execution_cost, bool replan, "
    "int32 replan_attempts, float64 replan_delay",
    PositionIKRequest="string group_name, RobotState robot_state, Constraints constraints, "
    f"bool avoid_collisions, string ik_link_name, {_STAMPED} pose_stamped, string[] ik_link_names, "
    f"{_STAMPED}[] pose_stamped_vector, builtin_interfaces/Duration timeout",
    RobotTrajectory=f"{_JOINTS} joint_trajectory, "
    "trajectory_msgs/MultiDOFJointTrajectory multi_dof_joint_trajectory",
)
_SERVICES = _files(
    "srv",
    ApplyPlanningScene="PlanningScene scene, ---, bool success",
    GetCartesianPath=f"{_HEADER}, RobotState start_state, string group_name, string link_name, "
    f"{_POSE}[] waypoints, float64 max_step, float64 jump_threshold, "
    "float64 prismatic_jump_threshold, float64 revolute_jump_threshold, bool avoid_collisions, "
    f"Constraints path_constraints, {_SPEEDS}, ---, "
    f"RobotState start_state, RobotTrajectory solution, float64 fraction, {_CODE}",
    GetMotionPlan="MotionPlanRequest motion_plan_request, ---, "
    "MotionPlanResponse motion_plan_response",
    GetPlannerParams=f"{_PLANNER}, ---, PlannerParams params",
    GetPlanningScene="PlanningSceneComponents components, ---, PlanningScene scene",
    GetPositionFK=f"{_HEADER}, string[] fk_link_names, RobotState robot_state, ---, "
    f"{_STAMPED}[] pose_stamped, string[] fk_link_names, {_CODE}",
    GetPositionIK=f"PositionIKRequest ik_request, ---, RobotState solution, {_CODE}",
    GetStateValidity="RobotState robot_state, string group_name, Constraints constraints, ---, "
    "bool valid, ContactInformation[] contacts, CostSource[] cost_sources, "
    "ConstraintEvalResult[] constraint_result",
    QueryPlannerInterfaces="---, PlannerInterfaceDescription[] planner_interfaces",
    SetPlannerParams=f"{_PLANNER}, PlannerParams params, bool replace, ---",
)
_ACTIONS = _files(
    "action",
    ExecuteTrajectory=f"RobotTrajectory trajectory, string[] controller_names, ---, {_CODE}, ---, "
    "string state",
    MoveGroup=f"MotionPlanRequest request, PlanningOptions planning_options, ---, {_CODE}, "
    "RobotState trajectory_start, RobotTrajectory planned_trajectory, "
    "RobotTrajectory executed_trajectory, float64 planning_time, ---, string state",
)
MOVEIT_MSGS = {**_SCENES, **_CONSTRAINTS, **_PLANS, **_SERVICES, **_ACTIONS}
