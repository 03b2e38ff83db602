import json

import numpy as np

from tests.support.classes import CLASSES, NAMES, assert_as_scikit_learn, sample
from tests.support.topics import produce, wait_for

FIELDS = ["--classes", CLASSES, "--score", "old=p", "--score", "new=q"]


def test_two_models_of_five_classes_on_a_topic(site):
    labels, scores = sample(400)
    by_model = {"old": scores, "new": scores[::-1]}
    events = (
        {"label": NAMES[label], "p": p, "q": dict(zip(NAMES, q, strict=True))}
        for label, p, q in zip(labels, *(each.tolist() for each in by_model.values()), strict=True)
    )
    produce(site.brokers, site.topic, [*(json.dumps(event).encode() for event in events), b'{"p": [1], "label": 0}'])

    def agree(rows):
        for model, theirs in by_model.items():
            own = [row for row in rows if row["window"] == "all" and row["group"] == {"model": model}]
            assert_as_scikit_learn(own, labels, theirs)
        return True

    monitor = site.run(fields=FIELDS)
    wait_for(lambda: monitor.scrape().total("events_read_total") == 401 and agree(monitor.results()))
    scrape = monitor.scrape()
    assert scrape.total("rejected_records_total") == 1
    cell = {"model": "old", "window": "all", "class": NAMES[0], "predicted": NAMES[1]}
    assert scrape.total("confusion_matrix", **cell) == np.sum((labels == 0) & (scores.argmax(axis=1) == 1))
    page = json.loads(monitor.get("/api/page")[1])
    assert {series["target"] for series in page["series"] if series["model_name"] == "new"} == {None, *NAMES}
    monitor.stop()
    assert agree(site.query())
