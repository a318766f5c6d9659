"""The keys of a request, each declared once with its type, reader, unit, default and meaning.

The reader, the JSON Schema, the keywords of `plan` and the manual's tables all come from here, from
model/keys.py and scene/keys.py, and from the terms in costs/, constraints/ and goals/. A key's
Python type is what a caller may pass. Its reader gives the checked value, in SI units.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired, Required

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from riem_planner.constraints.configuration import CONFIGURATION
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal
from riem_planner.inputs.fields import (
    FLAG,
    TEXT,
    Unread,
    as_given,
    count,
    list_of,
    nested,
    number_form,
    one_of,
    positive,
    unchecked_list,
)
from riem_planner.inputs.files import FileName
from riem_planner.inputs.schema import Read, Unit, keys_of
from riem_planner.inputs.values import choice, mapping, non_negative, number, quote, sequence
from riem_planner.model.fields import FREE_RATES, POSITIONS, RATES
from riem_planner.model.keys import RobotKeys, SharedKeys
from riem_planner.request.constraints import KEEP
from riem_planner.request.costs import COST, TERMINAL_COST
from riem_planner.request.goals import GOAL, VIA_POINT
from riem_planner.request.paths import PATH
from riem_planner.request.scene.keys import CLEARANCE, SceneKeys, attached_form

DURATIONS = (1e-3, 3600.0)
"""The shortest and the longest motion, in s."""
MAX_STEPS = 1000
_IGNORABLE = ("limits", "friction", "collisions")

JointValues = Sequence[Any] | np.ndarray | Mapping[str, Any] | str
"""One value for each planned joint, in order or by name; or a word, such as an SRDF state."""
_StepScaling = Annotated[float | str | None, positive(most=1.0)]
_Scaling = Annotated[float | str | None, positive(most=1.0), Field(default=1.0)]


def _duration(value: object, what: str) -> float:
    seconds = number(value, what)
    if not DURATIONS[0] <= seconds <= DURATIONS[1]:
        raise PlannerError(
            f"{what} must be from {DURATIONS[0]:g} to {DURATIONS[1]:g} seconds, not "
            f"{quote(value)}. Leave it out to let the planner choose."
        )
    return seconds


def _wait(value: object, what: str) -> float:
    seconds = non_negative(value, what)
    if seconds and not DURATIONS[0] <= seconds <= DURATIONS[1]:
        raise PlannerError(
            f"{what} must be 0, or from {DURATIONS[0]:g} to {DURATIONS[1]:g} seconds, not "
            f"{quote(value)}."
        )
    return seconds


def _object_id(value: object, what: str) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise PlannerError(f"{what} must be the id of a carried object, not {quote(value)}.")
    return str(value)


def _pick(value: object, what: str) -> Mapping[str, Any]:
    if isinstance(value, (str, int)):
        raise PlannerError(
            f"{what} needs the link that grips as well as the object. Give {{link_name: LINK, "
            f"object: {{id: {value}}}, mass: KG}}."
        )
    return mapping(value, what)


_Duration = Annotated[
    float | str | None,
    Read(_duration, number_form(minimum=DURATIONS[0], maximum=DURATIONS[1])),
    Unit("s"),
]


def _ignored(value: object, what: str) -> set[str]:
    if isinstance(value, str):
        value = [value]
    items = list(value) if isinstance(value, (set, frozenset)) else sequence(value, what)
    return {choice(item, _IGNORABLE, f"{what!r} entry") for item in items}


class RequiredKeys(TypedDict):
    """The keys that every request has. From Python they are the positional arguments."""

    urdf: Annotated[FileName, TEXT]
    """The robot's URDF or xacro file: a path, or a `package://` or `file://` URI. It may be left
    out if `moveit_config` names it."""
    start: Annotated[JointValues, POSITIONS, Unit("rad or m")]
    """The joint positions at the start."""
    goal: NotRequired[Annotated[JointValues | Goal, GOAL, Unit("rad or m")]]
    """Where the motion ends: joint positions, `free`, or a pose. Required unless there are
    `steps`."""


class StepKeys(TypedDict, total=False):
    """One step of a job. Where it lacks a key that a request has too, the request's applies."""

    goal: Required[Annotated[JointValues | Goal, GOAL, Unit("rad or m")]]
    """Where the step ends, in any form of a request's `goal`."""
    path: Annotated[str | Mapping[str, Any] | None, PATH]
    """What to follow from the goal of the step before to this one's."""
    keep: Annotated[Sequence[Mapping[str, Any] | Constraint] | None, KEEP]
    """The constraints that hold all along this step. They replace the request's, even if empty."""
    tool_speed: Annotated[Mapping[str, Any] | None, nested(ToolSpeed)]
    """A limit on the speed of a frame's origin in this step."""
    clearance: Annotated[float | str | None, CLEARANCE, Unit("m")]
    """The distance to keep from obstacles in this step."""
    velocity_scaling: _StepScaling
    """A factor on the joints' velocity limits, in place of the request's."""
    acceleration_scaling: _StepScaling
    """A factor on the joints' acceleration limits, in place of the request's."""
    jerk_scaling: _StepScaling
    """A factor on the joints' jerk limits, in place of the request's."""
    effort_scaling: _StepScaling
    """A factor on the joints' effort limits, in place of the request's."""
    duration: _Duration
    """How long this step's motion takes, without its wait."""
    stop: Annotated[bool | str | None, FLAG]
    """Whether the arm rests at the goal. `pick`, `place` and `wait` imply it."""
    pick: Annotated[Mapping[str, Any] | None, Read(_pick, attached_form)]
    """An object to take at the goal: an entry as in `attached`."""
    place: Annotated[str | int | None, Read(_object_id, {"type": ["string", "integer"]})]
    """The id of a carried object to put down at the goal. It is an obstacle from then on."""
    wait: Annotated[
        float | str | None, Read(_wait, number_form(minimum=0, maximum=DURATIONS[1])), Unit("s")
    ]
    """How long to stay at the goal."""


