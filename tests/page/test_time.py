"""Findings, the address and periods, in reports with steps."""

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.page import incidents
from tests.page.incidents import ANIMALS, DIP, drag, hour, in_hours, place_of
from tests.page.pages import brute_force, figure, shown_counts

PAYMENTS = incidents.payments()
FRAUD = PAYMENTS[PAYMENTS.model == "fraud"]


@pytest.fixture(scope="module")
def payments(new_page, tmp_path_factory):
    directory = tmp_path_factory.mktemp("payments")
    holdout = in_hours(FRAUD, 0, 50).drop(columns="model")
    incidents.run(directory, holdout, "--segment", "country", "--save-reference", directory / "holdout.bin")
    options = ["--step", "1h", "--segment", "country", "--reference", directory / "holdout.bin", "--show", "mistakes"]
    with new_page(timezone_id="Asia/Kolkata") as page:
        page.goto(incidents.report(directory, PAYMENTS, *options))
        page.directory = directory
        yield page


def paste(page, address):
    """Into the same tab."""
    page.evaluate(
        """(address) => new Promise((done) => {
            addEventListener("hashchange", done, { once: true });
            location.hash === "#" + address ? done() : (location.hash = address);
        })""",
        address,
    )
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")


def expect_address(page, address):
    page.wait_for_function("(address) => location.hash === '#' + address && !main.ariaBusy", arg=address)


def shown_auc(page):
    return float(figure(page, "headline", "roc_auc").locator("b").inner_text())


def auc_of(events):
    return metrics.roc_auc_score(events.label, events.score)


def test_it_opens_on_the_worst_finding_which_leads_to_its_period(payments):
    page, dip = payments, in_hours(FRAUD, DIP.start, DIP.stop)
    paste(page, "")
    expect_address(page, "model=fraud&window=all")
    expect(page.locator("#findings tbody tr").first).to_contain_text("criticalAUC fell")
    page.locator("#findings a").first.click()
    expect_address(page, f"model=fraud&from={hour(DIP.start)}&to={hour(DIP.stop)}")
    assert shown_auc(page) == pytest.approx(auc_of(dip), abs=0.003)
    assert shown_counts(page) == (0.5, brute_force(dip.score, dip.label, 0.5))

    worst = [*dip[dip.label == 0].score.nlargest(10), *dip[dip.label == 1].score.nsmallest(10)]
    scores, _, _, lines = (page.locator(f"#mistakes td:nth-child({at})").all_inner_texts() for at in range(2, 6))
    assert list(map(float, scores)) == worst == [PAYMENTS.score[int(line) - 2] for line in lines]


def test_the_address_follows_the_view_and_the_view_the_address(payments):
    page, segment = payments, FRAUD[FRAUD.country == "a&b c"]
    paste(page, "model=fraud&window=all")
    page.select_option("#segment", label="country = a&b c")
    page.fill("#fn-cost", "7")
    page.fill("#threshold", "0.3")
    page.keyboard.press("Enter")
    address = "model=fraud&segment=country&value=a%26b+c&window=all&threshold=0.3&fn-cost=7"
    expect_address(page, address)

    page.go_back()
    expect(page.locator("#segment option:checked")).to_have_text("Total")
    assert shown_counts(page) == (0.5, brute_force(FRAUD.score, FRAUD.label, 0.5))
    paste(page, "model=abuse&threshold=eleven")
    assert shown_auc(page) == round(auc_of(PAYMENTS[PAYMENTS.model == "abuse"]), 3)
    expect(page.locator("#notice")).to_contain_text("threshold=eleven")
    paste(page, address)
    assert shown_counts(page) == (0.3, brute_force(segment.score, segment.label, 0.3))
    expect(page.locator("#fn-cost")).to_have_value("7")


def test_what_is_not_there_gets_a_notice_and_no_figures(payments):
    page = payments
    paste(page, "model=fraud&segment=country&value=a%26b+c")
    page.select_option("#model", label="abuse")
    expect(page.locator("#notice")).to_contain_text('"abuse" has no segment "country = a&b c"')
    for address, notice in {
        "model=%3Cb%3Eold": 'There is no model "<b>old"',
        "model=fraud&window=3d": 'There is no window "3d"',
        "model=fraud&from=2025-01-01&to=2025-01-02": "it covers 2026-03-01 00:00 to 2026-03-11 00:00 UTC",
        f"model=abuse&from={hour(50)}": "No events in this period",
    }.items():
        paste(page, address)
        expect(page.locator("#notice")).to_contain_text(notice)
        assert not page.locator(".detail:visible").count()


