import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval
from streameval.cli import evaluate as command
from streameval.cli.parser import parse
from streameval.errors import Failure, UsageError
from tests.support.classes import CLASSES, NAMES, assert_as_scikit_learn, sample

LABELS, SCORES = sample(300)
OPTIONS = ("--classes", CLASSES, "--score", "p")


def jsonl(**columns):
    return "".join(
        json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*columns.values(), strict=True)
    )


def as_csv(**columns):
    out = io.StringIO()
    csv.writer(out).writerows([columns, *zip(*columns.values(), strict=True)])
    return out.getvalue()


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def named(labels=LABELS):
    return [NAMES[label] for label in labels]


def maps():
    return [dict(zip(NAMES[::-1], row[::-1], strict=True)) for row in SCORES.tolist()]


def ranked():
    pairs = (sorted(row.items(), key=lambda pair: -pair[1]) for row in maps())
    return [[{"label": name.upper(), "score": score} for name, score in row] for row in pairs]


@pytest.fixture
def printed(tmp_path, capfd):
    def run(text, *options):
        (tmp_path / "scores").write_text(text)
        command.main(parse(["evaluate", str(tmp_path / "scores"), *map(str, options)], {})[1])
        return capfd.readouterr().out

    return run


@pytest.mark.parametrize(
    ("write", "scores"),
    [
        (jsonl, SCORES.tolist),
        (jsonl, maps),
        (jsonl, ranked),
        (as_csv, SCORES.tolist),
        (as_csv, maps),  # As pandas writes them, which is not JSON.
        (jsonl, lambda: [f"[{' '.join(map(str, row))}]" for row in SCORES.tolist()]),  # As NumPy prints them.
        (parquet, SCORES.tolist),
        (parquet, lambda: pa.array(SCORES.tolist(), pa.list_(pa.float32(), 5))),
        (parquet, maps),
        (parquet, lambda: pa.array(maps(), pa.map_(pa.string(), pa.float64()))),
        (parquet, ranked),
    ],
)
def test_scores_in_one_field(evaluate, write, scores):
    rows = evaluate(write(label=named(), p=scores()), *OPTIONS)
    assert_as_scikit_learn(rows, LABELS, SCORES)
    assert [(row["group"], row["target"]) for row in rows] == [({}, target) for target in (None, *NAMES)]


@pytest.mark.parametrize("write", [jsonl, as_csv, parquet])
def test_a_field_for_each_class_and_labels_by_index(evaluate, write):
    columns = {f"p_{name}": column for name, column in zip(NAMES, SCORES.T.tolist(), strict=True)}
    rows = evaluate(write(label=LABELS.tolist(), **columns), "--classes", CLASSES, "--score", "p_{class}")
    assert_as_scikit_learn(rows, LABELS, SCORES)


@pytest.mark.parametrize("write", [jsonl, as_csv, parquet])
@pytest.mark.parametrize("as_flags", [False, True])
def test_lists_of_labels(evaluate, write, as_flags):
    flags = (np.random.default_rng(1).random(SCORES.shape) < SCORES + 0.1).astype(int)
    lists = flags.tolist() if as_flags else [named(row.nonzero()[0]) for row in flags]
    assert_as_scikit_learn(evaluate(write(label=lists, p=SCORES.tolist()), *OPTIONS), flags, SCORES)


def test_weights_segments_and_a_threshold_off_the_grid(evaluate, small_pieces):
    weights, is_eu, known = np.arange(300) % 7 + 0.5, np.arange(300) % 2 == 0, np.arange(300) % 5 > 0
    scores = np.where(SCORES < 0.3, SCORES, np.where(SCORES < 0.6, 0.30001, 0.30009))  # Both in one bin.
    labels = [name if is_known else None for name, is_known in zip(named(), known, strict=True)]
    text = jsonl(label=labels, p=scores.tolist(), w=weights.tolist(), eu=is_eu.tolist())
    rows = evaluate(text, *OPTIONS, "--weight", "w", "--segment", "eu", "--threshold", 0.30005)
    for row in (row for row in rows if row["target"] and row["segment"] == {"eu": "true"}):
        number, chosen = NAMES.index(row["target"]), known & is_eu
        flagged, positive = scores[:, number] > 0.30005, number == LABELS
        (at,) = row["thresholds"]
        assert [at["tp"], at["fp"]] == [weights[chosen & flagged & side].sum() for side in (positive, ~positive)]
        assert at["unresolved_events"] == 0

    text = jsonl(label=labels, p=SCORES.tolist(), w=weights.tolist(), eu=is_eu.tolist())
    rows = evaluate(text, *OPTIONS, "--weight", "w", "--segment", "eu")
    for segment, among in ((None, np.ones(300, bool)), ({"eu": "true"}, is_eu), ({"eu": "false"}, ~is_eu)):
        theirs, chosen = [row for row in rows if row["segment"] == segment], among & known
        assert_as_scikit_learn(theirs, LABELS[chosen], SCORES[chosen], weights[chosen], (among & ~known).sum())


