"""Which of the planned joints have no motor."""

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, sequence
from riem_planner.model.description import Description


def passive_joints(
    given: object, description: Description, planned: tuple[str, ...]
) -> frozenset[str]:
    """Check a request's `passive` against the planned joints."""
    names = [
        choice(name, description.movable, "passive joint")
        for name in sequence(() if given is None else given, "passive")
    ]
    for name in names:
        if (mimic := description.joints[name].mimic) is not None:
            raise PlannerError(
                f"joint {name!r} mimics {mimic.leader!r}, and has no motor of its own anyway. "
                "Take it out of 'passive'."
            )
        if name not in planned:
            raise PlannerError(
                f"the passive joint {name!r} is not planned, so it would count as locked. Add it "
                "to 'joints' or to the group, and do not lock it."
            )
    if set(names) == set(planned):
        raise PlannerError(
            "all planned joints are passive, so nothing can steer the motion. Take those that "
            "have a motor out of 'passive'."
        )
    return frozenset(names)
