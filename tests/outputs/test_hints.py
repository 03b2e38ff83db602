import pytest

from streameval import planning
from streameval.config import Config
from streameval.core.windows.series import MISSING, Series
from streameval.outputs import hints
from tests.support.replica import streameval

MODEL = (("model", "fraud"),)


def found(**options):
    config = Config.of(options)
    series = [Series(MODEL), Series(MODEL, "country", "de"), Series(MODEL, "contry", MISSING)]
    return list(hints.unmatched(config.results, planning.plan(config.results), series))


def test_options_that_match_are_not_mentioned():
    assert found(threshold=["0.1", "model=fraud:0.9"], segment=["country"]) == []


def test_each_typo_is_named():
    assert found(champion=["model=frod"]) == ["--champion model=frod matches no model; there are: model=fraud"]
    assert found(threshold=["model=frod:0.9"]) == ["--threshold model=frod matches no model; there are: model=fraud"]
    assert found(segment=["contry"]) == ["no event so far has the --segment field contry"]
    assert found(by=["model", "verison"]) == ["no event so far has the --by field verison"]


def test_series_that_the_reference_lacks_are_named(tmp_path):
    reference = tmp_path / "reference"
    streameval("evaluate", "-", "--segment", "new", "--save-reference", reference, stdin=b"score,new\n0.5,yes\n")
    options = ("--segment", "new", "--reference", reference, "--show", "gains")
    done = streameval("evaluate", "-", *options, stdin=b'{"score": 0.5, "new": true}')
    assert "lacks 1 of 2 series, such as new=true" in done.stderr
    assert "needs labelled events" in done.stdout


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--where", "model=FRAUD"], 0, "that --where matches"),
        (["--reference", "2d"], 0, "without --step"),
        (["--window", "1h"], 0, "--window has no effect"),
        (["--metric", "best_f1"], 0, "--metric has no effect"),
        (["--extra-label", "job=x"], 0, "--extra-label has no effect"),
        (["--show", "gains", "--threshold", "0.2"], 0, "--threshold has no effect"),
        (["--champion", "model=fraud"], 0, "nothing is compared"),
        (["--output", "results.xlsx"], 2, "use .csv"),
    ],
)
def test_evaluate_says_why_a_request_came_to_nothing(options, status, said):
    event = b'{"score": 1, "label": 1, "model": "fraud"}'
    assert said in streameval("evaluate", "-", *options, stdin=event, status=status).stderr


def test_evaluate_names_unknown_labels_and_the_option_for_a_page(tmp_path):
    assert "seen: 'poor'" in streameval("evaluate", "-", stdin=b'{"score": 1, "label": "Poor"}', status=1).stderr
    assert "--report" in streameval("evaluate", "-", "--output", tmp_path / "r.html", stdin=b"", status=2).stderr


def test_evaluate_says_what_it_wrote(tmp_path):
    output = tmp_path / "results.json"
    said = streameval("evaluate", "-", "--output", output, stdin=b'{"score": 1, "label": 1}').stderr
    assert f"wrote {output.stat().st_size:,} bytes to {output}" in said
