"""`send`: the rows of files as records of a topic. All are read first, so a file that is refused sends nothing."""

import hashlib
import logging
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO

import orjson

from streameval.config.settings import Files, Send
from streameval.errors import Failure, UsageError
from streameval.events.columns import take
from streameval.events.fields import Field, FieldTree
from streameval.events.files import input_file, json_rows, listing
from streameval.events.files.json_lines import keys_in
from streameval.events.files.reader import REASONS
from streameval.events.ids import before, ids_in
from streameval.events.json_decoder import JsonDecoder
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.kafka.once import WriteOnce
from streameval.kafka.transactions import Outgoing
from streameval.offline.results import check_rejected

log = logging.getLogger(__name__)

_SIZES = struct.Struct("<II")  # Of a key and a value.
_BATCH_ROWS = 2000
_MOST_BYTES = topics.MESSAGE_LIMIT - 1000
_REASONS = REASONS | {"too_large": "the row is too large for one record of Kafka's; leave out its largest columns"}


def send(settings: Send) -> None:
    with tempfile.TemporaryFile() as spool:
        records = _Records(settings.files, spool)
        for path in listing.data_files(settings.files.files):
            records.read(path)
        check_rejected(records.rejected, records.count, records.examples, settings.max_rejected, _REASONS)
        if records.count:
            _write(records, settings)
        else:
            log.warning("there are no rows to send")


def _write(records: _Records, settings: Send) -> None:
    cluster, name = Cluster(settings.connection), settings.topic
    with cluster.explained(f"sending to {name}"):
        run = WriteOnce(
            cluster, cluster.find(name) or topics.ensure(cluster, name, topics.Needs("delete")), records.name
        )
        if run.written == records.count and not settings.again:
            log.info("these %s rows were sent to %s before; --again sends them once more", f"{run.written:,}", name)
            return
        earlier = run.written = run.written % records.count
        run.write(records.outgoing(name))
    rest = f", after the {earlier:,} that an earlier attempt sent" if earlier else ""
    log.info("sent %s rows to %s%s", f"{records.count - earlier:,}", name, rest)


class _Records:
    """Keys and values, which wait on disk."""

    def __init__(self, settings: Files, spool: IO[bytes]) -> None:
        self._settings, self._spool, self._digest = settings, spool, hashlib.sha256()
        if settings.id and not Field(settings.id).in_payload:
            raise UsageError(f"--id {settings.id} is no part of a row; name the column that is to become the key")
        # A delete among change events has its id only under `before`.
        self._ids = list(filter(None, [Field(settings.id), before(Field(settings.id))])) if settings.id else []
        fields = self._ids or [Field("id")]  # Without --id, it is decoded only to find what is not JSON.
        self._decoder = JsonDecoder(FieldTree([], fields, optional=() if self._ids else fields))
        self.count = 0
        self.rejected: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    @property
    def name(self) -> str:
        """The same for the same records, whatever their files are called."""
        return self._digest.hexdigest()[:32]

    def read(self, path: str) -> None:
        with input_file.opened(path, self._settings) as file:
            folders = listing.partition_values(file.name)
            rows, count = json_rows.rows(file, self._settings), self.count
            sample: list[bytes] = []
            while batch := list(islice(rows, _BATCH_ROWS)):
                payloads = [_with(folders, row) if isinstance(row, bytes) else None for _, row in batch]
                sample = sample or list(filter(None, payloads))
                for (number, row), payload, key in zip(batch, payloads, self._keys(payloads), strict=True):
                    if payload and isinstance(key, bytes) and len(key) + len(payload) <= _MOST_BYTES:
                        self._add(key, payload)
                        continue
                    reason = row if isinstance(row, str) else key if isinstance(key, str) else "too_large"
                    self.rejected[reason] += 1
                    self.examples.setdefault(reason, f"{file.unit} {number:,} of {file.name}")
            if self._ids and self.count == count and (names := keys_in(sample)) and self._ids[0].text not in names:
                raise UsageError(f"no row has {self._ids[0].text!r} (for --id); its fields are {', '.join(names[:60])}")

    def _keys(self, payloads: list[bytes | None]) -> list[bytes | str]:
        """For each payload its key, or the reason why it is rejected."""
        rows = self._decoder.decode(payloads, None)
        keys: list[bytes | str] = ["missing_id" if self._ids else b""] * len(payloads)
        row_of_each = rows.only_row_of_each(len(payloads))
        for field in reversed(self._ids):
            ids = take([*ids_in(rows.columns[field]), b""], row_of_each)
            keys = [id_ or key for id_, key in zip(ids, keys, strict=True)]
        for reason, positions in rows.rejects.items():
            for position in positions.tolist():
                keys[position] = reason
        return keys

    def _add(self, key: bytes, value: bytes) -> None:
        entry = _SIZES.pack(len(key), len(value)) + key + value
        self._digest.update(entry)
        try:
            self._spool.write(entry)
        except OSError as error:
            raise Failure(
                f"cannot use a temporary file: {error.strerror}; set TMPDIR to a directory with room"
            ) from None
        self.count += 1

    def outgoing(self, topic: str) -> Iterator[Outgoing]:
        """The rows of an id must stay in order, so rows with no key all go to one partition.

        They are stamped as they are sent: a record with an old timestamp could be refused, or expire at once.
        """
        self._spool.seek(0)
        while sizes := self._spool.read(_SIZES.size):
            key, value = map(self._spool.read, _SIZES.unpack(sizes))
            yield Outgoing(topic, key or None, value, partition=-1 if key else 0)


def _with(folders: dict[str, str], row: bytes) -> bytes:
    """Of two members with one name the later counts, so a row's own value wins over its folder's."""
    if not folders or not (row := row.strip()).startswith(b"{"):
        return row
    return orjson.dumps(folders)[:-1] + (b"" if row[1:].strip() == b"}" else b",") + row[1:]
