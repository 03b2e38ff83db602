"""Parquet. Only the mapped columns are read, a batch at a time, however large the row groups are."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from streameval.errors import Failure, UsageError
from streameval.events.fields import EACH, Field, Step
from streameval.events.files.arrow import Arrays, ArrowConverter, is_list, is_text
from streameval.events.files.cells import CellFields, Place
from streameval.events.files.input_file import InputFile
from streameval.events.files.json_lines import line_pieces
from streameval.events.files.reader import FileReader, Piece, PieceEvents, position_of

_BATCH_ROWS = 1 << 18
_BATCH_RECORDS = 1 << 10  # Where each holds an array of events.

Steps = tuple[Step, ...]


def pieces(file: InputFile, reader: FileReader) -> Iterator[Piece]:
    with _explained():
        yield from _pieces(file, reader)


def whole_rows(file: InputFile) -> Iterator[list[bytes]]:
    """As JSON, with all their columns."""
    with _explained():
        for batch in _opened(file, buffer_size=1 << 20, pre_buffer=False).iter_batches(_BATCH_RECORDS):
            yield _lines(batch)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise Failure(f"cannot be read as Parquet: {error}") from None


def _opened(file: InputFile, **how: Any) -> Any:
    file.unit = "row"
    # In Arrow's default of nanoseconds, an INT96 time after 2262 would wrap round into the past.
    return pq.ParquetFile(file.seekable(), coerce_int96_timestamp_unit="ms", **how)


def _pieces(file: InputFile, reader: FileReader) -> Iterator[Piece]:
    size, whole = file.seekable().seek(0, 2), _opened(file)
    record = pa.struct(whole.schema_arrow)
    places = reader.locate(
        lambda field: _place(field, record, optional=field in set(reader.optional) - reader.mapped.whole)
    )
    paths = {field: place.column for field, place in places.items()}
    reader.require(paths, list(_leaves(record, "")))
    chosen = list({_prefix(path, record): None for path in paths.values()})
    texts = [path[0] for f, path in paths.items() if f in reader.mapped.texts and is_text(record[path[0]].type)]

    def batches(rows: int) -> Iterator[Any]:
        parquet = _opened(file, metadata=whole.metadata, read_dictionary=texts, buffer_size=1 << 20, pre_buffer=False)
        done = 0
        for batch in parquet.iter_batches(rows, columns=chosen, use_threads=False):
            done += len(batch)
            file.position = size * done // whole.metadata.num_rows
            yield batch

    if any(EACH in path for path in paths.values()):  # Spreading batches out is written once, for JSON.
        yield from line_pieces(lambda ahead: map(_lines, batches(_BATCH_RECORDS)), reader)
        return

    def arrays(batch: Any) -> Arrays:
        return {
            field: _values(batch, field, path, may_nest=field in reader.mapped.whole) for field, path in paths.items()
        }

    converter = ArrowConverter.settled(
        reader, CellFields(reader, places), lambda: map(arrays, batches(_BATCH_ROWS // 32)), point_is_usual=True
    )

    def read(batch: Any) -> PieceEvents:
        return PieceEvents(*reader.apply(converter.rows(arrays(batch))), len(batch))

    for batch in batches(_BATCH_ROWS // max(len(reader.mapped.targets), 1)):
        yield partial(read, batch)


def _place(field: Field, record: Any, *, optional: bool) -> Place | None:
    """The steps to a field, in the file's own spelling. A column with the field's very name wins."""
    with suppress(ValueError):
        return _follow((field.text,), record, optional) or _follow(field.steps, record, optional)
    return None


def _follow(steps: Steps, kind: Any, optional: bool) -> Place | None:
    """An optional field that is not a single value is absent."""
    path: list[Step] = []
    for step in steps:
        if isinstance(step, str) and pa.types.is_struct(kind):
            if (position := position_of(step, [child.name for child in kind])) is None:
                return None
            step, kind = kind[position].name, kind[position].type
        elif isinstance(step, str) and pa.types.is_map(kind) and (is_text(kind.key_type) or not optional):
            kind = kind.item_type
        elif not isinstance(step, str) and is_list(kind):
            kind = kind.value_type
        elif _may_hold_json(kind):
            return Place(tuple(path), steps[len(path) :])
        else:
            return None
        path.append(step)
    return None if optional and pa.types.is_nested(kind) else Place(tuple(path))


def _may_hold_json(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _prefix(path: Steps, kind: Any) -> str:
    """The least that Parquet can be asked for: the path as far as it runs through structs."""
    names = []
    for step in path:
        if not pa.types.is_struct(kind):
            break
        names.append(str(step))
        kind = kind[step].type
    return ".".join(names)


def _values(batch: Any, field: Field, path: Steps, *, may_nest: bool) -> Any:
    array = reduce(_step_into, path[1:], batch.column(path[0]))
    if pa.types.is_nested(array.type) and not may_nest:
        raise UsageError(f"{field.text} holds {array.type}; name a single value, such as scores[1] or a.b")
    if _extension_of(batch.schema.field(path[0])) == "pandas.period":  # Its numbers would pass for epoch seconds.
        raise UsageError(f"{field.text} holds pandas periods; save it as times, with .dt.to_timestamp()")
    if isinstance(array.type, pa.BaseExtensionType):  # Such as a UUID.
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    return array


def _extension_of(column: Any) -> str:
    """Arrow knows an extension type only if the library that defines it has been imported."""
    unknown = (column.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    return str(getattr(column.type, "extension_name", unknown))


def _step_into(array: Any, step: Any) -> Any:
    import pyarrow.compute as pc

    if pa.types.is_struct(array.type):
        return pc.struct_field(array, [step])
    if pa.types.is_map(array.type):
        return pc.map_lookup(array, step, "last")
    # A list that is too short has no such element; it does not stop the others.
    return pc.list_slice(array, step, step + 1, return_fixed_size_list=True).values


def _leaves(kind: Any, path: str) -> Iterator[str]:
    if pa.types.is_struct(kind):
        for child in kind:
            yield from _leaves(child.type, f"{path}.{child.name}" if path else child.name)
    elif is_list(kind):
        # Of two classes' probabilities, the second is the positive's.
        yield from _leaves(kind.value_type, f"{path}[{int(pa.types.is_floating(kind.value_type))}]")
    else:
        yield f"{path}.KEY" if pa.types.is_map(kind) else path


def _lines(batch: Any) -> list[bytes]:
    plain = batch
    for float32 in (pa.string(), pa.float64()):  # By way of text, so that 0.29 stays 0.29.
        plain = plain.cast(pa.schema(_plain(column, float32) for column in batch.schema), safe=False)
    return [orjson.dumps(row, _text, orjson.OPT_NON_STR_KEYS) for row in plain.to_pylist(maps_as_pydicts="lossy")]


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _plain(column: Any, float32: Any) -> Any:
    """With another type for 32-bit floats, and without nanoseconds, which Arrow can give only through pandas."""
    kind = column.type
    if pa.types.is_struct(kind):
        kind = pa.struct(_plain(child, float32) for child in kind)
    elif pa.types.is_map(kind):
        kind = pa.map_(kind.key_field, _plain(kind.item_field, float32))
    elif is_list(kind):
        kind = pa.large_list(_plain(kind.value_field, float32))
    elif pa.types.is_float32(kind):
        kind = float32
    elif getattr(kind, "unit", None) == "ns":
        kind = pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else pa.int64()
    return column.with_type(kind)
