"""Speed and accuracy of the closed-chain simulator: python benchmarks/mechanisms.py

Exits with 1 if a gradient costs more than 4 simulations, or the five-bar is slower than real time.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.mechanisms import Mechanism, simulate

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
PARAMETERS = 100
REPEATS = 5


def seconds(work: Callable[[], object]) -> float:
    """The least CPU time of several tries."""
    spans = []
    for _ in range(REPEATS):
        began = time.process_time()
        work()
        spans.append(time.process_time() - began)
    return min(spans)


def with_many_parameters(name: str, joint: str, folder: Path) -> Mechanism:
    """An example with more masses, lengths and dampers as parameters, and then a torque curve."""
    document: dict[str, Any] = parse_yaml((EXAMPLES / f"{name}.yaml").read_text(encoding="utf-8"))
    document["urdf"] = str(EXAMPLES / document["urdf"])
    parameters = document["parameters"]

    def parameter(value: float) -> str:
        parameters[f"p{len(parameters)}"] = value
        return f"p{len(parameters) - 1}"

    joints, links = (document.setdefault(key, {}) for key in ("joints", "links"))
    for moving in Mechanism.from_file(EXAMPLES / f"{name}.yaml").joint_names:
        joints.setdefault(moving, {})["damping"] = parameter(0.01)
    if name == "delta":
        for leg in "123":
            joints[f"elbow_{leg}"]["origin"] = [parameter(0.3), 0, parameter(0.0)]
            for link in (f"arm_{leg}", f"rod_{leg}a", f"rod_{leg}b"):
                links[link] = {"mass": parameter(0.2), "com": [parameter(0.01) for _ in "xyz"]}
    values = [parameter(0.0) for _ in range(PARAMETERS - len(parameters))]
    curve = {"times": np.linspace(0, document["duration"], len(values)).tolist(), "values": values}
    document.setdefault("actuators", {})["extra"] = {"joint": joint, "effort": curve}
    (folder / "many.json").write_text(json.dumps(document))
    return Mechanism.from_file(folder / "many.json")


def gradient_cost(name: str, mechanism: Mechanism) -> float:
    """A simulation and its adjoint together, in simulations."""
    run = simulate(mechanism)
    forward = seconds(lambda: simulate(mechanism))
    adjoint, direct = (seconds(lambda m=m: run.gradients(m)) for m in ("adjoint", "direct"))
    print(
        f"{name}, {len(run.objectives)} × {len(run.parameters)} derivatives: simulation "
        f"{forward:.2f} s, adjoint {adjoint:.2f} s, direct {direct:.2f} s; simulation and adjoint "
        f"together cost {1 + adjoint / forward:.2f} simulations"
    )
    return 1 + adjoint / forward


def agreement(name: str, mechanism: Mechanism) -> None:
    """The largest relative difference of any derivative from the adjoint's."""
    run = simulate(mechanism)
    adjoint, columns = run.gradients(), []
    for parameter, value in run.parameters.items():
        above, below = (
            list(simulate(mechanism, parameters={parameter: value * share}).objectives.values())
            for share in (1 + 1e-5, 1 - 1e-5)
        )
        columns.append(np.subtract(above, below) / (2e-5 * value))
    direct, central = (
        abs(other / adjoint - 1).max() for other in (run.gradients("direct"), np.transpose(columns))
    )
    print(f"{name}: adjoint against direct {direct:.1e}, against differences {central:.1e}")


def main() -> int:
    five_bar, delta, double = (
        Mechanism.from_file(EXAMPLES / f"{name}.yaml")
        for name in ("five_bar", "delta", "double_four_bar")
    )
    speed = five_bar.duration / seconds(lambda: simulate(five_bar, step=1e-3).objectives)
    print(f"five-bar at h = 1e-3: {speed:.1f} times real time")
    with tempfile.TemporaryDirectory() as folder:
        costs = [
            gradient_cost(name, with_many_parameters(name, joint, Path(folder)))
            for name, joint in (("five_bar", "a"), ("delta", "wrist_1"))
        ]
    agreement("five-bar", five_bar)
    agreement("delta", delta)
    for step in (0.01, 0.001):
        run = simulate(double, step=step)
        miss = np.linalg.norm(run.point("crank_1", [1, 0, 0])[-1] - [0.3284581, 0.9445185, 0])
        drift = abs(run.energy - run.energy[0]).max()
        print(f"double four-bar at h = {step}: energy drift {drift:.2g} J, tip off by {miss:.1e} m")
    return int(speed < 1 or max(costs) > 4)


if __name__ == "__main__":
    sys.exit(main())
