"""Runs `weir serve` for tests and benchmarks."""

import contextlib
import os
import re
import socket
import subprocess
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

BIN = Path(__file__).resolve().parent.parent / "build" / "release" / "bin"
WEIR = BIN / "weir"

READY = re.compile(r"msg=ready kafka=(\S+) sql=(\S+) http=(\S+)\s")


def plain_environment() -> dict[str, str]:
    """This process's environment without the variables that would configure Weir."""
    return {name: value for name, value in os.environ.items() if not name.startswith("WEIR_")}


class StartFailure(Exception):
    """The server ended before it was ready. The message is its log."""

    def __init__(self, status: int, log: str):
        super().__init__(log)
        self.status = status


class Weir:
    """A server on free loopback ports, which it keeps across restarts.

    Its log and, unless `data_dir` says otherwise, its data go in `folder`. `wrapper` is a command
    that must end by executing its arguments, such as `prlimit`.
    """

    def __init__(
        self,
        folder: Path,
        *flags: object,
        data_dir: Path | None = None,
        environment: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
    ):
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = data_dir or folder / "data"
        self.flags = flags
        self.kafka = self.sql = self.http_address = "127.0.0.1:0"
        self._log = folder / "weir.log"
        self._log.touch()
        self._log_start = 0
        self._environment = {**plain_environment(), **(environment or {})}
        self._wrapper = wrapper
        self._held_ports = contextlib.ExitStack()
        weakref.finalize(self, self._held_ports.close)

    @property
    def http(self) -> str:
        """The URL for `--server`."""
        return f"http://{self.http_address}"

    @property
    def dsn(self) -> str:
        return f"postgresql://weir@{self.sql}/weir"

    @property
    def log(self) -> str:
        """What the server has logged, over all its runs."""
        return self._log.read_text(errors="replace")

    @property
    def latest_log(self) -> str:
        """What the server has logged since it was last launched."""
        with self._log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def launch(self, *flags: object) -> None:
        """Starts the process and does not wait. Flags, if any, replace the previous ones."""
        self.flags = flags or self.flags
        arguments = [
            *(WEIR, "serve", "--data-dir", self.data_dir, "--kafka-listen", self.kafka),
            *("--sql-listen", self.sql, "--http-listen", self.http_address, *self.flags),
        ]
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [*self._wrapper, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
            )

    def start(self, *flags: object) -> None:
        """Launches the server and waits until it is ready, or raises `StartFailure`."""
        self.launch(*flags)
        deadline = time.monotonic() + 120
        while not (ready := READY.search(self.latest_log)):
            if time.monotonic() > deadline:
                self.kill()
            if self.process.poll() is not None:
                raise StartFailure(self.process.returncode, self.latest_log)
            time.sleep(0.002)
        self.kafka, self.sql, self.http_address = ready.groups()

    def kill(self) -> None:
        """Ends the server as `kill -9` does."""
        self.process.kill()
        self.process.wait()
        self._hold_ports()

    def _hold_ports(self) -> None:
        """Keeps the kernel from giving them to another test's connection before a restart."""
        self._held_ports.close()
        for address in (self.kafka, self.sql, self.http_address):
            holder = self._held_ports.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with contextlib.suppress(OSError):
                holder.bind(("127.0.0.1", int(address.rpartition(":")[2])))

    def stop(self) -> None:
        """Sends SIGTERM, and raises unless the server then exits cleanly."""
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.kill()
        if status := self.process.returncode:
            raise RuntimeError(f"weir serve ended with status {status}:\n{self.latest_log[-4000:]}")

    def restart(self, *flags: object) -> None:
        """Stops the server cleanly if it runs, and starts it on the same data and ports."""
        if self.process.poll() is None:
            self.stop()
        self.start(*flags)
