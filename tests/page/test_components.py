"""Tables, charts and the threshold, at two sizes. The tests share one tab, since a report is slow to open."""

import csv
import io
import struct

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score, roc_curve

from tests.page import shop
from tests.page.pages import brute_force, figure, shown_counts

pytestmark = pytest.mark.xdist_group("components")

SETTLED = "main:not([aria-busy])"
BLUE = shop.events().query("model == 'blue'")


@pytest.fixture(scope="module")
def report(new_page, shop_report):
    with new_page(has_touch=True) as page:
        page.goto(shop_report.as_uri())
        page.wait_for_selector(SETTLED)
        yield page


@pytest.fixture(scope="module", params=[(1280, "light"), (390, "dark")], ids=["desktop", "phone"])
def device(request, report):
    width, scheme = request.param
    report.set_viewport_size({"width": width, "height": 800})
    report.emulate_media(color_scheme=scheme)
    report.evaluate("() => new Promise((drawn) => requestAnimationFrame(drawn))")
    return report


@pytest.fixture
def page(device):
    for menu, label in (("#model", "blue"), ("#segment", "Total")):
        if device.locator(f"{menu} option:checked").text_content() != label:
            choose(device, menu, label)
    device.mouse.move(0, 0)
    return device


def choose(page, menu, label):
    page.select_option(menu, label=label)
    page.wait_for_selector(SETTLED)


def names(page):
    return page.locator("#segments tbody bdi").all_text_contents()


def row(page, name):
    return page.locator("#segments tbody tr").filter(has=page.get_by_text(name, exact=True))


def enter(page, box, text):
    page.fill(box, text)
    page.keyboard.press("Enter")


def saved(page, label):
    with page.expect_download() as download:
        page.get_by_label(label).click()
    return download.value.path().read_bytes()


def test_segments_are_ranked_by_evidence_and_can_be_told_apart(page):
    shown = names(page)
    assert shown[0] == shop.SOUTH and shown[-3:] == [shop.UNLUCKY, shop.LUCKY, "Total"]
    assert page.locator("#segments tr:has(.bad) bdi").all_text_contents() == [shop.SOUTH]
    assert page.locator("#segments tr:has(.tag) bdi").all_text_contents() == [shop.UNLUCKY, shop.LUCKY]
    cut = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    assert page.locator("html, #segments, #segments td").evaluate_all(cut) == 0

    row(page, shop.LUCKY).get_by_role("button").click()
    expect(page.locator("#remarks")).to_contain_text("A small sample")
    expect(figure(page, "headline", "roc_auc")).to_contain_text("1.00095%: 0.342 to 1.000")  # Wilson's, for 2 of 2.


def test_names_keep_their_spelling(page):
    assert set(names(page)) > {*shop.SPELLED, *shop.FORMULAS}
    assert "\\u" not in page.text_content("#choices")


def test_a_table_sorts_filters_and_saves(page):
    aucs = {name: roc_auc_score(rows.label, rows.score) for name, rows in BLUE.groupby("merchant_category")}
    aucs["Total"] = roc_auc_score(BLUE.label, BLUE.score)
    ranked, rising = names(page), sorted(aucs, key=aucs.get)
    for expected in (rising, rising[::-1], ranked):
        page.locator("#segments").get_by_role("button", name="AUC").click()
        assert names(page) == expected
    page.get_by_label("Filter segments").fill("NORTH grocery")
    assert names(page) == [shop.NORTH]
    page.get_by_label("Filter segments").clear()

    text = saved(page, 'Save "Segments" as CSV').decode("utf-8-sig")
    lines = {line["merchant_category"]: float(line["AUC"]) for line in csv.DictReader(io.StringIO(text))}
    assert lines == pytest.approx({f"'{name}" if name in shop.FORMULAS else name: aucs[name] for name in aucs})


def test_rows_hold_still_under_the_keyboard(page):
    before, button = names(page), row(page, shop.NORTH).get_by_role("button")
    button.press("Shift")
    figures = row(page, shop.NORTH).text_content()
    choose(page, "#model", "green")  # New figures in a new order, as a refresh brings.
    assert names(page) == before and row(page, shop.NORTH).text_content() != figures
    expect(button).to_be_focused()
    button.blur()
    expect(page.locator("#segments tbody bdi").first).to_have_text(shop.NORTH)


