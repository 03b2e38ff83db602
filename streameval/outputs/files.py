"""Stdout, or a file that is written whole or not at all."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streameval.errors import Failure, UsageError

log = logging.getLogger(__name__)


def check_writable(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    taken = {Path(name).resolve() for name in inputs}
    for name in outputs:
        if name is None or name == "-" or _is_device(Path(name)):
            continue
        if (path := Path(name).resolve()) in taken:
            raise UsageError(f"{name} is also an input or another output; choose another name")
        if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise Failure(f"cannot write {name}: name a file in a directory that exists and can be written to")
        taken.add(path)


@contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    target = Path(path or "-")
    in_place = path in (None, "-") or _is_device(target)
    target = target if in_place else target.resolve()
    draft = target if in_place else target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        if path in (None, "-"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        with draft.open("wb") as file:
            yield file
        if not in_place:
            draft.replace(target)
            log.info("wrote %s bytes to %s", f"{target.stat().st_size:,}", path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Failure(f"cannot write {path or 'to stdout'}: {error.strerror}") from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """A device or a pipe cannot be replaced, only written to."""
    return path.exists() and not (path.is_file() or path.is_dir())
