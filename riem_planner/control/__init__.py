"""Following a trajectory, stopping along one, and the planner node's rules that need no ROS."""