def test_each_class_faces_the_champions_same_class(evaluate):
    shadow = [None if n % 3 == 0 else row for n, row in enumerate(SCORES[::-1].tolist())]
    options = "--classes", CLASSES, "--score", "old=p", "--score", "new=q", "--champion", "model=old"
    rows = evaluate(jsonl(label=named(), p=SCORES.tolist(), q=shadow), *options)
    old, new = ([row for row in rows if row["group"] == {"model": name}] for name in ("old", "new"))
    assert_as_scikit_learn(old, LABELS, SCORES)
    assert_as_scikit_learn(new, LABELS[np.arange(300) % 3 > 0], SCORES[::-1][np.arange(300) % 3 > 0])
    for champion, challenger in zip(old[1:], new[1:], strict=True):
        assert challenger["champion"] == {"model": "old"}
        assert challenger["roc_auc_difference"] == pytest.approx(challenger["roc_auc"] - champion["roc_auc"])


@pytest.mark.parametrize("scores", [SCORES.tolist, maps, ranked])
def test_a_shadow_may_score_only_some_events(evaluate, scores):
    text = jsonl(label=named(), p=scores(), shadow=[*scores()[:200], *[None] * 100])
    rows = evaluate(text, *OPTIONS, "--score", "shadow")
    for model, size in (("p", 300), ("shadow", 200)):
        assert_as_scikit_learn([row for row in rows if row["group"]["model"] == model], LABELS[:size], SCORES[:size])


def test_corrections_leave_what_the_last_labels_would(evaluate):
    wrong = named((LABELS + 1) % 5)
    marks = [None] * 300 + [{"replaces": "unlabelled"}] * 300
    marks += [{"replaces": "positive", "replaced_label": label} for label in wrong]
    text = jsonl(label=[None] * 300 + wrong + named(), p=SCORES.tolist() * 3, streameval=marks)
    assert_as_scikit_learn(evaluate(text, *OPTIONS), LABELS, SCORES)


def test_a_class_that_is_absent_is_left_out_of_the_averages(evaluate):
    summary, *rows = evaluate(
        jsonl(label=["a", "b"], p=[[0.6, 0.3, 0.1], [0.7, 0.2, 0.1]]), "--classes=a,b,c", "--score=p"
    )
    assert [row["roc_auc"] for row in rows] == [0, 0, None]
    assert (summary["macro_roc_auc"], summary["macro_f1"]) == (0, pytest.approx(1 / 3))


def test_logits_have_no_log_loss(evaluate):
    summary, *_ = evaluate(jsonl(label=["a", "b"], p=[[0.6, -3], [0.1, 0.2]]), "--classes=a,b", "--score=p")
    assert (summary["multiclass_log_loss"], summary["top1_accuracy"]) == (None, 1)


