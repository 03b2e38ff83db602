"""What every benchmark shares: measuring a child process, and reporting medians with their spread."""

import argparse
import contextlib
import functools
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

STREAMEVAL = str(Path(sys.executable).with_name("streameval"))

# Linux starts a child's peak memory at its parent's, so commands are timed from this small parent.
_TIMER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024], file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Failed(SystemExit):
    """A run gave a wrong answer or none, so the benchmark has nothing to report."""


@dataclass(frozen=True)
class Timed:
    wall_s: float
    cpu_s: float
    peak_mib: float
    stdout: bytes


def time_command(command, **options):
    """Run a command to its end. `options` are those of `subprocess.run`."""
    command = [str(word) for word in command]
    with tempfile.NamedTemporaryFile() as report:
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _TIMER, report.name, *command],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )
        if done.returncode:
            said = (done.stderr or b"")[-3000:].decode(errors="replace")
            raise Failed(f"{' '.join(command)} exited with {done.returncode}:\n{said}")
        return Timed(*json.load(report), done.stdout)


def children_of(pid):
    return [int(word) for word in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()]


def proc_files(pids, file):
    for pid in pids:
        with contextlib.suppress(OSError):  # it has just ended
            yield Path(f"/proc/{pid}/{file}").read_text()


def cpu_s_in(stat_files):
    stats = (text.rpartition(")")[2].split() for text in stat_files)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


class Child(subprocess.Popen):
    """A process to measure while it runs. Leaving its `with` block kills it."""

    def __init__(self, command, **options):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._children, self._listed_s = [], 0
        super().__init__([str(word) for word in command], **{"stderr": self._log, **options})

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)
        self._log.close()

    def _family(self, file):
        """The text of this /proc file for the process and each of its children."""
        if time.monotonic() - self._listed_s > 1:
            self._children, self._listed_s = children_of(self.pid), time.monotonic()
        return proc_files((self.pid, *self._children), file)

    def cpu_s(self):
        """User and system time so far, of all threads and children."""
        return cpu_s_in(self._family("stat"))

    def peak_mib(self):
        """The most resident memory so far, of each process added up."""
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", "".join(self._family("status"))))) / 1024

    def failure(self, what):
        """An error to raise, with the end of what the process wrote to stderr."""
        self._log.seek(0)
        return Failed(f"{what}\n{self._log.read()[-3000:].decode(errors='replace')}")


def new_parser(module, description, names=None):
    """Options for the benchmark in `module`: `--runs`, and `--only` if it has cases to choose from."""
    parser = argparse.ArgumentParser(
        prog="python -m " + module.replace(".", " "),
        description=description,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--runs", type=int, default=3, help="runs of each case, interleaved")
    if names:
        parser.add_argument("--only", nargs="+", choices=names, default=list(names), help="cases to run")
    return parser


def add_against(parser):
    parser.add_argument("--against", metavar="REVISION", help="also run the streameval of this git revision")


def with_revision(cases, revision, names=None):
    """Each of {name: function}, or of those in `names`, followed by itself with the commands of a git revision."""
    found = {}
    for name, case in cases.items():
        found[name] = case
        if revision and (names is None or name in names):
            found[f"{name} at {revision}"] = at_revision(revision, case)
    return found


def at_revision(revision, function):
    """`function`, with the processes that it starts running that revision's code on today's dependencies."""
    return functools.partial(_call_with_path, _source_of(revision).name, function)


def _call_with_path(directory, function, *arguments):
    with mock.patch.dict(os.environ, PYTHONPATH=directory):
        return function(*arguments)


@functools.cache
def _source_of(revision):
    directory = tempfile.TemporaryDirectory()
    archive = time_command(["git", "archive", revision, "streameval"], cwd=Path(__file__).parents[1])
    time_command(["tar", "-x", "-C", directory.name], input=archive.stdout)
    time_command([sys.executable, "-m", "compileall", "-q", directory.name])
    return directory


def interleave(cases, runs):
    """Call each function of {name: function} in turn, `runs` times over, so that drift hits all alike."""
    results = {name: [] for name in cases}
    for run in range(runs):
        for name, case in cases.items():
            results[name].append(case())
            progress(f"run {run + 1}/{runs}, {name}: {str(results[name][-1])[:200]}")
    return results


def progress(message):
    print(message, file=sys.stderr, flush=True)


def spread(values, spec=",.0f"):
    """The median, then the least and greatest: "12 (11–14)"."""
    values = list(values)
    extremes = f" ({min(values):{spec}}–{max(values):{spec}})" if len(values) > 1 else ""
    return f"{statistics.median(values):{spec}}{extremes}"


def print_table(header, rows):
    """A Markdown table, with the first column to the left and the rest to the right."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *rest in lines:
        print(
            "|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=False)]), "|", flush=True
        )


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory_gib:.0f} GiB, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at start"
    )
