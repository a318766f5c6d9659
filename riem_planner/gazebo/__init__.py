"""Gazebo: the only package that imports gz."""
