"""Writes one scene as mesh files of every format. A scene is a list of parts."""

import base64
import io
import json
import struct
import zipfile
from typing import NamedTuple

import numpy as np


class Part(NamedTuple):
    """Polygons, which a file with nodes places by nested 4 × 4 matrices, the outermost first."""

    vertices: np.ndarray
    polygons: list
    nodes: tuple = ()

    @property
    def triangles(self):
        """Fans, which are right for convex polygons only."""
        return [[p[0], p[i], p[i + 1]] for p in self.polygons for i in range(1, len(p) - 1)]

    def baked(self):
        """For a file with no nodes."""
        matrix = np.linalg.multi_dot([np.eye(4), np.eye(4), *self.nodes])
        step = -1 if np.linalg.det(matrix) < 0 else 1
        vertices = self.vertices @ matrix[:3, :3].T + matrix[:3, 3]
        return Part(vertices, [polygon[::step] for polygon in self.polygons])


def prism(outline, low, high, nodes=()):
    """An anticlockwise outline, drawn out along z."""
    n = len(outline)
    vertices = np.array([(x, y, z) for z in (low, high) for x, y in outline], float)
    sides = [[i, (i + 1) % n, n + (i + 1) % n, n + i] for i in range(n)]
    return Part(vertices, [[*range(n)][::-1], [*range(n, 2 * n)], *sides], nodes)


def block(low, high, nodes=()):
    (a, b, c), (x, y, z) = low, high
    return prism([(a, b), (x, b), (x, y), (a, y)], c, z, nodes)


def words(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def _merged(parts):
    vertices, polygons = [], []
    for part in map(Part.baked, parts):
        polygons += [[len(vertices) + index for index in polygon] for polygon in part.polygons]
        vertices += part.vertices.tolist()
    return Part(np.array(vertices), polygons)


def binary_stl(parts):
    whole = _merged(parts)
    facets = [struct.pack("<12fH", 0, 0, 0, *whole.vertices[t].flat, 0) for t in whole.triangles]
    return b"solid".ljust(80) + struct.pack("<I", len(facets)) + b"".join(facets)


def text_stl(parts):
    lines = []
    for part in map(Part.baked, parts):
        lines.append("solid vertex_normal")
        for triangle in part.triangles:
            corners = [f"  vertex {words(corner)}" for corner in part.vertices[triangle]]
            lines += ["facet normal 0 0 0", "outer loop", *corners, "endloop", "endfacet"]
        lines.append("endsolid vertex_normal")
    return "\n".join([*lines, ""]).encode()


def obj(parts, relative=False):
    """Each part has its own material, whose file is missing."""
    lines, count = [], 0
    for number, part in enumerate(map(Part.baked, parts)):
        lines += [f"v {words(vertex)}" for vertex in part.vertices]
        lines += ["mtllib absent.mtl", f"o part{number}", f"usemtl paint{number}", "vn 0 0 1"]
        first = -len(part.vertices) if relative else count + 1
        lines += ["f " + " ".join(f"{first + i}//1" for i in p) for p in part.polygons]
        count += len(part.vertices)
    return "\n".join([*lines, ""]).encode()


def _rows(whole):
    rows = [*map(words, whole.vertices), *(words([len(p), *p]) for p in whole.polygons)]
    return "\n".join([*rows, ""]).encode()


def off(parts):
    whole = _merged(parts)
    return f"OFF\n{len(whole.vertices)} {len(whole.polygons)} 0\n".encode() + _rows(whole)


def ply(parts, form="ascii"):
    whole = _merged(parts)
    header = (
        f"ply\nformat {form} 1.0\nelement vertex {len(whole.vertices)}\nproperty double x\n"
        f"property double y\nproperty double z\nelement face {len(whole.polygons)}\n"
        "property list uchar int vertex_indices\nend_header\n"
    ).encode()
    if form == "ascii":
        return header + _rows(whole)
    order = "<" if "little" in form else ">"
    faces = [struct.pack(f"{order}B{len(p)}i", len(p), *p) for p in whole.polygons]
    return header + whole.vertices.astype(order + "f8").tobytes() + b"".join(faces)


def _dae_primitive(tag, polygons, number):
    if tag == "tristrips":  # a convex polygon, zigzagging from its first corner
        order = [[0, *np.column_stack([p[1:], p[:0:-1]]).flat] for p in polygons]
        polygons = [[p[0], *o[1 : len(p)]] for p, o in zip(polygons, order, strict=True)]
    lists = "".join(f"<p>{words(polygon)}</p>" for polygon in polygons)
    if tag in ("triangles", "polylist"):
        lists = f"<p>{words(np.concatenate(polygons))}</p>"
    if tag == "polylist":
        lists = f"<vcount>{words([*map(len, polygons)])}</vcount>{lists}"
    return (
        f'<{tag} count="{len(polygons)}" material="paint">'
        f'<input semantic="VERTEX" source="#v{number}" offset="0"/>{lists}</{tag}>'
    )


def dae(parts, tag="polylist", unit=1.0, up="Z_UP", instanced=False):
    """Each part has two lists of faces, and a material that is missing."""
    geometries, library, nodes = "", "", ""
    for n, part in enumerate(parts):
        polygons = part.triangles if tag == "triangles" else part.polygons
        faces = _dae_primitive(tag, polygons[:2], n) + _dae_primitive(tag, polygons[2:], n)
        axes = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
        geometries += (
            f'<geometry id="g{n}"><mesh><source id="s{n}">'
            f'<float_array id="a{n}" count="{part.vertices.size}">{words(part.vertices / unit)}'
            f'</float_array><technique_common><accessor source="#a{n}" '
            f'count="{len(part.vertices)}" stride="3">{axes}</accessor></technique_common></source>'
            f'<vertices id="v{n}"><input semantic="POSITION" source="#s{n}"/></vertices>'
            f"{faces}</mesh></geometry>\n"
        )
        node = (
            f'<node id="n{n}"><instance_geometry url="#g{n}"><bind_material><technique_common>'
            '<instance_material symbol="paint" target="#absent"/></technique_common>'
            "</bind_material></instance_geometry></node>\n"
        )
        if instanced:
            library, node = library + node, f'<node><instance_node url="#n{n}"/></node>'
        for matrix in part.nodes[::-1]:
            matrix = matrix.copy()
            matrix[:3, 3] /= unit
            node = f"<node><matrix>{words(matrix)}</matrix>{node}</node>"
        nodes += node
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        '<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">\n'
        f'<asset><unit meter="{unit}"/><up_axis>{up}</up_axis></asset>\n'
        f"<library_geometries>{geometries}</library_geometries>"
        f"<library_nodes>{library}</library_nodes>"
        f'<library_visual_scenes><visual_scene id="all">{nodes}</visual_scene>'
        '</library_visual_scenes><scene><instance_visual_scene url="#all"/></scene></COLLADA>\n'
    ).encode()


