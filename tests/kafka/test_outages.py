"""Brokers that go away."""

from tests.kafka.tally import health
from tests.support.topics import wait_for


def test_an_outage_shows_in_health_and_is_ridden_out(new_site, own_broker):
    site = new_site(own_broker.bootstrap)
    site.send(200)
    staying = site.run()
    site.tally.await_in(staying)
    leaving = site.run().wait_until_ready()
    site.send(200)
    site.tally.await_in(staying)  # Idle clients notice nothing, and must work again afterwards.
    own_broker.kill()

    wait_for(lambda: not health(staying)["broker_up"] and not site.exporters(staying))
    status, body = staying.get("/readyz")
    assert status == 503 and "Kafka is not answering" in body and staying.get("/healthz")[0] == 200
    wait_for(lambda: "Kafka is not answering" in staying.log)
    leaving.stop()

    own_broker.start()
    site.send(200)
    assert site.tally.await_in(staying.wait_until_ready()).value("lost_records_total") == 0
    assert "answering again" in staying.log and len(staying.log.splitlines()) < 40, staying.log
    own_broker.kill()
    staying.stop()
