"""Splines: the form of every planned motion."""
