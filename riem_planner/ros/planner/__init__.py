"""The parts of the planner node."""
