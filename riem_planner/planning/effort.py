"""Settling for less accuracy once a plan has taken much work.

Most plans converge in a few dozen Newton steps. A few, such as slow motions through via poses under
a limit on the tool's speed, gain a fraction of a percent for each further second, almost without
end. So the error that a plan accepts grows with the work that it has taken. The certificate's
`cost_error` reports what is left, and the verifier is as strict as ever.

Work is counted from the sizes of the solves, not by the clock. So a plan does not depend on the
machine or its load.
"""

from riem_planner.planning.watch import Watch
from riem_planner.solver.settings import DEFAULT_SETTINGS, Settings
from riem_planner.task import Task

_GROWTH = 3
"""The accepted error grows with this power of the work."""


def easy_work(task: Task, settings: Settings = DEFAULT_SETTINGS) -> float:
    """The work up to which nothing is given up. More `starts` or a longer budget allow more."""
    return settings.easy_work * task.starts * max(task.time_budget / Task.time_budget, 1.0)


def accepted_error(watch: Watch, settings: Settings = DEFAULT_SETTINGS, more: float = 0.0) -> float:
    """The share of the cost that is no longer worth working for. It is 0 while work is easy.

    With `more`, it is the share after that much further work.
    """
    ratio = (watch.work + more) / watch.easy_work
    return 0.0 if ratio < 1 else min(settings.free_time.grid * ratio**_GROWTH, settings.rough_error)


def is_exhausted(watch: Watch) -> bool:
    """Whether so much work has been done that a verified optimum is not worth improving on."""
    return accepted_error(watch) >= DEFAULT_SETTINGS.rough_error
