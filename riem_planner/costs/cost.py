"""What every cost is."""

from abc import ABC, abstractmethod
from typing import Any

from riem_planner.signals.state import State


class Cost(ABC):
    """A term of the running cost γ. A motion costs the integral of γ over its duration."""

    @abstractmethod
    def rate(self, state: State) -> Any:
        """The cost per second in this state. Its derivatives are taken automatically."""
