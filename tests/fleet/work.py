"""Work for a worker, which has to import it by name."""

import os


class Work:
    def __init__(self, then, stop, send):
        self._then, self._stop, self._send = then, stop, send

    def report(self):
        return os.getpid()

    def run(self):
        while self._then == "chatter" and not self._stop.is_set():
            self._send(bytes(1 << 20))
        self._send("running")
        self._stop.wait()
        if self._then == "raise":
            raise KeyError
        if self._then == "exit":
            os._exit(1)
