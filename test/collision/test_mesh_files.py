"""Mesh files are read whole, in metres and with their parts in place, or refused."""

import re
import subprocess
import sys
from functools import partial

import mesh_writers as write
import numpy as np
import pytest
import trimesh
from mesh_writers import Part, block, prism
from refusals import refused, warned
from robots import collision, joint, link, urdf
from scipy.spatial.transform import Rotation

from riem_planner import Robot, Status, plan
from riem_planner.collision.shapes.solids import load_mesh

FORMS = {
    "binary.stl": write.binary_stl,
    "solids.STL": write.text_stl,
    "materials.obj": write.obj,
    "relative.OBJ": partial(write.obj, relative=True),
    "plain.off": write.off,
    "text.ply": write.ply,
    "little.ply": partial(write.ply, form="binary_little_endian"),
    "big.ply": partial(write.ply, form="binary_big_endian"),
    "polylist.dae": write.dae,
    "polygons.dae": partial(write.dae, tag="polygons", up="X_UP"),
    "millimetres.DAE": partial(write.dae, tag="triangles", unit=0.001, up="Y_UP"),
    "strips.dae": partial(write.dae, tag="tristrips", unit=0.0254),
    "fans.dae": partial(write.dae, tag="trifans", instanced=True),
    "nodes.gltf": write.gltf,
    "nodes.glb": write.glb,
    "nodes.3mf": write.three_mf,
}
WITH_POLYGONS = [n for n in FORMS if n.endswith(("obj", "off", "ply")) or n.startswith("poly")]
FAR, POST = (
    block([-1.05, -1.05, -0.05], [-0.95, -0.95, 0.05]),
    block([0.45] * 2 + [-0.05], [0.55] * 2 + [0.05]),
)
CELL = [FAR, POST]


def load(folder, name, content, scale=(1.0, 1.0, 1.0)):
    (folder / name).write_bytes(content)
    return load_mesh(name, tuple(scale), folder)


def volume(mesh):
    """Negative if the faces look inward."""
    return np.linalg.det(mesh.triangles).sum() / 6


def area(mesh):
    a, b, c = mesh.triangles.swapaxes(0, 1)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def random_node(random):
    """A turn, a shift, and a stretch that may mirror."""
    matrix = np.eye(4)
    stretch = random.uniform(0.5, 2, 3) * random.choice([-1, 1], 3)
    matrix[:3, :3] = Rotation.from_rotvec(random.normal(size=3)).as_matrix() * stretch
    matrix[:3, 3] = random.uniform(-1, 1, 3)
    return matrix


@pytest.mark.parametrize("seed", range(6))
def test_one_scene_in_every_format_and_form_gives_the_same_shapes(tmp_path, seed):
    random, parts, corners, expected = np.random.default_rng(seed), [], [], 0.0
    scale = random.uniform(0.5, 2, 3) * random.choice([-1, 1], 3)
    for _ in range(random.integers(2, 5)):
        sides, radius, height = random.integers(3, 7), *random.uniform(0.1, 0.3, 2)
        angles = 2 * np.pi * np.arange(sides) / sides
        nodes = [random_node(random) for _ in range(random.integers(4))]
        outline = radius * np.column_stack([np.cos(angles), np.sin(angles)])
        parts.append(prism(outline, 0, height, nodes))
        corners += [*parts[-1].baked().vertices * scale]
        growth = abs(np.prod([*map(np.linalg.det, nodes), *scale]))
        expected += growth * height * sides * radius**2 * np.sin(angles[1]) / 2
    for name, writer in FORMS.items():
        mesh = load(tmp_path, name, writer(parts), scale)
        gaps = np.linalg.norm(mesh.triangles.reshape(-1, 1, 3) - corners, axis=2)
        assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-5, name
        assert len(mesh.triangles) == sum(len(part.triangles) for part in parts), name
        assert volume(mesh) == pytest.approx(expected, rel=1e-4), name


