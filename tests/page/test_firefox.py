"""What differs most between browsers. Playwright needs commands that Firefox ESR lacks, so Selenium drives it."""

import shutil
from base64 import b64decode

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions

from tests.page import shop
from tests.page.pages import brute_force
from tests.support.topics import wait_for

pytestmark = pytest.mark.xdist_group("components")


@pytest.fixture
def firefox(tmp_path):
    """It saves files in `tmp_path`. Given both paths, Selenium downloads nothing."""
    browser, driver = shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (browser and driver):
        pytest.skip("firefox-esr or geckodriver is not on PATH; Debian has the first, and conda-forge the second")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    for argument in ("--headless", "--width=1280", "--height=1000"):
        options.add_argument(argument)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        yield firefox


def test_typing_saving_printing_and_a_narrow_window(firefox, shop_report, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def saved(label, pattern, ending):
        find(f"[aria-label='{label}']").click()
        return wait_for(lambda: [file for file in tmp_path.glob(pattern) if file.read_bytes().endswith(ending)])[0]

    firefox.get(f"{shop_report.as_uri()}#model=blue")
    wait_for(lambda: find("#threshold").get_property("value"))
    assert find("#segments tbody bdi").text == shop.SOUTH

    blue = shop.events().query("model == 'blue'")
    for keys, threshold in ((Keys.BACKSPACE * 3 + "0,49" + Keys.ENTER, 0.49), (Keys.ARROW_UP, 0.5)):
        find("#threshold").send_keys(keys)
        assert find("#threshold").get_property("value") == str(threshold)
        assert find("#tp").text == f"{brute_force(blue.score, blue.label, threshold)['tp']:,}"

    assert '"\'=1+1"' in saved('Save "Segments" as CSV', "segments-*.csv", b"\r\n").read_text("utf-8")
    assert saved('Save "ROC" as PNG', "roc-*.png", b"IEND\xaeB`\x82").stat().st_size > 40_000

    paper = PrintOptions()
    paper.set_page_size(PrintOptions.A4)
    shop.check_printed(b64decode(firefox.print_page(paper)))

    firefox.set_window_size(500, 800)  # As narrow as its window goes.
    wait_for(lambda: find("#scores svg").size["width"] == pytest.approx(find("#scores").size["width"], abs=1))
    assert find("html").get_property("scrollWidth") <= 500
