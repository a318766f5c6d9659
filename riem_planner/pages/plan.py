"""A plan as a page: its verdict, the arm in its cell, and its plots. And a refusal as a page."""

from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.pages.plan_plots import plan_plots
from riem_planner.pages.portrait import Portrait, plan_portrait, refusal_portrait
from riem_planner.pages.rendering import render
from riem_planner.pages.scenery.embedding import embedded
from riem_planner.request.keywords import make_task
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Task


def plan_page(trajectory: Trajectory, record: dict[str, Any]) -> str:
    """One HTML page, with an animation. `record` is the plan as it is written to a file."""
    portrait = plan_portrait(trajectory)
    plots, box = plan_plots(portrait)
    return _page(
        trajectory._task,
        portrait,
        record,
        trajectory=trajectory,
        plots=plots,
        box=box,
    )


def refusal_page(robot: Robot, keywords: dict[str, Any], error: PlannerError) -> str:
    """One HTML page on why `plan(robot, **keywords)` was refused, with the posture at fault."""
    notes = []
    if "steps" not in keywords:  # a motion of excite has no goal, and ends at its start
        keywords = {"goal": keywords["start"], **keywords}
    try:
        task = make_task(robot, **keywords)
    except PlannerError:  # such as a scene from a pipe. That must not hide why there is no plan
        start = keywords["start"]
        task = make_task(robot, start, start, units=keywords.get("units"))
        notes.append("the request's files cannot be read again, so the view may lack some of it.")
    return _page(task, refusal_portrait(task, error), {"warnings": notes}, plots="")


def _page(task: Task, portrait: Portrait, record: dict[str, Any], **values: Any) -> str:
    return render(
        "pages/plan.html",
        name=task.robot.description.name or "The robot",
        checked=task.check_collisions,
        portrait=portrait,
        view=embedded(portrait.drawing),
        warnings=list(dict.fromkeys([*record.get("warnings", ()), *portrait.warnings])),
        advice=list(dict.fromkeys(record.get("advice", ()))),
        sensitivities=record.get("sensitivities", ()),
        **values,
    )
