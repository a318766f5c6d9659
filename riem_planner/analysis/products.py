"""Products of large matrices, by SciPy's BLAS. NumPy may be built without one, and far slower."""

import numpy as np
from scipy.linalg.blas import dgemm

from riem_planner.arrays import Array


def product(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, for rows of any shape [..., k] and a matrix [k, m]."""
    flat = rows.reshape(-1, len(matrix))
    return np.asarray(dgemm(1.0, matrix.T, flat.T).T.reshape(*rows.shape[:-1], -1))


def gram(rows: Array) -> Array:
    """[k, k]: the sum of the outer products of rows [..., k] with themselves."""
    flat = rows.reshape(-1, rows.shape[-1])
    return product(flat.T, flat)
