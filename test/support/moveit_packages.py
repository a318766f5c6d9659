"""MoveIt configuration packages for tests."""

import yaml
from robots import joint, link, two_link, urdf

ARM = two_link(link("finger", 0.1), joint("grip", "tool", "finger", "prismatic"))
SRDF = urdf(
    '<group name="hand"><joint name="grip"/></group>',
    '<group_state name="up" group="arm"><joint name="shoulder" value="1.5"/>',
    '<joint name="elbow" value="0"/></group_state>',
)
LIMITS = {
    name: {"has_acceleration_limits": True, "max_acceleration": most}
    for name, most in (("shoulder", 2.0), ("elbow", 4.0))
}
RECORD = """moveit_setup_assistant_config:
  urdf: {package: arm_description, relative_path: urdf/arm.urdf}
  srdf: {relative_path: config/arm.srdf}
  control_xacro: {command: [position]}
  control_xacro: {command: [position]}
"""
"""The Setup Assistant does write that key twice."""


def controllers(**joints):
    """A moveit_controllers.yaml with these trajectory controllers, and a gripper's."""
    entries = {
        name: {
            "type": "FollowJointTrajectory",
            "action_ns": "follow_joint_trajectory",
            "joints": js,
        }
        for name, js in joints.items()
    }
    entries["gripper"] = {"type": "GripperCommand", "joints": ["a", "b", "c"]}
    return {"moveit_simple_controller_manager": {"controller_names": list(entries), **entries}}


def write_checkout(root, changes=None):
    """Write a vendor's repository, and give its configuration package.

    `changes` maps that package's files to text, to YAML's content, or to None for no such file.
    """
    config = root / "moveit" / "arms" / "arm_moveit_config"
    files = {
        root / ".git" / "HEAD": "",
        root / "arm_description" / "package.xml": "<package><name>arm_description</name></package>",
        root / "arm_description" / "urdf" / "arm.urdf": ARM,
        config / "package.xml": "<package><name>arm_moveit_config</name></package>",
        config / ".setup_assistant": RECORD,
        config / "config" / "arm.srdf": SRDF,
        config / "config" / "joint_limits.yaml": {"joint_limits": LIMITS},
        config / "config" / "moveit_controllers.yaml": controllers(arm=["elbow", "shoulder"]),
    } | {config / name: content for name, content in (changes or {}).items()}
    for path, content in files.items():
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return config