@pytest.mark.parametrize("suffix", ["stl", "obj", "off", "ply", "dae", "glb", "3mf"])
def test_what_trimesh_writes(tmp_path, suffix):
    torus = trimesh.creation.torus(0.5, 0.1, 8, 6).apply_translation([1, 2, 3])
    torus.export(tmp_path / f"torus.{suffix}")
    unit = 1e-3 if suffix == "3mf" else 1.0
    mesh = load_mesh(f"torus.{suffix}", (1, 1, 1), tmp_path)
    assert mesh.triangles == pytest.approx(unit * torus.triangles, rel=1e-5)


def swinging_arm(shape='<box size="1 0.05 0.05"/>', centre=(0.5, 0, 0)):
    """It turns about z, and passes through POST on the way from 0 to 1.57."""
    arm = link("arm", 1.0, extra=collision(shape, centre))
    return Robot.from_urdf(urdf(link("base"), arm, joint("j", "base", "arm", axis=(0, 0, 1))))


@pytest.mark.parametrize("name", ["materials.obj", "polylist.dae", "millimetres.DAE", "nodes.glb"])
def test_no_plan_passes_through_a_later_part(tmp_path, name):
    shift = np.eye(4)
    shift[:3, 3] = 0.5, 0.5, 0
    (tmp_path / name).write_bytes(FORMS[name]([FAR, block([-0.05] * 3, [0.05] * 3, [shift])]))
    scene = [{"id": "cell", "meshes": [{"filename": tmp_path / name}]}]
    assert plan(swinging_arm(), [0], [0.5], scene=scene).certificate["clearance"] < 0.2
    with refused(status=Status.NO_ROUTE):
        plan(swinging_arm(), [0], [1.57], scene=scene, time_budget=0.3)


@pytest.mark.parametrize("carried", [False, True])
def test_links_and_carried_objects_are_read_whole_too(tmp_path, carried):
    (path := tmp_path / "parts.dae").write_bytes(write.dae(CELL, unit=0.001))
    ball = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.01]}]}
    request = {"scene": [ball | {"pose": {"position": [-0.5, 0.5, 0]}}]}
    robot = swinging_arm(f'<mesh filename="{path}"/>', (0, 0, 0))
    if carried:
        robot = swinging_arm('<sphere radius="0.01"/>')
        held = {"id": "parts", "meshes": [{"filename": path}]}
        request["attached"] = [{"link_name": "arm", "object": held}]
    with refused("'ball'", status=Status.GOAL_IN_COLLISION):
        plan(robot, [0], [np.pi / 2], **request)


@pytest.mark.parametrize("name", WITH_POLYGONS)
@pytest.mark.parametrize("first", range(0, 9, 2))
def test_a_concave_polygon_keeps_its_hollow(tmp_path, name, first):
    outline = [(0, 0), (1.5, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    mesh = load(tmp_path, name, FORMS[name]([prism(np.roll(outline, first, axis=0), 0, 1)]))
    assert (volume(mesh), area(mesh)) == pytest.approx((7, 2 * 7 + 16))


def test_a_polygon_round_a_hole(tmp_path):
    ring = [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]
    sheet = Part(np.array([(x, y, 0.0) for x, y in ring]), [[*range(10)]])
    assert area(load(tmp_path, "ring.obj", write.obj([sheet]))) == pytest.approx(8)


@pytest.mark.parametrize("name", ["polylist.dae", "nodes.glb", "nodes.3mf"])
@pytest.mark.parametrize("scale", [(1, 1, 1), (1, -1, 1)])
def test_a_mirror_neither_makes_nor_fills_a_cavity(tmp_path, name, scale):
    outer, inner = block([-2] * 3, [2] * 3), block([-1] * 3, [1] * 3, [np.diag([-1.0, 1, 1, 1])])
    hollow = inner._replace(polygons=[polygon[::-1] for polygon in inner.polygons])
    centre = np.zeros((1, 3))
    assert load(tmp_path, name, FORMS[name]([outer, inner]), scale).contains_any(centre)
    assert not load(tmp_path, name, FORMS[name]([outer, hollow]), scale).contains_any(centre)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: ("\n" + text).replace(" ", "\t").replace("\n", "\n\n  ").encode(),
    "no last line end": lambda text: text.strip().encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.encode("utf-16"),
}
REMARKS = {
    "solids.STL": ("vertex_normal", "Träger"),
    "materials.obj": ("o part1\n", "# Träger, C:\\Zelle\\\n"),
    "plain.off": ("OFF\n", "OFF\n# Träger\n"),
    "text.ply": ("ply\n", "ply\ncomment Träger\n"),
    "polylist.dae": ("<asset>", "<!-- Träger --><asset>"),
}


@pytest.mark.parametrize("name", REMARKS)
@pytest.mark.parametrize("how", SAVED)
def test_text_as_editors_save_it(tmp_path, name, how):
    content = SAVED[how](FORMS[name](CELL).decode().replace(*REMARKS[name]))
    if (name, how) == ("text.ply", "utf-16"):  # its header has to be ASCII
        with refused("no PLY header"):
            load(tmp_path, name, content)
    else:
        assert volume(load(tmp_path, name, content)) == pytest.approx(2e-3, rel=1e-4)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.8])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, share):
    content = FORMS[name](CELL)
    kept = content[: int(share * len(content))]
    if name.lower().endswith("obj"):  # only a cut before a part's faces leaves a trace
        kept = (
            kept[: content.rindex(b"usemtl")] if share > 0.5 else kept[: content.index(b"usemtl")]
        )
    with refused(name):
        load(tmp_path, name, kept)


