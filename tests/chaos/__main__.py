"""The long fault run, on a broker of its own."""

import argparse
import pkgutil
import sys
import tempfile
import time
from functools import partial
from random import Random

from tests.chaos import failover, mutants
from tests.chaos.runner import Chaos, plan
from tests.chaos.scenario import Miscounted
from tests.support.broker import QUICK_FAILOVER, Broker, why_unavailable
from tests.support.replica import COMMAND

SCENARIOS = {"run": "tests.chaos.counting:Counting", "join": "tests.join.joining:Joining"}

say = partial(print, flush=True)


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="0 measures only the failover times")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scenario", choices=SCENARIOS, default="run")
    parser.add_argument(
        "--without", choices=mutants.MUTANTS, help="take a safeguard out of `run`, which must then fail"
    )
    options = parser.parse_args()
    if reason := why_unavailable():
        sys.exit(reason)
    if options.faults:
        inflict(options)
    if options.scenario == "run" and not options.without:
        with Broker(failover.KAFKA_DEFAULTS) as broker:
            failover.measure(broker.bootstrap, Random(options.seed), say)


def inflict(options):
    random, began = Random(options.seed), time.monotonic()
    with Broker(QUICK_FAILOVER) as broker, tempfile.TemporaryDirectory() as directory:
        command = mutants.build(options.without, directory) if options.without else COMMAND
        scenario = pkgutil.resolve_name(SCENARIOS[options.scenario])(broker.bootstrap, Random(options.seed))
        try:
            with Chaos(scenario, random, broker, command=command) as chaos:
                chaos.run(plan(random, options.faults), check_every=25, say=say)
        except Miscounted as error:
            sys.exit(f"FAILED after {chaos.inflicted.total()} faults with seed {options.seed}: {error}")
    kinds = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in chaos.inflicted.most_common())
    say(f"passed: {options.faults} faults with seed {options.seed} in {time.monotonic() - began:.0f} s ({kinds})")
    say(f"compaction removed {chaos.compacted_records:,} records")


main()
