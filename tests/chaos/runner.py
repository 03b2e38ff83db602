"""Inflicts faults on a scenario while its traffic flows. A seed fixes the faults, not their victims or timing."""

import contextlib
import itertools
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed, wait

from confluent_kafka import KafkaException

from tests.chaos import mutants
from tests.chaos.faults import MOMENTS
from tests.chaos.replicas import PATIENCE_S, Replicas
from tests.support.proxy import Api, Fate, Proxy
from tests.support.topics import compact, wait_for

SESSION_S = 2
QUICK_RECOVERY = [
    *("--kafka", f"session.timeout.ms={SESSION_S * 1000}"),
    *("--kafka", "heartbeat.interval.ms=200"),
    *("--kafka", "transaction.timeout.ms=2000"),
    *("--kafka", "reconnect.backoff.max.ms=500"),
]
BROKER_FREEZE_S = 6  # Long enough for the controller to give its partitions to others.
CLOCK_JUMPS_H = (2, 3, 25, 24 * 8, 24 * 40)


class Chaos(contextlib.ExitStack):
    """Use it in a `with` block. `cluster` is needed only for faults to brokers, and `without` names a mutant.

    Faults overlap: each command's come side by side with the other's, and one that lasts a while ends in the
    background. Only one broker is away at a time.
    """

    def __init__(self, scenario, random, cluster=None, *, without=None, options=QUICK_RECOVERY):
        super().__init__()
        self.scenario, self.inflicted, self.compacted_records = scenario, [], 0
        self._random, self._cluster, self._cluster_lock = random, cluster, threading.Lock()
        self._proxy = self.enter_context(Proxy(scenario.brokers))
        options = ["--brokers", self._proxy.bootstrap, *options]
        patch = mutants.start_up_code(without) if without else ""
        self.replicas = {
            command: self.enter_context(Replicas(command, scenario, options, patch)) for command in scenario.arguments
        }
        self._flowing, self._over = threading.Lock(), threading.Event()
        self._background = self.enter_context(ThreadPoolExecutor(32))
        self._lasting, self._broker_back = [], None

    def __enter__(self):
        self._traffic = self._background.submit(self._produce)
        self.callback(self._over.set)
        return self

    def run(self, faults, *, check_every, say=lambda line: None):
        """Returns the scenario's last summary."""
        for replicas in self.replicas.values():
            replicas.replenish()
        for replicas in self.replicas.values():
            replicas.await_progress()
        for start in range(0, len(faults), check_every):
            some = faults[start : start + check_every]
            turns = [[fault for fault in some if fault.command == command] for command in self.replicas]
            for done in as_completed([self._background.submit(self._inflict, turn, say) for turn in turns]):
                done.result()
            say(f"after {start + len(some)} faults: {(summary := self.check())}")
        return summary

    def _inflict(self, faults, say):
        for fault in itertools.takewhile(lambda _: not self._over.is_set(), faults):
            replicas = self.replicas[fault.command]
            # Every fifth or so strikes while the replicas are still getting over the one before.
            if self._random.random() > 0.2:
                replicas.await_progress()
            replicas.require_no_repairs()
            say(", ".join(filter(None, fault)))
            getattr(self, fault.kind)(replicas, *filter(None, [fault.moment]))
            replicas.replenish()
            self.inflicted.append(fault.kind)

    def check(self):
        def compare():
            for replicas in self.replicas.values():
                replicas.require_no_repairs()
            return self.scenario.check({command: replicas.members for command, replicas in self.replicas.items()})

        while self._lasting:
            self._lasting.pop().result()
        for replicas in self.replicas.values():
            replicas.working(len(replicas.members))
        if self._traffic.done():
            self._traffic.result()
        with self._flowing:
            assert self.scenario.producer.flush(PATIENCE_S) == 0, "the traffic was not delivered"
            return wait_for(compare, PATIENCE_S, interval=0.5, retry_on=(AssertionError, OSError, KafkaException))

    def kill_replica(self, replicas, moment=None):
        self._signal_replica(replicas, moment, signal.SIGKILL).kill()

    def freeze_replica(self, replicas, moment=None):
        """Stop a replica until another has taken over its work, then let it carry on as if nothing had happened."""
        victim = self._signal_replica(replicas, moment, signal.SIGSTOP)
        replicas.replenish(1)
        time.sleep(SESSION_S)
        replicas.await_progress()
        victim.signal(signal.SIGCONT)
        replicas.members.append(victim)

    def add_replica(self, replicas):
        if len(replicas.members) > 2:
            self.stop_replica(replicas)
        replicas.start()

    def stop_replica(self, replicas):
        replicas.remove(self._random.choice(replicas.working())).stop()

    def jump_clock(self, replicas):
        clock = self._random.choice(replicas.working()).clock
        clock.set(self._random.choice([-1, 1]) * self._random.choice(CLOCK_JUMPS_H) * 3_600_000)
        self._later(self._random.uniform(2, 6), clock.set, 0)

    def fail_requests(self, replicas):
        """While one replica takes over from another, many requests for offsets fail, and some others."""
        victim = self._busiest(replicas)
        chances = {Api.LIST_OFFSETS: 0.4, Api.METADATA: 0.1, Api.DESCRIBE_CONFIGS: 0.4}

        def rule(request):
            if request.client_id.startswith(replicas.command) and self._random.random() < chances.get(request.api, 0):
                return Fate.DROP if self._random.random() < 0.1 else Fate.CUT
            return None

        failing = self.enter_context(contextlib.ExitStack())
        failing.enter_context(self._proxy.applying(rule))
        replicas.remove(victim).kill()
        self._later(SESSION_S + 2, failing.close)

    def burst(self, _):
        with self._flowing:
            self.scenario.burst()

    def compact(self, _):
        with self._whole_cluster():
            for topic in self.scenario.compacted:
                self.compacted_records += compact(self.scenario.brokers, topic, PATIENCE_S)

    def kill_broker(self, replicas, moment):
        with self._whole_cluster():
            node = self._signal_broker(replicas, moment, signal.SIGKILL)
            node.process.wait()
            self._broker_back = self._later(0, node.start)

    def freeze_broker(self, replicas, moment):
        with self._whole_cluster():
            node = self._signal_broker(replicas, moment, signal.SIGSTOP)
            self._broker_back = self._later(BROKER_FREEZE_S, node.process.send_signal, signal.SIGCONT)

    def stop_broker(self, _):
        def restart(node):
            node.stop()
            node.start()

        with self._whole_cluster():
            self._broker_back = self._later(0, restart, self._random.choice(self._cluster.nodes))

    def _signal_replica(self, replicas, moment, number):
        def strike(victim):
            victim.signal(number)
            return victim

        if moment:
            return replicas.remove(self._at(moment, replicas, lambda sender, _: strike(sender)))
        return replicas.remove(strike(self._random.choice(replicas.working())))

    def _signal_broker(self, replicas, moment, number):
        def strike(_, request):
            (node,) = (node for node in self._cluster.nodes if node.bootstrap == request.broker)
            node.process.send_signal(number)
            return node

        return self._at(moment, replicas, strike)

    def _at(self, name, replicas, strike):
        """Wait for the moment, and return what `strike(sender, request)` does then."""
        moment = MOMENTS[name]
        leaving = replicas.remove(self._busiest(replicas)) if moment.in_handover else None
        senders = {replica.client_id: replica for replica in replicas.working(len(replicas.members))}

        def is_wanted(request):
            return request.client_id in senders and request.matches(moment.api, moment.pattern)

        with self._proxy.at_first(is_wanted, lambda request: strike(senders[request.client_id], request)) as struck:
            if leaving:
                leaving.kill()
            if not wait([struck], PATIENCE_S).done:
                replicas.watch()
                raise AssertionError(f"no request of {replicas.command} went to a {name}")
        return struck.result()

    def _busiest(self, replicas):
        """Of two or more at work, one whose going makes another restore."""
        working = replicas.working(2)
        if replicas.command == "run":
            return replicas.aggregator()
        return max(working, key=lambda replica: replica.scrape().total("join_shards"))

    @contextlib.contextmanager
    def _whole_cluster(self):
        with self._cluster_lock:
            if self._broker_back:
                self._broker_back.result()
                wait_for(self._cluster.is_whole, PATIENCE_S, interval=0.3)
            yield

    def _later(self, delay_s, action, *arguments):
        def act():
            time.sleep(delay_s)
            action(*arguments)

        self._lasting.append(future := self._background.submit(act))
        return future

    def _produce(self):
        while not self._over.wait(0.02):
            with self._flowing:
                self.scenario.produce()
                self.scenario.producer.poll(0)
