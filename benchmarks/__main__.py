"""Run one benchmark with its options (`NAME --help` lists them), or all of them at full size."""

import argparse
import importlib
import signal

from benchmarks.measure import describe_machine

# Each is a module of this package with a `main(argv)`.
BENCHMARKS = [
    "ingest",
    "scores",
    "cliffs",
    "large",
    "live",
    "fleet",
    "state",
    "history",
    "findings",
    "paired",
    "api",
    "evaluate",
    "replay",
    "page",
    "formats",
    "join",
    "commands",
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS)
    parser.add_argument("options", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers and children are stopped
    print(describe_machine())
    for name in [args.name] if args.name else BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"benchmarks.{name}").main(args.options)


if __name__ == "__main__":
    main()
