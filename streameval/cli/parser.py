"""The commands and their options, and the way from arguments and the environment to a configuration."""

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import streameval
from streameval.config import Config, sources
from streameval.config.options import (
    BACKFILL,
    CLUSTER,
    FILES,
    HISTORY,
    INPUT,
    JOIN,
    MAPPING,
    OPTIONS,
    OUTPUT,
    RESULTS,
    TRAFFIC,
    flag,
    names_in,
)
from streameval.config.settings import Texts
from streameval.errors import UsageError, suggestion

_SOURCES = "Every option is also a key in --config FILE (TOML) and a STREAMEVAL_* variable; flags win, then variables."
_IN_KAFKA_TOOLS = {"--bootstrap-server": "--brokers", "--bootstrap-servers": "--brokers", "--from-beginning": "--start"}


class _Paths(NamedTuple):
    """What a command takes without a flag."""

    metavar: str
    several: bool
    help: str


_FILES = _Paths("FILE", True, "a file or a directory, or - for stdin")
_DIRECTORY = _Paths("DIR", False, "where to write; it is made if need be")


class Command(NamedTuple):
    name: str
    help: str
    options: list[str]
    required: tuple[str, ...] = ()
    keeps_running: bool = False
    paths: _Paths | None = None
    also_reads: tuple[str, ...] = ()  # Options that it heeds in a file that it shares, but has no flags for.
    defaults: Mapping[str, tuple[str, ...]] = {}  # Where they are not the options' own.


_CONNECTION = ["brokers", "kafka", "kafka_file"]
_INTERVALS = ["flush_interval", "sweep_interval", "snapshot_interval"]
_EVENTS = [name for name in names_in(MAPPING, INPUT) if name != "sample"]
_BY_ID = ["id", "label_id", "label_time", "label_where", "label_horizon", "no_label", "label_expected"]
_PAST = names_in(RESULTS, HISTORY, OUTPUT, BACKFILL)
DEMO_DEFAULTS = {
    "window": ("15s", "5m", "1h"),
    "threshold": ("0.2", "0.5"),
    "reference": ("all",),
    "sweep_interval": ("1s",),
}

# fmt: off
COMMANDS = [
    Command("demo", "the whole product on an embedded broker, with simulated traffic",
            ["listen", *names_in(TRAFFIC, RESULTS), *_INTERVALS], keeps_running=True, defaults=DEMO_DEFAULTS),
    Command("run", "the live monitor: count a topic and export the results to Prometheus",
            [*names_in(CLUSTER), *_EVENTS, *names_in(RESULTS), "listen", "read_only", "start", "dead_letter_topic",
             *_INTERVALS, "history", "jobs", *names_in(JOIN)],
            required=("brokers", "topic"), keeps_running=True),
    Command("check", "sample a topic and show how its events would be read",
            [*_CONNECTION, "topic", "group", *_EVENTS, "sample", "window", "delay"], required=("brokers", "topic")),
    Command("query", "results from a monitor's stored state: now or in the past, at any threshold",
            [*_CONNECTION, "group", *(name for name in _PAST if name != "max_rejected"), "match", "jobs"],
            required=("brokers", "group")),
    Command("replay", "results for each past step of a topic, to read or to backfill Prometheus",
            [*names_in(CLUSTER), *_EVENTS, "id", *_PAST, "jobs"], required=("brokers",),
            also_reads=("label_topic", "output_topic", "join_group")),
    Command("evaluate", "the same results for CSV, TSV, JSON Lines and Parquet files",
            ["group", *names_in(MAPPING, FILES), "max_payload", *_BY_ID, *_PAST, "jobs"], paths=_FILES),
    Command("join", "attach delayed labels to predictions, and write a topic that run and replay read",
            [*names_in(CLUSTER, JOIN), *_EVENTS, "listen", "start", "dead_letter_topic", "flush_interval", "jobs"],
            required=("brokers", "topic", "label_topic", "id", "group"), keeps_running=True),
    Command("send", "write the rows of CSV, JSON Lines and Parquet files to a topic once, such as labels for a join",
            [*_CONNECTION, "topic", "id", "again", "input_format", "separator", "decimal", "encoding", "max_rejected"],
            required=("brokers", "topic"), paths=_FILES),
    Command("simulate", "produce the demo's traffic to a real cluster",
            [*_CONNECTION, "topic", "label_topic", "group", *names_in(TRAFFIC)],
            required=("brokers", "topic"), keeps_running=True),
    Command("export", "write the alert rules for Prometheus and Grafana, and the dashboards",
            ["page_url", "overwrite"], paths=_DIRECTORY),
    Command("drop", "forget a retired model, or one breakdown",
            [*_CONNECTION, "group", "match", "breakdown", "yes"], required=("brokers", "group")),
    Command("reset", "delete the state and offsets of a stopped monitor and its join, so that they start afresh",
            [*_CONNECTION, "group", "join_group", "keep_join", "damaged", "yes"], required=("brokers", "group")),
]
# fmt: on


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[Command, Config]:
    command = _command(arguments)
    found, unknown = _parser(command).parse_known_intermixed_args(_with_negatives_attached(arguments[1:]))
    if unknown:
        # Only a flag's name is echoed: what follows it may be a secret.
        name = next((word.partition("=")[0] for word in unknown if word.startswith("-")), "")
        meant = _IN_KAFKA_TOOLS.get(name, name)
        # Another command's option is no typo.
        hint = "" if name in map(flag, OPTIONS) else suggestion(meant, map(flag, command.options))
        hint = hint or f"; see `streameval {command.name} --help`"
        raise UsageError(
            f"{command.name} has no option {name}{hint}" if name else f"a value has no flag before it{hint}"
        )
    flags = {name: texts for name in command.options if (texts := getattr(found, name))}
    for name, texts in flags.items():
        if len(set(texts)) > 1 and not OPTIONS[name].repeatable:
            raise UsageError(f"{flag(name)} takes one value, but was given {len(texts)}")
    given, monitors = sources.gather(flags, environment, found.config)
    files = getattr(found, "files", ())
    if not monitors or "group" not in command.options:
        return command, _config(command, given, files)
    if name := given.get("group", [""])[0]:
        if name not in monitors:
            hint = suggestion(name, monitors) or f"; it has {', '.join(monitors)}"
            raise UsageError(f"the file has no monitor {name}{hint}")
        monitors = {name: monitors[name]}
    if command.name == "run":
        configs = []
        for name, texts in monitors.items():
            with sources.about_monitor(name):
                configs.append(_config(command, texts, files))
        return command, replace(configs[0], monitors=tuple(configs))
    if len(monitors) > 1:
        raise UsageError(f"{command.name} works on one monitor; choose among {', '.join(monitors)} with --group")
    ((name, texts),) = monitors.items()
    # What it writes for Prometheus has the label that the fleet's gauges have.
    labelled = texts | {"extra_label": [f"monitor={name}", *texts.get("extra_label", ())]}
    config = _config(command, labelled, files)
    # The file's windows are those of the monitor's gauges, and must not stand in for the steps that are asked for.
    return command, replace(config, asked=config.asked & (texts.keys() - {"window"} | flags.keys()))


