"""Inflicts faults on the replicas of a scenario while its traffic flows. A seed fixes the faults, not their timing."""

import collections
import contextlib
import signal
import threading
import time

from confluent_kafka import KafkaException

from tests.support.replica import COMMAND, Replica
from tests.support.topics import compact, wait_for

SESSION_S = 1.5
QUICK_RECOVERY = [
    *("--kafka", f"session.timeout.ms={SESSION_S * 1000:.0f}"),
    *("--kafka", "heartbeat.interval.ms=150"),
    *("--kafka", "transaction.timeout.ms=2000"),
    *("--kafka", "reconnect.backoff.max.ms=500"),
]
# Each is a method of `Chaos`, with how often it comes in a hundred faults.
MIX = {"kill": 32, "pause": 22, "join": 21, "leave": 18, "compact": 4, "kill_broker": 2, "stop_broker": 1}
PATIENCE_S = 120


def plan(random, count, mix=MIX):
    """`count` faults in the proportions of `mix`, with each kind at least once."""
    pool = list(collections.Counter(mix).elements())
    rest = max(count - len(mix), 0)
    faults = [*mix, *random.sample(pool * (rest // len(pool) + 1), rest)]
    return random.sample(faults, len(faults))[:count]


class Chaos(contextlib.ExitStack):
    """Use it in a `with` block. `broker` is needed only for the faults that stop it."""

    def __init__(self, scenario, random, broker=None, *, command=COMMAND, options=QUICK_RECOVERY):
        super().__init__()
        self.scenario, self.replicas = scenario, []
        self.inflicted = collections.Counter()
        self.compacted_records = 0
        self._random, self._broker, self._command, self._options = random, broker, command, options
        self._flowing, self._over = threading.Lock(), threading.Event()

    def __enter__(self):
        traffic = threading.Thread(target=self._produce)
        traffic.start()
        self.callback(traffic.join)
        self.callback(self._over.set)
        return self

    def run(self, faults, *, check_every, say=lambda line: None):
        """Returns the scenario's last summary."""
        self._resize(2, 3)
        self._await_progress()
        for number, fault in enumerate(faults, 1):
            time.sleep(self._random.uniform(0, 0.3))
            getattr(self, fault)()
            self.inflicted[fault] += 1
            # Every fifth or so strikes while the stage is still getting over the one before.
            if self._random.random() > 0.2:
                self._await_progress()
            if number % check_every == 0 or number == len(faults):
                say(f"after {number} faults: {(summary := self.check())}")
        return summary

    def check(self):
        with self._flowing:
            assert self.scenario.producer.flush(PATIENCE_S) == 0, "the traffic was not delivered"
            return wait_for(lambda: self.scenario.check(self.replicas), PATIENCE_S, interval=0.2)

    def start(self):
        replica = Replica(*self.scenario.arguments, *self._options, command=self._command)
        self.replicas.append(self.enter_context(replica))
        return replica

    def kill(self):
        self._take().kill()
        self._resize(self._random.randint(1, 2), 3)

    def pause(self):
        """Stop a replica until another has taken over its work, then let it carry on as if nothing had happened."""
        self._resize(2, 3)
        victim = self._take()
        victim.signal(signal.SIGSTOP)
        time.sleep(SESSION_S)
        self._await_progress()
        victim.signal(signal.SIGCONT)
        self.replicas.append(victim)

    def join(self):
        self._resize(1, 2)
        self.start()

    def leave(self):
        self._resize(2, 3)
        self._take().stop()

    def compact(self):
        self.compacted_records += sum(compact(self.scenario.brokers, t, PATIENCE_S) for t in self.scenario.compacted)

    def kill_broker(self):
        self._restart_broker(self._broker.kill)

    def stop_broker(self):
        self._restart_broker(self._broker.stop)

    def _restart_broker(self, end):
        for replica in self.replicas:  # One that cannot reach Kafka as it starts is meant to exit.
            wait_for(lambda replica=replica: replica.get("/healthz"), PATIENCE_S)
        end()
        self._broker.start()

    def _resize(self, least, most):
        while len(self.replicas) < least:
            self.start()
        while len(self.replicas) > most:
            self._take().kill()

    def _take(self):
        """Remove one of the replicas that are at work: a fault to one that is still loading would test little."""

        def working():
            return [replica for replica in self.replicas if _is_ready(replica)]

        candidates = wait_for(working, PATIENCE_S)
        self.replicas.remove(victim := candidates[int(self._random.random() * len(candidates))])
        return victim

    def _await_progress(self):
        def progress():
            for replica in self.replicas:
                if replica.process.poll() is not None:
                    raise RuntimeError(f"a replica exited with {replica.process.returncode}:\n{replica.log}")
            return self.scenario.progress()

        options = {"interval": 0.05, "retry_on": KafkaException}
        before = wait_for(progress, PATIENCE_S, **options)
        wait_for(lambda: (now := progress()) and all(now.get(k, 0) > before[k] for k in before), PATIENCE_S, **options)

    def _produce(self):
        while not self._over.wait(0.02):
            with self._flowing:
                self.scenario.produce()
                self.scenario.producer.poll(0)


def _is_ready(replica):
    with contextlib.suppress(OSError):
        return replica.get("/readyz")[0] == 200
    return False
