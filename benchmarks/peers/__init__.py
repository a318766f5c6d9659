"""Other planners, as a careful user would set them up, to run beside ours."""
