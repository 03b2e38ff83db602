"""Stopping cleanly."""

import signal
import threading


def stop_event(after_ms: int | None = None) -> threading.Event:
    """Set by SIGTERM or Ctrl-C, or once the time is up. A second signal ends the process at once."""
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread, since the handler may have interrupted code that holds the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    if after_ms:
        timer = threading.Timer(after_ms / 1000, stop.set)
        timer.daemon = True
        timer.start()
    return stop
