"""Bags for tests."""

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from riem_planner.control.reference import Reference

JOINTS = ("shoulder", "elbow")
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
POINT = "trajectory_msgs/JointTrajectoryPoint"
EPOCH = 1_700_000_000


class Recorder:
    """Collects messages. `parts` are the points in its controller_state, which Humble renamed."""

    def __init__(self, parts=("reference", "feedback", "error", "output"), epoch=EPOCH):
        self.store, self.messages, self.parts = get_typestore(Stores.ROS2_JAZZY), [], parts
        fields = ["std_msgs/Header header", "string[] joint_names"]
        fields += [*(f"{POINT} {part}" for part in parts), "float64 speed_scaling_factor"]
        self.store.register(get_types_from_msg("\n".join(fields), CONTROLLER_STATE))
        self.epoch = epoch

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/") if "/msg/" not in kind else kind](
            *fields
        )

    def header(self, time):
        """None is no stamp."""
        stamp = divmod(0 if time is None else self.nanoseconds(time), 10**9)
        return self.make("std_msgs/Header", self.make("builtin_interfaces/Time", *stamp), "")

    def nanoseconds(self, time):
        return self.epoch * 10**9 + round(time * 1e9)

    def add(self, topic, received, message, **encoding):
        data = bytes(self.store.serialize_cdr(message, message.__msgtype__, **encoding))
        self.messages.append((topic, message.__msgtype__, self.nanoseconds(received), data))

    def state(self, time, q, v=(), u=(), names=JOINTS, topic="/joint_states", at=None, **encoding):
        arrays = (np.array(values, float) for values in (q, v, u))
        message = self.make("sensor_msgs/JointState", self.header(time), list(names), *arrays)
        self.add(topic, time if at is None else at, message, **encoding)

    def states(self, times, *columns, **keywords):
        for row in zip(times, *columns, strict=True):
            self.state(*row, **keywords)
        return self

    def point(self, q=(), v=(), a=(), u=(), time=0.0):
        duration = self.make("builtin_interfaces/Duration", *divmod(round(time * 1e9), 10**9))
        return self.make(POINT, *(np.array(values, float) for values in (q, v, a, u)), duration)

    def trajectory(self, stamp, at, times, *columns, names=JOINTS, topic="/arm/joint_trajectory"):
        points = [self.point(*row, time=t) for t, *row in zip(times, *columns, strict=True)]
        kind = "trajectory_msgs/JointTrajectory"
        self.add(topic, at, self.make(kind, self.header(stamp), list(names), points))

    def controller_state(self, time, reference, actual, command=()):
        points = [self.point(reference), self.point(actual), self.point(), self.point(u=command)]
        fields = self.header(time), list(JOINTS), *points[: len(self.parts)], 1.0
        self.add("/arm/controller_state", time, self.make(CONTROLLER_STATE, *fields))

    def describe(self, text):
        self.add("/robot_description", 0, self.make("std_msgs/String", text))
        return self

    def write(self, folder, storage="MCAP", compression=None):
        bag = Writer(folder, version=8, storage_plugin=StoragePlugin[storage])
        if compression:
            bag.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
        with bag:
            topics = {topic: kind for topic, kind, *_ in self.messages}
            links = {t: bag.add_connection(t, k, typestore=self.store) for t, k in topics.items()}
            for topic, _, received, data in sorted(self.messages, key=lambda message: message[2]):
                bag.write(links[topic], received, data)
        return folder


def quintics(poses, duration, rest):
    """From rest to rest through `poses`, with a pause before and after each move."""
    times = np.cumsum([0, *[rest, duration] * (len(poses) - 1), rest])
    positions = np.repeat(np.array(poses, float), 2, axis=0)
    return Reference(times, positions, 0 * positions, 0 * positions)


def performed(robot, curve, rate=250, noise=0.0, gain=1.0, recorder=None):
    """A robot that follows a curve exactly; `gain` is its effort per unit of torque."""
    times = np.arange(0, curve.end, 1 / rate)
    q, v, a = curve.state(times)
    effort = gain * robot.inverse_dynamics(q, v, a)
    q = q + noise * np.random.default_rng(0).normal(size=q.shape)
    return (recorder or Recorder()).states(times, q, v, effort, names=robot.joint_names)


def in_gazebo(gazebo, model, curve, recorder=None):
    """Our controller, with `model`, follows a curve in Gazebo. Also gives the RMS feedback."""
    from riem_planner.control.tracking import Tracker

    rate, rest = 250, 0.5
    recorder, tracker, names = recorder or Recorder(), Tracker(model, rate), model.joint_names
    gazebo.reset(curve.at(0.0))
    tracker.command(0.0, gazebo.positions, gazebo.velocities)
    tracker.follow(curve, rest)
    torque, feedback = (), []
    for time in np.arange(0, curve.end + 2 * rest, 1 / rate):
        recorder.state(time, gazebo.positions, gazebo.velocities, torque, names=names)
        torque = tracker.command(time, gazebo.positions, gazebo.velocities)
        recorder.state(time, (), u=torque, names=names, topic="/effort_command")
        feedback.append(torque - model.inverse_dynamics(*curve.state(time + 0.5 / rate - rest)))
        gazebo.advance(torque, 1000 // rate)
    return recorder, float(np.sqrt(np.mean(np.square(feedback))))


def command(capsys, *arguments):
    """Runs riem-planner in this process, and gives its exit status, output and errors."""
    from riem_planner.cli.main import commands

    try:
        commands.main(list(map(str, arguments)))
    except SystemExit as ending:
        return ending.code, *capsys.readouterr()


def write_ros1(recorder, file, compression=None):
    """The same messages as a ROS 1 bag, by the rosbags library."""
    from rosbags.rosbag1 import Writer as Ros1Writer

    old = get_typestore(Stores.ROS1_NOETIC)
    own = recorder.store.generate_msgdef(CONTROLLER_STATE)[0]
    old.register({CONTROLLER_STATE: get_types_from_msg(own, CONTROLLER_STATE)[CONTROLLER_STATE]})
    bag, links = Ros1Writer(file), {}
    bag.chunk_threshold = 4096
    if compression:
        bag.set_compression(Ros1Writer.CompressionFormat[compression])
    with bag:
        for topic, kind, received, data in sorted(recorder.messages, key=lambda one: one[2]):
            if topic not in links:
                links[topic] = bag.add_connection(topic, kind, typestore=old)
            bag.write(links[topic], received, recorder.store.cdr_to_ros1(data, kind))
    return file
