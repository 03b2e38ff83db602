"""A file of [[monitor]] tables, as each command reads it, and the scrape that several monitors share."""

import pytest

from streameval.cli import joining, run
from streameval.cli.parser import parse
from streameval.errors import UsageError
from streameval.service.exposition import merged
from streameval.service.threads import Stop

FLEET = """
brokers = "kafka:9092"
window = ["1h"]
kafka = {"sasl.username" = "all"}

[[monitor]]
group = "fraud"
topic = "payments"
score = "p"
segment = "country=card.country"
label-topic = "chargebacks"
id = "payment_id"
start = "latest"
delay = "1d"
window = ["7d"]
[monitor.kafka]
"sasl.password" = "secret"

[[monitor]]
group = "ads"
topic = "impressions"
"""


@pytest.fixture
def parsed(tmp_path):
    def parsed(command, *flags, text=FLEET, environment=None):
        (tmp_path / "fleet.toml").write_text(text)
        return parse([command, "--config", str(tmp_path / "fleet.toml"), *flags], environment or {})[1]

    return parsed


def test_a_table_wins_over_the_top_level_and_flags_and_variables_over_both(parsed):
    fraud, ads = parsed("run", "--fp-cost", "3", environment={"STREAMEVAL_DELAY": "2h"}).monitors
    assert [(m.group, m.brokers, m.given["window"], m.given["delay"], m.fp_cost) for m in (fraud, ads)] == [
        ("fraud", "kafka:9092", ["7d"], ["2h"], 3),
        ("ads", "kafka:9092", ["1h"], ["2h"], 3),
    ]
    assert (dict(fraud.kafka), dict(ads.kafka)) == (
        {"sasl.username": "all", "sasl.password": "secret"},
        {"sasl.username": "all"},
    )


def test_group_picks_a_monitor(parsed):
    assert [monitor.group for monitor in parsed("run", "--group", "ads").monitors] == ["ads"]
    assert parsed("query", "--group", "fraud").given["window"] == ["7d"]
    assert parsed("evaluate", "--group", "fraud", "events.csv").score == ("p",)
    replayed = joining.for_monitor(parsed("replay", "--group", "fraud", "--extra-label", "job=j"))
    assert (replayed.topic, replayed.extra_label) == (("fraud-joined",), (("monitor", "fraud"), ("job", "j")))


def test_a_past_step_is_its_own_window_whatever_the_monitors_are(parsed):
    daily = ["query", "--group", "fraud", "--step", "1d"]
    assert parsed(*daily).for_query().period.results.window == ()
    assert parsed(*daily, "--window", "1h").for_query().period.results.window == (3_600_000,)


def test_the_input_is_the_joins_to_read_and_the_results_are_the_monitors(parsed):
    fraud = parsed("run").monitors[0]
    join, monitor = joining.for_join(fraud), joining.for_monitor(fraud)
    assert (join.topic, join.score, join.start, join.output_topic) == (("payments",), ("p",), "latest", "fraud-joined")
    assert (monitor.topic, monitor.start, monitor.delay) == (("fraud-joined",), "earliest", fraud.delay)
    assert monitor.monitor.stored_mapping == {"segment": ["country"]}


def test_a_monitor_that_shares_a_file_with_a_join_runs_no_join(parsed):
    text = 'brokers = "b"\ngroup = "g"\ntopic = "in"\nlabel-topic = "labels"\noutput-topic = "out"'
    assert joining.has_join(parsed("run", text=text))
    assert not joining.has_join(parsed("run", "--topic", "out", text=text))


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        (["query"], FLEET, "choose among fraud, ads with --group"),
        (["reset", "--group", "fraudd"], FLEET, "no monitor fraudd; did you mean fraud"),
        (["run"], FLEET + "treshold = 1", "monitor 2: unknown key 'treshold'; did you mean threshold"),
        (["run"], FLEET + 'delay = "soon"', "monitor ads: --delay"),
        (["run"], FLEET + 'listen = ":1"', "share one port"),
        (["run"], FLEET + "[[monitor]]", "monitor 3 needs a group"),
        (["run"], FLEET + '[[monitor]]\ngroup = "ads"', "has the group ads already"),
        (["run"], FLEET + '[[monitor]]\ngroup = "new"', "monitor new: run needs --topic"),
        (["run"], 'group = "g"\n' + FLEET, "belongs in a"),
        (["run"], '[monitor]\ngroup = "g"', "double brackets"),
        (["run"], "[[monitor]]\n" * 101, "at most 100"),
        (["run"], FLEET + 'label-topic = "clicks"', "monitor ads: --label-topic needs --id"),
        (["run"], FLEET + 'metric = "nope"', "monitor ads: --metric"),
        (["run", "--read-only"], FLEET, "monitor fraud: --read-only writes nothing"),
        (["run"], FLEET + 'label-topic = "c"\nid = "i"\njoin-group = "fraud"', "would share the join fraud"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_mistake_is_named_before_anything_starts(parsed, arguments, text, message):
    with pytest.raises(UsageError, match=message):
        run.hosted_monitors(parsed(*arguments, text=text), workers=None)


@pytest.mark.parametrize("option", ["reference", "schema"])
def test_a_file_that_cannot_be_read_fails_only_its_monitor(parsed, option):
    _, ads = run.hosted_monitors(parsed("run", text=FLEET + f'{option} = "absent.avsc"'), workers=None)
    with pytest.raises(UsageError, match=r"absent\.avsc: No such file"):
        ads.run(Stop())


def test_each_family_comes_once_and_text_stays_text():
    up = b"# HELP up Is it\n# TYPE up gauge\n"
    odd = b'up{v="\\n# HELP up \\nup{} "} 1\n'
    wait = b"# HELP wait How long\n# TYPE wait histogram\n"
    texts = [
        ("a", up + odd + wait + b'wait_bucket{le="+Inf"} 2\nwait_count 2\n'),
        ("b", b""),
        ("b", wait + up + b"up 0\n"),
    ]
    assert b"".join(merged(texts)) == (
        up + odd.replace(b"{", b'{monitor="a",', 1) + b'up{monitor="b"} 0\n'
        + wait + b'wait_bucket{monitor="a",le="+Inf"} 2\nwait_count{monitor="a"} 2\n'
    )  # fmt: skip
