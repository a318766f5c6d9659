"""Readers of a robot's files: URDF, xacro, SRDF and limits."""
