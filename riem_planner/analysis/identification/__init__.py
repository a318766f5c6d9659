"""Fitting a robot's parameters to a recording."""
