"""Small dense algebra on packs. Matrices are flat, row by row."""

import numpy as np

from riem_planner.lanes import Pack, formula

# The argument of `zero…` is ignored: a formula takes its lanes from its arguments.


@formula
def zero1(_: float) -> Pack:
    return 0.0


@formula
def zero3(_: float) -> Pack:
    return np.zeros(3)


@formula
def zero6(_: float) -> Pack:
    return np.zeros(6)


@formula
def zero9(_: float) -> Pack:
    return np.zeros(9)


@formula
def first(vector: Pack) -> Pack:
    return vector[0]


@formula
def second(vector: Pack) -> Pack:
    return vector[1]


@formula
def third(vector: Pack) -> Pack:
    return vector[2]


@formula
def triple(a: Pack, b: Pack, c: Pack) -> Pack:
    return [a, b, c]


@formula
def sqrt(value: Pack) -> Pack:
    return np.sqrt(value)


@formula
def dot(a: Pack, b: Pack) -> Pack:
    return a @ b


@formula
def outer(a: Pack, b: Pack) -> Pack:
    return np.outer(a, b)


@formula
def times(matrix: Pack, vector: Pack) -> Pack:
    return matrix.reshape(-1, len(vector)) @ vector


@formula
def transposed_times(matrix: Pack, vector: Pack) -> Pack:
    return vector @ matrix.reshape(len(vector), -1)


@formula
def transposed(square: Pack) -> Pack:
    return square.reshape(round(len(square) ** 0.5), -1).T
