"""Kinematics, and the validity of one state."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped
from moveit_arm import FAR, HOME, ROBOT, Codes, fails, succeeds, tool
from moveit_messages import (
    NAMES,
    diff,
    joints,
    may_touch,
    pose,
    solid,
    state,
    xyz,
)
from moveit_msgs import msg
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from riem_planner.ros.parameters import LATCHED


def test_forward_and_inverse_kinematics(rig, group):
    camera = TransformStamped(header=Header(frame_id="base_link"), child_frame_id="camera")
    camera.transform.translation.z = 1.0
    latched = rig.node.create_publisher(TFMessage, "/tf_static", LATCHED)
    latched.publish(TFMessage(transforms=[camera]))

    def forward(*links, frame="camera"):
        fields = {"header": Header(frame_id=frame), "robot_state": state(FAR)}
        return group.call("compute_fk", fk_link_names=list(links), **fields)

    rig.nodes.wait(lambda: forward("tool").error_code.val == Codes.SUCCESS, "tf_static")
    answer = forward("tool", "wrist")
    for name, found in zip(answer.fk_link_names, answer.pose_stamped, strict=True):
        wanted = ROBOT.frame_pose(FAR, name).translation - [0, 0, 1]
        np.testing.assert_allclose(xyz(found.pose.position), wanted, atol=1e-12)
    fails(forward("tol"), Codes.INVALID_LINK_NAME, "'tool'")
    fails(forward("tool", frame="map"), Codes.FRAME_TRANSFORM_FAILURE, "'map'")

    def inverse(target=answer.pose_stamped[0], **fields):
        fields = {
            "group_name": "arm",
            "robot_state": state(FAR + 0.2),
            "pose_stamped": target,
        } | fields
        return group.call("compute_ik", ik_request=msg.PositionIKRequest(**fields))

    np.testing.assert_allclose(
        succeeds(inverse()).solution.joint_state.position[:6], FAR, atol=1e-6
    )
    bent = tool(np.add(FAR, [0, 0, 0, 1, 0, 1]))
    bent, downward = (
        PoseStamped(pose=pose(bent.translation, bent.rotation)),
        joints([-1.0], 1.0, ["wrist_pitch"]),
    )
    assert succeeds(inverse(bent)).solution.joint_state.position[4] > 0
    flipped = succeeds(inverse(bent, constraints=downward))
    assert flipped.solution.joint_state.position[4] < 0
    assert group.apply(diff(solid("post", tool(FAR).translation)))
    succeeds(inverse())
    fails(inverse(avoid_collisions=True), Codes.NO_IK_SOLUTION, "'post'")
    fails(inverse(PoseStamped(pose=pose((2, 0, 0)))), Codes.NO_IK_SOLUTION, "out of reach")
    fails(inverse(group_name="hand"), Codes.INVALID_LINK_NAME, "name one")


def test_state_validity_tells_contacts_and_constraints(group):
    ball = solid("ball", tool(HOME).act(np.array([0.07, 0, -0.04])), (0.03,), kind=2)
    assert group.validity(HOME).valid
    assert not group.validity([*HOME[:5], 3.1]).valid
    assert group.apply(diff(ball))
    answer = group.validity(HOME, group_name="arm")
    (contact,) = answer.contacts
    assert (answer.valid, contact.contact_body_1, contact.contact_body_2) == (
        False,
        "gripper",
        "ball",
    )
    assert (contact.body_type_2, contact.depth) == (
        contact.WORLD_OBJECT,
        pytest.approx(0.01, abs=1e-4),
    )
    assert group.apply(diff(allowed_collision_matrix=may_touch("ball", "gripper")))
    assert group.validity(HOME).valid
    for padding, valid in ((0.07, False), (0.0, True)):
        assert group.apply(diff(link_padding=[msg.LinkPadding(link_name="wrist", padding=padding)]))
        padded = group.validity(HOME)
        assert (padded.valid, len(padded.contacts)) == (valid, 1 - valid)
    judged = group.validity(HOME, constraints=joints([0.3, 0.3], 0.1, NAMES[:2]))
    results = [(one.result, one.distance) for one in judged.constraint_result]
    assert (judged.valid, results) == (False, [(False, pytest.approx(0.2)), (True, 0)])
