"""A seeded part of the reliability benchmark's jobs, and that their checker finds faults."""

from itertools import count

import job_checker
import pytest
from random_jobs import draw_job

from riem_planner import plan


@pytest.mark.parametrize("seed", range(8))
def test_a_feasible_job_is_solved_safely(seed):
    job = draw_job(seed)
    assert job_checker.faults(job, plan(job.robot, **job.request).to_dict()) == []


@pytest.mark.parametrize("seed", [267, 575])
def test_a_redundant_arm_ends_a_tool_path_in_the_goal_s_posture(seed):
    """A plain trace ends far from that posture, and the nearest way to it may collide."""
    job = draw_job(seed)
    assert len(job.joints) == 7 and "path: line" in job.features
    assert job_checker.faults(job, plan(job.robot, **job.request).to_dict()) == []


@pytest.mark.parametrize(
    ("feature", "fault"),
    [("path: line", "path"), ("path: joints", "path"), ("keep: inside", "inside")],
)
def test_the_checker_notices_a_motion_that_strays(feature, fault):
    job = next(
        one for one in map(draw_job, count()) if feature in one.features and len(one.steps) == 1
    )
    points = job.witness.points
    assert job_checker.faults(job, {"points": points}) == []
    points[1]["positions"] = points[1]["positions"] + 1.0
    assert fault in job_checker.faults(job, {"points": points})


def test_the_checker_does_not_trust_a_plans_word_on_where_its_steps_end():
    """Or a plan could escape a step's constraints by giving the step no time."""
    job = next(one for one in map(draw_job, count()) if len(one.steps) == 2)

    def faults(*ends):
        steps = [{"end_time": end} for end in ends]
        return job_checker.faults(job, {"points": job.witness.points, "steps": steps})

    middle, last = job.witness.times[[2, 4]]
    assert "end of a step" not in faults(middle, last)
    assert "end of a step" in faults(middle / 2, last)
    assert faults(middle) == faults(last) == ["steps"]