def dae_with(old, new, **form):
    text = write.dae(CELL, **form).decode()
    assert old in text
    return text.replace(old, new).encode()


def glb_with(*path, **keys):
    def change(item):
        for step in path:
            item = item[step]
        item.update(keys)

    return write.glb(CELL, change)


DRACO = "KHR_draco_mesh_compression"
NODE = '<node id="n1">'
LOSSES = [
    ("a.3ds", b"MM", "Convert it"),
    ("a.stl", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.stl", write.text_stl(CELL).replace(b"vertex 0.45", b"vertex 0,45"), "damaged"),
    ("a.stl", write.text_stl(CELL).replace(b"0.55", b"nan"), "not finite"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nl 1 2\n", "no faces"),
    ("a.obj", write.obj(CELL) + b"l 1 9\n", "lines or points away"),
    ("a.obj", write.obj(CELL) + b"f 1 2 17\n", "not among its 16"),
    ("a.obj", write.obj(CELL) + b"f 0 1 2\n", "not among its 16"),
    ("a.obj", write.obj(CELL) + b"f 1 2", "three numbers"),
    ("a.obj", write.obj(CELL) + b"surf 0 1 0 1 1 2 3 4\n", "'surf'"),
    ("a.dae", dae_with('url="#g1"', 'url="#gone"'), "#gone"),
    ("a.dae", dae_with('url="#g1"', 'url="other.dae#g1"'), "other.dae"),
    ("a.dae", dae_with('url="#n1"', 'url="#gone"', instanced=True), "#gone"),
    ("a.dae", dae_with('"g1"', '"g0"'), "several parts with the id"),
    ("a.dae", dae_with(NODE, NODE + '<instance_controller url="#c"/>'), "skinned"),
    ("a.dae", dae_with(NODE, NODE + "<skew>45 0 1 0 1 0 0</skew>"), "<skew>"),
    ("a.dae", dae_with(NODE, NODE + "<rotate>0 0 2 90</rotate>"), "<rotate>"),
    ("a.dae", dae_with(NODE, NODE + '<asset><unit meter="0.1"/></asset>'), "of its own"),
    ("a.dae", dae_with('meter="1.0"', 'meter="0,001"'), "no comma"),
    ("a.dae", dae_with('meter="1.0"', 'name="millimeter"'), "'meter'"),
    ("a.dae", dae_with("0.55", "NaN"), "not finite"),
    ("a.dae", dae_with('stride="3"', 'stride="6"'), "interleaved"),
    ("a.dae", dae_with('count="10"', 'count="11"', tag="triangles"), "announces 11"),
    ("a.dae", dae_with("</polygons>", "<ph><p>0 1 2</p></ph></polygons>", tag="polygons"), "holes"),
    ("a.glb", glb_with(extensionsRequired=[DRACO]), DRACO),
    ("a.glb", glb_with("accessors", 2, sparse={"count": 1}), "sparse"),
    ("a.glb", glb_with("meshes", 1, "primitives", 0, mode=6), "fans"),
    ("a.glb", glb_with("meshes", 1, "primitives", 0, mode=3), "lines or points away"),
    ("a.glb", glb_with("nodes", 1, skin=0), "skinned"),
    ("a.glb", glb_with("nodes", 0, children=[1]), "several parents"),
    ("a.glb", glb_with("nodes", 1, extensions={"EXT_mesh_gpu_instancing": {}}), "instancing"),
    ("a.gltf", write.gltf(CELL, "absent.bin"), "absent.bin is missing"),
    ("a.gltf", write.gltf(CELL, "../a.bin"), "outside its folder"),
    ("a.gltf", write.gltf(CELL, "file:///a.bin"), "outside its folder"),
    ("a.3mf", write.three_mf(CELL, lambda text: text.replace('t id="2"', 't id="3"')), "missing"),
]


@pytest.mark.parametrize(("name", "content", "cause"), LOSSES, ids=[row[2] for row in LOSSES])
def test_what_would_lose_geometry_is_refused(tmp_path, name, content, cause):
    with refused(name, cause):
        load(tmp_path, name, content)


def test_lines_along_the_faces_lose_nothing(tmp_path):
    assert len(load(tmp_path, "a.obj", write.obj(CELL) + b"l 1 2 3\np 9\n").triangles) == 24


def test_a_ply_is_read_row_by_row_and_to_its_end(tmp_path):
    header, _, rows = write.ply(CELL).partition(b"end_header\n")
    padded = header + b"end_header\n" + rows.replace(b"\n", b" 1 1 1\n")
    assert volume(load(tmp_path, "a.ply", padded)) == volume(
        load(tmp_path, "b.ply", write.ply(CELL))
    )
    for form in ("ascii", "binary_little_endian"):
        fewer = re.sub(rb"element face \d+", b"element face 6", write.ply(CELL, form=form))
        with refused("more than its header"):
            load(tmp_path, "c.ply", fewer)


@pytest.mark.parametrize(
    ("unit", "scale", "size"), [(0.0254, 0.1, "160 mm"), (0.01, 0.001, "1.6 mm"), (0.001, 1, None)]
)
def test_a_unit_together_with_a_scale_is_pointed_out(tmp_path, unit, scale, size):
    (path := tmp_path / "a.dae").write_bytes(write.dae(CELL, unit=unit))
    far = {"id": "far", "pose": {"position": [0, 0, 5]}}
    scene = [far | {"meshes": [{"filename": path, "scale": scale}]}]
    shape = f'<mesh filename="{path}" scale="{scale} {scale} {scale}"/>'
    for name, robot, request in [("far", swinging_arm(), scene), ("arm", swinging_arm(shape), [])]:
        warnings = plan(robot, [0], [0.5], scene=request).warnings
        assert warned(warnings, f"'{name}'", f"a.dae is {size or ''}") == bool(size)


def test_a_scale_that_repeats_the_unit_is_refused(tmp_path):
    with refused("Remove the scale", "1.6 mm"):
        load(tmp_path, "a.dae", write.dae(CELL, unit=0.001), [0.001] * 3)


def test_a_gltf_is_read_again_when_its_buffer_changes(tmp_path):
    (tmp_path / "a.gltf").write_bytes(write.gltf([POST], "the%20post.bin"))
    for part in CELL:
        (tmp_path / "the post.bin").write_bytes(write.gltf_tree([part])[1])
        mesh = load_mesh("a.gltf", (1, 1, 1), tmp_path)
        assert mesh.triangles.min(axis=(0, 1)) == pytest.approx(part.vertices.min(axis=0))
    assert load_mesh("a.gltf", (1, 1, 1), tmp_path) is mesh


def test_the_planner_starts_without_the_mesh_libraries():
    code = "import sys, riem_planner.planner; print({'trimesh', 'collada'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
