"""The page of a running monitor."""

import json
import signal
import time

from playwright.sync_api import expect

from tests.page.pages import shown_counts
from tests.support.replica import QUICK, QUICK_FAILOVER, Replica
from tests.support.topics import create_topic, produce, unique, wait_for

RATE = 500


def test_the_demo_refreshes_without_disturbing_the_user_and_outlasts_a_suspension(page):
    with Replica("demo", "--rate", RATE) as demo:
        demo.wait_until_ready()
        page.goto(f"http://{demo.address}/")
        expect(page.locator("#segments tbody tr")).to_have_count(5)
        page.select_option("#model", label="champion")
        page.select_option("#segment", label="country = de")
        page.select_option("#window", "all")
        expect(page.locator("#status")).to_have_text("Live")
        page.fill("#fn-cost", "7")
        page.fill("#threshold", "0.3137")
        page.keyboard.press("Enter")
        page.wait_for_function("() => document.querySelector('#threshold').value === '0.3137'")

        area = page.locator("#scores .area")
        before = shown_counts(page)
        expect(page.locator("#tn")).not_to_have_text(f"{before[1]['tn']:,}")
        assert shown_counts(page)[0] == 0.3137

        area.hover()
        page.mouse.down()
        held = shown_counts(page)
        for _ in range(2):
            page.wait_for_event("requestfinished")
        assert shown_counts(page) == held
        page.mouse.up()
        expect(page.locator("#tn")).not_to_have_text(f"{held[1]['tn']:,}")
        assert shown_counts(page)[0] == held[0]
        expect(page.locator("#choices :not([hidden]) > select option:checked")).to_have_text(
            ["champion", "country = de", "all"]
        )
        expect(page.locator("#fn-cost")).to_have_value("7")
        expect(page.locator("#history .js-line").first).to_be_attached()
        assert all(url.startswith(f"http://{demo.address}/") for url in page.requested)

        for query in ("page?model=gone", "page?period=2..1", "page?period=1..&compare=x", "timeline?range=-1"):
            assert demo.get(f"/api/{query}")[0] == 400

        def events():
            return demo.scrape().total("events", model="champion", window="all")

        before = events()
        demo.signal(signal.SIGSTOP)
        time.sleep(10)
        demo.signal(signal.SIGCONT)
        wait_for(lambda: events() > before + 12 * RATE)
        expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#notice")).to_contain_text("Cannot reach the monitor")
    expect(page.locator("#status")).to_have_text("Not live")
    page.select_option("#segment", label="country = us")
    expect(page.locator("#deciles")).to_be_hidden()
    assert not page.locator(".detail:visible").count()


def test_an_empty_topic_then_events_and_a_replica_that_only_counts(page, brokers):
    topic = create_topic(brokers, partitions=2)
    command = ["run", "--brokers", brokers, "--topic", topic, "--group", unique(), *QUICK, *QUICK_FAILOVER]
    with Replica(*command) as first, Replica(*command) as second:

        def by_role():
            roles = {json.loads(replica.get("/readyz")[1])["role"]: replica.address for replica in (first, second)}
            return roles.keys() == {"aggregator", "counter"} and roles

        addresses = wait_for(by_role)
        page.goto(f"http://{addresses['counter']}/")
        expect(page.locator("#notice")).to_contain_text("This replica is not the aggregator")
        page.goto(f"http://{addresses['aggregator']}/")
        expect(page.locator("#notice")).to_contain_text("No events yet")
        produce(brokers, topic, [{"probability": 0.3, "label": 1}])
        expect(page.locator("#notice")).to_contain_text("records were rejected")
        produce(brokers, topic, [{"score": s, "label": y} for s, y in ((0.1, 0), (0.6, 0), (0.7, 1), (0.9, 1))])
        expected = {"tp": 2, "fp": 1, "tn": 1, "fn": 0}
        wait_for(lambda: page.locator("#tp").count() and shown_counts(page) == (0.5, expected))
