"""Where results go: stdout, or a file that is written whole or not at all."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streameval.config import Config
from streameval.core.report import Row
from streameval.errors import Failure
from streameval.outputs import json_lines, table


@contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    if path in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = Path(str(path))
    # A device or a pipe cannot be replaced, only written to.
    in_place = target.exists() and not target.is_file()
    target = target if in_place else target.resolve()
    draft = target if in_place else target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


def write_rows(rows: Iterable[Row], config: Config) -> None:
    with opened(config.output) as file:
        file.writelines({"table": table.lines, "json": json_lines.lines}[config.format](rows))
