"""Taking history up again as a group's state is restored.

The root and the snapshot are written together, so they usually stand at the same delta. The root is behind if an
aggregator that keeps no history ran meanwhile, and ahead if the snapshot is being rebuilt.
"""

import logging
from collections.abc import Iterator
from itertools import takewhile

from confluent_kafka import Message

from streameval.errors import Unreadable
from streameval.kafka.consumers import offset_of
from streameval.kafka.source import same_id
from streameval.monitor.history.formats import NAMES, ROOT, Names, Root
from streameval.monitor.history.state import History
from streameval.monitor.state import GroupState
from streameval.monitor.store import DeltaReader, Store

log = logging.getLogger(__name__)


class Resumption:
    def __init__(self, store: Store, length_ms: int, *, stable: bool) -> None:
        self._store, self._length_ms = store, length_ms
        self._stored: History | None = None
        try:
            with store.reading_snapshot(store.history.name), store.history.reading() as read:
                if length_ms and (value := store.history.root(stable=stable)) is not None:
                    root = ROOT.unseal(value)
                    self._stored = History(length_ms, root, NAMES.unseal(read(root.names)) if root.names else Names([]))
        except Unreadable as damage:
            log.warning(
                "the history in %s is lost: %s; it begins again with the live windows", store.history.name, damage
            )

    def alongside(self, state: GroupState, deltas: DeltaReader, messages: Iterator[Message]) -> Iterator[Message]:
        """The records that are to be applied to the state. History joins it at the first that is new to history."""
        if not self._length_ms:
            yield from messages
            return
        history, next_offset = self._caught_up(state, deltas)
        for message in messages:
            if not state.history and offset_of(message) >= next_offset:
                state.keep(history)
            yield message
        state.keep(history)

    def join(self, state: GroupState, deltas: DeltaReader) -> None:
        """For a state that is in use, in place of the history that it has."""
        state.keep(self._caught_up(state, deltas)[0])

    def _caught_up(self, state: GroupState, deltas: DeltaReader) -> tuple[History, int]:
        """And the offset of the first delta that it needs."""
        if not (history := self._stored):
            with state.lock:
                return History.beginning(self._length_ms, state.panes, state.ledger), deltas.next_offset
        history.repeat_drops(state.ledger.drops)
        if not same_id(history.root.delta_topic_id, deltas.topic.id):
            return history, deltas.next_offset
        if history.root.next_delta_offset < deltas.next_offset:
            with state.lock:
                own_state = state.only_for(history)
            self._catch_up(own_state, history.root, deltas.next_offset)
        return history, history.root.next_delta_offset

    def _catch_up(self, state: GroupState, root: Root, end_offset: int) -> None:
        deltas, messages = self._store.read_deltas(root)
        for message in takewhile(lambda message: offset_of(message) < end_offset, messages):
            deltas.apply(message, state)
