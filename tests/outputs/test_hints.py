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


def test_evaluate_points_out_a_ranking_that_is_clearly_upside_down():
    def card(labels):
        rows = "".join(f"{score},{label}\n" for score, label in enumerate(labels))
        return streameval("evaluate", "-", stdin=f"score,label\n{rows}".encode()).stdout

    assert "Positives score lower" in card([1, 1, 1, 0] * 10 + [0] * 40)
    assert "Positives score lower" not in card([1, 0] * 40)


def test_evaluate_says_what_it_wrote(tmp_path):
    output = tmp_path / "results.json"
    said = streameval("evaluate", "-", "--output", output, stdin=b'{"score": 1, "label": 1}').stderr
    assert f"wrote {output.stat().st_size:,} bytes to {output}" in said