class MotionKeys(TypedDict, total=False):
    """How the arm is to move. They are read last, for the robot that the other keys give."""

    steps: Annotated[Sequence[Mapping[str, Any]] | None, unchecked_list(StepKeys, MAX_STEPS)]
    """In place of `goal`: up to 1,000 steps, planned as one motion. See docs/jobs.md."""
    via: Annotated[
        Sequence[Any] | np.ndarray | None,
        list_of(VIA_POINT, "via point {}", most=200),
        Unit("rad or m"),
    ]
    """Up to 200 positions or poses, passed in order without stopping."""
    path: Annotated[str | Mapping[str, Any] | None, PATH]
    """The path to follow to the goal: `line`, or a mapping. See docs/paths.md."""
    start_velocity: Annotated[JointValues | None, RATES, Unit("rad/s or m/s")]
    """The velocity at the start: a list, or joint → value with 0 for the rest. Without it, the arm
    starts at rest."""
    start_acceleration: Annotated[JointValues | None, RATES, Unit("rad/s² or m/s²")]
    """The acceleration at the start, in the same forms as `start_velocity`."""
    goal_velocity: Annotated[JointValues | None, FREE_RATES, Unit("rad/s or m/s")]
    """The velocity at the end, in those forms or `free`. Without it, the arm ends at rest."""
    duration: _Duration
    """How long the motion takes, from 0.001 to 3,600. Without it, the planner chooses."""
    cost: Annotated[str | Callable[..., Any] | Mapping[Any, Any] | None, COST]
    """What to minimise: a cost's name, or name → weight. Without it, the motion is brisk and
    smooth."""
    terminal_cost: Annotated[Callable[..., Any] | Mapping[str, Any] | None, TERMINAL_COST]
    """A cost on the final position and velocity, for a goal that is `free`."""
    keep: Annotated[Sequence[Mapping[str, Any] | Constraint] | None, KEEP]
    """A list of constraints that hold at every instant, such as `upright`."""
    tool_speed: Annotated[Mapping[str, Any] | None, nested(ToolSpeed)]
    """A limit on the speed of a frame's origin."""
    velocity_scaling: _Scaling
    """A factor on the joints' velocity limits, above 0 and at most 1."""
    acceleration_scaling: _Scaling
    """A factor on the joints' acceleration limits, above 0 and at most 1."""
    jerk_scaling: _Scaling
    """A factor on the joints' jerk limits, above 0 and at most 1."""
    effort_scaling: _Scaling
    """A factor on the joints' effort limits, above 0 and at most 1."""
    configuration: Annotated[Literal["keep", "free"] | None, CONFIGURATION]
    """`keep` forbids flipping the shoulder, elbow or wrist. Without it, the planner flips one only
    if that is clearly better, and warns."""
    shortest_way: Annotated[bool | str | None, FLAG, Field(default=True)]
    """Whether continuous joints take the shortest way round."""
    starts: Annotated[int | str | None, count(most=1000), Field(default=1)]
    """How many initial guesses to try, up to 1,000. More may find a lower cost."""
    time_budget: Annotated[float | str | None, positive(86_400.0), Unit("s"), Field(default=60.0)]
    """How long planning may take, up to 86,400."""
    method: Annotated[
        Literal["weak", "strong"] | None, one_of(("weak", "strong")), Field(default="weak")
    ]
    """`weak`, or `strong` to check the optimum by a second, slower solver."""


_IGNORE_FORM = {
    "anyOf": [{"enum": list(_IGNORABLE)}, {"type": "array", "items": {"enum": list(_IGNORABLE)}}]
}


class GeneralKeys(TypedDict, total=False):
    """The keys that bear on the request as a whole."""

    ignore: Annotated[str | Collection[str] | None, Read(_ignored, _IGNORE_FORM)]
    """Any of `limits`, `friction` and `collisions`, to plan as if there were none."""
    id: Annotated[str | float | None, as_given({"type": ["string", "number"]})]
    """Text or a number, which is copied to the plan file."""
    notes: Unread
    """Anything. It is never read."""


class SettingKeys(SharedKeys, GeneralKeys):
    """The keys that are read first, since they change the robot or how other keys are read."""


class PlanKeywords(MotionKeys, SceneKeys, SettingKeys):
    """The keywords of `plan`."""


class Request(RequiredKeys, RobotKeys, PlanKeywords):
    """All the keys of a request file."""


PLAN_KEYWORDS = tuple(keys_of(PlanKeywords).all)
