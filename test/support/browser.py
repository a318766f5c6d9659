"""Opening a page in headless Chromium."""

import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from bootstrap.browser import NAMES, find_browser

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --enable-logging=stderr "
    "--window-size=1280,1000"
)


def open_page(text, script="return null"):
    """What `script`, a function's body, returns once the page has loaded; and the console's lines.

    The page is alone in its folder, and no host name resolves.
    """
    browser = find_browser()
    assert browser, f"none of {', '.join(NAMES)} is on the PATH. Install one, or use ./run test."
    probe = (
        "<script>addEventListener('load', () => document.documentElement.dataset.answer = "
        f"JSON.stringify((() => {{ {script} }})()))</script>"
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "page.html")
        page.write_text(text + probe, encoding="utf-8")
        flags = [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += [f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
        done = subprocess.run(
            [browser, *flags, "--dump-dom", page.as_uri()],
            capture_output=True,
            text=True,
            timeout=120,
            env={name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"},
        )
    answer = re.search(r'data-answer="(.*?)"', done.stdout)
    assert answer, done.stderr
    console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
    return json.loads(html.unescape(answer[1])), console
