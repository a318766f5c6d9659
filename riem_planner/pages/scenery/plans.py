"""The drawing of a plan, and that of a refusal."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.scene import Scene
from riem_planner.constraints.constraint import ParametricConstraint
from riem_planner.errors import Exhibit
from riem_planner.goals.pose import PoseGoal
from riem_planner.pages.clearance import ClosestPair
from riem_planner.pages.scenery import marks
from riem_planner.pages.scenery.arm import arm_nodes, collision_nodes, link_solids
from riem_planner.pages.scenery.drawing import Drawing, Part, RigidNode, Triad, Wire, polyline
from riem_planner.pages.scenery.framing import framed, upward
from riem_planner.pages.scenery.objects import object_nodes
from riem_planner.pages.scenery.skins import solid_skin
from riem_planner.pages.skeleton import body_poses, reach
from riem_planner.pages.timeline import phases_at, stretches, waypoint_times
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Task

FRAME_RATE = 40
FEWEST_FRAMES, MOST_FRAMES = 61, 1200


def plan_drawing(trajectory: Trajectory, closest: ClosestPair | None) -> tuple[Drawing, list[str]]:
    """The drawing of a motion, and notes on what it could not show."""
    task, robot, size = trajectory._task, trajectory._task.robot, reach(trajectory._task.robot)
    count = np.clip(int(FRAME_RATE * trajectory.duration) + 2, FEWEST_FRAMES, MOST_FRAMES)
    times = np.linspace(0, trajectory.duration, count)
    bodies = body_poses(robot, trajectory.sample(times).positions)
    scenes = [(task.phases[run.start].scene, rows) for run, rows in stretches(trajectory, times)]
    nodes, notes = _cell(task, scenes, bodies)

    def tool_at(instants: Array) -> Array:
        poses = body_poses(robot, trajectory.sample(instants).positions)
        return marks.frame_poses(robot, marks.tool_frame(task), poses)[:, :3, 3]

    ends = waypoint_times(trajectory)
    instants = np.union1d(times, ends)  # so that no corner is cut
    way = tool_at(instants)
    follows = np.array(
        [any(isinstance(one, ParametricConstraint) for one in p.constraints) for p in task.phases]
    )[phases_at(trajectory, instants[:-1])]
    kinds = ((~follows, marks.FREE, 2.2), (follows, marks.PRESCRIBED, 3.5))
    nodes["/paths/tool"] = RigidNode(
        [Wire(polyline(way)[rows], colour, width) for rows, colour, width in kinds if rows.any()]
    )
    asked = [run.stop for _, run in task.step_phases()]
    asked = asked or ([len(task.phases)] if follows.any() else list(range(1, len(ends))))
    places, ahead = tool_at(ends[asked]), ends[asked][:-1].searchsorted(times)
    nodes["/steps/dots"] = marks.dots(places, size)
    for number in np.unique(ahead):  # only the waypoint ahead is named, since many may crowd
        node = marks.waypoint_node(task, asked[number], places[number])
        nodes[f"/steps/{number}"] = replace(node, shown=ahead == number)
    if closest is not None:
        nodes["/closest/pair"] = marks.closest_node(robot, closest, size)
    return framed(nodes, times, _up(task), way), notes


def refusal_drawing(task: Task, exhibit: Exhibit | None) -> tuple[Drawing, list[str]]:
    """The drawing of a request with no plan: the posture at fault, or else the start."""
    exhibit = exhibit or Exhibit(task.start, task.scene)
    robot, size = task.robot, reach(task.robot)
    bodies = body_poses(robot, exhibit.posture[None])
    solids = [
        replace(one, colour=(*marks.FAULT[:3], 0.6)) if one.link in exhibit.names else one
        for one in exhibit.scene.solids
    ]
    nodes, notes = _cell(task, [(Scene(tuple(solids)), slice(None))], bodies)
    poses = marks.asked_poses(task)
    nodes["/steps/dots"] = marks.dots((pose.translation for pose in poses[1:] if pose), size)
    nodes["/paths/tool"] = RigidNode([*marks.asked_paths(task)])
    nodes["/fault/parts"] = RigidNode(_fault(task, exhibit, bodies[0], size))
    return framed(nodes, np.zeros(1), _up(task), np.zeros((0, 3))), notes


def _cell(
    task: Task, scenes: list[tuple[Scene, slice]], bodies: Array
) -> tuple[dict[str, RigidNode], list[str]]:
    size = reach(task.robot)
    nodes, notes = arm_nodes(task.robot, bodies, size)
    nodes |= collision_nodes(task.robot, bodies)
    nodes |= object_nodes(scenes, bodies, _up(task), size)
    return nodes | marks.frame_nodes(task, bodies, size), notes


def _fault(task: Task, exhibit: Exhibit, bodies: Array, size: float) -> list[Part]:
    """The links that collide, in red; or the gap between a frame and its goal."""
    parts: list[Part] = []
    for solid in link_solids(task.robot):
        if solid.link in exhibit.names:
            skin = solid_skin(solid, (*marks.FAULT[:3], 0.85))
            middle = (skin.vertices.min(axis=0) + skin.vertices.max(axis=0)) / 2
            skin = skin._replace(
                vertices=middle + 1.06 * (skin.vertices - middle)
            )  # over the visual
            parts.append(skin.placed(bodies[solid.body] @ solid.placement.homogeneous))
    if isinstance(goal := exhibit.goal, PoseGoal):
        reached = task.robot.frame_pose(exhibit.posture, goal.frame).translation
        ends = np.array([reached, goal.position])
        text = f"{1e3 * np.linalg.norm(ends[1] - ends[0]):.4g} mm"
        parts += marks.gap(ends, text, size, marks.FAULT)
        if goal.rotation is not None:
            wanted = np.vstack([np.column_stack([goal.rotation, goal.position]), [0, 0, 0, 1]])
            parts.append(Triad(wanted, 0.07 * size))
    return parts


def _up(task: Task) -> Array:
    return upward(np.array(task.robot.description.gravity))
