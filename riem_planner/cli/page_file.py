"""The page that --html asks for."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from riem_planner.cli.output import open_output
from riem_planner.cli.terminal import warn
from riem_planner.errors import PlannerError

if TYPE_CHECKING:
    from riem_planner.model.robot import Robot
    from riem_planner.results.trajectory import Trajectory


class PageFile:
    """Opened before planning, so that a bad name or a missing package costs no work.

    With no name, it writes nothing.
    """

    def __init__(self, name: str | None) -> None:
        self._name, self._file = name, ExitStack()
        if name is None:
            return
        try:
            from riem_planner.pages import plan
        except ModuleNotFoundError as error:
            raise PlannerError(
                f"--html needs the Python package {str(error.name).partition('.')[0]}, which is "
                "not installed. Leave the flag out, or see docs/install.md."
            ) from None
        self._pages, self._stream = plan, self._file.enter_context(open_output(name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._file.__exit__(*error)

    def show_plan(self, trajectory: "Trajectory", record: dict[str, Any]) -> None:
        """Write the page of a plan that has been written itself."""
        try:
            self._write(lambda: self._pages.plan_page(trajectory, record))
        except PlannerError as error:
            raise PlannerError(f"the plan is written, but not its page: {error}") from None

    def show_refusal(self, robot: "Robot", keywords: dict[str, Any], refusal: PlannerError) -> None:
        """Write the page of a refusal. A failure only warns, so as not to hide the refusal."""
        try:
            self._write(lambda: self._pages.refusal_page(robot, keywords, refusal))
        except PlannerError as error:
            warn([f"the page is not written: {error}"])

    def _write(self, text: Callable[[], str]) -> None:
        if self._name is not None:
            with self._file:
                self._stream.write(text())