def test_a_number_that_names_a_class_is_no_index(evaluate):
    summary, *_ = evaluate(jsonl(label=[1, 2, 0], p=[[0.6, 0.4]] * 3), "--classes=1,2", "--score=p", "--max-rejected=1")
    assert summary["confusion_matrix"] == [[1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("label", "scores", "reason"),
    [
        ("a", [0.5, 0.3, 0.2], "missing_class"),
        ("a", [0.5, None], "missing_class"),
        ("a", {"a": 0.5}, "missing_class"),
        ("a", 0.5, "missing_class"),
        ("a", [0.5, "high"], "bad_score"),
        ("a", [[0.5], [0.5]], "bad_score"),
        ("a", None, "missing_score"),
        ("c", [0.5, 0.5], "unknown_label"),
        (["a", "c"], [0.5, 0.5], "unknown_label"),
        ({"a": 1}, [0.5, 0.5], "wrong_type"),
    ],
)
def test_a_bad_event_is_rejected_once(evaluate, label, scores, reason):
    with pytest.raises(Failure, match=rf"1 of 2 records(?s:.*)1 as {reason}"):
        evaluate(jsonl(label=["b", label], p=[[0.1, 0.9], scores]), "--classes", "a,b", "--score", "p")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--classes", "a"], "2 to 100"),
        (["--classes", ",".join(map(str, range(101)))], "2 to 100"),
        (["--classes", "a,A"], "twice"),
        (["--score", "p_{class}"], "name the classes"),
        (["--classes", "a,b", "--positive", "a"], "leave out --positive"),
        (["--classes", "a,b", "--by", "target"], "rename"),
        (["--classes", "a,b", "--threshold", "target=c:0.1"], "not one of --classes"),
    ],
)
def test_mistakes_in_the_options(evaluate, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate("score,label\n1,1\n", *options)


def test_empty_rows_and_a_repeated_header_are_no_events(evaluate):
    text = 'label,p\na,"[0.9,0.1]"\n,\nlabel,p\nb,"[0.2,0.8]"\n'
    assert evaluate(text, "--classes=a,b", "--score=p")[0]["confusion_matrix"] == [[1, 0], [0, 1]]


def test_from_python():
    frame = {"label": named(), "p": SCORES.tolist()}
    summary = streameval.evaluate(frame, classes=NAMES, score="p").table.to_pylist()[0]
    assert (summary["target"], summary["top1_accuracy"]) == (None, pytest.approx(np.mean(SCORES.argmax(1) == LABELS)))


def test_a_gate_looks_at_the_summary_or_at_each_class(evaluate):
    text = jsonl(label=named(), p=SCORES.tolist())
    evaluate(text, *OPTIONS, "--fail-if", "macro_roc_auc<0.5", "--fail-if", "roc_auc<0.5")
    with pytest.raises(Failure, match=r"macro_f1<1: it is 0\.(?s:.*)roc_auc<1: it is 0\..* for target=spam"):
        evaluate(text, *OPTIONS, "--fail-if", "macro_f1<1", "--fail-if", "roc_auc<1")


def test_a_period_beside_an_earlier_one(evaluate, printed):
    text = jsonl(label=named(), p=SCORES.tolist(), timestamp=["2024-01-01T12:00:00Z", "2024-01-02T12:00:00Z"] * 150)
    options = *OPTIONS, "--step", "1d", "--compare", "1d"
    later = evaluate(text, *options)[6:]
    assert_as_scikit_learn(later, LABELS[1::2], SCORES[1::2])
    assert_as_scikit_learn([row["earlier"] | {"target": row["target"]} for row in later], LABELS[::2], SCORES[::2])
    line = list(csv.DictReader(io.StringIO(printed(text, *options, "--format", "csv"))))[6]
    assert float(line["earlier_macro_f1"]) == later[0]["earlier"]["macro_f1"]


def test_a_model_is_admitted_whole(evaluate):
    text = jsonl(label=named(), p=SCORES.tolist(), model=["m", "m", "n"] * 100)
    rows = evaluate(text, *OPTIONS, "--max-series", 9, "--max-rejected", 1)
    assert_as_scikit_learn(rows, LABELS[np.arange(300) % 3 < 2], SCORES[np.arange(300) % 3 < 2])


def test_every_output(printed, tmp_path):
    text = jsonl(label=named(), p=SCORES.tolist(), timestamp=[1_700_000_000] * 300)
    summary = json.loads(printed(text, *OPTIONS, "--format", "json").splitlines()[0])
    first = summary["confusion_matrix"][0]

    table = printed(text, *OPTIONS, "--save-reference", tmp_path / "saved", "--report", tmp_path / "page.html")
    assert f"{summary['macro_roc_auc']:.4f}" in table
    assert ["spam", *map(str, first)] in [line.split() for line in table.splitlines()]
    assert '"target":"abuse"' in (tmp_path / "page.html").read_text()

    options = "--format", "csv", "--reference", tmp_path / "saved", "--threshold", "target=abuse:0.1"
    lines = list(csv.DictReader(io.StringIO(printed(text, *OPTIONS, *options))))
    assert float(lines[0]["macro_f1"]) == summary["macro_f1"]
    assert [(line["target"], line["threshold"], float(line["score_psi"] or -1)) for line in lines[:3]] == [
        ("", "", -1), ("spam", "0.5", 0), ("abuse", "0.1", 0)
    ]  # fmt: skip

    samples = printed(text, *OPTIONS, "--step", "1h", "--window", "1h", "--format", "openmetrics")
    assert f'streameval_confusion_matrix{{window="1h",class="spam",predicted="abuse"}} {first[1]}' in samples
    assert 'streameval_roc_auc{target="scam",window="1h"}' in samples
    assert 'streameval_events{window="1h",class="labelled"} 300' in samples
