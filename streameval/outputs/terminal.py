"""What any command needs to write for a person: safe names, numbers, aligned columns and a progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len

from streameval.core.windows.series import Model

UNDEFINED = "-"
WIDTH = 110

Columns = dict[str, list[str]]


def printable(text: str) -> str:
    """A name must not be able to move the cursor or break the line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def amount(value: Any) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if value == int(value) or value >= 1000 else f"{value:.4g}"


def rate(value: Any) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:.1e}" if 0 < abs(value) < 0.00005 else f"{value:.4f}"


def exact(value: Any) -> str:
    return UNDEFINED if value is None else repr(value).removesuffix(".0")


def model_name(model: Model) -> str:
    return printable(",".join(map("=".join, model)))


def aligned(columns: Columns, left: int, optional: int = 0) -> Iterator[str]:
    """The first `left` columns are names; the rest are numbers, of which the last `optional` ones must fit."""
    padded, used = [], -2
    for position, (title, texts) in enumerate(columns.items()):
        texts = [printable(text) for text in (title, *texts)]
        lengths = [len(text) if text.isascii() else cell_len(text) for text in texts]
        width = max(lengths)
        if (used := used + 2 + width) > WIDTH and position >= len(columns) - optional:
            break
        gaps = [" " * (width - length) for length in lengths]
        padded.append([text + gap if position < left else gap + text for text, gap in zip(texts, gaps, strict=True)])
    return ("  ".join(line).rstrip() for line in zip(*padded, strict=True))


@contextmanager
def progress(doing: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A bar on stderr, if that is a terminal. Gives a function to call with each further amount done.

    Log only after the block, which clears the bar.
    """
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)
