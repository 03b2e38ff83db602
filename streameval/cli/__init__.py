"""The command line. Each command is a thin module with `main(config)`, imported only when it is run."""

import importlib
import os
import signal
import sys

from streameval import logs
from streameval.cli.parser import parse
from streameval.errors import Failure


def main() -> None:
    # The vectors here are short: BLAS threads would only spin, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        command, config = parse(sys.argv[1:], os.environ)
        logs.configure(timed=command.keeps_running)
        if not command.keeps_running:  # SIGTERM then acts as Ctrl-C does, which removes temporary and unfinished files.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        importlib.import_module(f"{__name__}.{command.name}").main(config)
    except Failure as failure:
        print(f"streameval: error: {failure}", file=sys.stderr)
        sys.exit(failure.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As under `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
