"""Derivatives by differences, to hold exact ones against."""

import numpy as np


def slopes(function, x, step=2e-3):
    """[…, i]: differences of sixth order."""
    columns = []
    for unit in np.eye(x.size).reshape(-1, *x.shape):
        gaps = [function(x + k * step * unit) - function(x - k * step * unit) for k in (1, 2, 3)]
        columns.append((45 * gaps[0] - 9 * gaps[1] + gaps[2]) / (60 * step))
    return np.stack(columns, axis=-1)


def assert_close(found, expected, tolerance, floor=0.0):
    size = max(abs(expected).max(), floor)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * size)


def assert_exact_derivatives(evaluator, state, multipliers, measure, step=2e-3):
    """`measure` gives the cost and the other formulas at a state, without the kernel."""

    def jacobian(at):
        evaluator.values(at[None])
        gradient, others = evaluator.derivatives(multipliers[None])
        return np.concatenate([gradient, others[0]])

    for found, row in zip(jacobian(state), slopes(measure, state, step), strict=True):
        assert_close(found, row, 1e-9, floor=1.0)
    hessian = evaluator.hessian()[0]
    expected = slopes(lambda at: np.r_[1, multipliers] @ jacobian(at), state, step)
    assert_close(hessian, expected, 1e-9, floor=1.0)
