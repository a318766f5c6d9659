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
from riem_planner.inputs.values import mapping, record
from riem_planner.model.robot import Robot
from riem_planner.planning.options import MOST_GUESSES, OptionFinder
from riem_planner.request.keywords import make_task

_SCENE_KEYS = ("scene", "attached", "allowed_contacts", "clearance", "units")


def postures_for(robot: Robot, pose: object, near: object, request: Mapping[str, Any]) -> Array:
    """[posture, joint]: see `Robot.inverse_kinematics`."""
    if near is None:
        lower, upper = robot.limits.lower, robot.limits.upper
        bounded = np.isfinite(lower) & np.isfinite(upper)
        middle = (np.where(bounded, lower, 0.0) + np.where(bounded, upper, 0.0)) / 2
        near = stated_in_si(robot, middle.clip(lower, upper))
    given = record(request, "inverse_kinematics", (), (*_SCENE_KEYS, "keep", "ignore"))
    task = make_task(robot, near, mapping(pose, "the pose"), **given)
    # With a free final velocity, the arm need not be able to hold the posture.
    task = replace(task, goal_velocity=np.full(len(task.start), np.nan))
    cell = Surroundings(task.robot, task.scene, task.limits, [])
    worlds = [fitted_world(cell)] if task.check_collisions else []
    found = OptionFinder(task, 1, worlds, lambda: None).find(task.start[None], MOST_GUESSES // 2)
    return np.asarray(found.postures[np.linalg.norm(found.postures - task.start, axis=1).argsort()])


def collisions_at(robot: Robot, q: object, request: Mapping[str, Any]) -> list[tuple[str, str]]:
    """See `Robot.collisions`. It measures the true shapes, by Coal."""
    task = make_task(robot, q, q, **record(request, "collisions", (), _SCENE_KEYS))
    robot = task.robot
    posture = Posture(robot.tree, robot.coupling @ task.start + robot.offset)
    pairing, found = pair_up(robot, task.scene, [posture]), set()
    reaches = pair_clearances(robot, task.scene, pairing) + CONTACT
    for pair in np.flatnonzero(pairing.skins == 0).tolist():
        (first, second), reach = pairing.solids_of(pair), reaches[pair]
        if posture.gap(first, second, reach) <= reach or posture.nested(first, second):
            found.add((first.link, second.link))
    return sorted(found)
