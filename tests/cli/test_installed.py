"""The package as a user gets it: installed outside the checkout, here with the oldest libraries that it allows."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.replica import Replica, environment, streameval
from tests.support.topics import wait_for

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [listed for name, listed in PROJECT["optional-dependencies"].items() if name not in ("all", "test", "lint")]
# Quick tests that between them use the library of every extra.
TESTS_OF_EXTRAS = [
    "tests/api/test_validation.py::test_k_fold_is_all_correct_over_all_samples",
    "tests/files/test_by_id.py::test_known_files",
    "tests/join/test_shard.py::test_a_prediction_is_unlabelled_at_once_and_then_moves",
    "tests/kafka/test_cloud_logins.py::test_the_region_comes_from_the_brokers_name",
    "tests/schemas/test_registry.py::test_each_format_reads_as_plain_json_does",
    "tests/schemas/test_other_registries.py::test_the_files_that_a_registry_takes_as_given_need_no_reference",
]


def oldest(requirements):
    assert all(">=" in each for each in requirements), "each needs a lower bound"
    return [each.replace(">=", "==") for each in requirements]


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
    wanted = [*directory.glob("*.whl"), *oldest(PROJECT["dependencies"])]
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *wanted)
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


def test_the_extras_work_with_their_oldest_libraries(tmp_path, monkeypatch):
    """Only those are installed that this environment has in another version."""
    pins = oldest([each for listed in EXTRAS for each in listed])
    if others := [pin for pin in pins if not pin.endswith(f"=={version(re.match(r'[\w-]+', pin)[0])}")]:
        run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", tmp_path, *others)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert " passed" in run(sys.executable, "-m", "pytest", "-q", "-x", *TESTS_OF_EXTRAS, cwd=ROOT)


def test_help_needs_no_heavy_import():
    probe = "import sys, streameval.cli; print(sorted({'numpy', 'confluent_kafka', 'rich'} & set(sys.modules)))"
    assert run(sys.executable, "-c", probe) == "[]\n"
    assert "evaluate" in streameval("--help").stdout
    assert "did you mean replay" in streameval("reply", status=2).stderr
