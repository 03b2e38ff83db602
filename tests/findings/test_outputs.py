"""The findings of past steps, as each output shows them."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streameval.cli import evaluate
from streameval.cli.parser import parse
from streameval.errors import UsageError
from streameval.outputs import findings
from streameval.units import HOUR, format_instant
from tests.findings.scripted import Scripted, fault
from tests.findings.test_live import NOON, events


@pytest.fixture
def run(tmp_path, capfd):
    """Six hours, of which the fourth and fifth are bad in one country."""
    hours = [
        events(NOON + n * HOUR, NOON + (n + 1) * HOUR, 3000, in_br=0.65 if n in (3, 4) else None) for n in range(6)
    ]
    parts = [(b.times_ms, b.scores, b.classes, np.take(["br", "de", "us"], b.segments["country"].codes)) for b in hours]
    columns = map(np.concatenate, zip(*parts, strict=True))
    table = pl.DataFrame(dict(zip(["timestamp", "score", "label", "country"], columns, strict=True)))
    table.with_columns(p_0=1 - pl.col("score"), p_1="score").write_parquet(path := tmp_path / "scores.parquet")

    def output(*options):
        evaluate.main(parse(["evaluate", str(path), "--segment", "country", *options], {})[1])
        return capfd.readouterr().out

    return output


def test_every_format_tells_the_same(run):
    (found,) = map(json.loads, run("--step", "1h", "--show", "findings", "--format", "json").splitlines())
    assert (found["kind"], found["segment"]) == ("auc_dropped", {"country": "br"})
    assert [found["since"], found["until"]] == [format_instant(NOON + hours * HOUR) for hours in (3, 5)]
    assert (found["baseline"], found["value"]) == pytest.approx((0.9, 0.65), abs=0.04)
    (line,) = csv.DictReader(io.StringIO(run("--step", "1h", "--show", "findings", "--format", "csv")))
    assert (line["summary"], float(line["observed"])) == (found["summary"], found["value"])
    assert found["summary"] in run("--step", "1h").splitlines()[-1]


def test_a_class_has_findings_and_limits_of_its_own(run):
    options = ["--step", "1h", "--show", "findings", "--format", "json", "--classes", "0,1", "--score", "p_{class}"]
    (found,) = map(json.loads, run(*options).splitlines())
    assert (found["target"], found["segment"]) in [(name, {"country": "br"}) for name in "01"]
    limits = [f"--limit=target={found['target']}:{kind}=off" for kind in ("auc_dropped", "recall_dropped")]
    assert json.loads(run(*options, *limits))["target"] != found["target"]


def test_what_no_step_has_the_events_to_show_is_found_in_the_whole_period(run):
    period = ["--step", "1h", "--to", format_instant(NOON + 3 * HOUR), "--limit=auc_low=0.922"]
    found = json.loads(run(*period, "--show", "findings", "--format", "json"))
    assert (found["kind"], found["window"], found["since"]) == ("auc_low", "all", format_instant(NOON))


def test_findings_need_steps(run):
    with pytest.raises(UsageError, match="--step"):
        run("--show", "findings")


def test_the_gauges_are_those_of_the_json():
    judge = Scripted(fault(where="br", auc=0.5)).run(15).judge
    (found,) = map(findings.as_object, judge.findings)
    families = text_string_to_metric_families(findings.render(judge.findings, judge.usual_aucs).decode())
    gauges = {family.name.removeprefix("streameval_"): family.samples for family in families}
    labels = {"kind": "auc_dropped", "window": found["window"], "model": "fraud", "segment": "country", "value": "br"}
    for name, value in {"": 1, "_value": found["value"], "_baseline": found["baseline"]}.items():
        assert [(each.labels, each.value) for each in gauges[f"finding{name}"]] == [(labels, value)]
    assert format_instant(int(gauges["finding_since_timestamp_seconds"][0].value * 1000)) == found["since"]
    assert [each.value for each in gauges["roc_auc_usual"]] == pytest.approx([0.9, 0.9])
