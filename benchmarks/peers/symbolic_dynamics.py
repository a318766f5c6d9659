"""An arm's torque and cost as CasADi expressions, compiled by gcc with exact derivatives."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import casadi as ca
import numpy as np
import pinocchio as pin
from judge.cell import cost_weights

GCC = ["gcc", "-O1", "-march=native", "-fPIC", "-shared"]


def constant(values):
    """A symbolic constant without the URDF's rounding noise, so that zeros and ones fold."""
    nearest = np.round(values)
    return ca.SX(ca.DM(np.where(abs(values - nearest) < 1e-10, nearest, values)))


def moving_model(arm):
    """The arm's model with each joint that the request does not move welded to its parent."""
    model, moving = arm.model, arm.request["joints"]
    welded = [i for i in range(1, model.njoints) if model.names[i] not in moving]
    return pin.buildReducedModel(model, welded, arm.configuration(arm.request["start"]))


def inverse_dynamics(arm, q, v, a, gravity):
    """Recursive Newton-Euler for revolute joints, in each link's frame, with armature."""
    model, zero = moving_model(arm), ca.SX.zeros(3)
    data, links = model.createData(), []
    motion, wrench = {0: (zero, zero, constant(-gravity))}, {0: ca.SX.zeros(3, 2)}
    for joint in range(1, model.njoints):
        i, parent = arm.request["joints"].index(model.names[joint]), model.parents[joint]
        jacobian = pin.computeJointJacobian(model, data, pin.neutral(model), joint)
        axis = constant(jacobian.reshape(6, -1)[3:, model.joints[joint].idx_v])
        along = axis @ axis.T
        turn = along + ca.cos(q[i]) * (ca.SX.eye(3) - along) + ca.sin(q[i]) * ca.skew(axis)
        placement, body = model.jointPlacements[joint], model.inertias[joint]
        rotation, offset = constant(placement.rotation) @ turn, constant(placement.translation)
        spin, spin_rate, linear = motion[parent]
        linear = rotation.T @ (linear + point_acceleration(spin, spin_rate, offset))
        spin = rotation.T @ spin
        spin_rate = rotation.T @ spin_rate + axis * a[i] + ca.cross(spin, axis * v[i])
        spin = spin + axis * v[i]
        motion[joint] = spin, spin_rate, linear
        moment, inertia = constant(body.mass * body.lever), constant(body.matrix()[3:, 3:])
        wrench[joint] = ca.horzcat(
            body.mass * linear + point_acceleration(spin, spin_rate, moment),
            inertia @ spin_rate + ca.cross(spin, inertia @ spin) + ca.cross(moment, linear),
        )
        links.append((joint, parent, i, axis, rotation, offset))
    torque = constant(arm.model.armature[arm.index]) * a
    for joint, parent, i, axis, rotation, offset in reversed(links):
        torque[i] += ca.dot(axis, wrench[joint][:, 1])
        force, couple = ca.horzsplit(rotation @ wrench[joint])
        wrench[parent] += ca.horzcat(force, couple + ca.cross(offset, force))
    return torque


def point_acceleration(spin, spin_rate, offset):
    return ca.cross(spin_rate, offset) + ca.cross(spin, ca.cross(spin, offset))


def cost_and_torque(arm, q, v, a):
    """The running cost and the joint torques, as the judge defines them."""
    friction = 0
    if "friction" not in arm.ignore:
        viscous, dry = arm.model.damping[arm.index], arm.model.friction[arm.index]
        friction = constant(viscous) * v + constant(dry) * ca.sign(v)
    torque = inverse_dynamics(arm, q, v, a, arm.model.gravity.linear) + friction
    moving = inverse_dynamics(arm, q, v, a, np.zeros(3)) + friction
    units = ca.horzsplit(ca.densify(ca.SX.eye(q.numel())))
    mass = ca.horzcat(*(inverse_dynamics(arm, q, 0 * v, unit, np.zeros(3)) for unit in units))
    diagonal, upper, _ = ca.ldl(ca.triu2symm(ca.triu(mass)), False)
    lower = upper.T + ca.SX.eye(q.numel())
    terms = {
        "covariant": ca.solve(lower, torque) ** 2 / diagonal,
        "acceleration": ca.solve(lower, moving) ** 2 / diagonal,
        "torque": torque**2,
    }
    weights = cost_weights(arm.request)
    return sum(ca.sum1(ca.DM(w) * terms[name]) for name, w in weights.items()) / 2, torque


def check_dynamics(arm):
    """Compare the symbolic torque and cost with Pinocchio's at a few random states."""
    state = [ca.SX.sym(name, len(arm.index)) for name in "qva"]
    symbolic = ca.Function("check", state, cost_and_torque(arm, *state))
    for q, v, a in np.random.default_rng(0).uniform(-2, 2, (3, 3, len(arm.index))):
        cost, torque = symbolic(q, v, a)
        np.testing.assert_allclose(torque.full().ravel(), arm.torque(q, v, a), atol=1e-7)
        np.testing.assert_allclose(float(cost), arm.running_cost(q, v, a), rtol=1e-7)


def point_functions(arm, cache):
    """Compiled functions of the duration and of one point (q, v, a), with time scaled to 0..1."""
    count = len(arm.index)
    point, duration = ca.SX.sym("point", 3 * count), ca.SX.sym("duration")
    weight, multiplier = ca.SX.sym("weight"), ca.SX.sym("multiplier", count)
    q, v, a = ca.vertsplit(point, count)
    cost, torque = map(ca.cse, cost_and_torque(arm, q, v / duration, a / duration**2))
    hessian, gradient = ca.hessian(weight * cost + ca.dot(multiplier, torque), point)
    signatures = {
        "cost": ([], [cost]),
        "torque": ([], [torque]),
        "gradient": ([], [ca.densify(ca.gradient(cost, point))]),
        "jacobian": ([], [torque, ca.jacobian(torque, point)]),
        "hessian": ([weight, multiplier], [ca.densify(gradient), hessian]),
    }
    generator = ca.CodeGenerator("point")
    for name, (extra, outputs) in signatures.items():
        generator.add(ca.Function(name, [point, duration, *extra], outputs, {"cse": True}))
    library = compile_library(generator.dump(), cache)
    return {name: ca.external(name, str(library)) for name in signatures}


def compile_library(source, cache):
    """The shared library of some C source, built once in the folder `cache`."""
    cache.mkdir(parents=True, exist_ok=True)
    library = cache / f"{hashlib.sha256(f'{GCC}{source}'.encode()).hexdigest()[:20]}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            built = Path(folder, "point.so")
            command = [*GCC, "-x", "c", "-", "-o", built, "-lm"]
            subprocess.run(command, input=source, text=True, check=True)
            built.replace(library)
    return library
