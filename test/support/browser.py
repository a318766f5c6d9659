"""Opening pages in headless Chromium."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from bootstrap.browser import NAMES, find_browser

FLAGS = [
    "--use-angle=swiftshader",  # WebGL with no graphics card
    "--enable-unsafe-swiftshader",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_DRIVER_NOTES = ("GL Driver Message", "THREE.", "deprecated")
"""Warnings of the software renderer and of viser's own libraries. Errors always count."""


@contextmanager
def visit(address, width=900, height=600, scale=1):
    """Yields Playwright's page at an address, and a list of complaints that grows.

    Those are the console's errors and warnings, and each request that leaves the address.
    No host name resolves. Animations begin paused, since WebGL in software is slow.
    """
    browser = find_browser()
    assert browser, f"none of {', '.join(NAMES)} is on the PATH. Install one, or use ./run test."
    variables = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    complaints = []

    def on_message(message):
        is_note = any(note in message.text for note in _DRIVER_NOTES)
        if message.type == "error" or (message.type == "warning" and not is_note):
            complaints.append(message.text)

    def on_request(request):
        if not request.url.startswith((address, "data:", "blob:")):
            complaints.append(f"a request for {request.url}")

    with sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=browser, args=FLAGS, env=variables)
        page = chromium.new_page(
            viewport={"width": width, "height": height},
            device_scale_factor=scale,
            reduced_motion="reduce",
            offline=address.startswith("file:"),
        )
        page.set_default_timeout(120_000)
        page.on("console", on_message)
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", on_request)
        page.goto(address)
        yield page, complaints
        chromium.close()


@contextmanager
def visit_text(text, **window):
    """The same for a page's text. The page is alone in its folder, and the network is off."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "page.html")
        path.write_text(text, encoding="utf-8")
        with visit(path.as_uri(), **window) as visited:
            yield visited


def open_page(text, script="return null"):
    """What `script`, a function's body, returns once the page has loaded; and the complaints."""
    with visit_text(text, width=1280, height=1000) as (page, complaints):
        return page.evaluate(f"() => {{ {script} }}"), complaints


def wait_for_node(view, name):
    """Wait until viser's client, in a page or a frame, has drawn a node."""
    view.wait_for_function(
        """(name) => window.__viserMutable?.nodeRefFromName[name]
            && !__viserMutable.messageQueue.length
            && __viserTestpoints.rendererInfo.render.triangles > 0""",
        arg=name,
        polling=100,
    )
    view.evaluate(
        """async () => { for (let i = 0; i < 2; i++) {
            __viserMutable.requestRender(); await new Promise(requestAnimationFrame); } }"""
    )


def on_screen(view, point):
    """The pixel of viser's canvas at which a point of the root frame is."""
    return view.evaluate(
        """(point) => {
            const { camera, canvas, nodeRefFromName } = __viserMutable;
            const place = nodeRefFromName[""].localToWorld(camera.position.clone().set(...point));
            const { x, y } = place.project(camera);
            return [((1 + x) * canvas.clientWidth) / 2, ((1 - y) * canvas.clientHeight) / 2];
        }""",
        list(map(float, point)),
    )


def colour_at(view, point):
    """Red, green and blue from 0 to 255, as viser has drawn them at a point of the root frame."""
    return view.evaluate(
        """([x, y]) => {
            const { canvas } = __viserMutable, pen = new OffscreenCanvas(1, 1).getContext("2d");
            const scale = canvas.width / canvas.clientWidth;
            pen.drawImage(canvas, x * scale, y * scale, 1, 1, 0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
        }""",
        on_screen(view, point),
    )
