"""Options from a TOML file, the environment and flags, in rising order of precedence.

A file may describe a fleet, in [[monitor]] tables. Its top-level keys are then defaults for each.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from streameval.config import values
from streameval.config.options import OPTIONS, key_of
from streameval.config.settings import Texts
from streameval.errors import UsageError, suggestion

PREFIX = "STREAMEVAL_"
MOST_MONITORS = 100  # Each has a few dozen threads and sockets.

_NAMES = {key_of(name): name for name in OPTIONS}
# The options of a client library. These add up across sources, so that a password can come from its own.
_CLIENT_SETTINGS = ("kafka_file", "kafka", "registry_file", "registry")
# Kubernetes sets such variables for every service whose name starts with streameval.
_NOT_OURS = re.compile(r"(^|_)(port|service)(_|$)|^test_|^config$")


class Given(NamedTuple):
    shared: Texts  # From every source but the [[monitor]] tables.
    monitors: dict[str, Texts]  # By group: all the options of each table's monitor.


def gather(flags: Texts, environment: Mapping[str, str], config_file: str | None) -> Given:
    path = config_file or environment.get(f"{PREFIX}CONFIG")
    top, tables = from_toml(path) if path else Given({}, {})
    above = [from_environment(environment), flags]
    monitors = {name: _layered(top, table, *above) | {"group": [name]} for name, table in tables.items()}
    return Given(_layered(top, *above), monitors)


def _layered(*sources: Texts) -> Texts:
    given: Texts = {}
    for source in sources:
        for name, texts in source.items():
            given[name] = given.get(name, []) + texts if name in _CLIENT_SETTINGS else texts
    return given


@contextmanager
def about_monitor(name: str) -> Iterator[None]:
    """A mistake in the options is said to be this monitor's."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"monitor {name}: {error}") from None


def from_toml(path: str) -> Given:
    """Here each monitor has only the options in its own table."""
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
    tables = document.pop("monitor", [])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise UsageError(f"{path}: begin each monitor's table with [[monitor]], in double brackets")
    if len(tables) > MOST_MONITORS:
        raise UsageError(f"{path} has {len(tables):,} monitors; split it into fleets of at most {MOST_MONITORS}")
    given = Given(_options(document, path), {})
    if tables and "group" in given.shared:
        raise UsageError(f"{path}: group names one monitor, so it belongs in a [[monitor]] table")
    for number, table in enumerate(tables, 1):
        options = _options(table, where := f"{path}, monitor {number}")
        if "listen" in options:
            raise UsageError(f"{where}: all monitors share one port; put listen above the first [[monitor]]")
        (name,) = options.get("group", [""])
        if not name.strip("."):  # Dots alone could not be part of a URL's path.
            raise UsageError(f"{where} needs a group, which is its name")
        if name in given.monitors:
            raise UsageError(f"{where}: another monitor has the group {name} already; give each its own")
        given.monitors[name] = options
    return given


def _options(table: Mapping[str, Any], path: str) -> Texts:
    given: Texts = {}
    for key, value in table.items():
        if not (name := _NAMES.get(key.lower().replace("-", "_"))):
            raise UsageError(f"{path}: unknown key {key!r}{suggestion(key.lower(), [*_NAMES, 'monitor'])}")
        option = OPTIONS[name]
        if isinstance(value, dict) and option.read not in (values.pair, values.model_field):
            raise UsageError(f"{path}: {key} takes a value, not a table")
        given[name] = list(_texts(value))
        if name in ("brokers", "classes"):
            given[name] = [",".join(given[name])]
        if len(given[name]) != 1 and not option.repeatable:
            raise UsageError(f"{path}: {key} takes one value, not a list")
    return given


def _texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        # TOML reads the bare key sasl.password as nested tables.
        for name, inner in value.items():
            yield from _texts(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        yield f"{key}={text}" if key else text


def from_environment(environment: Mapping[str, str]) -> Texts:
    """Lists are comma-separated. STREAMEVAL_KAFKA_SASL_PASSWORD sets sasl.password, commas and all."""
    given: Texts = {}
    for variable, text in sorted(environment.items()):
        key = variable.removeprefix(PREFIX).lower()
        if not variable.startswith(PREFIX) or not text:
            continue
        if name := _NAMES.get(key):
            given[name] = [part.strip() for part in text.split(",")] if OPTIONS[name].repeatable else [text]
        elif _NOT_OURS.search(key) and "kerberos" not in key:
            continue
        elif name := next((name for name in _CLIENT_SETTINGS if key.startswith(f"{name}_")), None):
            given.setdefault(name, []).append(f"{key[len(name) + 1 :].replace('_', '.')}={text}")
        else:
            close = get_close_matches(key, _NAMES, n=1)
            hint = f"did you mean {PREFIX}{close[0].upper()}?" if close else "unset it"
            raise UsageError(f"unknown variable {variable}; {hint}")
    return given


def client_settings(
    pairs: Iterable[tuple[str, str]], files: Iterable[tuple[str, str]], file_flag: str
) -> dict[str, Any]:
    """A client library's settings, some of whose values are in files."""
    try:
        return dict(pairs) | {key: values.secret(f"file:{path}") for key, path in files}
    except ValueError as error:
        raise UsageError(f"{file_flag}: {error}") from None
