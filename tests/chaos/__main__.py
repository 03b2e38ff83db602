"""The long fault run: a join and the monitor that it feeds, on four brokers of their own."""

import argparse
import signal
import sys
import time
from collections import Counter
from functools import partial
from random import Random

from tests.chaos import failover, mutants
from tests.chaos.faults import plan
from tests.chaos.pipeline import Pipeline
from tests.chaos.runner import Chaos
from tests.chaos.scenario import Miscounted
from tests.support.broker import Broker, Cluster, why_unavailable

say = partial(print, flush=True)


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=500, help="0 measures only the failover times")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--check-every", type=int, default=50, metavar="FAULTS")
    parser.add_argument("--without", choices=mutants.MUTANTS, help="take a safeguard out; the run must then fail")
    options = parser.parse_args()
    if reason := why_unavailable():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that brokers and replicas are ended too.
    if options.faults:
        inflict(options)
    if not options.without:
        with Broker(failover.KAFKA_DEFAULTS) as broker:
            failover.measure(broker.bootstrap, Random(options.seed), say)


def inflict(options):
    def trace(line):
        say(time.strftime("%H:%M:%S"), line)

    random, began = Random(options.seed), time.monotonic()
    with Cluster() as cluster:
        scenario = Pipeline(cluster.bootstrap, Random(options.seed))
        try:
            with Chaos(scenario, random, cluster, without=options.without) as chaos:
                chaos.run(plan(random, options.faults), check_every=options.check_every, say=trace)
        except (Miscounted, AssertionError) as error:
            sys.exit(f"FAILED after {len(chaos.inflicted)} faults with seed {options.seed}: {error}")
    kinds = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in Counter(chaos.inflicted).most_common())
    say(f"passed: {options.faults} faults with seed {options.seed} in {time.monotonic() - began:.0f} s ({kinds})")
    say(f"compaction removed {chaos.compacted_records:,} records")
    say(f"{sum(r.failed_starts for r in chaos.replicas.values())} replicas could not reach Kafka as they started")


main()
