import csv
import io
import json
import logging

import numpy as np
import pytest

from streameval.cli import evaluate as command
from streameval.cli.parser import parse
from streameval.events.files import input_file


@pytest.fixture
def evaluate(tmp_path, capfd, caplog):
    """`evaluate(path or text or bytes, *options)` gives the rows of `--format json`, in a fixed order."""
    caplog.set_level(logging.INFO, "streameval")

    def run(file, *options):
        if isinstance(file, str | bytes):
            (tmp_path / "scores").write_bytes(file.encode() if isinstance(file, str) else file)
            file = tmp_path / "scores"
        caplog.clear()
        command.main(parse(["evaluate", str(file), *map(str, options), "--format", "json"], {})[1])
        rows = map(json.loads, capfd.readouterr().out.splitlines())
        return sorted(rows, key=lambda row: str([row["end"], row["group"], row["segment"]]))

    return run


@pytest.fixture
def small_pieces(monkeypatch):
    """A small file then has many pieces."""
    monkeypatch.setattr(input_file, "HEAD_BYTES", 300)
    monkeypatch.setattr(input_file, "PIECE_BYTES", 1100)


@pytest.fixture(scope="session")
def events():
    random = np.random.default_rng(1)
    labels = (random.random(200) < 0.4).astype(int)
    return {
        "timestamp": [f"2024-01-{day:02}T{hour:02}:30:00" for day in (2, 3, 4, 25) for hour in np.arange(50) % 24],
        "model": random.choice(["007", "New York"], 200).tolist(),
        "score": (random.random(200) * 0.7 + 0.3 * labels).round(4).tolist(),
        "label": labels.tolist(),
        "weight": random.choice([0.5, 12.0, 1234.5, 2000.0], 200).tolist(),
    }


@pytest.fixture(scope="session")
def as_csv(events):
    """The events as text. A keyword that names a column gives a function to spell its values."""

    def text(delimiter=",", quoting=csv.QUOTE_MINIMAL, **spellings):
        out = io.StringIO()
        rows = zip(*(map(spellings.get(name, str), column) for name, column in events.items()), strict=True)
        csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows([events, *rows])
        return out.getvalue()

    return text
