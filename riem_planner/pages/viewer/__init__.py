"""`riem-planner view`: a request that is edited by dragging, and planned again."""
