"""Clouds on the planner node's topic: reading them, and what the arm does about them."""

import numpy as np
import pytest
from mock_rig import HIGH, LOW, mock_rig
from points import cloud, cube_distances, filled, rounded
from rclpy.qos import qos_profile_sensor_data
from refusals import refused, warned
from robots import collision, two_link
from ros_client import Result
from scenes import box, gantry
from sensor_msgs.msg import PointCloud2, PointField

from riem_planner import Robot
from riem_planner.control.objects import Objects
from riem_planner.control.sensing import JointHistory, message_points, sensed_object
from riem_planner.ros.planner.legs import make_job
from riem_planner.ros.planner.plans import make_plan, read_task

ROBOT, ZERO = gantry(), np.zeros(3)


def message_of(points, frame="base", kind="<f4", height=1):
    """With another field in between, and padding after each point and each row."""
    size = np.dtype(kind).itemsize
    offsets = {"y": 0, "intensity": size, "x": 2 * size, "z": 3 * size}
    table = np.zeros((height, len(points) // height + 1, 5), kind)
    table[:, :-1, [2, 0, 3]] = np.reshape(points, (height, -1, 3))
    message = PointCloud2(height=height, width=table.shape[1] - 1, is_bigendian=kind[0] == ">")
    message.fields = [
        PointField(name=name, offset=offset, datatype=6 + size // 4, count=1)
        for name, offset in offsets.items()
    ]
    message.point_step, message.row_step = table.strides[1], table.strides[0]
    message.header.frame_id, message.data = frame, table.tobytes()
    return message


def seen(objects, points, q=ZERO, robot=ROBOT, frame="base"):
    load = [solid for solid in objects.solids if solid.body]
    item = sensed_object(robot, np.array(q, float), load, message_of(points, frame), 0.01, 0.02)
    return objects.changed(robot, 0 * np.array(q, float), (), (), {"scene": [item]})


@pytest.mark.parametrize("kind", ["<f4", ">f4", "<f8"])
def test_any_layout_of_a_message_gives_its_points(kind):
    points = np.arange(18.0).reshape(6, 3)
    message = message_of(points, kind=kind, height=2)
    assert message_points(message).tolist() == points.tolist()
    message.data = message.data[:100]
    with refused("do not fit"):
        message_points(message)
    message.fields[0].datatype = PointField.UINT16
    with refused("FLOAT32"):
        message_points(message)


def test_a_camera_on_the_arm_is_placed_and_the_arm_taken_out_as_at_the_stamp():
    robot = Robot.from_urdf(two_link(fore=collision('<sphere radius="0.05"/>', (0.4, 0, 0))))
    history = JointHistory()
    for stamp, angle in ((1.0, 0.0), (1.2, np.pi / 2 - 0.1), (1.4, np.pi / 2 + 0.1), (1.6, 3.0)):
        history.add(stamp, ["elbow", "shoulder"], [0.0, angle])
    q = history.at(1.3, robot)
    objects = seen(Objects(), [[0.05, 0, 0], [0.205, 0.005, -0.005]], q, robot, "/tool")
    centres = (objects.solids[0].voxels.cells + 0.5) * 0.01
    assert rounded(centres) == rounded(
        [robot.frame_pose(q, "tool").act(np.array([0.205, 0.005, -0.005]))]
    )
    assert warned(objects.warnings, "1 points", "fore")
    for stamp in (0.5, 2.0):
        with refused("sensor's clock"):
            history.at(stamp, robot)
    with refused("'camera'", "'frames'"):
        seen(Objects(), [[1, 1, 1]], q, robot, "camera")


def test_a_kept_cloud_is_not_filtered_again_where_a_later_plan_starts():
    post = filled((0.06, 0, 0), (0.07, 0.01, 0.01))
    sensed = seen(Objects(), post, [-0.5, 0, 0])
    for objects in (sensed, Objects().changed(ROBOT, ZERO, (), (), {"scene": [cloud(post)]})):
        keywords = {"start": [0, 0, 0], "goal": [0.3, 0, 0]}
        task = read_task(ROBOT, keywords, objects)[1]
        planned = make_plan(ROBOT, keywords, objects, task, lambda _: None)
        way = planned.reference.at(np.linspace(0, planned.reference.end, 200))
        assert cube_distances(way, post).min() > 0.05
    assert planned.obstruction(planned.reference, sensed, objects) is None
    blocked = seen(sensed, way[100:101], [-0.5, 0, 0])
    assert "'cloud'" in planned.obstruction(planned.reference, blocked, sensed)


def test_no_leg_of_a_job_is_stopped_by_the_points_on_its_own_part():
    low, high = np.array([(0.45, -0.05, -0.15), (0.55, 0.05, -0.05)])
    aside, part = filled((0, 0.5, 0), (0.1, 0.51, 0.1)), filled(low, high + 0.01)
    objects = Objects().changed(ROBOT, ZERO, (), (), {"scene": [box("part", low, high)]})
    objects = seen(objects, np.vstack([aside, part]), [0.5, 0, 0.3])
    pick = {"link_name": "z_carriage", "object": {"id": "part"}, "mass": 1}
    steps = [{"goal": [0.5, 0, 0], "pick": pick}, {"goal": [0, 0, 0], "place": "part"}]
    keywords = {"start": [0.5, 0, 0.3], "steps": [*steps, {"goal": [0, 0, 0.3]}]}
    job = make_job(ROBOT, keywords, objects, read_task(ROBOT, keywords, objects)[1], lambda _: None)
    for leg, place in zip(job.legs, (0.0, 0.0, -0.5), strict=True):
        planned, way = leg.planned, leg.planned.reference
        assert planned.obstruction(way, objects, planned.objects) is None
        points = np.vstack([aside, np.add(part, [place, 0, 0])])
        objects = seen(objects, points, way.positions[0])
        assert planned.obstruction(way, objects, planned.objects) is None
        crossed = seen(objects, np.add(way.positions[-1:], [0, 0, 0.03]), way.positions[0])
        assert "'cloud'" in planned.obstruction(way, crossed, planned.objects)
        objects = leg.after(objects)


def test_the_arm_goes_round_what_a_camera_comes_to_see_and_stops_when_it_goes_blind(tmp_path):
    crate = filled((0.67, -0.05, 0.57), (0.77, 0.05, 0.67))
    parameters = {"cloud_topic": "points", "cloud_timeout": 1.0}
    with mock_rig(tmp_path, planner=parameters, probe=False) as rig:
        node, view = rig.nodes.node, {"points": crate[:1] + 5, "on": False}
        publisher = node.create_publisher(PointCloud2, "points", qos_profile_sensor_data)

        def arm_at(q):
            turns = np.array([[np.cos(angle), 0, np.sin(angle)] for angle in np.cumsum(q)])
            return np.vstack(
                [np.linspace(0, 0.6 * turns[0]), 0.6 * turns[0] + np.linspace(0, 0.4 * turns[1])]
            )

        def film():
            if view["on"] and len(rig.states) > 8:
                state = rig.states[-8]  # a camera is late
                message = message_of(np.vstack([view["points"], arm_at(state.position)]))
                message.header.stamp = state.header.stamp
                publisher.publish(message)

        node.create_timer(0.1, film)
        rig.nodes.wait(lambda: rig.states and rig.reports, "the arm and its controller")
        assert "no usable cloud has come on /mock/points yet" in rig.call(HIGH).message
        rig.place()
        view["on"] = True
        rig.nodes.wait(lambda: rig.change().objects == ["cloud"], "the first cloud")
        handle = rig.move(-0.9)
        assert len(rig.sent) == 1
        view["points"] = crate
        result = rig.assert_ends(handle, Result.OK, "planned again")
        assert "taken to be part of upper, fore" in result.message
        assert len(rig.sent) == 3
        way = np.vstack([arm_at(q)[50::5] for q in rig.commanded()[1][::4]])
        assert cube_distances(way, crate).min() > 0.02
        handle = rig.send(LOW, execute=True, options="velocity_scaling: 0.2")
        rig.under_way(handle, lambda: len(rig.sent) == 4)
        view["on"] = False
        rig.assert_ends(handle, Result.INVALID_INPUT, "cloud_timeout")
        rig.assert_rests()
        assert rig.position[0] > 0
