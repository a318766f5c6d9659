"""Sensor data as obstacles: solid voxels, their true distances, and boxes that cover them."""
