"""A move in a fixed time as a nonlinear program, in CasADi, solved by Fatrop.

The state is (q, v), the acceleration is a quadratic on each interval of a grid, and the torque
comes from inverse dynamics. Position and velocity limits bound Bernstein control points, so they
hold everywhere. Effort limits hold at sample points. The acceleration jumps at the grid's nodes,
so each node is written as two points that are ten microseconds apart.
"""

import time

import casadi as ca
import numpy as np
from scipy import sparse
from scipy.interpolate import BPoly

GAUSS_POINTS = 0.5 + np.sqrt(0.15) * np.array([-1, 0, 1])
GAUSS_WEIGHTS = np.array([5, 8, 5]) / 18
HALF_JUMP = 5e-6  # s; any shorter, and rounding in the positions shows in the acceleration
QUINTIC_COST = 100.0  # the objective is scaled so that the first guess costs this much
FATROP = {"print_level": 0, "tol": 1e-4, "mu_init": 2e-2, "max_iter": 300}


def control_points(step):
    """Bernstein points of q, v and a on an interval, from its unknowns (q, v, a0, a1, a2)."""
    unknowns = np.eye(5)
    velocity = np.cumsum([unknowns[1], *(step / 3 * unknowns[2:])], axis=0)
    position = np.cumsum([unknowns[0], *(step / 4 * velocity)], axis=0)
    return position, velocity, unknowns[2:]


def bernstein(points, at):
    return BPoly(points[:, None], [0, 1])(at)


