"""From arguments and the environment to a command and its configuration."""

import argparse
import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import streameval
from streameval.cli.commands import COMMANDS, Command
from streameval.config import Config, sources
from streameval.config.options import OPTIONS, flag
from streameval.errors import UsageError, suggestion

_SOURCES = "Every option is also a key in --config FILE (TOML) and a STREAMEVAL_* variable; flags win, then variables."
_IN_KAFKA_TOOLS = {"--bootstrap-server": "--brokers", "--bootstrap-servers": "--brokers", "--from-beginning": "--start"}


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
    given = sources.gather(flags, environment, found.config)
    config = Config.of({name: given[name] for name in given if name in command.options}, getattr(found, "files", ()))
    if missing := [flag(name) for name in command.required if not getattr(config, name)]:
        raise UsageError(f"{command.name} needs {' and '.join(missing)}; see `streameval {command.name} --help`")
    return command, config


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
    parser = _Parser(
        f"streameval {command.name}",
        f"{usage} [options]{' FILE...' if command.takes_files else ''}",
        f"{command.help[0].upper()}{command.help[1:]}.",
        _SOURCES,
        allow_abbrev=False,
    )
    if command.takes_files:
        parser.add_argument("files", nargs="+", metavar="FILE", help="a file of scored events, or - for stdin")
    parser.add_argument("--config", metavar="FILE", help="a TOML file of options")
    sections = dict.fromkeys(OPTIONS[name].section for name in command.options)
    groups = {section: parser.add_argument_group(section) for section in sections}
    for name in dict.fromkeys(command.options):
        option = OPTIONS[name]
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
