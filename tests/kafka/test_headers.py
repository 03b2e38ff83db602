from tests.support.replica import QUICK, Replica
from tests.support.topics import Record, create_topic, produce, read_all, unique


def test_a_header_name_that_is_not_text_does_not_stop_the_stream(brokers):
    topic, letters, odd = create_topic(brokers), unique(), [(b"\xff\xfe", b"x")]
    produce(brokers, topic, [Record(b"{", headers=odd), Record({"score": 0.5, "label": 1}, headers=odd)])
    options = ["--group", unique(), "--segment", "header:site", "--dead-letter-topic", letters, *QUICK]
    with Replica("run", "--brokers", brokers, "--topic", topic, *options) as replica:
        scrape = replica.scrape_after(2)
    assert scrape.value("events", window="all", class_="positive") == 1
    assert scrape.value("rejected_records_total", reason="malformed") == len(read_all(brokers, letters)) == 1
