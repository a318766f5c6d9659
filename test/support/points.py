"""Clouds for tests, and distances from their cubes by brute force."""

import itertools

import numpy as np

from riem_planner.request.keywords import make_task


def cloud(points, voxel=0.01, name="scan", **more):
    """A collision object, as a request lists it."""
    return {"id": name, "points": points, "voxel": voxel, **more}


def filled(low, high, step=0.01):
    """The centre of each cube of a grid between two corners."""
    axes = (np.arange(round(a / step), round(b / step)) for a, b in zip(low, high, strict=True))
    return (np.array(list(itertools.product(*axes))) + 0.5) * step


def cube_distances(centres, points, voxel=0.01):
    """[centre]: how far each is from the nearest of all the cubes that hold a point."""
    cubes = (np.unique(np.floor(points / voxel), axis=0) + 0.5) * voxel
    outside = (np.maximum(abs(cubes - centre) - voxel / 2, 0.0) for centre in centres)
    return np.array([np.sqrt((one * one).sum(axis=1).min()) for one in outside])


def along(trajectory, count=300):
    return trajectory.sample(np.linspace(0, trajectory.duration, count)).positions


def cubes_of(robot, start, scene, **request):
    """The centres of a scene's cubes in the root frame, to a tenth of a millimetre."""
    found = set()
    for solid in make_task(robot, start, start, scene=scene, **request).scene.solids:
        if solid.voxels:
            frame, centres = solid.grid_frame, (solid.voxels.cells + 0.5) * solid.voxels.side
            found |= rounded(centres @ frame.rotation.T + frame.translation)
    return found


def rounded(centres):
    return set(map(tuple, np.round(np.multiply(centres, 1e4)).astype(int).tolist()))
