"""Which Kafka errors only a person can mend, and riding out the rest."""

import gc
import logging
import threading
from collections.abc import Callable

from confluent_kafka import KafkaError, KafkaException

from streameval.errors import Failure
from streameval.events.decoding import RegistryDown
from streameval.logs import Throttle

log = logging.getLogger(__name__)

_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "a topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "the consumer group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "the transactional ID",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "the cluster",
}
_MISCONFIGURED = (
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError._UNSUPPORTED_FEATURE,
)


def error_of(exception: KafkaException) -> KafkaError:
    error: KafkaError = exception.args[0]
    return error


def lasting(error: KafkaError, doing: str) -> Failure | None:
    """The failure to stop with, if trying again cannot help."""
    if error.code() in _DENIED:
        return Failure(
            f"Kafka denied access to {_DENIED[error.code()]} while {doing} ({error.str()}); "
            "grant the ACLs in docs/security.md"
        )
    if error.code() in _MISCONFIGURED:
        return Failure(f"Kafka refused {doing} ({error.str()}); check --kafka, --group and the broker's limits")
    return None


def keep_running(
    session: Callable[[], None], doing: str, stop: threading.Event, on_fault: Callable[[], None] = lambda: None
) -> None:
    """Run `session` until it returns. There is one recovery from a passing fault: begin again from Kafka."""
    throttle = Throttle()
    while not stop.is_set():
        try:
            session()
            return
        except RegistryDown as down:
            on_fault()
            log.warning("%s is paused: %s", doing, down)
            down.wait(stop)
        except KafkaException as exception:
            on_fault()
            error = error_of(exception)
            if failure := lasting(error, doing):
                raise failure from None
            if throttle.due(error.code()):
                log.warning("%s was interrupted (%s); resuming from what is committed", doing, error.str())
            stop.wait(0.5)
        gc.collect()  # The traceback's cycles hold the failed session's clients, with their threads and sockets.
