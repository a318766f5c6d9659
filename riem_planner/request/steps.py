"""Reading `steps`: a phase for each, with its own constraints and its share of the limits."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riem_planner.constraints.joint_limits import JointLimit, joint_limit
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import read_record
from riem_planner.inputs.values import blaming, sequence
from riem_planner.model.joint_values import JointReader
from riem_planner.request.keys import StepKeys
from riem_planner.request.limits import SCALINGS, constraints_of, scaled_limits
from riem_planner.request.paths import with_path
from riem_planner.task import Step, Task

_OF_THE_SCENE = ("pick", "place", "clearance")
_AT_A_GOAL = {"stop", "wait", "pick", "place"}


def changes_scene(steps: object) -> bool:
    """Whether some of a request's unread steps has a load or a scene of its own."""
    return any(step.get(key) is not None for step in unread_steps(steps) for key in _OF_THE_SCENE)


def picks_of(steps: object) -> Iterator[Mapping[str, Any]]:
    """The entries under `pick` in a request's unread steps."""
    return (step["pick"] for step in unread_steps(steps) if isinstance(step.get("pick"), Mapping))


def unread_steps(steps: object) -> list[Mapping[str, Any]]:
    """The steps as they are given, in any kind of list that `with_steps` would be handed."""
    try:
        listed = sequence(steps, "steps")
    except PlannerError:  # there are none, or they are refused where they are read
        return []
    return [step for step in listed if isinstance(step, Mapping)]


def with_steps(task: Task, reader: JointReader, motion: Mapping[str, Any]) -> Task:
    """The task with a phase for each step. request/staging.py gives them their loads and scenes.

    `motion` holds the request's own keys, once read. They apply where a step has none.
    """
    if not motion["steps"]:
        raise PlannerError("steps is empty. List at least one step, such as {goal: home}.")
    ignored, shared, first = not task.check_limits, _Shared(), task.phases[0]
    read = [shared.read(reader, value, n) for n, value in enumerate(motion["steps"], 1)]
    every = [{**motion, **own} for own in read]
    loosest = {key: max(keys[key] for keys in every) for key in SCALINGS}
    slower: dict[tuple[str, float], JointLimit] = {}
    phases, steps = [], []
    for index, (own, keys) in enumerate(zip(read, every, strict=True)):
        limits = scaled_limits(reader, keys, ignored)
        lower = (
            slower.setdefault((key, keys[key]), joint_limit(limits, kind))
            for key, kind in SCALINGS.items()
            if keys[key] < loosest[key] and np.isfinite(getattr(limits, kind)).any()
        )
        with blaming(f"step {index + 1}"):
            constraints = (*constraints_of(keys, ignored), *lower)
            phase = replace(first, goal=own["goal"], constraints=constraints, step=index)
            phases.append(with_path(replace(phase, rest=_rests(own)), keys.get("path")))
        steps.append(
            Step(
                goal=own["goal"],
                duration=own.get("duration"),
                wait=own.get("wait", 0.0),
                pick=own.get("pick"),
                place=own.get("place"),
                clearance=own.get("clearance"),
            )
        )
    if phases[-1].rest and task.goal_velocity.any():
        raise PlannerError(
            f"step {len(steps)} ends at rest, but goal_velocity is given. Remove one of the two."
        )
    if not task.check_collisions and any(step.clearance for step in steps):
        reader.warnings.append("collisions are ignored, so no step keeps its clearance.")
    limits = scaled_limits(reader, loosest, ignored)
    warnings = tuple(dict.fromkeys(reader.warnings))
    return replace(task, phases=tuple(phases), steps=tuple(steps), limits=limits, warnings=warnings)


def _rests(step: Mapping[str, Any]) -> bool:
    reasons = [key for key in ("pick", "place", "wait") if key in step]
    if reasons and step.get("stop") is False:
        raise PlannerError(f"{reasons[0]} needs the arm at rest, but stop is false. Remove stop.")
    return bool(reasons or step.get("stop"))


class _Shared:
    """Reads steps so that those which state the same constraint get the very same one.

    The solver computes each distinct constraint all along the motion. So a cycle that repeats one
    would otherwise take time with the square of its steps.
    """

    def __init__(self) -> None:
        self._known: dict[str, Any] = {}

    def read(self, reader: JointReader, value: Any, number: int) -> dict[str, Any]:
        if isinstance(value, Mapping) and value and value.keys() <= _AT_A_GOAL:
            raise PlannerError(
                f"step {number} needs 'goal'. Move its keys to the step before, or stay in place "
                "with goal: {frame: NAME, by: [0, 0, 0]}."
            )
        keys: dict[str, Any] = dict(read_record(StepKeys, value, f"step {number}", reader))
        if "keep" in keys:
            keys["keep"] = tuple(map(self._once, value["keep"], keys["keep"]))
        if "tool_speed" in keys:
            keys["tool_speed"] = self._once(value["tool_speed"], keys["tool_speed"])
        return keys

    def _once(self, stated: object, constraint: Any) -> Any:
        try:
            return self._known.setdefault(json.dumps(stated, sort_keys=True), constraint)
        except (TypeError, ValueError):  # Python objects, which are shared as their user likes
            return constraint
