"""3MF, through trimesh."""

import io
import zipfile
from functools import cache

from defusedxml import ElementTree

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.scene_graphs import placed_parts
from riem_planner.collision.shapes.mesh_files.surface import (
    MAX_PARTS,
    Surface,
    cut_short,
    joined,
    require_few,
    require_small,
    unsupported,
)
from riem_planner.inputs.values import choice

_UNITS = {
    "micron": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}
_OTHER_MODEL = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"


def read_3mf(content: bytes) -> Surface:
    """Every part of the file's build. They are counted, as trimesh skips those it cannot find."""
    import trimesh

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(".model")]
        require_small(sum(entry.file_size for entry in archive.infolist()))
        texts = {name.lower(): archive.read(name) for name in names}
    require_few(sum(text.count(b"<triangle ") for text in texts.values()))
    models = {name: ElementTree.fromstring(text) for name, text in texts.items()}
    units = {model.get("unit", "millimeter") for model in models.values()}
    if len(units) > 1:
        raise unsupported("parts in different units")

    @cache
    def count(model: str, user: str) -> int:
        """The number of meshes that the elements at the path `user` place."""
        total = 0
        for use in models[model].iterfind(user):
            checkpoint()
            home = use.get(_OTHER_MODEL, model).strip("/").lower()
            used = f".//{{*}}object[@id='{use.get('objectid')}']"
            if home not in models or models[home].find(used) is None:
                raise cut_short(f"the object {use.get('objectid')} is missing")
            total += len(models[home].findall(used + "/{*}mesh"))
            total += count(home, used + "/{*}components/{*}component")
        return total

    expected = sum(count(model, "{*}build/{*}item") for model in models)
    if expected > MAX_PARTS:
        raise unsupported(f"{expected} parts")
    scene = trimesh.load_scene(io.BytesIO(content), "3mf", postprocess=False, process=False)
    if len(scene.graph.nodes_geometry) != expected:
        raise unsupported(f"an arrangement of its {expected} parts")
    return joined(placed_parts(scene), _UNITS[choice(units.pop(), _UNITS, "unit")])
