"""What people see of the planner: RViz markers, and diagnostics."""

from collections.abc import Callable

import numpy as np
import pinocchio as pin
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from riem_planner.arrays import Array
from riem_planner.collision.shapes.solids import Solid
from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.goals.pose import PoseGoal
from riem_planner.model.robot import Robot
from riem_planner.ros.parameters import LATCHED
from riem_planner.ros.planner.execution import Execution
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.plans import Planned
from riem_planner.ros.running import ClosableNode

_PATH_POINTS = 60
_SHAPE_WORK, _MOST_WORK = 15, 1000
"""The work for one shape and for a small message, in triangles. 100 take about a millisecond."""
_RETRY = 0.5
_PATH = ColorRGBA(r=0.1, g=0.5, b=0.9, a=1.0)
_STANDING = ColorRGBA(r=0.3, g=0.7, b=0.4, a=0.8)
_CARRIED = ColorRGBA(r=0.9, g=0.6, b=0.1, a=0.9)


class Markers:
    """The latest plan's path and the objects. Each message replaces the one before.

    Making a large one would hold up a stop, so that waits for as long as `is_moving` says.
    """

    def __init__(self, node: ClosableNode) -> None:
        self._publisher = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self.is_moving: Callable[[], bool] = lambda: False
        self._path: list[Marker] = []
        self._own: list[tuple[Robot, Solid]] = []
        self._due: tuple[Robot, Objects] | None = None
        node.every(_RETRY, self._publish)

    def show_plan(self, planned: Planned, objects: Objects) -> None:
        robot, reference, goal = planned.robot, planned.reference, planned.task.goal
        frame = goal.frame if isinstance(goal, PoseGoal) else _tip(robot)
        positions = reference.at(np.linspace(0, reference.end, _PATH_POINTS))
        path = Marker(ns="path", type=Marker.LINE_STRIP, color=_PATH, scale=Vector3(x=0.005))
        path.header.frame_id = robot.description.root
        pose_of = planned.task.robot.frame_pose  # which knows the request's own frames too
        path.points = _points(np.array([pose_of(q, frame).translation for q in positions]))
        known = {*objects.fixed.objects, *objects.standing, *objects.carried}
        self._own = [(robot, s) for s in planned.task.scene.solids if s.link not in known]
        self._path = [path]
        self.show_objects(robot, objects)

    def show_objects(self, robot: Robot, objects: Objects) -> None:
        self._due = robot, objects
        self._publish()

    def _publish(self) -> None:
        if self._due is None:
            return
        robot, objects = self._due
        solids = [*objects.solids, *(solid for _, solid in self._own)]
        work = sum(_SHAPE_WORK + (len(s.mesh.triangles) if s.mesh else 0) for s in solids)
        if work > _MOST_WORK and self.is_moving():
            return
        self._due = None
        shapes = [_shape(*item, "goal", index) for index, item in enumerate(self._own)]
        shapes += [_shape(robot, s, "scene", index) for index, s in enumerate(objects.solids)]
        clear = Marker(action=Marker.DELETEALL)
        self._publisher.publish(MarkerArray(markers=[clear, *self._path, *shapes]))


def _tip(robot: Robot) -> str:
    """The link that lies farthest out on the last body."""
    frames = {name: robot.model.frames[robot.frame_id(name)] for name in robot.description.links}
    return max(
        frames,
        key=lambda n: (frames[n].parentJoint, np.linalg.norm(frames[n].placement.translation)),
    )


def _points(rows: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in rows.tolist()]


def _shape(robot: Robot, solid: Solid, group: str, index: int) -> Marker:
    frames = ((name, robot.model.frames[robot.frame_id(name)]) for name in robot.description.links)
    link, frame = next(item for item in frames if item[1].parentJoint == solid.body)
    marker = Marker(ns=group, id=index, text=solid.link, frame_locked=True)
    marker.header.frame_id, marker.color = link, _CARRIED if solid.body else _STANDING
    place, turn = marker.pose.position, marker.pose.orientation
    numbers = pin.SE3ToXYZQUAT(frame.placement.actInv(solid.placement)).tolist()
    place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = numbers
    if solid.mesh:
        marker.type, size = Marker.TRIANGLE_LIST, [1.0] * 3
        marker.points = _points(solid.mesh.triangles.reshape(-1, 3))
    elif solid.kind == "box":
        marker.type, size = Marker.CUBE, list(solid.size)
    elif solid.kind == "sphere":
        marker.type, size = Marker.SPHERE, [2 * solid.size[0]] * 3
    else:
        marker.type, size = Marker.CYLINDER, [2 * solid.size[0]] * 2 + [solid.size[1]]
    marker.scale.x, marker.scale.y, marker.scale.z = size
    return marker


class Diagnostics:
    """Says once a second whether the planner could move the robot."""

    def __init__(self, node: ClosableNode, live: LiveRobot, execution: Execution) -> None:
        self._node, self._live, self._execution = node, live, execution
        self.last_result = ""
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.every(1.0, self._publish)

    def _trouble(self) -> str:
        """Why a goal could not be executed now; empty if it could."""
        live, execution, commander = self._live, self._execution, self._execution.commander
        try:
            if not live.knows_joints():
                return "the controller has not yet said which joints it has."
            robot = live.model()
            commander.link.require()
            live.check_clock()
            execution.check_limits_known(robot)
            commander.check_alive()
            if not execution.is_moving:
                commander.check_agrees(robot, live.state().positions)
        except PlannerError as error:
            return str(error)
        return ""

    def _publish(self) -> None:
        trouble = self._trouble()  # this may load the robot anew
        motion, robot = self._execution.motion, self._live.robot
        status = DiagnosticStatus(name=self._node.get_fully_qualified_name())
        status.hardware_id = robot.description.name if robot else ""
        status.message = "ready" if motion is None else "stopping" if motion.ending else "moving"
        if trouble:
            status.level = DiagnosticStatus.WARN if robot else DiagnosticStatus.ERROR
            status.message = trouble
        values = {"last result": self.last_result, "failed motions": str(self._execution.faults)}
        values["max_velocity_scaling"] = f"{self._execution.cap.most:g}"
        if motion is not None:
            values["speed scaling"] = f"{motion.playhead.rate:.2f}"
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
