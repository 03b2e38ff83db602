"""Which files a directory or a glob stands for, and what the names of their folders say of their rows."""

import glob
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from streameval.errors import UsageError
from streameval.events.files.input_file import STDIN

_NOT_DATA = (".crc", ".md", ".metadata", "_$folder$")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These formats keep the files of superseded rows, and only their own logs say which files those are.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def data_files(paths: Iterable[str]) -> tuple[str, ...]:
    """In the order given. A path that does not exist is left for its reader to report."""
    table_at = cache(_table_at)
    found: list[str] = []
    for path in paths:
        files = list(dict.fromkeys(_files_of(path)))
        if not files:
            raise UsageError(f"{path} {'holds no data files' if Path(path).is_dir() else 'matches no data file'}")
        found += files
    for file in found:
        for folder in Path(file).absolute().parents if file != STDIN else ():
            if kind := table_at(folder):
                raise UsageError(
                    f"{folder} is a {kind} table, whose files also hold rows that were updated or deleted; "
                    "export its current rows to Parquet in another directory, and give that"
                )
    return tuple(found)


def partition_values(path: str) -> dict[str, str]:
    """Of the folders named `NAME=VALUE`, as Hive, Spark and Arrow write them."""
    parts = (folder.partition("=") for folder in Path(path).parent.parts)
    return {unquote(name): "" if value == _NULL_PARTITION else unquote(value) for name, is_, value in parts if is_}


def _files_of(path: str) -> Iterator[str]:
    if path == STDIN or os.path.lexists(path) or not glob.has_magic(path):
        yield from _under(Path(path), set()) if path != STDIN and Path(path).is_dir() else [path]
        return
    seen: set[Path] = set()
    named = Path(path).parts
    for match in sorted(map(Path, glob.glob(path, recursive=True))):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        if all(_is_data(part) or part in named for part in match.parts):
            yield from _under(match, seen)


def _under(path: Path, seen: set[Path]) -> Iterator[str]:
    """Links are followed, but to no place twice."""
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    if not path.is_dir():
        yield str(path)
        return
    try:
        children = sorted(path.iterdir())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    for child in children:
        if _is_data(child.name):
            yield from _under(child, seen)


def _is_data(name: str) -> bool:
    """Writers hide their markers and unfinished files behind a dot or an underscore."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return not hidden and not name.endswith(_NOT_DATA)


def _table_at(folder: Path) -> str | None:
    return next((kind for pattern, kind in _TABLE_LOGS.items() if any(folder.glob(pattern))), None)
