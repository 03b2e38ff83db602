"""Which group a challenger is compared with."""

import json

import pytest
from pytest import approx

from tests.support.replica import json_rows, streameval

BY = ["--by", "model", "--by", "version", "--by", "region", "--segment", "device"]
# Model, version, region, pairs of events, and how many of those pairs are in the right order.
GROUPS = [("a", "1", "eu", 4, 1), ("a", "2", "eu", 8, 6), ("a", "2", "us", 16, 8), ("b", "9", "eu", 4, 4)]
EVENTS = "\n".join(
    json.dumps({"model": m, "version": v, "region": r, "device": "x", "label": label, "score": score})
    for m, v, r, pairs, right in [*GROUPS, ("c", "1", "eu", 4, 3), ("c", "9", "asia", 4, 2)]
    for pair in range(pairs)
    for label, score in [(0, 0.5), (1, 0.9 if pair < right else 0.1)]
).encode()


def contests(*champion):
    rows = json_rows("evaluate", "-", *BY, *(f"--champion={field}" for field in champion), stdin=EVENTS)
    found = {}
    for row in rows:
        if "roc_auc_difference" in row:
            name, rival = (f"{g['model']}{g['version']} {g['region']}" for g in (row["group"], row["champion"]))
            found.setdefault(name, []).append((rival, row["roc_auc_difference"]))
    assert all(total == segment for total, segment in found.values())
    return {name: total for name, (total, _) in found.items()}


def test_a_challenger_faces_the_closest_and_then_the_busiest_of_the_champions_groups():
    assert contests("model=a") == {"b9 eu": ("a2 eu", 0.25), "c1 eu": ("a1 eu", 0.5), "c9 asia": ("a2 us", approx(0))}
    assert contests("model=a", "version=1")["b9 eu"] == ("a1 eu", 0.75)


def test_the_table_says_who_is_compared():
    shown = streameval("evaluate", "-", *BY, "--champion", "model=a", stdin=EVENTS).stdout
    assert "vs champion" in shown
    assert "model=b,region=eu,version=9 is compared with model=a,region=eu,version=2" in shown


@pytest.mark.parametrize(
    ("champion", "said"),
    [(["model=A"], "matches no model; there are: model=a"), (["model=a", "model=b"], "several values")],
)
def test_a_champion_that_is_no_group_fails(champion, said, tmp_path):
    options = [*(f"--champion={field}" for field in champion), "--output", tmp_path / "out.json"]
    assert said in streameval("evaluate", "-", *options, stdin=EVENTS, status=2).stderr
    assert not list(tmp_path.iterdir())
