"""`streameval evaluate` from Python. It runs the command itself, so it has every option and gives the same numbers."""

import html
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from streameval.cli import evaluate as command
from streameval.cli.parser import COMMANDS, parse
from streameval.config.options import OPTIONS, flag
from streameval.errors import Failure, needs_extra, suggestion
from streameval.events.columns import text_of

with needs_extra("files", "streameval.evaluate"):
    import pyarrow as pa
    import pyarrow.parquet as pq

    from streameval.api import frames

_NAMES = ["config", *next(each.options for each in COMMANDS if each.name == "evaluate")]
_DELIVERIES = ("remote_write", "report", "save_reference", "fail_if")  # What must not happen twice.


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The results of `evaluate`. A notebook shows the page."""

    table: pa.Table  # As `--format parquet` writes it: a row for each series, window and threshold.
    html: str  # The page, as `--report` writes it.

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.table)

    def __repr__(self) -> str:
        return f"<Evaluation with a table of {self.table.num_rows:,} rows>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that neither the page nor the notebook can touch the other."""
        style = "width: 100%; height: 900px; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def evaluate(data: Any, **options: Any) -> Evaluation:
    """Evaluate a pandas, polars or Arrow table, a dict of columns, a path, or a list of these.

    The options are those of `streameval evaluate`, with `_` for `-`, and `from_` for `--from`. A list repeats an
    option, a dict gives NAME=VALUE pairs, and a table can stand for a file. Whatever would make the command fail raises
    ValueError.
    """
    for name in options.keys() - _NAMES:
        raise TypeError(f"evaluate() has no option {name!r}{suggestion(name, _NAMES)}")
    # Further jobs can be processes, which would import the caller's script, and so run it again.
    options = {"jobs": 1} | {name: value for name, value in options.items() if value is not None}
    if "format" in options and "output" not in options:
        raise TypeError("format is that of the file named by output; without one, use the result's table")
    with TemporaryDirectory(prefix="streameval-") as name:
        folder = Path(name)
        try:
            return _evaluate(_files(data, folder, "frame"), _with_files(options, folder), folder)
        except Failure as failure:
            raise ValueError(str(failure).replace(f"{folder}{os.sep}", "")) from None


def _evaluate(files: list[str], options: dict[str, Any], folder: Path) -> Evaluation:
    if "output" in options:  # The command writes one format at a time.
        _run(files, {name: value for name, value in options.items() if name not in _DELIVERIES})
    table, page = folder / "results.parquet", Path(options.get("report", folder / "page.html"))
    _run(files, options | {"output": table, "format": "parquet", "report": page})
    with pq.ParquetFile(table) as file:
        found = file.read()
    if options.get("show") == "mistakes":  # The folder is about to go.
        names = [name and name.removeprefix(f"{folder}{os.sep}") for name in found["file"].to_pylist()]
        found = found.set_column(found.column_names.index("file"), "file", pa.array(names, pa.string()))
    return Evaluation(found, page.read_text("utf-8"))


def _run(files: list[str], options: Mapping[str, Any]) -> None:
    flags = [word for name, value in options.items() for word in _flags(name, value)]
    command.main(parse(["evaluate", *flags, *files], {})[1])


def _files(data: Any, folder: Path, name: str) -> list[str]:
    if isinstance(data, str | os.PathLike):
        return [str(Path(data).absolute())]
    if isinstance(data, list | tuple):
        return [path for number, each in enumerate(data) for path in _files(each, folder, f"{name}{number}")]
    if not (isinstance(data, Mapping) or frames.is_frame(data)):
        advice = "collect() it first" if hasattr(data, "collect") else "give a data frame, a dict of columns or a path"
        raise TypeError(f"cannot evaluate a {type(data).__name__}; {advice}")
    frames.write(data, path := folder / f"{name}.parquet")
    return [str(path)]


def _with_files(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """`labels` takes whatever `data` does."""
    tables = [name for name, value in options.items() if frames.is_frame(value)]
    if isinstance(options.get("labels"), Mapping | list | tuple):
        tables.append("labels")
    return {**options, **{name: _files(options[name], folder, name) for name in tables}}


def _flags(name: str, value: Any) -> Iterator[str]:
    option = OPTIONS.get(name)
    if option and not option.metavar:
        yield from [flag(name)] if value else []
        return
    if option and "FIELD" in option.metavar and hasattr(value, "__array__") and _holds_numbers(value):
        raise TypeError(f"{name} takes the name of a column, not its values")
    if isinstance(value, Mapping):
        texts = [f"{key}={text}" for key, inner in value.items() for text in _texts(inner)]
    else:
        texts = _texts(value)
    if name == "classes" and len(texts) > 1 and any("," in text for text in texts):
        raise ValueError("a class's name cannot hold a comma; rename it, in the labels too")
    for text in (texts or [""]) if option and option.repeatable else [",".join(texts)]:
        yield f"{flag(name)}={text}"


def _holds_numbers(value: Any) -> bool:
    array = np.asarray(value)
    return array.ndim > 0 and array.dtype.kind in "biuf"


def _texts(value: Any) -> list[str]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, timedelta):
        return [f"{value // timedelta(milliseconds=1)}ms"]
    return [text_of(value) if isinstance(value, bool) else str(value)]
