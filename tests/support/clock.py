"""A wall clock that a test can move, for a command and its child processes. The monotonic clock stays true."""

import os
from pathlib import Path

_SITECUSTOMIZE = """\
import pathlib, time

_true_ns, _offset = time.time_ns, pathlib.Path(__file__).with_name("offset_ms")
time.time_ns = lambda: _true_ns() + int(_offset.read_text()) * 1_000_000
time.time = lambda: time.time_ns() / 1e9
"""


class MovableClock:
    """Start a command with `env=clock.environment`. Records that librdkafka stamps itself keep the true time."""

    def __init__(self, directory, also=""):
        """`also` is more code to run at start-up, since Python loads only one `sitecustomize`."""
        self._directory = Path(directory) / "clock"
        self._directory.mkdir(parents=True)
        (self._directory / "sitecustomize.py").write_text(_SITECUSTOMIZE + also)
        paths = filter(None, [str(self._directory), os.environ.get("PYTHONPATH")])
        self.environment = {"PYTHONPATH": os.pathsep.join(paths)}
        self.set(0)

    def set(self, offset_ms):
        """How far the clock is ahead from now on; negative for behind."""
        (new := self._directory / "new").write_text(str(offset_ms))
        new.replace(self._directory / "offset_ms")
