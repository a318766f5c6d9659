"""Checking that bad input gets an error which says the right things."""

from contextlib import contextmanager

import pytest

from riem_planner.errors import PlannerError, Status


@contextmanager
def refused(*words, status=Status.INVALID_INPUT):
    """The block raises a PlannerError whose message holds each of `words`."""
    with pytest.raises(PlannerError) as caught:
        yield caught
    assert caught.value.status is status
    for word in words:
        assert str(word) in str(caught.value)


def warned(warnings, *words):
    """Whether one of the warnings holds all of `words`."""
    return any(all(word in warning for word in words) for warning in warnings)
