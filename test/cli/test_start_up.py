"""What `riem-planner plan` loads. Each thing that it leaves out here would slow every start."""

import json
import subprocess
import sys

import pytest
from start_up import ROWS

SCRIPT = """
import sys
from riem_planner.cli.main import main
try:
    main(["plan", "-", "-o", "/dev/null"])
finally:
    print(*sys.modules)
"""
NEVER = {
    *("collada", "jinja2", "matplotlib", "mcap", "rclpy", "trimesh", "viser"),
    *("scipy.integrate", "scipy.signal", "scipy.stats"),
    "numba.np.random.generator_methods",  # only Numba's compiler needs it
    *(f"riem_planner.{part}" for part in ("analysis", "checking", "control", "pages", "ros")),
}
ONLY_WITH_SHAPES = {"scipy.interpolate", "scipy.optimize", "scipy.spatial"}


@pytest.mark.parametrize(
    ("row", "absent"),
    [("pendulum", ONLY_WITH_SHAPES), ("obstacle", {"scipy.interpolate", "scipy.optimize"})],
)
def test_a_plan_from_a_warm_cache_loads_only_what_it_needs(row, absent):
    def run():
        given, command = json.dumps(ROWS[row][1]), [sys.executable, "-c", SCRIPT]
        done = subprocess.run(command, input=given, text=True, capture_output=True, check=True)
        return set(done.stdout.split())

    if (loaded := run()) & NEVER:  # it may have had to compile
        loaded = run()
    assert "riem_planner.planner" in loaded
    assert loaded & (NEVER | absent) == set()


def test_warming_up_runs_every_collision_kernel_but_those_for_clouds():
    script = """
import gc
from riem_planner.compiler import Kernel
from riem_planner.planning.warm_up import warm_up
warm_up()
kernels = [k.typed for k in gc.get_objects() if isinstance(k, Kernel)]
ours = [k for k in kernels if ".collision.kernel." in k.__module__]
print(len(ours) > 5, [k.__name__ for k in ours if not k.signatures])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True []\n"
