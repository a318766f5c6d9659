"""The keys of a request that describe the obstacles and the carried objects."""

from collections.abc import Mapping, Sequence
from types import GenericAlias
from typing import Annotated, Any

from typing_extensions import TypedDict

from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import as_given, list_of, number_form
from riem_planner.inputs.files import FileName
from riem_planner.inputs.schema import Read, Unit
from riem_planner.inputs.values import non_negative, quote, sequence

MAX_CLEARANCE = 1.0


def read_clearance(value: object, what: str = "clearance") -> float:
    """Read the distance to keep from obstacles, in m."""
    if (clearance := non_negative(value, what)) > MAX_CLEARANCE:
        raise PlannerError(f"{what} is in metres, at most {MAX_CLEARANCE:g}, not {clearance:g}.")
    return clearance


def _pair(value: object, what: str) -> list[Any]:
    if isinstance(value, str) or len(sides := sequence(value, f"each entry of {what}")) != 2:
        raise PlannerError(f"{what}: give pairs, such as [[part, table]], not {quote(value)}.")
    return sides


def _scene_form() -> Any:
    from riem_planner.request.scene import messages  # a request with no scene never loads them

    return (
        str
        | list[str | messages.CollisionObject]
        | messages.SceneMessage
        | messages.WorldMessage
        | messages.CollisionObject
    )


def attached_form() -> Any:
    """The form of one carried object."""
    from riem_planner.request.scene import messages

    return messages.AttachedObject


def _attached_form() -> Any:
    return GenericAlias(list, attached_form())


CLEARANCE = Read(read_clearance, number_form(minimum=0, maximum=MAX_CLEARANCE))

_PAIR_FORM = {
    "type": "array",
    "items": {"type": ["string", "integer"]},
    "minItems": 2,
    "maxItems": 2,
}


class SceneKeys(TypedDict, total=False):
    """What is around the arm, and what it carries. docs/obstacles.md has the formats."""

    scene: Annotated[
        FileName | Sequence[FileName | Mapping[str, Any]] | Mapping[str, Any] | None,
        as_given(_scene_form),
    ]
    """The obstacles: a list of MoveIt's collision objects, a planning scene, or a file of one.
    The list may also name files of objects."""
    attached: Annotated[Sequence[Mapping[str, Any]] | None, as_given(_attached_form)]
    """The objects that the arm carries, as MoveIt's attached collision objects."""
    allowed_contacts: Annotated[
        Sequence[Sequence[str]] | None, list_of(Read(_pair, _PAIR_FORM), "allowed_contacts")
    ]
    """Pairs of links or objects that may touch."""
    clearance: Annotated[float | str | None, CLEARANCE, Unit("m")]
    """The distance to keep from obstacles, at most 1. Without it, a planning scene's link padding
    applies, or else 0."""
