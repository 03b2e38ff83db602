from streameval import planning
from streameval.config import Config
from streameval.core.series import MISSING, Series
from streameval.outputs import hints
from tests.support.replica import streameval

GROUP = (("model", "fraud"),)


def found(**options):
    config = Config.of(options)
    series = [Series(GROUP), Series(GROUP, "country", "de"), Series(GROUP, "contry", MISSING)]
    return list(hints.unmatched(config, planning.plan(config), series))


def test_options_that_match_are_not_mentioned():
    assert found(champion=["model=fraud"], threshold=["0.1", "model=fraud:0.9"], segment=["country"]) == []


def test_each_typo_is_named():
    assert found(champion=["model=frod"]) == ["--champion model=frod matches no group; there are: model=fraud"]
    assert found(threshold=["model=frod:0.9"]) == ["--threshold model=frod matches no group; there are: model=fraud"]
    assert found(segment=["contry"]) == ["no event so far has the --segment field contry"]
    assert found(by=["model", "verison"]) == ["no event so far has the --by field verison"]


def test_evaluate_names_unknown_labels_and_the_option_for_a_page(tmp_path):
    assert "seen: 'poor'" in streameval("evaluate", "-", stdin=b'{"score": 1, "label": "Poor"}', status=1).stderr
    assert "--report" in streameval("evaluate", "-", "--output", tmp_path / "r.html", stdin=b"", status=2).stderr
