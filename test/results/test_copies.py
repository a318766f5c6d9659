"""A plan can be copied, and sent to another process."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from scenes import box, gantry

from riem_planner import plan


@pytest.mark.parametrize("copied", [deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
@pytest.mark.parametrize("scene", [[], [box("post", (-0.05, -0.05, -1), (0.05, 0.05, 0.1))]])
def test_a_copy_has_the_motion_and_the_sensitivities(copied, scene):
    first = plan(gantry(), [-0.5, 0.02, 0], [0.5, 0.02, 0], scene=scene)
    second = copied(first)
    assert np.array_equal(second.sample(first.times), first.sample(first.times))
    assert repr(second.sensitivities()) == repr(first.sensitivities())
