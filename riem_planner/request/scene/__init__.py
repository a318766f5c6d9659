"""Readers of obstacles, carried objects and MoveIt's planning scenes."""
