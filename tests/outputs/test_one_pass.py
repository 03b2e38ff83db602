"""With every output on, each window of each series is swept once, and each output is what it would be alone."""

import numpy as np
import pytest

from streameval.core.metrics.rows import Reporter
from streameval.errors import Failure
from streameval.outputs import sweeping
from streameval.outputs.prometheus import remote_write
from streameval.units import DAY, MINUTE
from tests.replay.events import MODELS, Events, deliver_batches

STEPS = 6
EVENTS = Events.at(20_000 * DAY + np.random.default_rng(0).integers(0, STEPS * MINUTE, 600))


def write(*options):
    deliver_batches([EVENTS.batch()], "--step", "1m", "--window", "1m", "--window", "3m", *options)


def every_output(directory, stub, name="out.json"):
    files = ["--output", directory / name, "--report", directory / "page", "--save-reference", directory / "ref"]
    return [*files, "--remote-write", stub.url]


@pytest.mark.parametrize(
    ("name", "show"), [("out.txt", "results"), ("out.parquet", "results"), ("out.om", "results"), ("out.csv", "gains")]
)
def test_each_span_is_swept_once(tmp_path, stub, monkeypatch, name, show):
    sweeps, measure = [], Reporter._measure

    def counted(self, batch):
        sweeps.extend(len(subject.histogram) for subject in batch)
        return measure(self, batch)

    monkeypatch.setattr(Reporter, "_measure", counted)
    write(*every_output(tmp_path, stub, name), "--show", show, "--jobs", "1")
    spans = 2 * STEPS  # Two windows a step, but those of the first hold the same; and `all`, for the page.
    assert np.count_nonzero(sweeps) == len(MODELS) * spans
    assert stub.requests


@pytest.mark.parametrize("jobs", [1, 2])
def test_outputs_are_the_same_together_and_alone(tmp_path, stub, monkeypatch, jobs):
    def written():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}, [body for _, body in stub.requests]

    write("--remote-write", stub.url)
    write("--output", tmp_path / "out.json", "--report", tmp_path / "page", "--save-reference", tmp_path / "ref")
    alone = written()
    stub.requests.clear()
    monkeypatch.setattr(sweeping, "_ALONE_S", -1)
    write(*every_output(tmp_path, stub), "--jobs", jobs)
    assert written() == alone


@pytest.mark.parametrize("request_samples", [100, 1_000_000], ids=["during the pass", "after it"])
def test_a_refused_request_leaves_no_file(tmp_path, stub, monkeypatch, request_samples):
    monkeypatch.setattr(remote_write, "BATCH_SAMPLES", request_samples)
    stub.answers = [(400, "")]
    with pytest.raises(Failure, match="answered 400"):
        write(*every_output(tmp_path, stub))
    assert not list(tmp_path.iterdir())
