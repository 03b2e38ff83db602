import pytest

from streameval import planning
from streameval.cli.parser import COMMANDS, parse
from streameval.config.options import OPTIONS
from streameval.core.windows.series import Series
from streameval.errors import UsageError
from streameval.kafka.client_settings import user_settings
from streameval.units import format_duration, format_instant, parse_duration, parse_instant

RUN = ["run", "--brokers", "b", "--topic", "t"]


@pytest.fixture
def configured(tmp_path):
    def configure(*flags, toml="", **environment):
        (tmp_path / "c.toml").write_text(toml)
        variables = {f"STREAMEVAL_{name}": text for name, text in environment.items()}
        return parse([*RUN, "--config", str(tmp_path / "c.toml"), *flags], variables)[1]

    return configure


def test_flags_win_then_variables_then_the_file(configured):
    toml = 'score = "file"\nlabel = "file"\nweight = "file"\nwindow = ["1m", "7d"]\nread-only = true\nstep = "1d"'
    config = configured("--score", "flag", toml=toml, SCORE="env", LABEL="env", SEGMENT="a, b")
    assert (config.score, config.label, config.weight, config.segment) == (("flag",), "env", "file", ("a", "b"))
    assert (config.window, config.read_only, config.step) == ((60_000, 604_800_000), True, None)


@pytest.mark.parametrize(
    ("flags", "sources", "message"),
    [
        (["--treshold", "1"], {}, "did you mean --threshold"),
        (["--bootstrap-server", "b"], {}, "did you mean --brokers"),
        ([], {"toml": "windows = []"}, "did you mean window"),
        ([], {"SEGMENTS": "a"}, "did you mean STREAMEVAL_SEGMENT"),
        ([], {"toml": "score = ["}, "is not TOML"),
        ([], {"toml": "label = ['a', 'b']"}, "one value"),
        (["--label", "a", "--label", "b"], {}, "one value"),
        (["--window", "5"], {}, "--window: '5' is not a duration"),
        (["--threshold", "nan"], {}, "not a finite number"),
        (["--score-of", "postive"], {}, "did you mean positive"),
        (["--start", "yesterday"], {}, "or earliest or latest"),
    ],
)
def test_a_mistake_is_named(configured, flags, sources, message):
    with pytest.raises(UsageError, match=message):
        configured(*flags, **sources)


def test_variables_that_kubernetes_sets_for_a_service_are_ignored(configured):
    assert configured(PORT="tcp://x", SERVICE_HOST="x", PORT_9841_TCP_ADDR="x", JOIN_SERVICE_PORT="1").topic == ("t",)


def test_kafka_settings_add_up_across_sources(configured, tmp_path):
    (tmp_path / "key").write_text("from a file\n")
    flags = ["--kafka", "a=flag", "--kafka-file", f"ssl.key.password={tmp_path / 'key'}"]
    config = configured(*flags, toml="[kafka]\na = 1\nsasl.username = 'me'", KAFKA_SASL_PASSWORD="x,y=z")
    assert user_settings(config) == {
        "bootstrap.servers": "b",
        "a": "flag",
        "sasl.username": "me",
        "sasl.password": "x,y=z",
        "ssl.key.password": "from a file",
    }
    with pytest.raises(UsageError, match="exact counting depends on it"):
        user_settings(configured("--kafka", "isolation.level=read_uncommitted"))


@pytest.mark.parametrize(
    "flags", [["--kafka", "hunter2"], ["--kafk", "sasl.password=hunter2"], ["--kafk=p=hunter2"], ["p=hunter2"]]
)
def test_a_mistake_does_not_echo_a_secret(configured, flags):
    with pytest.raises(UsageError) as error:
        configured(*flags)
    assert "hunter2" not in str(error.value) + repr(configured("--kafka", "sasl.password=hunter2"))


def test_thresholds_per_group(configured):
    plan = planning.plan(configured(toml='threshold = [0.3, -1e-3, "model=fraud:0.9"]'))
    assert [plan.thresholds_of(Series((("model", name),))) for name in ("fraud", "churn")] == [[0.9], [-0.001, 0.3]]
    assert configured("--threshold", "-1e-3").threshold[0].value == -0.001
    with pytest.raises(UsageError, match="did you mean model"):
        planning.plan(configured("--threshold", "modl=fraud:0.9"))


def test_durations_and_times():
    assert [format_duration(parse_duration(text)) for text in ("1h30m", "1d", "0.5s", "1w")] == [
        "90m", "24h", "500ms", "7d"
    ]  # fmt: skip
    assert {parse_instant(text, 86_400_000 * 8) for text in ("7d", "-7d", "7d ago", "1970-01-02")} == {86_400_000}
    assert format_instant(parse_instant("1700000000d", 0)) == "0001-01-01T00:00:00Z"


def test_every_option_belongs_to_a_command_whose_help_lists_it(capsys):
    assert {name for command in COMMANDS for name in command.options} == set(OPTIONS)
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            parse([command.name, "--help"], {})
        assert capsys.readouterr().out.count("\n  --") == len(set(command.options)) + 1
