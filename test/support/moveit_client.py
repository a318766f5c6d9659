"""A client of move_group's names, which fills its requests as MoveGroupInterface does."""

from moveit_messages import diff, state
from moveit_msgs import msg, srv
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from rclpy.action import ActionClient
from ros_client import COMPILE_TIME
from std_msgs.msg import String
from std_srvs.srv import Empty

SERVICES = {
    "plan_kinematic_path": srv.GetMotionPlan,
    "compute_cartesian_path": srv.GetCartesianPath,
    "compute_ik": srv.GetPositionIK,
    "compute_fk": srv.GetPositionFK,
    "check_state_validity": srv.GetStateValidity,
    "apply_planning_scene": srv.ApplyPlanningScene,
    "get_planning_scene": srv.GetPlanningScene,
    "query_planner_interface": srv.QueryPlannerInterfaces,
    "get_planner_params": srv.GetPlannerParams,
    "set_planner_params": srv.SetPlannerParams,
    "clear_octomap": Empty,
}
TOPICS = {
    "planning_scene": msg.PlanningScene,
    "collision_object": msg.CollisionObject,
    "attached_collision_object": msg.AttachedCollisionObject,
    "trajectory_execution_event": String,
}


def motion_request(*goals, start=None, **fields):
    usual = {"group_name": "arm", "num_planning_attempts": 1, "allowed_planning_time": 5.0}
    usual["start_state"] = state(start)
    return msg.MotionPlanRequest(goal_constraints=list(goals), **usual | fields)


class MoveGroupClient:
    def __init__(self, nodes, space=""):
        self.nodes, node = nodes, nodes.node
        self._move = ActionClient(node, MoveGroup, f"{space}move_action")
        self._execute = ActionClient(node, ExecuteTrajectory, f"{space}execute_trajectory")
        self._services = {n: node.create_client(kind, space + n) for n, kind in SERVICES.items()}
        self._topics = {
            n: node.create_publisher(kind, space + n, 100) for n, kind in TOPICS.items()
        }
        for action in (self._move, self._execute):
            nodes.wait(action.server_is_ready, "the action", COMPILE_TIME)
        for name, client in self._services.items():
            nodes.wait(client.service_is_ready, name)
        for name, publisher in self._topics.items():
            nodes.wait(publisher.get_subscription_count, name)

    def call(self, name, **fields):
        request = SERVICES[name].Request(**fields)
        return self.nodes.result(self._services[name].call_async(request), name, 120)

    def publish(self, name, message):
        self._topics[name].publish(message)

    def plan(self, *goals, **fields):
        request = motion_request(*goals, **fields)
        return self.call("plan_kinematic_path", motion_plan_request=request).motion_plan_response

    def send(self, *goals, options=(), **fields):
        options = msg.PlanningOptions(**{"planning_scene_diff": diff()} | dict(options))
        goal = MoveGroup.Goal(request=motion_request(*goals, **fields), planning_options=options)
        return self._send(self._move, goal)

    def send_trajectory(self, trajectory, **fields):
        return self._send(self._execute, ExecuteTrajectory.Goal(trajectory=trajectory, **fields))

    def finish(self, handle):
        outcome = self.nodes.result(handle.outcome, "the result", 120)
        handle.ended_as = outcome.status
        return outcome.result

    def move(self, *goals, **fields):
        return self.finish(self.send(*goals, **fields))

    def execute(self, trajectory, **fields):
        return self.finish(self.send_trajectory(trajectory, **fields))

    def apply(self, scene):
        return self.call("apply_planning_scene", scene=scene).success

    def scene(self, components=0):
        wanted = msg.PlanningSceneComponents(components=components)
        return self.call("get_planning_scene", components=wanted).scene

    def validity(self, q=None, **fields):
        return self.call("check_state_validity", **{"robot_state": state(q)} | fields)

    def _send(self, action, goal):
        feedback = []
        sent = action.send_goal_async(goal, lambda item: feedback.append(item.feedback.state))
        handle = self.nodes.result(sent, "the goal's acceptance")
        handle.feedback, handle.outcome = feedback, handle.get_result_async()
        return handle
