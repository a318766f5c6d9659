"""The costates of a weak solution, from the derivatives of its elements' Lagrangians.

The spline's own high derivatives converge slowly. But the derivative of a segment's Lagrangian by
the state at its end is the derivative p = (p_q, p_v, p_a) of the cost of arriving there, and that
is about as accurate as J. Between knots, with F the Lagrangian's density, the costate equation

    dp_q/dt = F_q        dp_v/dt = F_v − p_q        dp_a/dt = F_a − p_v

is integrated from one knot's value to the next. The covariant costates are ξ = p_v and
ρ_j = p_q,j − Γ^k_jl ζ^l ξ_k. p_a vanishes unless jerk is limited or costs something.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline, interpolation, lobatto
from riem_planner.solver.kernel import summaries
from riem_planner.solver.kernel.elements import NODES
from riem_planner.solver.program import by_segment
from riem_planner.solver.weak_form import Solution


@dataclass(frozen=True)
class Adjoint:
    """p along a spline.

    Attributes:
        ends: [segment, joint, 6]: p at the segment's start, then at its end.
        forces: [block × node, joint, 3, lane]: (F_q, F_v, F_a) at the kernel's nodes.
        hamiltonians: [segment].
    """

    spline: Spline
    ends: Array
    forces: Array
    hamiltonians: Array

    @classmethod
    def of(cls, solution: Solution) -> "Adjoint":
        program, spline = solution.program, solution.spline
        ends = np.empty((program.count, program.problem.joints, 6))
        hamiltonians = np.empty(program.count)
        summaries.costates(program.elements, ends, hamiltonians)
        forces = program.nodes.totals / program.nodes.scales[:, :, None]
        return cls(spline, ends, forces, hamiltonians)

    def __call__(self, t: Array) -> Array:
        """[time, joint, 3]."""
        segment, along = self.spline.locate(t)
        powers = polynomial.polyvander(along, self._polynomials.shape[0] - 1)
        return np.asarray(np.einsum("tk,ktjc->tjc", powers, self._polynomials[:, segment]))

    def residual(self, inertias: Array) -> float:
        """The costate equation tested against the spline's basis: how far p jumps at the knots.

        Each kind of costate is measured in the norm of the cost that it stands for.
        """
        _, knots, stops = self.spline.arrays
        return summaries.largest_jump(self.ends, knots, stops, self.spline.duration, inertias)

    @cached_property
    def _polynomials(self) -> Array:
        """[power, segment, joint, 3]. What the nodes miss of a limit's impulse is spread evenly."""
        forces = by_segment(self.forces.reshape(-1, NODES, *self.forces.shape[1:]), len(self.ends))
        rates = np.zeros((NODES + 3, len(forces), *forces.shape[2:]))
        rates[:NODES] = np.einsum("kn,snjc->ksjc", interpolation(lobatto(NODES)[0]), forces)
        result = np.zeros_like(rates)
        for order in range(3):
            rate = rates[..., order] - (result[..., order - 1] if order else 0.0)
            own = polynomial.polyint(rate)[:-1] * self.spline.lengths[:, None]
            own[0] = self.ends[..., order]
            own[1] += self.ends[..., 3 + order] - own.sum(axis=0)
            result[..., order] = own
        return result