def test_every_chart_and_table_can_be_saved(page):
    unsaved = "(all) => all.filter((each) => !each.previousElementSibling?.matches('.save')).map((each) => each.id)"
    assert page.locator(".chart, :has(> table)").evaluate_all(unsaved) == []
    picture = saved(page, 'Save "ROC" as PNG')
    assert picture.startswith(b"\x89PNG") and struct.unpack(">II", picture[16:24]) == (1840, 1048)
    assert len(picture) > 40_000  # A blank one takes far less.


def test_printing(page):
    enter(page, "#threshold", "0.5")
    width = page.locator("#scores svg").first.get_attribute("width")
    shop.check_printed(page.pdf(format="A4"))
    expect(page.locator("#scores svg").first).to_have_attribute("width", width)


def test_the_threshold_box_takes_what_people_type(page):
    def check(threshold):
        assert shown_counts(page) == (threshold, brute_force(BLUE.score, BLUE.label, threshold))

    for text, threshold in {"0,7": 0.7, "80%": 0.8, "0.01": 0.01, "0.65": 0.65}.items():
        enter(page, "#threshold", text)
        check(threshold)
    for key, threshold in (("ArrowUp", 0.66), ("ArrowDown", 0.65)):
        page.keyboard.press(key)
        check(threshold)
    assert not page.text_content("#threshold-note")
    enter(page, "#threshold", "seven")
    expect(page.locator("#threshold")).to_have_attribute("aria-invalid", "true")
    page.locator("#threshold").blur()
    check(0.65)


def test_prices_and_goals_can_be_edited(page):
    fpr, recall, _ = roc_curve(BLUE.label, BLUE.score, drop_intermediate=False)
    tp, fp = np.rint(recall * BLUE.label.sum()), np.rint(fpr * (1 - BLUE.label).sum())
    best = {
        "lowest_cost": f"{(2.5 * fp + 25 * (tp[-1] - tp)).min():,g}",
        "recall_at_fpr": f"{recall[fpr <= 0.05].max():.1%}",
        "recall_at_precision": f"{recall[tp >= 0.7 * (tp + fp)].max():.1%}",
    }
    for box, text in {"#fp-cost": "2,5", "#fn-cost": "25", "#max-fpr": "5%", "#min-precision": "70"}.items():
        page.fill(box, text)
    for name, value in best.items():
        for table in ("operating", "measures"):
            expect(figure(page, table, name).locator("td").nth(1)).to_have_text(value)
    figure(page, "operating", "lowest_cost").click()
    expect(page.locator("#cost")).to_have_text(best["lowest_cost"])


def test_a_swipe_over_the_histogram_scrolls_and_a_drag_moves_the_threshold(page):
    enter(page, "#threshold", "0.5")
    touches = page.context.new_cdp_session(page)

    def swipe(across, down):
        page.locator("#scores").evaluate("(chart) => chart.scrollIntoView({block: 'center'})")
        box, top = page.locator("#scores .area").bounding_box(), page.evaluate("scrollY")
        x, y = box["x"] + 30, box["y"] + 100
        for step in range(5):
            point = {"x": x + across * step / 4, "y": y + down * step / 4}
            touches.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
            )
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return top

    swipe(40, 4)
    dragged = shown_counts(page)
    assert dragged[0] < 0.5
    top = swipe(6, -90)
    page.wait_for_function("(top) => scrollY > top", arg=top)
    assert shown_counts(page) == dragged


def test_enough_digits_and_plain_values(page):
    choose(page, "#model", "strict")
    enter(page, "#threshold", "0.5")
    expect(figure(page, "rates", "false_positive_rate").locator("dd")).to_have_text("1.04%")
    choose(page, "#model", "constant")
    page.locator("#slider").press("End")
    expect(page.locator("#threshold")).to_have_value("above 1")
    assert "0000000" not in page.text_content("main")


def test_it_explains_itself(page):
    expect(page.locator("#remarks")).to_be_hidden()
    expect(page.locator("#drift-note")).to_contain_text(f"the file holdout.bin, with {len(BLUE):,} events")
    expect(figure(page, "estimates", "score_psi")).to_contain_text("a large shift")
    facts = dict(zip(*(page.locator(f"#scope {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))
    assert facts.items() > {"Input": "shop.csv", "Positive": "1 or true or yes", "Filter": "env is prod"}.items()
    assert facts["Rejected"].startswith("1 as unknown_label: the label is not a known value")
    for model, remark in {"inverted": "add --score-of negative", "constant": "has the same score"}.items():
        choose(page, "#model", model)
        expect(page.locator("#remarks")).to_contain_text(remark)
