"""From a seed that needs motors on the passive joints to one that all but does without them."""
import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riem_planner.curves.spline import Spline
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program, by_segment
from riem_planner.solver.weak_form import Solution
from riem_planner.solver.interior_point import Schedule
W0=float(os.environ.get("W0",100)); G=float(os.environ.get("G",30)); NEAR=float(os.environ.get("NEAR",1e-2)); N=int(os.environ.get("N",16))

def eased(problem, seed, schedule, solve):
    while len(seed.lengths) < N:
        seed = seed.split(np.ones(len(seed.lengths), bool))
    program = Program(problem, seed)
    cost = abs(program.evaluate(program.unknowns.initial)[0])
    weight = W0*cost
    for _ in range(5):
        miss = program.passive.miss(by_segment(program.elements.rows, program.count))
        if miss < NEAR: break
        soft = solve(replace(problem, passive_weight=weight), seed, replace(schedule, tolerance=1e-3,final_barrier=max(schedule.final_barrier,3e-3)))
        seed, program = soft.spline, soft.program
        weight = G*weight
    return seed
