import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streameval.core.windows.delta import Delta
from streameval.errors import Failure, UsageError
from streameval.offline import panes as panes_module
from streameval.offline.results import deliver, prepare
from streameval.units import DAY, HOUR, SECOND, format_instant
from tests.replay.events import MODELS, Events, bounds, config_of, deliver_batches

START = 20_000 * DAY


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "out.json"

    def run(batches, *options):
        deliver_batches(batches, *options, "--output", path)
        return [json.loads(line) for line in path.read_text().splitlines()]

    return run


@settings(max_examples=25)
@given(
    step_s=st.integers(5, 40),
    lengths_s=st.sets(st.integers(1, 90), min_size=1, max_size=2),
    from_s=st.none() | st.integers(-20, 50),
    to_s=st.none() | st.integers(51, 140),
    weighted=st.booleans(),
)
def test_any_step_and_windows_give_exactly_the_windows_that_hold_events(
    results, step_s, lengths_s, from_s, to_s, weighted
):
    # Whole seconds put many events exactly on a bound.
    events = Events.at(START + SECOND * np.random.default_rng(step_s).integers(0, 120, 150))
    options = ["--step", f"{step_s}s", *(word for length in lengths_s for word in ("--window", f"{length}s"))]
    for name, offset_s in (("--from", from_s), ("--to", to_s)):
        options += [] if offset_s is None else [name, format_instant(START + offset_s * SECOND)]
    batch = events.batch(weighted=weighted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(panes_module, "_MOST_WAITING_CELLS", 0)
        rows = results([batch.take(slice(n, None, 3)) for n in range(3)], *options)

    step = step_s * SECOND
    first = START + SECOND * (-1 if from_s is None else from_s)
    last = events.times_ms.max() + step if to_s is None else START + to_s * SECOND
    ends = range(first - first % step + step, last + 1, step)
    windows = {(model, end - length * SECOND, end) for model in MODELS for end in ends for length in lengths_s}
    found = [(row["group"]["model"], *bounds(row)) for row in rows]
    assert sorted(found) == sorted(window for window in windows if events.rows(*window).any())
    assert [end for *_, end in found] == sorted(end for *_, end in found)
    for row in rows:
        events.check(row, *bounds(row), weighted=weighted)


def test_without_a_step_there_is_only_all_within_the_range(results):
    events = Events.at(START + SECOND * np.arange(200))
    start, end = START + 50 * SECOND, START + 150 * SECOND
    rows = results([events.batch()], "--from", format_instant(start), "--to", format_instant(end), "--window", "5m")
    assert [(row["window"], row["start"], row["end"]) for row in rows] == [("all", None, None)] * 2
    for row in rows:
        events.check(row, start, end)


def test_all_with_a_step_is_a_running_total_that_states_its_start(results):
    events = Events.at(START + SECOND * np.arange(200))
    start = START + 70 * SECOND
    rows = results([events.batch()], "--step", "1m", "--window", "all", "--from", format_instant(start))
    assert sorted(set(map(bounds, rows))) == [(start, START + minutes * 60_000) for minutes in (2, 3, 4)]
    for row in rows:
        events.check(row, *bounds(row))


@pytest.mark.parametrize("window", ["1s", "all"])
def test_stray_times_make_no_empty_steps(results, window):
    events = Events.at([-5, 0, START, START + 1500])
    rows = results([events.batch()], "--step", "1s", "--window", window)
    assert sorted({bounds(row)[1] for row in rows}) == [0, SECOND, START + SECOND, START + 2 * SECOND]


def test_drift_for_prometheus_does_not_wait_for_the_delay():
    config = config_of("--step", "1h", "--window", "1h", "--delay", "90m", "--reference", "2h", "--output", "x.om")
    events = Events.at(START + np.random.default_rng(0).integers(0, 6 * HOUR, 300))
    with prepare(config.period, config.outputs) as panes:
        builder = panes.steps.builder()
        builder.add(events.batch())
        panes.apply(builder.flush())
        (view,) = [views[0] for views in panes.views() if views[0].span == (START + HOUR, START + 2 * HOUR)]
    for series, cells in view.recent.items():
        assert cells.events == events.rows(series.model[0][1], START + 2.5 * HOUR, START + 3.5 * HOUR).sum()


def test_rejects_are_judged_against_all_records_read(tmp_path, caplog):
    def run(rejected):
        config = config_of("--to", format_instant(START + 5), "--output", tmp_path / f"{rejected}.csv")
        with prepare(config.period, config.outputs) as panes:
            builder = panes.steps.builder()
            builder.add(Events.at(START + np.arange(95)).batch())
            panes.apply(builder.flush())
            panes.apply(Delta([], {}, {"missing_score": rejected}))
            deliver(panes, config.outputs)

    run(5)
    assert caplog.messages == ["rejected 5 as missing_score: the score is missing; name its field with --score"]
    with pytest.raises(Failure, match=r"(?s)6 of 101 records .* --max-rejected 5%.*missing_score.*--score"):
        run(6)
    assert [path.name for path in tmp_path.iterdir()] == ["5.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--from 1d --to 2d", "--from must be earlier"),
        ("--format openmetrics", "add a step"),
        ("--step 1m --format openmetrics --show gains", "--show gains needs"),
        ("--step 1m --format openmetrics --extra-label model=x", "already have that label"),
        ("--step 1m --format openmetrics --extra-label __name__=x", "letters, digits"),
        ("--step 1m --remote-write localhost:9090", "takes a URL"),
        ("--output same --report same", "another output"),
        ("--champion version=2", "not a --by field"),
    ],
)
def test_mistakes_show_before_any_input_is_read(options, message):
    with pytest.raises(UsageError, match=message):
        prepare((config := config_of(*options.split())).period, config.outputs)


def test_a_backfill_under_a_delay_shows_a_new_models_drift_at_once_as_the_monitor_does(tmp_path):
    events, holdout, path = Events.at(np.full(40, START + 5 * HOUR)), tmp_path / "holdout", tmp_path / "past.om"
    deliver_batches([events.batch()], "--save-reference", holdout, "--output", tmp_path / "holdout.json")
    options = ["--step", "1h", "--window", "1h", "--delay", "3h", "--reference", holdout, "--output", path]
    deliver_batches([events.batch()], *options)
    samples = [line.split() for line in path.read_text().splitlines() if line.startswith("streameval_drift_events")]
    seen = [(float(count), float(at_s) * 1000) for _, count, at_s in samples if float(count)]
    assert sum(count for count, _ in seen) == 40 and {at_ms for _, at_ms in seen} == {START + 6 * HOUR}
