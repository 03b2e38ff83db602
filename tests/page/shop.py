"""One report with every awkward case, made by the command, and what its printed pages must hold."""

import subprocess
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from streameval.cli import evaluate
from streameval.cli.parser import parse
from tests.page.pages import scored, sigmoid

NORTH, SOUTH = (f"grocery_stores_and_supermarkets_{side}" for side in ("north", "south"))
SPELLED = ["👩\u200d👩\u200d👧", "می\u200cخواهم", "no\u00a0break"]
FORMULAS = ["=1+1", "@SUM(A1)", '-2+3,"x"']
LARGE = [NORTH, SOUTH, *SPELLED, *FORMULAS, "-7"]
UNLUCKY, LUCKY = "unlucky", "lucky"  # 27 events each, with AUCs of 0 and 1.


def _model(name, scores, labels, category="all"):
    return pd.DataFrame({"model": name, "merchant_category": category, "score": np.round(scores, 4), "label": labels})


def _with_weak_segment(name, weak):
    for seed, category in enumerate(LARGE):
        logits, labels = scored(600, gap=0.7 if category == weak else 1.8, base_rate=0.2, seed=seed)
        yield _model(name, sigmoid(logits), labels, category)
    yield _model(name, np.linspace(0.1, 0.4, 27), np.arange(27) < 2, UNLUCKY)
    yield _model(name, np.linspace(0.1, 0.4, 27), np.arange(27) > 24, LUCKY)


def events():
    logits, labels = scored(500)
    models = [
        *_with_weak_segment("blue", SOUTH),
        *_with_weak_segment("green", NORTH),
        _model("inverted", sigmoid(-logits), labels),
        _model("constant", np.ones(500), labels),
        _model("strict", np.repeat([0.1, 0.6, 0.9], [2474, 26, 100]), np.arange(2600) >= 2500),
    ]
    return pd.concat(models).astype({"label": int}).assign(env="prod")


def write_report(directory):
    def run(name, frame, *options):
        frame.to_csv(directory / name, index=False)
        common = ["--segment", "merchant_category", "--where", "env=prod", "--jobs", 1, "--output", directory / "out"]
        evaluate.main(parse(["evaluate", *map(str, [directory / name, *common, *options])], {})[1])

    frame, reference, report = events(), directory / "holdout.bin", directory / "report.html"
    run("holdout.csv", frame.assign(score=frame.score**3), "--save-reference", reference)
    rejected = _model("blue", [0.5], ["maybe"]).assign(env="prod")
    run("shop.csv", pd.concat([frame, rejected]), "--reference", reference, "--report", report)
    return report


def check_printed(pdf):
    """The view of `blue` at a threshold of 0.5, on A4."""
    boxes = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=pdf, capture_output=True, check=True).stdout
    words = []
    for number, sheet in enumerate(ElementTree.fromstring(boxes).iterfind(".//{*}page")):
        assert abs(float(sheet.get("width")) - 595) < 2
        for word in sheet:
            words.append((word.text, number, *(float(word.get(side)) for side in ("xMin", "xMax", "yMin", "yMax"))))
    words = pd.DataFrame(words, columns=["text", "sheet", "left", "right", "top", "bottom"])
    words.text = words.text.str.normalize("NFKC")  # Firefox prints ligatures.
    assert {NORTH, SOUTH, UNLUCKY, LUCKY, "=1+1", "Total", "Deciles", "Calibration", "Drift"} <= set(words.text)
    assert not {"PNG", "CSV"} & set(words.text) and 520 < words.right.max() < 570

    # The line's caption begins just right of the line, which must stand over the axis's 0.5.
    (caption,) = words[(words.text == "flagged") & (words.text.shift() != "Not")].itertuples()
    ticks = words[(words.sheet == caption.sheet) & (words.top > caption.bottom) & (words.text == "0.5")]
    assert (((ticks.left + ticks.right) / 2 + 3 - caption.left).abs() < 3).any()

    for _, sheet in words[words.text.str.isascii()].groupby("sheet"):
        for a, b in combinations(sheet.itertuples(), 2):
            across, down = min(a.right, b.right) - max(a.left, b.left), min(a.bottom, b.bottom) - max(a.top, b.top)
            assert min(across, down) < 3, f"{a} lies over {b}"