def gltf_tree(parts):
    """The JSON and the buffer. All nodes have one name, and a camera."""
    tree = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": []}]}
    tree |= {key: [] for key in ("nodes", "meshes", "accessors", "bufferViews")}
    tree["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}]
    tree["cameras"][0]["perspective"]["aspectRatio"] = 1
    buffer = b""
    for number, part in enumerate(parts):
        indices = np.ravel(part.triangles).astype("<u4")
        for array, code, kind in (
            (part.vertices.astype("<f4"), 5126, "VEC3"),
            (indices, 5125, "SCALAR"),
        ):
            accessor = {"componentType": code, "count": len(array), "type": kind}
            tree["accessors"].append({"bufferView": len(tree["bufferViews"]), **accessor})
            view = {"buffer": 0, "byteOffset": len(buffer), "byteLength": array.nbytes}
            tree["bufferViews"].append(view)
            buffer += array.tobytes()
        primitive = {"attributes": {"POSITION": 2 * number}, "indices": 2 * number + 1}
        tree["meshes"].append({"primitives": [primitive]})
        tree["nodes"].append({"name": "part", "mesh": number, "camera": 0})
        for matrix in part.nodes[::-1]:
            below = {"children": [len(tree["nodes"]) - 1], "matrix": matrix.T.ravel().tolist()}
            tree["nodes"].append({"name": "part", "camera": 0, **below})
        tree["scenes"][0]["nodes"].append(len(tree["nodes"]) - 1)
    tree["buffers"] = [{"byteLength": len(buffer)}]
    return tree, buffer


def gltf(parts, uri=None):
    """The buffer is inside, unless it has a URI."""
    tree, buffer = gltf_tree(parts)
    inside = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    tree["buffers"][0]["uri"] = uri or inside
    return json.dumps(tree).encode()


def glb(parts, change=lambda tree: None):
    tree, buffer = gltf_tree(parts)
    change(tree)
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(buffer), b"BIN") + buffer
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def three_mf(parts, change=lambda text: text):
    """In millimetres."""
    objects, items = [], ""
    for part in parts:
        corners = (1e3 * part.vertices).tolist()
        vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in corners)
        faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in part.triangles)
        objects.append(
            f"<mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles></mesh>"
        )
        for matrix in part.nodes[::-1]:
            rows = words([*matrix[:3, :3].T, 1e3 * matrix[:3, 3]])
            use = f'<component objectid="{len(objects)}" transform="{rows}"/>'
            objects.append(f"<components>{use}</components>")
        items += f'<item objectid="{len(objects)}"/>'
    listed = "".join(f'<object id="{n}">{text}</object>' for n, text in enumerate(objects, 1))
    model = (
        '<model unit="millimeter" '
        'xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">'
        f"<resources>{listed}</resources><build>{items}</build></model>"
    )
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("3D/3dmodel.model", change(model))
    return stream.getvalue()
