"""Questions about one posture: which ones meet a pose, and what collides in one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.contacts import Surroundings, fitted_world
from riem_planner.checking.request import stated_in_si
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.padding import pair_clearances
from riem_planner.collision.pairing import pair_up
from riem_planner.collision.shapes.solids import Solid
from riem_planner.goals.goal import Goal
from riem_planner.inputs.values import mapping, record
from riem_planner.model.robot import Robot
from riem_planner.planning.options import MOST_GUESSES, OptionFinder
from riem_planner.request.keywords import make_task
from riem_planner.request.scene.clouds import with_clouds_read
from riem_planner.request.scene.reading import whole_scene

_SCENE_KEYS = ("scene", "attached", "allowed_contacts", "clearance", "units")


def postures_for(robot: Robot, pose: object, near: object, request: Mapping[str, Any]) -> Array:
    """[posture, joint]: see `Robot.inverse_kinematics`."""
    if near is None:
        lower, upper = robot.limits.lower, robot.limits.upper
        bounded = np.isfinite(lower) & np.isfinite(upper)
        middle = (np.where(bounded, lower, 0.0) + np.where(bounded, upper, 0.0)) / 2
        near = stated_in_si(robot, middle.clip(lower, upper))
    given = record(request, "inverse_kinematics", (), (*_SCENE_KEYS, "keep", "ignore"))
    given = _with_whole_clouds(given)
    goal = pose if isinstance(pose, Goal) else mapping(pose, "the pose")
    task = make_task(robot, near, goal, **given)
    # With a free final velocity, the arm need not be able to hold the posture.
    task = replace(task, goal_velocity=np.full(len(task.start), np.nan))
    cell = Surroundings(task.robot, task.scene, task.limits, [])
    worlds = [fitted_world(cell)] if task.check_collisions else []
    found = OptionFinder(task, 1, worlds, lambda: None).find(task.start[None], MOST_GUESSES // 2)
    return np.asarray(found.postures[np.linalg.norm(found.postures - task.start, axis=1).argsort()])


def collisions_at(robot: Robot, q: object, request: Mapping[str, Any]) -> list[tuple[str, str]]:
    """See `Robot.collisions`."""
    return sorted(
        {(one.link, other.link) for one, other in solids_in_contact(robot, q, request)[1]}
    )


def solids_in_contact(
    robot: Robot, q: object, request: Mapping[str, Any]
) -> tuple[Posture, list[tuple[Solid, Solid]]]:
    """The same as pairs of solids, with where they are. It measures the true shapes, by Coal."""
    given = _with_whole_clouds(record(request, "collisions", (), _SCENE_KEYS))
    task = make_task(robot, q, q, **given)
    robot = task.robot
    posture = Posture(robot.tree, robot.coupling @ task.start + robot.offset)
    pairing, found = pair_up(robot, task.scene, [posture]), []
    reaches = pair_clearances(robot, task.scene, pairing) + CONTACT
    for pair in np.flatnonzero(pairing.skins == 0).tolist():
        (first, second), reach = pairing.solids_of(pair), reaches[pair]
        if posture.gap(first, second, reach) <= reach or posture.nested(first, second):
            found.append((first, second))
    return posture, found


def _with_whole_clouds(given: dict[str, Any]) -> dict[str, Any]:
    """A posture that is only asked about is not where the sensor saw the robot: skip no point."""
    if "scene" not in given:
        return given
    return given | {"scene": with_clouds_read(whole_scene(given["scene"]))}
