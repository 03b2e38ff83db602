"""Prometheus 3, which Debian lacks. `python -m tests.support.prometheus_3` builds it once, and prints its directory."""

import tempfile

from tests.support.cache import cached, run

MODULE, VERSION = "github.com/prometheus/prometheus", "v0.313.2"  # Go's name for 3.13.2.


def _build(directory):
    programs = [f"{MODULE}/cmd/{name}" for name in ("prometheus", "promtool")]
    # Without service discovery, optimisation and debugging symbols it builds in a fraction of the time.
    quick = ["-tags", "remove_all_sd,enable_dns_sd", "-gcflags", "all=-N -l -dwarf=false", "-ldflags", "-s -w"]
    with tempfile.TemporaryDirectory() as module:
        run("go", "mod", "init", "build", cwd=module)
        run("go", "get", *(f"{program}@{VERSION}" for program in programs), cwd=module)
        run("go", "build", *quick, "-o", directory, *programs, cwd=module)


if __name__ == "__main__":
    print(cached("prometheus", VERSION, _build))
