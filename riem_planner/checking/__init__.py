"""Checking a trajectory from any source against a request's robot, limits and scene."""
