"""Which trajectory controller the planner node commands, if a MoveIt configuration names it."""

from collections.abc import Mapping
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.model.loading.controllers import ACTION, choose_controller
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.model.loading.substitutions import substituted, variables_in

USUAL = "joint_trajectory_controller"


def controller_name(values: Mapping[str, Any], given: bool) -> str:
    """Give the parameter `controller`, or else the configuration's, or else the usual name.

    `given` is whether that parameter was set, and is not merely at its default.
    """
    if values["controller"] and (given or not values["moveit_config"]):
        return str(values["controller"])
    listed = MoveItConfig(values["moveit_config"]).controllers() if values["moveit_config"] else []
    if not listed:
        return USUAL
    # The robot is not yet known, and so neither are the joints of a group or behind a variable.
    plain = not any(variables_in(one.joints) for one in listed)
    chosen = choose_controller(listed, values["joints"] if plain else ())
    if chosen is None or (
        len(listed) > 1 and (values["group"] or (values["joints"] and not plain))
    ):
        names = ", ".join(repr(one.name) for one in listed)
        raise PlannerError(
            f"moveit_config has the trajectory controllers {names}, and it is unclear which one "
            "is meant. Give its name in the parameter 'controller'."
        )
    if not chosen.name or chosen.action != ACTION:
        raise PlannerError(
            f"moveit_config has its controller at '{chosen.name}/{chosen.action}', and the planner "
            f"commands NAME/{ACTION}. Give that name in the parameter 'controller'."
        )
    return substituted([chosen.name], values["xacro_args"], ())[0]
