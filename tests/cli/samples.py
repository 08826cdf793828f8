"""What the sweep `mixed` holds, and a dashboard to look at it through."""

import contextlib
import subprocess

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>{{nonce}}</a>"
MIXED_LOSSES = [[9, 8, 7], [6, 5, 4], [3, 0.5, 2], ["nan"] * 3, [8.5, 1, 1], [1.5, "inf", 2.5]]


@contextlib.contextmanager
def dashboard(folder):
    """Serves the folder, and gives its address."""
    command = ["rung", "dashboard", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 130
