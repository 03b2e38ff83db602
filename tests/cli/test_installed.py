"""The package as a user gets it: installed outside the checkout, with no extras."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.replica import Replica, environment, streameval
from tests.support.topics import wait_for

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment(), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", directory / "venv")
    python = directory / "venv" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *directory.glob("*.whl"))
    yield python.with_name("streameval")
    shutil.rmtree(directory)


@pytest.mark.xdist_group("installed")
def test_the_demo_runs_from_a_wheel_and_its_challenger_degrades(installed):
    def degraded():
        scrape, where = demo.scrape(), {"window": "15s", "value": "br"}
        aucs = [scrape.value("segment_roc_auc", model=model, **where) or 0 for model in ("challenger", "champion")]
        return 0 < aucs[0] < aucs[1] - 0.08

    with Replica("demo", command=[installed]) as demo:
        wait_for(degraded, timeout=90, interval=1)
        assert demo.scrape().value("roc_auc_paired", model="challenger", window="all") == 1
        assert demo.get("/")[0] == 200
        demo.stop()
        assert "country=br" in demo.log and "\x1b" not in demo.log


@pytest.mark.xdist_group("installed")
def test_a_missing_extra_is_named(installed, tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    done = subprocess.run([installed, "evaluate", "a.parquet"], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and "'files' extra" in done.stderr


def test_help_needs_no_heavy_import():
    probe = "import sys, streameval.cli; print(sorted({'numpy', 'confluent_kafka', 'rich'} & set(sys.modules)))"
    assert run(sys.executable, "-c", probe) == "[]\n"
    assert "evaluate" in streameval("--help").stdout
    assert "did you mean replay" in streameval("reply", status=2).stderr
