"""The sensitivities of a plan whose waits were spliced in after it was optimised."""

import math

from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.planning.waits import wait_costs
from riem_planner.planning.warm_start import Memory
from riem_planner.results.sensitivities import Sensitivity, sensitivities
from riem_planner.task import Task


def sensitivities_with_waits(task: Task, memory: Memory, spline: Spline) -> list[Sensitivity]:
    """Those of the motion between the waits. They are the plan's if a wait costs only its time."""
    objective = memory.problem.objective
    if not (waits := wait_costs(task, spline, objective)):
        return sensitivities(task, memory.problem, spline)
    if not all(math.isclose(rate, objective.time, abs_tol=1e-12) for _, rate in waits):
        raise PlannerError(
            "what this job's waits cost depends on the posture and the load, which sensitivities "
            "do not cover. Plan it with `stop: true` in place of each wait to get those of its "
            "motion."
        )
    waited = sum(seconds for seconds, _ in waits)
    return [
        one._replace(value=one.value + waited) if one.parameter == "duration" else one
        for one in sensitivities(task, memory.problem, memory.spline)
    ]
