"""What all pages share. A page needs no other file and no network, and names in it stay text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from warnings import catch_warnings, filterwarnings

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from riem_planner.arrays import Array

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "legend.fontsize": 8,
}


def render(template: str, **values: Any) -> str:
    """Fill a template, named by its path in the package. It may extend pages/layout.html."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riem_planner", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(template).render(**values)


@contextmanager
def plot_style() -> Iterator[None]:
    """Apply the pages' style to Matplotlib. Make figures, and their SVG, inside this block."""
    with matplotlib.rc_context(_STYLE), catch_warnings():
        filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        yield


def inline_svg(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]


def facing(points: Array, gravity: Array) -> tuple[Array, bool]:
    """Turn points to face the viewer, and scale them into the unit ball.

    Returns them as right, up and toward the viewer, and whether they lie in a plane.
    """
    cloud = points.reshape(-1, 3)
    points = points - (cloud.min(axis=0) + cloud.max(axis=0)) / 2
    spreads, axes = np.linalg.eigh(np.cov(cloud.T))
    flat = bool(spreads[0] <= 1e-10 * spreads[-1])
    ups = [-gravity / (np.linalg.norm(gravity) or 1.0), *np.eye(3)[[2, 1]]]
    if flat:
        toward = axes[:, 0] * np.sign(axes[:, 0] @ [1.0, -2.0, 4.0] or 1.0)
        up = next(np.cross(toward, side) for u in ups if (side := np.cross(u, toward)) @ side > 0.1)
        right = np.cross(up, toward)
    else:
        up = next(u for u in ups if u.any())
        right = next(side for axis in np.eye(3)[1:] if (side := np.cross(axis, up)) @ side > 0.1)
    basis = np.array([right, up, np.cross(right, up)])
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return points @ basis.T / (np.linalg.norm(points, axis=2).max() or 1.0), flat
