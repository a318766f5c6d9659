"""compute_fk, compute_ik and check_state_validity."""

from dataclasses import replace
from functools import partial
from typing import Any

import coal
import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Vector3
from moveit_msgs.msg import ConstraintEvalResult, ContactInformation

from riem_planner.budget import watched_by
from riem_planner.checking.postures import postures_for, solids_in_contact
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError, Status
from riem_planner.goals.all_of import AllOf
from riem_planner.goals.pose import PoseGoal
from riem_planner.planning.start_state import MARGIN
from riem_planner.planning.watch import Watch
from riem_planner.ros.messages import seconds
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.codes import Codes, Refusal, refusing
from riem_planner.ros.moveit.constraints import ConstraintReader
from riem_planner.ros.moveit.describing import to_state
from riem_planner.ros.moveit.poses import placement_of, to_pose
from riem_planner.ros.moveit.regions import as_constraints
from riem_planner.ros.moveit.serving import MoveItJob, served
from riem_planner.ros.moveit.situation import Situation, Situations, require_scene

_NO_SOLUTION = (Status.GOAL_OUT_OF_REACH, Status.GOAL_IN_COLLISION, Status.GOAL_OUT_OF_RANGE)


class PostureServices:
    """Answers questions about one posture. They do not wait for a plan that is being made."""

    def __init__(self, parts: NodeParts, situations: Situations) -> None:
        self._parts, self._situations = parts, situations

    async def serve_fk(self, request: Any, response: Any) -> Any:
        response.error_code = await served(self._parts, partial(self._fk, request, response))
        return response

    async def serve_ik(self, request: Any, response: Any) -> Any:
        work = partial(self._ik, request.ik_request, response)
        response.error_code = await served(self._parts, work)
        return response

    async def serve_validity(self, request: Any, response: Any) -> Any:
        """It has no error code: a request that is refused is not valid, and the log says why."""
        await served(self._parts, partial(self._validity, request, response))
        return response

    async def _fk(self, request: Any, response: Any, job: MoveItJob) -> None:
        situation = await self._situations.snapshot(job, request.robot_state)
        robot, stance = situation.robot, situation.snapshot.stance
        if not request.fk_link_names:
            raise Refusal("fk_link_names is empty.", Codes.INVALID_LINK_NAME)
        base, reader = stance.pose(request.header.frame_id), ConstraintReader(robot, stance)
        stamp = self._parts.node.get_clock().now().to_msg()
        for name in request.fk_link_names:
            pose = PoseStamped(pose=to_pose(base.actInv(stance.pose(reader.link(name)))))
            pose.header.frame_id = request.header.frame_id or robot.description.root
            pose.header.stamp = stamp
            response.pose_stamped.append(pose)
            response.fk_link_names.append(name)

    async def _ik(self, request: Any, response: Any, job: MoveItJob) -> None:
        situation = await self._situations.read(job, request.group_name, request.robot_state)
        robot, stance = situation.robot, situation.snapshot.stance
        reader, poses, links = ConstraintReader(robot, stance), [request.pose_stamped], []
        if request.pose_stamped_vector:
            poses, links = request.pose_stamped_vector, list(request.ik_link_names)
        elif request.ik_link_names:
            links = list(request.ik_link_names)
        links = links or [request.ik_link_name or self._situations.tip(request.group_name)]
        if len(links) != len(poses):
            raise Refusal("give one of ik_link_names for each pose.", Codes.INVALID_LINK_NAME)
        goals = []
        for name, pose in zip(links, poses, strict=True):
            frame = reader.link(name)
            if not robot.tree.body_of(frame.link):
                raise Refusal(f"the group does not move {name!r}.", Codes.INVALID_LINK_NAME)
            with refusing(Codes.INVALID_GOAL_CONSTRAINTS, "the pose"):
                target = stance.pose(pose.header.frame_id) * placement_of(pose.pose)
            target = target * frame.placement.inverse()
            goals.append(PoseGoal(frame.link, target.translation.copy(), target.rotation.copy()))
        keys: dict[str, Any] = {"ignore": "collisions"}
        if request.avoid_collisions:
            require_scene(situation.snapshot.objects)
            keys = situation.scene_keys()
        with refusing(Codes.INVALID_GOAL_CONSTRAINTS, "constraints"):
            keys["keep"] = as_constraints(robot, reader.along_path(request.constraints))
        goal = goals[0] if len(goals) == 1 else AllOf(tuple(goals))
        budget = self._situations.budget(seconds(request.timeout))

        def solve() -> list[float]:
            try:
                with watched_by(Watch(budget)):
                    return list(
                        postures_for(robot, goal, situation.start.tolist(), keys)[0].tolist()
                    )
            except PlannerError as error:
                if error.status in _NO_SOLUTION:
                    raise Refusal(str(error), Codes.NO_IK_SOLUTION, error.status) from None
                raise

        found = dict(zip(robot.joint_names, await self._parts.waiter.in_thread(solve), strict=True))
        solved = replace(situation.snapshot, positions={**situation.snapshot.positions, **found})
        response.solution = to_state(solved, attached=False)

    async def _validity(self, request: Any, response: Any, job: MoveItJob) -> None:
        situation = await self._situations.read(
            job, request.group_name or None, request.robot_state
        )
        require_scene(situation.snapshot.objects)
        robot, q = situation.robot, situation.start
        reader = ConstraintReader(robot, situation.snapshot.stance)
        distances = [reader.distance(one) for one in reader.each(request.constraints)]
        response.constraint_result = [
            ConstraintEvalResult(result=not distance, distance=distance) for distance in distances
        ]
        response.contacts = await self._parts.waiter.in_thread(partial(_contacts, situation))
        in_range = ((q >= robot.limits.lower - MARGIN) & (q <= robot.limits.upper + MARGIN)).all()
        response.valid = bool(in_range and not response.contacts and not any(distances))