class Transcription:
    """The nonlinear program for one request on one grid, in the stage order Fatrop needs."""

    def __init__(self, arm, functions, nodes, check_ends):
        self.arm, self.functions, self.count = arm, functions, len(arm.index)
        self.duration = arm.request["duration"]
        self.nodes, self.steps, intervals = nodes, np.diff(nodes), len(nodes) - 1
        self.size = 5 * intervals + 2  # unknowns per joint
        self.samples = np.r_[GAUSS_POINTS, [0, 1] if check_ends else []]
        weights = np.r_[GAUSS_WEIGHTS, [0, 0] if check_ends else []]
        self.weights = np.outer(self.steps, weights).ravel()
        stages = [list(self.stage_rows(k)) for k in range(intervals + 1)]
        self.kinds, rows = zip(*(row for stage in stages for row in stage), strict=True)
        self.guess = self.quintic()
        problem, derivatives = self.program(np.array(rows))
        equal = [kind not in ("position", "velocity", "effort") for kind in self.kinds]
        options = {
            "structure_detection": "manual",
            "N": intervals,
            "nx": [2 * self.count] * (intervals + 1),
            "nu": [3 * self.count] * intervals + [0],
            "ng": [self.count * sum(kind != "gap" for kind, _ in stage) for stage in stages],
            "equality": np.repeat(equal, self.count).tolist(),
            "cache": derivatives,
            "fatrop": FATROP,
            **dict.fromkeys(("print_time", "calc_lam_p", "calc_lam_x", "calc_f", "calc_g"), False),
        }
        self.solver = ca.nlpsol("baseline", "fatrop", problem, options)

    def stage_rows(self, k):
        """Yield (kind, row) for node k. A row weighs the unknowns, then the sampled torques."""

        def row(values, first=5 * k):
            return np.pad(values, (first, self.size + len(self.weights) - first - len(values)))

        if k == len(self.steps):
            yield from (("goal", row([1])), ("goal_velocity", row([0, 1])))
            return
        position, velocity, _ = control_points(self.steps[k])
        yield from (("gap", row([*-position[-1], 1])), ("gap", row([*-velocity[-1], 0, 1])))
        if k == 0:
            yield from (("start", row([1])), ("start_velocity", row([0, 1])))
        if "limits" not in self.arm.ignore:
            yield from (("position", row(point)) for point in position[1:-1])
            yield from (("velocity", row(point)) for point in velocity[:-1])
            first = self.size + k * len(self.samples)
            yield from (("effort", row([1], first + j)) for j in range(len(self.samples)))

    def per_joint(self, matrix):
        matrix = sparse.csc_matrix(sparse.kron(matrix, sparse.eye(self.count)))
        matrix.eliminate_zeros()
        return ca.DM(matrix.sorted_indices())

    def sampling(self):
        """The matrix from the unknowns to (q, v, a) at every sample point."""
        blocks = [
            np.hstack([bernstein(p, self.samples) for p in control_points(step)]).reshape(-1, 5)
            for step in self.steps
        ]
        return self.per_joint(sparse.block_diag([*blocks, sparse.coo_array((0, 2))]))

    def program(self, rows):
        """The problem, and its derivatives assembled from those of the single points."""
        sampling, total = self.sampling(), len(self.weights)
        linear, select = self.per_joint(rows[:, : self.size]), self.per_joint(rows[:, self.size :])
        x, p = ca.MX.sym("x", self.size * self.count), ca.MX.sym("p", 0)
        lam_f, lam_g = ca.MX.sym("lam_f"), ca.MX.sym("lam_g", linear.size1())

        def at_samples(name, *extra, unknowns=x):
            points = ca.reshape(sampling @ unknowns, -1, total)
            return self.functions[name].map(total)(points, self.duration, *extra)

        def diagonal(name, blocks):
            pattern = ca.diagcat(*[self.functions[name].sparsity_out(1)] * total)
            return ca.sparsity_cast(blocks, pattern)

        weights = ca.DM(self.weights)
        weights *= QUINTIC_COST / (at_samples("cost", unknowns=self.guess) @ weights + 1e-12)
        f = at_samples("cost") @ weights
        grad_f = ca.densify(sampling.T @ ca.vec(at_samples("gradient") @ ca.diag(weights)))
        g, g_again, jac_g = linear @ x, linear @ x, ca.MX(linear)
        if select.nnz():
            torque, blocks = at_samples("jacobian")
            g += select @ ca.vec(at_samples("torque"))
            g_again += select @ ca.vec(torque)
            jac_g += select @ (diagonal("jacobian", blocks) @ sampling)
        multipliers = ca.reshape(ca.densify(select.T @ lam_g), -1, total)
        gradients, blocks = at_samples("hessian", lam_f * weights.T, multipliers)
        grad_l = ca.densify(sampling.T @ ca.vec(gradients) + linear.T @ lam_g)
        hess_l = sampling.T @ (diagonal("hessian", blocks) @ sampling)
        derivatives = [
            ca.Function("nlp_grad_f", [x, p], [grad_f]),
            ca.Function("nlp_jac_g", [x, p], [g_again, jac_g]),
            ca.Function("nlp_hess_l", [x, p, lam_f, lam_g], [grad_l, hess_l]),
            ca.Function("nlp_grad", [x, p, lam_f, lam_g], [f, g, grad_l, ca.MX(0, 1)]),
        ]
        return {"x": x, "p": p, "f": f, "g": g}, {d.name(): d for d in derivatives}

    def end(self, name):
        """The requested position and scaled velocity at "start" or "goal"."""
        velocity = self.arm.request.get(f"{name}_velocity", np.zeros(self.count))
        return np.array([self.arm.request[name], self.duration * np.array(velocity)])

    def quintic(self):
        ends = [[*self.end(name), np.zeros(self.count)] for name in ("start", "goal")]
        curve, unknowns = BPoly.from_derivatives([0, 1], ends), []
        fit = np.linalg.inv(bernstein(np.eye(3), GAUSS_POINTS))
        for node, step in zip(self.nodes[:-1], self.steps, strict=True):
            unknowns += [curve(node), curve(node, 1), *fit @ curve(node + step * GAUSS_POINTS, 2)]
        return ca.DM(np.ravel([*unknowns, *self.end("goal")]))

    def bounds(self, margin):
        arm = self.arm
        speed = arm.model.velocityLimit[arm.index] * self.duration
        effort = arm.model.effortLimit[arm.index] * (1 - margin)
        reach = np.where(arm.bounded, [arm.lower, arm.upper], [[-np.inf], [np.inf]])
        table = {"position": reach, "velocity": [-speed, speed], "effort": [-effort, effort]}
        table["gap"] = np.zeros((2, self.count))
        for name in ("start", "goal"):
            table[name], table[f"{name}_velocity"] = ([value] * 2 for value in self.end(name))
        return map(ca.DM, np.hstack([table[kind] for kind in self.kinds]))

    def solve(self, margin):
        """The solver's last iterate, and the CPU seconds that the call took."""
        lower, upper = self.bounds(margin)
        began = time.process_time()
        result = self.solver(x0=self.guess, lbg=lower, ubg=upper)
        seconds = time.process_time() - began
        return result["x"].full().reshape(-1, self.count), seconds

    def points(self, unknowns):
        """Trajectory points, with a short linear ramp for each jump of the acceleration."""
        duration, request = self.duration, self.arm.request
        q, v = unknowns[0::5], unknowns[1::5] / duration
        leaving, arriving = unknowns[2::5] / duration**2, unknowns[4::5] / duration**2
        rows = [(0.0, request["start"], self.end("start")[1] / duration, leaving[0])]
        for k in range(1, len(self.steps)):
            for shift, a in ((-HALF_JUMP, arriving[k - 1]), (HALF_JUMP, leaving[k])):
                position = q[k] + shift * v[k] + 2 / 3 * shift**2 * a  # 2/3 makes the ramp linear
                rows.append((self.nodes[k] * duration + shift, position, v[k] + shift * a, a))
        rows.append((duration, request["goal"], self.end("goal")[1] / duration, arriving[-1]))
        fields = ("time_from_start", "positions", "velocities", "accelerations")
        return [{f: np.array(x).tolist() for f, x in zip(fields, row, strict=True)} for row in rows]
