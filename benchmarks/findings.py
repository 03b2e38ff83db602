"""Findings in a simulated month: how often they are false, and how soon they follow a fault.

The monitor starts with no history. Now and then a copy of the whole simulation is given a fault.
"""

import multiprocessing
import time
from collections import Counter

from benchmarks.first_rules import FirstRules
from benchmarks.measure import new_parser, print_table, progress, spread
from benchmarks.traffic import BROKEN, DAY, HOUR, RELEASE, Traffic
from streameval.core.findings.judge import Judge
from streameval.core.findings.kinds import CRITICAL
from streameval.outputs.findings import described
from streameval.units import MINUTE

FAULTS = {"country": BROKEN, "total": ("", "")}  # With the segment that its finding should name.
TRIAL = HOUR


class Monitor:
    def __init__(self, seed, segments, look_every):
        self._look_every, self._recalled = look_every, 0
        self.traffic, self.judge, self.rules = Traffic(seed, segments), Judge((), 1, live=True), FirstRules()
        self.found = {}  # Each finding that there has been, with the minute at which it came.
        self.look_s = []

    def pass_minute(self, *, watchful=False):
        traffic = self.traffic
        traffic.pass_minute()
        watchful = watchful or self.judge.is_settling or self.rules.is_pending(traffic.now)
        if watchful or traffic.now % self._look_every == 0:
            self.rules.evaluate(windows := traffic.windows(), traffic.now)
            self._recall()
            began = time.process_time()
            self.judge.look(windows)
            self.look_s.append(time.process_time() - began)
            for finding in self.judge.findings:
                key = finding.lead.kind, finding.lead.series, finding.since_ms
                self.found.setdefault(key, (traffic.now, finding))

    def _recall(self):
        """As a monitor does, it reads five minutes once they have ended, and then their hour as its labels come."""
        for now in range(self._recalled + 1, self.traffic.now + 1):
            for width, age in ((5, 1), (HOUR, 2), (HOUR, 23)):
                if now % width == 0 and now >= age * width:
                    self.judge.past.learn(self.traffic.period(now - age * width, width))
        self._recalled = self.traffic.now

    def pages(self):
        return [(minute, found) for minute, found in self.found.values() if found.lead.kind.severity == CRITICAL]


def trial(monitor, fault, results):
    """In a forked process."""
    began, rate = monitor.traffic.now, monitor.traffic.rate
    monitor.traffic.fault = fault
    for _ in range(TRIAL):
        monitor.pass_minute(watchful=not any(at > began for at, _ in monitor.pages()))
    rules_took = next((at - began for at in monitor.rules.pages if at > began), None)
    new = [found for minute, found in monitor.found.values() if minute > began]
    at, page = next(((at, page) for at, page in monitor.pages() if at > began), (None, None))
    result = {"took": at and at - began, "rules took": rules_took, "rate": round(rate)}
    if page:
        result["named"] = len(new) == 1 and page.lead.series[1:] == FAULTS[fault]
        result["onset"] = abs(page.since_ms // MINUTE - began)
    progress(f"{fault} at day {began / DAY:.2f}: {result} {[described(found) for found in new]}")
    results.put(result)


def forked(monitor, fault):
    context = multiprocessing.get_context("fork")
    child = context.Process(target=trial, args=(monitor, fault, results := context.SimpleQueue()))
    child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(child.exitcode)
    return results.get()


def trial_minutes(days, trials):
    """From the second day on, at all hours. Every fourth fault comes with a new version."""
    for number in range(trials):
        day = 1 + number * (days - 1) // trials
        yield day * DAY + (RELEASE if number % 4 == 3 else number * 547 % DAY)


def minutes(took):
    found = [each for each in took if each is not None]
    return f"{len(found)} of {len(took)}" + (f", after {spread(found)} min" if found else "")


def main(argv):
    parser = new_parser(__name__, __doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--segments", type=int, default=1000)
    parser.add_argument("--trials", type=int, default=20, help="of each fault")
    parser.add_argument("--look-every", type=int, choices=(1, 5, 10), default=5, help="minutes, while all is quiet")
    args = parser.parse_args(argv)
    monitor, due = Monitor(args.seed, args.segments, args.look_every), set(trial_minutes(args.days, args.trials))
    trials = {fault: [] for fault in FAULTS}
    for minute in range(args.days * DAY):
        for fault in FAULTS if minute in due else ():
            trials[fault].append(forked(monitor, fault))
        monitor.pass_minute()
        if minute % DAY == DAY - 1:
            today = [described(found) for at, found in monitor.found.values() if at > minute + 1 - DAY]
            progress(f"day {minute // DAY + 1}, {time.process_time():.0f} s of CPU; false findings: {today}")
    severities = Counter(finding.lead.kind.severity for _, finding in monitor.found.values())
    rows = [["false pages", severities.pop(CRITICAL, 0), len(monitor.rules.pages)]]
    rows.append(["false warnings", severities.total(), ""])
    for fault, results in trials.items():
        rows += [
            [
                f"{fault}: paged within the hour",
                *(minutes([r[key] for r in results]) for key in ("took", "rules took")),
            ],
            ["  as one finding that names it", sum(r.get("named", 0) for r in results), ""],
            ["  minutes by which its start is off", spread(r.get("onset", TRIAL) for r in results), ""],
        ]
    print(f"Seed {args.seed}: {args.days} days, {args.segments:,} segments.\n")
    print_table(["", "findings", "rules of 0.1.0"], rows)
    print(f"\nA look takes {spread(1000 * each for each in monitor.look_s)} ms of CPU.")
