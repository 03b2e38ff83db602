"""A transaction that writes records and commits the offsets that they came from, or does neither."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message
from msgspec import Struct

from streameval.errors import Failure
from streameval.kafka.client_settings import Settings
from streameval.kafka.cluster import Cluster, Offsets, as_positions
from streameval.kafka.faults import error_of, lasting
from streameval.logs import Throttle

log = logging.getLogger(__name__)

_CALL_TIMEOUT_S = 15.0
_OF_A_REBALANCE = (KafkaError.ILLEGAL_GENERATION, KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS)
_NO_COORDINATOR = (
    "no transaction coordinator answers; a cluster of fewer than 3 brokers needs "
    "transaction.state.log.replication.factor=1 and transaction.state.log.min.isr=1"
)
_NO_TRANSACTIONS = (
    "this Kafka service has no transactions, which exact counting in a group needs; use a tier that has them, or "
    "`run --read-only`, which stores nothing"
)


class Outgoing(Struct, gc=False):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, Any]] | None = None
    partition: int = -1
    timestamp_ms: int = 0  # 0: the time of this machine's clock.
    on_delivery: Callable[[KafkaError | None, Message], None] | None = None


# Among a transaction's records: those after it are asked for only once those before it have their delivery reports.
AWAIT_DELIVERY = Outgoing("", None, None)


def write_plainly(cluster: Cluster, records: Iterable[Outgoing]) -> None:
    """For records that go with no offsets, and so need no transaction."""
    errors: list[KafkaError | None] = []
    producer = cluster.producer({"message.timeout.ms": 15_000, "on_delivery": lambda error, _: errors.append(error)})
    for record in records:
        producer.produce(record.topic, record.value, record.key, record.partition, timestamp=record.timestamp_ms)
    producer.flush()
    for error in filter(None, errors):
        raise KafkaException(error)


def membership_of(consumer: Consumer) -> Any:
    """For `commit`. Take it on assignment: by the time of a commit it could be that of a later generation."""
    membership = consumer.consumer_group_metadata()
    if not consumer.memberid():  # Kafka would take it for an outsider's, and check nothing.
        raise KafkaException(KafkaError(KafkaError.UNKNOWN_MEMBER_ID))
    return membership


def _in_time(call: Callable[[], object]) -> None:
    """librdkafka ignores its timeout while it waits for the group's coordinator, and can wait for ever."""
    outcome: Future[object] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call())
        except Exception as exception:
            outcome.set_exception(exception)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        outcome.result(_CALL_TIMEOUT_S)
    except TimeoutError:  # The next Transactor with this ID fences the one that is left waiting.
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the group's coordinator does not answer")) from None


@contextmanager
def _unmasked() -> Iterator[None]:
    """The client goes on reporting deliveries with a fatal error pending, and Python makes a SystemError of that."""
    try:
        yield
    except SystemError as masked:
        cause: BaseException | None = masked
        while cause and not isinstance(cause, KafkaException):
            cause = cause.__cause__ or cause.__context__
        raise cause or masked from None


class Transactor:
    def __init__(
        self, cluster: Cluster, transactional_id: str, timeout_ms: int, tuning: Settings | None = None
    ) -> None:
        """Fences any earlier producer with this ID, and settles the transaction that it left open."""
        ours = {"transactional.id": transactional_id, "transaction.timeout.ms": timeout_ms, **(tuning or {})}
        # Bootstrapping again after an outage would leave it waiting on a coordinator that it has discarded.
        self._producer = cluster.producer(ours | {"metadata.recovery.strategy": "none"})
        self._throttle = Throttle()
        try:
            self._producer.init_transactions(_CALL_TIMEOUT_S)
        except KafkaException as exception:
            if error_of(exception).code() == KafkaError._UNSUPPORTED_FEATURE:
                raise Failure(_NO_TRANSACTIONS) from None
            if error_of(exception).retriable():
                raise KafkaException(KafkaError(error_of(exception).code(), _NO_COORDINATOR)) from None
            raise

    def commit(self, records: Iterable[Outgoing], offsets: Offsets, membership: Any) -> bool:
        """True if committed and False if surely not. If the outcome is unknown, it raises.

        `membership` is the group metadata under which the offsets were read. The broker checks it, so a
        process that has lost its partitions can write nothing. It is None for records that come from no topic.
        """
        producer = self._producer
        producer.begin_transaction()
        try:
            with _unmasked():
                for record in records:
                    if record is not AWAIT_DELIVERY:
                        self._produce(record)
                    elif producer.flush(_CALL_TIMEOUT_S):
                        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "its records were not delivered"))
            if membership is not None:
                positions = as_positions(offsets)
                _in_time(lambda: producer.send_offsets_to_transaction(positions, membership, _CALL_TIMEOUT_S))
            producer.commit_transaction(_CALL_TIMEOUT_S)
        except KafkaException as exception:
            error = error_of(exception)
            if not error.txn_requires_abort() or lasting(error, ""):
                raise
            if error.code() not in _OF_A_REBALANCE and self._throttle.due(error.code()):
                log.warning("a transaction was aborted (%s); trying again", error.str())
            with _unmasked():
                producer.abort_transaction(_CALL_TIMEOUT_S)
            return False
        return True

    def _produce(self, record: Outgoing) -> None:
        while True:
            try:
                return self._producer.produce(  # Keywords would cost a fifth of the call.
                    record.topic, record.value, record.key, record.partition, record.on_delivery, None,
                    record.timestamp_ms, record.headers,
                )  # fmt: skip
            except BufferError:
                self._producer.poll(0.05)
            except KafkaException as exception:
                if error_of(exception).code() == KafkaError._STATE:
                    # The transaction has failed. It cannot commit now, but trying raises the cause.
                    self._producer.commit_transaction(_CALL_TIMEOUT_S)
                raise
