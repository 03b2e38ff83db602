"""The replicas of one command, kept as a supervisor would keep them."""

import contextlib
import json
import tempfile

from confluent_kafka import KafkaException

from tests.chaos.scenario import Miscounted, require_no_repairs
from tests.support.clock import MovableClock
from tests.support.replica import Replica
from tests.support.topics import wait_for

PATIENCE_S = 120
_LOGS_SHOWN = 6  # After a failure. A long run starts hundreds of replicas.


class Exited(Miscounted):
    """A replica that had started ended without being told to."""


class Replicas(contextlib.ExitStack):
    """Each has a `clock` and a `client_id` of its own. One that a fault has in hand is not among the `members`."""

    def __init__(self, command, scenario, options, start_up_code=""):
        super().__init__()
        self.command, self.members, self.failed_starts = command, [], 0
        self._scenario, self._options, self._start_up_code = scenario, options, start_up_code
        self._directory = self.enter_context(tempfile.TemporaryDirectory(prefix="streameval-"))
        self._started = []
        self.push(self._end_all)

    def start(self, **how):
        client_id = f"{self.command}-{len(self._started) + 1}"
        clock = MovableClock(f"{self._directory}/{client_id}", self._start_up_code)
        options = [*self._scenario.arguments[self.command], *self._options, "--kafka", f"client.id={client_id}"]
        replica = Replica(self.command, *options, **{"env": clock.environment} | how)
        replica.client_id, replica.clock = client_id, clock
        self.members.append(replica)
        self._started.append(replica)
        return replica

    def _end_all(self, failure, *_):
        for replica in self._started:
            is_recent = replica in self._started[-_LOGS_SHOWN:] or replica in self.members
            replica.__exit__(failure if is_recent else None)

    def replenish(self, least=2):
        while len(self.members) < least:
            self.start()

    def working(self, least=1):
        """Those that are ready, once there are so many: a fault to one that is still loading would test little."""

        def ready():
            self.watch()
            found = [replica for replica in self.members if _has_started(replica) and _health(replica)["ready"]]
            assert len(found) >= least, f"only {len(found)} replicas of {self.command} are ready"
            return found

        self.replenish(least)
        return wait_for(ready, PATIENCE_S)

    def aggregator(self):
        def find():
            return next((replica for replica in self.working() if _health(replica)["role"] == "aggregator"), None)

        return wait_for(find, PATIENCE_S)

    def remove(self, replica):
        self.members.remove(replica)
        return replica

    def await_progress(self):
        def progress():
            self.watch()
            return self._scenario.progress(self.command)

        def has_grown():
            stuck = [key for key, number in progress().items() if number <= before[key]]
            assert not stuck, f"{self.command} makes no progress on {stuck}"
            return True

        options = {"interval": 0.1, "retry_on": (KafkaException, AssertionError)}
        before = wait_for(progress, PATIENCE_S, **options)
        wait_for(has_grown, PATIENCE_S, **options)

    def watch(self):
        """Only a replica that cannot reach Kafka as it starts is meant to exit. It is started again."""
        for replica in list(self.members):
            if (status := replica.process.poll()) is None:
                continue
            if _has_started(replica):
                raise Exited(f"{replica.client_id} exited with {status}:\n{replica.log}")
            if status != 1 or "check --brokers" not in replica.log:
                raise RuntimeError(f"{replica.client_id} did not start:\n{replica.log}")
            self.failed_starts += 1
            self.remove(replica)
            self.start()

    def require_no_repairs(self):
        for replica in filter(_has_started, self.members):
            with contextlib.suppress(OSError, RuntimeError):  # `watch` reports an exit.
                require_no_repairs(replica.get("/metrics")[1])
        self.watch()


def _has_started(replica):
    return "/metrics" in replica.log


def _health(replica):
    try:
        return json.loads(replica.get("/healthz")[1])
    except OSError, RuntimeError:  # `watch` reports an exit.
        return {"ready": False, "role": None}
