"""Closed chains: simulate them, get the gradients of objectives, and optimise their design.

The integrator is ALI3-P, and the gradients come from its adjoint. See docs/mechanisms.md.
"""

from riem_planner.mechanisms.accuracy import StepAccuracy
from riem_planner.mechanisms.mechanism import Mechanism
from riem_planner.mechanisms.optimization import Optimum, optimize
from riem_planner.mechanisms.simulation import Simulation, simulate

__all__ = ["Mechanism", "Optimum", "Simulation", "StepAccuracy", "optimize", "simulate"]
