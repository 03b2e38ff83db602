"""The self-contained file, in a browser."""

import numpy as np
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.schedule import Span
from streameval.units import DAY
from tests.page.pages import UNLABELLED, brute_force, figure, html_of, report_of, scored, shown_counts, sigmoid, view_of


def test_the_threshold_gives_brute_force_counts(page, show):
    logits, labels = scored()
    scores, configured = sigmoid(logits), (0.2, 0.43218765)
    scores[:20] = np.linspace(0.4321, 0.4322, 20)
    show(html_of(view_of(scores, labels, configured), configured))
    seen = []

    def check():
        threshold, counts = shown_counts(page)
        assert counts == brute_force(scores, labels, threshold)
        seen.append(threshold)
        return counts

    check()
    page.locator("#configured button").last.click()
    counts = check()
    assert seen == list(configured)
    expect(figure(page, "rates", "precision")).to_contain_text(f"{counts['tp'] / (counts['tp'] + counts['fp']):.1%}")

    for handle in ("#slider", "#scores .area"):
        seen.clear()
        box = page.locator(handle).bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 10)
        page.mouse.down()
        for share in np.linspace(0.05, 0.95, 8):
            page.mouse.move(box["x"] + share * box["width"], box["y"] + 10)
            check()
        page.mouse.up()
        assert seen == sorted(set(seen))

    seen.clear()
    for key in ("Home", "ArrowRight", "PageUp", "End"):
        page.locator("#slider").press(key)
        check()
    assert seen == sorted(set(seen)) and seen[0] <= scores.min() and seen[-1] > scores.max()

    page.fill("#threshold", "0.123456789")
    page.keyboard.press("Enter")
    check()
    expect(page.locator("#threshold-note")).to_contain_text(f"Counted at {seen[-1]}")

    page.fill("#fn-cost", "25")
    figure(page, "operating", "lowest_cost").get_by_role("button").press("Enter")
    counts = check()
    every = (brute_force(scores, labels, threshold / 10_000) for threshold in range(10_001))
    lowest = min(each["fp"] + 25 * each["fn"] for each in every)
    assert counts["fp"] + 25 * counts["fn"] == lowest
    expect(page.locator("#cost")).to_have_text(f"{lowest:,}")


def test_names_stay_text_and_choices_select_their_series(page, show):
    model, segment = "<script>window.hit=1</script>", '<a href="x"><b>$given</b></a><!--'
    logits, labels = scored()
    models, segments = np.resize([model, "old"], 5000), np.resize(["de", "de", segment, segment], 5000)
    worst = (models == model) & (segments == segment)
    logits[worst] *= -1
    view, plan = view_of(logits, labels, models=models, segments=segments), Plan(champion={"model": "old"})
    report = report_of(plan, "</title><img src=x onerror='window.hit=1'>")
    for day in range(3):
        report.timeline.add(Reporter(plan).rows([view._replace(window="24h", span=Span(day * DAY, (day + 1) * DAY))]))
    show(report.html([view]))

    expect(page.locator("#model option")).to_have_text([model, "old"])
    expect(page.locator("#history-legend span")).to_have_text([model, "old", f"Worst segment: country = {segment}"])
    expect(page.locator("#title")).to_contain_text("<img src=x")
    page.locator("#segments tbody button").first.click()
    auc, rival = (roc_auc_score(labels[rows], logits[rows]) for rows in (worst, ~worst & (segments == segment)))
    expect(figure(page, "headline", "roc_auc").locator("b")).to_have_text(f"{auc:.3f}")
    expect(figure(page, "headline", "roc_auc_difference").locator("b")).to_have_text(f"−{rival - auc:.3f}")
    page.select_option("#model", label="old")
    expect(figure(page, "headline", "roc_auc").locator("b")).to_have_text(f"{rival:.3f}")
    expect(page.locator("#calibration")).to_contain_text("not probabilities")
    assert page.evaluate("window.hit") is None and page.locator("img, a").count() == 0
    assert len(page.requested) == 1

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#roc .main-svg").first).to_have_css("background-color", "rgb(25, 29, 36)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_no_events(page, show):
    show(report_of(Plan(), "empty.csv").html([]))
    expect(page.locator("#notice")).to_have_text("No events were counted.")
    expect(page.locator("main")).to_be_hidden()


def test_pending_labels_are_remarked_on(page, show):
    show(html_of(view_of([0.2, 0.7, 0.9], [UNLABELLED, UNLABELLED, 1])._replace(pending={()})))
    expect(page.locator("#notice")).to_contain_text("Labels are still coming")


def test_one_class(page, show):
    show(html_of(view_of([0.2, 0.7, 0.9], [0, 0, 0])))
    expect(page.locator("#roc")).to_contain_text("Only negatives")
    expect(figure(page, "headline", "roc_auc").locator("b")).to_have_text("–")
    assert shown_counts(page) == (0.5, {"tp": 0, "fp": 2, "tn": 1, "fn": 0})
    assert "NaN" not in page.inner_text("main")


def test_only_unlabelled_events_give_estimates(page, show):
    (past, past_labels), (logits, labels) = scored(50_000), scored(50_000, seed=1)
    reference = view_of(sigmoid(past), past_labels).histograms
    show(html_of(view_of(sigmoid(logits), labels * 0 + UNLABELLED), reference=reference))
    expect(figure(page, "headline", "roc_auc")).to_contain_text("No event has a label yet")
    expect(figure(page, "headline", "label_coverage")).to_contain_text("0.0%")
    title, estimate, _ = figure(page, "estimates", "estimated_roc_auc").inner_text().splitlines()
    assert title == "Estimated AUC"
    assert abs(float(estimate.removeprefix("≈ ")) - roc_auc_score(labels, logits)) < 0.01
    assert "NaN" not in page.inner_text("main")
