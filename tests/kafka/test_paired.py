import json

import numpy as np
from pytest import approx

from tests.support.pairs import equal_models, exact_stderr
from tests.support.topics import produce, wait_for


def test_a_shadow_is_compared_in_pairs_live_and_then_with_any_champion(site):
    scores, labels = equal_models(np.random.default_rng(0), 500, correlation=0.99)
    events = [{"p": p, "label": label} for p, label in zip(scores.tolist(), labels.tolist(), strict=True)]
    produce(site.brokers, site.topic, [json.dumps(event).encode() for event in events])

    def stderrs(rows):
        paired = [row for row in rows if row.get("roc_auc_paired")]
        return {(row["group"]["model"], round(row["roc_auc_difference_stderr"], 9)) for row in paired}

    monitor = site.run(fields=["--score", "old=p[0]", "--score", "new=p[1]"])
    wait_for(lambda: monitor.scrape().total("events", window="all") == 1000)
    ((model, stderr),) = live = stderrs(monitor.results())
    assert (model, stderr) == ("new", approx(exact_stderr(scores, labels), rel=0.02))
    monitor.stop()
    assert stderrs(site.query()) == live
    ((model, turned),) = stderrs(site.query("--from", "1d", "--champion", "model=new"))
    assert (model, turned) == ("old", approx(stderr, rel=0.01))