def _config(command: Command, given: Texts, files: Iterable[str]) -> Config:
    config = Config.of({name: given[name] for name in given if name in (*command.options, *command.also_reads)}, files)
    if missing := [flag(name) for name in command.required if not getattr(config, name)]:
        raise UsageError(f"{command.name} needs {' and '.join(missing)}; see `streameval {command.name} --help`")
    return config


def _command(arguments: Sequence[str]) -> Command:
    commands = {command.name: command for command in COMMANDS}
    word = arguments[0] if arguments else ""
    if word in commands:
        return commands[word]
    if word == "--version":
        print(f"streameval {streameval.__version__}")
    elif word in ("", "-h", "--help", "help"):
        listing = "\n".join(f"  {command.name:<10}{command.help}" for command in COMMANDS)
        print(f"usage: streameval COMMAND [options]\n\n{streameval.__doc__}\n\ncommands:\n{listing}\n")
        print("`streameval COMMAND --help` lists a command's options.")
    else:
        hint = suggestion(word, commands) or "; see `streameval --help`"
        raise UsageError(f"there is no command {word.partition('=')[0]!r}{hint}")
    raise SystemExit(0 if word else UsageError.exit_status)


def _parser(command: Command) -> _Parser:
    usage = " ".join(["%(prog)s", *(f"{flag(name)} {OPTIONS[name].metavar}" for name in command.required)])
    paths = f" {command.paths.metavar}{'...' if command.paths.several else ''}" if command.paths else ""
    parser = _Parser(
        f"streameval {command.name}",
        f"{usage} [options]{paths}",
        f"{command.help[0].upper()}{command.help[1:]}.",
        _SOURCES,
        allow_abbrev=False,
    )
    if command.paths:
        metavar, several, help_ = command.paths
        parser.add_argument("files", nargs="+" if several else 1, metavar=metavar, help=help_)
    parser.add_argument("--config", metavar="FILE", help="a TOML file of options")
    sections = dict.fromkeys(OPTIONS[name].section for name in command.options)
    groups = {section: parser.add_argument_group(section) for section in sections}
    for name in dict.fromkeys(command.options):
        option = OPTIONS[name]
        if own := command.defaults.get(name):
            option = option._replace(default=own if option.repeatable else own[0])
        how: dict[str, Any] = {"action": "append", "metavar": option.metavar}
        how = how if option.metavar else {"action": "append_const", "const": "true"}
        groups[option.section].add_argument(flag(name), dest=name, help=option.described.replace("%", "%%"), **how)
    return parser


def _with_negatives_attached(arguments: Sequence[str]) -> list[str]:
    """argparse would take -7d or -1e-3 for a flag."""
    words: list[str] = []
    for word in arguments:
        if re.match(r"-\.?\d", word) and words and re.fullmatch(r"--[\w-]+", words[-1]):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words
