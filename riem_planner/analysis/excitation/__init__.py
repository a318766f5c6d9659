"""Planning a motion from whose torques a robot's parameters can be identified."""