def _contacts(situation: Situation) -> list[Any]:
    """One ContactInformation for each pair of links and objects that touch.

    As in MoveIt, a padding counts only against what stands round the robot.
    """
    robot, carried = situation.robot, situation.snapshot.objects.carried
    posture, pairs = solids_in_contact(robot, situation.start.tolist(), situation.scene_keys())

    def kind(name: str) -> int:
        if name in robot.description.links:
            return int(ContactInformation.ROBOT_LINK)
        return int(
            ContactInformation.ROBOT_ATTACHED
            if name in carried
            else ContactInformation.WORLD_OBJECT
        )

    def counts(first: Solid, second: Solid) -> bool:
        outer = ContactInformation.WORLD_OBJECT in (kind(first.link), kind(second.link))
        return (
            outer or posture.gap(first, second, CONTACT) <= CONTACT or posture.nested(first, second)
        )

    contacts, named = (
        [],
        {(one.link, other.link): (one, other) for one, other in pairs if counts(one, other)},
    )
    for first, second in named.values():
        contact = _measured(posture, first, second)
        contact.header.frame_id = robot.description.root
        contact.contact_body_1, contact.body_type_1 = first.link, kind(first.link)
        contact.contact_body_2, contact.body_type_2 = second.link, kind(second.link)
        contacts.append(contact)
    return contacts


def _measured(posture: Posture, first: Solid, second: Solid) -> Any:
    """Where the convex hulls of two solids overlap most. In a cloud, it is the other's middle."""
    poses = [posture.pose(solid) for solid in (first, second)]
    if cloud := posture.in_cloud(first, second):
        point, normal = poses[bool(first.voxels)].translation, np.zeros(3)
        depth = cloud[0].depth(cloud[1])
    else:
        here, there = (coal.Transform3s(pose.rotation, pose.translation) for pose in poses)
        result = coal.DistanceResult()
        depth = -coal.distance(first.hull, here, second.hull, there, coal.DistanceRequest(), result)
        point, normal = (result.getNearestPoint1() + result.getNearestPoint2()) / 2, result.normal
    position, direction = (dict(zip("xyz", v.tolist(), strict=True)) for v in (point, normal))
    return ContactInformation(
        position=Point(**position), normal=Vector3(**direction), depth=max(float(depth), 0.0)
    )
