"""The tolerances and schedules of the solver and of the refinement, in one record.

Unless a field says otherwise, it is a fraction of the size of the cost J. *Damping* is the weight,
in those units, of a penalty on the size of a Newton step.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Accuracy:
    """How closely one kind of problem is solved."""

    grid: float
    """Refinement ends when the grid's estimated error is below this."""
    barrier: float
    """The weight of the limits' barrier in the last solve."""
    decrement: float
    """The last solve ends when Newton's step promises to gain less than this."""
    remainder: float
    """The error that is taken to remain after halving segments, as a share of what that gained."""


@dataclass(frozen=True)
class NewtonSettings:
    """How the interior point takes its steps, and when it stops."""

    feasible: float = 1e-9
    """The most that a solution may break a limit by, as a share of it; in m and rad for a pose."""
    equality_stiffness: float = 1e8
    """The weight of the squared miss of a pose in Newton's matrix."""
    most_equality_stiffness: float = 1e12
    """It grows up to this while steps keep missing a pose."""
    first_pull: float = 10.0
    """In minimum time, multipliers start at this multiple of their central values.

    Only the limits give that cost any curvature. With less, the first steps overshoot them by far.
    """
    least_damping: float = 1e-7
    """The first damping that is tried on a matrix that is not positive definite."""
    light_damping: float = 1e-2
    """With more damping than this, a short step does not show that a minimum is near."""
    standstill_damping: float = 1e3
    """So much that a step only mends the constraints, and no longer lowers the cost."""
    most_damping: float = 1e12
    """A solve that needs more has failed."""
    active_slack: float = 0.05
    """A limit with less than this share left counts as reached, for the estimate of the error."""
    drift: float = 10.0
    most_drift: float = 0.05
    """The dynamics are differentiated anew once the motion has changed by the first of these times
    the root of the tolerance, or by the second; see `kernel.following`."""
    halvings: int = 20
    """How often the line search halves a step before it gives up on it."""
    most_rise: float = 0.5
    """Among obstacles: the most that one step may add to the cost, to mend the constraints."""
    tiny_step: float = 1e-3
    """A step that is cut to less than this share of its length has got nowhere."""
    tiny_steps: int = 8
    """A solve fails after more than this many of those in a row."""
    plateau: int = 8
    """A cost that stays level for this many steps has reached its minimum."""
    plateau_height: float = 3.0
    """It is level if it varies by less than this multiple of the barrier's weight."""
    nearly_feasible: float = 2e-2
    """A point that breaks its constraints by less than this is nearly feasible."""
    patience: int = 20
    """How many steps a solve may spend on mending its constraints without success."""
    long_run: int = 5
    """After this many steps, each one is checked against the limits that were left out."""


@dataclass(frozen=True)
class Settings:
    """Everything that decides how accurately, and for how long, a problem is solved."""

    fixed_time: Accuracy = Accuracy(grid=3e-4, barrier=1.5e-5, decrement=3e-7, remainder=1 / 3)
    """For a given duration. Halving the segments quarters the error that the limits cause."""
    free_time: Accuracy = Accuracy(grid=1e-3, barrier=5e-5, decrement=1e-6, remainder=1.0)
    """For a chosen duration. More digits are costly where limits switch, and of no use."""
    among_obstacles: Accuracy = Accuracy(grid=1e-2, barrier=1e-3, decrement=6e-3, remainder=1.0)
    """Distances have kinks, and keeping off the obstacles costs about this much anyway."""
    smooth_remainder: float = 1 / 16
    """`Accuracy.remainder` for a motion that needs no limits. In theory it tends to 1/255."""
    swing_decrement: float = 1e-9
    """`Accuracy.decrement` for a swing, whose costates are small differences of large terms."""
    first_barrier: float = 1e-2
    """The barrier's weight at the start of a solve from a seed."""
    return_barrier: float = 1e-3
    """The same when a solve is repeated with more limits or less smoothing."""
    iterations: int = 300
    """The most Newton steps of one solve."""
    finishing_iterations: int = 30
    """The last solve may take this many steps, or as many as `easy_work` pays for."""
    rounds: int = 16
    """The most rounds of refinement."""
    easy_work: float = 5e5
    """Up to this much work, a plan gets the accuracy above; see `planning.effort`."""
    rough_error: float = 0.1
    """The largest error that is settled for, after much more work than that."""
    useless_error: float = 0.3
    """With a larger error, a motion does not count as an optimum."""
    least_limited_segments: int = 8
    """A grid on which limits are imposed has at least this many segments."""
    most_segments: int = 512
    """Per phase."""
    most_passive_segments: int = 2048
    """The same with passive joints, each of whose swings has to be resolved."""
    shortest_segment: float = 2.0**-11
    """As a share of its phase. The Newton matrix's condition grows with its inverse cube."""
    rounding_noise: float = 1e-5
    """No segment gets so short that rounding moves a rate by this share of its limit."""
    shortest_duration: float = 1e-3
    """In seconds: the least duration that the solver may choose."""
    longest_stride: float = 3.0
    """Under a formula constraint: the largest joint speed × segment length, in rad.

    The solver sees a formula at six nodes of each segment. Without this bound it would whirl the
    arm round between them, unseen.
    """
    cushion_factor: float = 1.2
    """A segment's cushion, as a multiple of its formula's overshoot; see `solver.cushions`."""
    even_cushion: float = 0.2
    """The cushion that all segments get on top of that, as a share of the accepted error."""
    most_cushion: float = 0.4
    """As a share of the limit."""
    newton: NewtonSettings = NewtonSettings()


DEFAULT_SETTINGS = Settings()