def test_a_dip_among_many_steps_shows_and_opens(payments):
    page, point = payments, in_hours(FRAUD, 201, 202)
    paste(page, "model=fraud&range=7d")
    page.wait_for_function("() => Math.min(...byId('history').firstChild.data.at(-1).y) < 0.35")
    page.mouse.move(*place_of(page, hour(201.5)))
    readout = f"2026-03-09 09:00 to 10:00 UTC · 160 events · AUC {auc_of(point):.3f}, 95%: "
    expect(page.locator("#history-point")).to_contain_text(readout)
    page.mouse.click(*place_of(page, hour(201.5)))
    expect_address(page, f"model=fraud&window=all&from={hour(201)}&to={hour(202)}&range=7d")
    assert shown_auc(page) == round(auc_of(point), 3)
    for key in ("ArrowLeft", "Shift+ArrowRight", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("2026-03-09 08:00 to 11:00 UTC")


def test_a_dragged_period_has_the_figures_of_a_run_over_it_and_can_be_compared(payments):
    page, later, earlier = payments, in_hours(FRAUD, 190, 210), in_hours(FRAUD, 166, 186)
    paste(page, "model=fraud&threshold=0.3")
    page.wait_for_function("() => points.length === 240")
    drag(page, hour(209.5), hour(190.5))
    page.select_option("#comparison", label="a day earlier")
    expect(page.locator("#compare-about")).to_have_text("with 2026-03-07 22:00 to 2026-03-08 18:00 UTC")
    expect(page.locator("#compare-verdict")).to_contain_text("beyond chance")
    recalls = [f"{metrics.recall_score(each.label, each.score >= 0.3):.1%}" for each in (earlier, later)]
    assert figure(page, "compare", "recall").locator("td").all_inner_texts()[1:3] == recalls
    expect(page.locator("#compare-segments tbody tr")).to_have_count(2)

    # The reference was saved without a model.
    expect(page.locator("#drift-row")).to_be_visible()
    (row,) = incidents.results(page.directory, later, "--reference", page.directory / "holdout.bin", "--threshold", 0.3)
    shown = page.evaluate("""() => ({...operatingPoints(detail),
        ...mapValues(detail.stops, (column) => column[detail.stops.threshold.indexOf(0.3)])})""")
    exact = row | row["thresholds"][0]
    shared = {name for name in shown.keys() & exact.keys() if not name.endswith(("_threshold", "_bound"))}
    for name in ("recall_at_fpr", "recall_at_precision"):
        expect(figure(page, "operating", name)).to_contain_text("at least")
        assert 0 <= exact[name] - shown[name] < 0.05
        shared.remove(name)
    assert len(shared) > 35
    assert {name: shown[name] for name in shared} == pytest.approx({n: exact[n] for n in shared}, abs=0.005, rel=0.01)
    assert abs(shown["roc_auc"] - auc_of(later)) < shown["roc_auc_error_bound"] / 10


def test_weights_low_scores_and_pending_labels_on_a_phone(new_page, tmp_path):
    loans, options = incidents.loans(), ["--step", "1d", "--positive-when", "low", "--weight", "amount"]
    address = incidents.report(tmp_path, loans, *options, "--threshold", 640)
    with new_page(390, 800, has_touch=True) as page:
        page.goto(f"{address}#threshold=660")
        page.wait_for_function("() => byId('history').span")
        expect(page.locator("#calm")).to_contain_text("Nothing is wrong.")
        page.touchscreen.tap(*place_of(page, hour(130)))
        expect(page.locator("#notice")).to_contain_text("Labels are still coming")
        expect(page.locator("#history-point")).to_contain_text("labels still coming")
        day = in_hours(loans, 120, 144).dropna()
        assert shown_counts(page) == (660, brute_force(-day.score, day.label, -660, day.amount))
        assert shown_auc(page) == round(metrics.roc_auc_score(day.label, -day.score, sample_weight=day.amount), 3)
        by_count = figure(page, "headline", "roc_auc_by_count").locator("b").inner_text()
        assert float(by_count) == pytest.approx(1 - auc_of(day), abs=0.003)
        assert page.url.endswith("threshold=660") and page.evaluate("document.documentElement.scrollWidth") <= 390


def test_classes_have_a_summary_a_matrix_and_a_view_each(page, tmp_path):
    animals = incidents.animals()
    page.goto(incidents.report(tmp_path, animals, "--step", "1d", "--classes", ",".join(ANIMALS), "--score", "{class}"))
    for address, events in {"window=all": animals, f"from={hour(24)}&to={hour(72)}": in_hours(animals, 24, 72)}.items():
        paste(page, address)
        matrix = metrics.confusion_matrix(events.label, events[ANIMALS].idxmax(axis=1))
        assert page.locator("#classes-matrix td div").all_inner_texts() == [f"{n:,}" for n in matrix.ravel()]
        aucs = [metrics.roc_auc_score(events.label == name, events[name]) for name in ANIMALS]
        macro = figure(page, "classes-headline", "macro_roc_auc").locator("b").inner_text()
        assert float(macro) == pytest.approx(np.mean(aucs), abs=0.002)
    page.locator("#classes tbody button").first.click()
    expect_address(page, f"target=fox&{address}")
    assert shown_counts(page) == (0.5, brute_force(events.fox, events.label == "fox", 0.5))
