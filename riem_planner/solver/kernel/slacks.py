"""The interior point's arithmetic on all inequalities: c + s = 0 and s z = μ w, with s, z > 0."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import direct

_DUAL_SPREAD = 1e8


@direct
def settle(c: Array, e: Array, w: Array, s: Array) -> tuple[float, float, float]:
    """Fit the slacks to the constraints' values after a step.

    Where a constraint has about the room that its slack says, the slack becomes that room. Where
    one is broken, its slack becomes at least as large as the breach. A tiny slack there would cut
    every later step short, and drive its multiplier up without bound.

    Returns Σ w |c + s| + Σ |e|, Σ w log s, and the largest c or |e|, or 0.
    """
    theta = worst = logs = 0.0
    for i in range(len(c)):
        s[i] = -c[i] if c[i] < -0.5 * s[i] else max(s[i], c[i])
        theta += w[i] * abs(c[i] + s[i])
    for i in range(len(e)):
        theta, worst = theta + abs(e[i]), max(worst, abs(e[i]))
    product = 1.0
    for i in range(len(c)):  # one logarithm for each run of equal weights
        product, worst = product * s[i], max(worst, c[i])
        if i + 1 == len(c) or w[i + 1] != w[i] or not 1e-200 < product < 1e200:
            logs, product = logs + w[i] * np.log(product), 1.0
    return theta, logs, worst


@direct
def aim(c: Array, w: Array, s: Array, z: Array, mu: float, target: Array) -> None:
    """The multipliers that Newton's step would give if it left c as it is."""
    for i in range(len(c)):
        target[i] = (mu * w[i] + z[i] * (c[i] + s[i])) / s[i]


@direct
def complete(
    c: Array, w: Array, s: Array, z: Array, mu: float, target: Array, change: Array, most: float
) -> tuple[float, float, float]:
    """Turn `target` into the step of z, and `change`, that of c, into the step of s.

    Returns the inequalities' part in the slope of φ, and the shares of the two steps that take s
    and z no more than `most` of their way to 0.
    """
    slope, primal, dual = 0.0, most, most
    for i in range(len(c)):
        inverse, step = 1 / s[i], -c[i] - s[i] - change[i]
        slope -= target[i] * change[i] + mu * w[i] * inverse * step
        target[i] += z[i] * (inverse * change[i] - 1)
        change[i] = step
    for i in range(len(c)):
        if -change[i] > primal * s[i]:
            primal = -change[i] / s[i]
        if -target[i] > dual * z[i]:
            dual = -target[i] / z[i]
    return slope, most / primal, most / dual


@direct
def advance(w: Array, s: Array, z: Array, mu: float, step: Array, share: float) -> None:
    """Move z along its step, but not absurdly far from the central path."""
    for i in range(len(z)):
        centre = mu * w[i] / s[i]
        z[i] = min(max(z[i] + share * step[i], centre * (1 / _DUAL_SPREAD)), centre * _DUAL_SPREAD)
