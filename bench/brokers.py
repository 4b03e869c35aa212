"""The brokers under test, and the load that `weir bench` puts on them."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from bench.run import Options
from tools.peers import ApacheKafka
from tools.server import WEIR, Weir

# From "Java Version" in the operations chapter of Kafka's documentation.
ADVISED_JAVA_OPTIONS = (
    *("-Xmx6g", "-Xms6g", "-XX:MetaspaceSize=96m", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
    *("-XX:InitiatingHeapOccupancyPercent=35", "-XX:G1HeapRegionSize=16M"),
    *("-XX:MinMetaspaceFreeRatio=50", "-XX:MaxMetaspaceFreeRatio=80"),
    "-XX:+ExplicitGCInvokesConcurrent",
)

KAFKA_SETTINGS = {
    # Lets the kernel grow socket buffers past Kafka's 100 KiB, as it does for Weir.
    "socket.receive.buffer.bytes": -1,
    "socket.send.buffer.bytes": -1,
    # Frees a deleted topic's disk space before the next round.
    "log.initial.task.delay.ms": 500,
    "log.segment.delete.delay.ms": 500,
}


@dataclass(frozen=True)
class Measured:
    """What one run of `weir bench` printed."""

    records: int
    bytes: int
    records_per_second: float
    end_offsets: int
    p99_ms: float


@dataclass(frozen=True)
class Stream:
    broker: str
    name: str
    partitions: int
    seed: int

    def start(self, action: str, *flags: object) -> Callable[[], Measured]:
        """Starts `weir bench ACTION`, and returns a function that waits for its result."""
        if action == "produce":
            flags = (*flags, "--partitions", self.partitions, "--seed", self.seed)
        command = (WEIR, "bench", action, "--broker", self.broker, "--stream", self.name, *flags)
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)

        def finish() -> Measured:
            output, _ = process.communicate()
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, process.args)
            printed = json.loads(output)
            return Measured(
                printed["records"],
                printed["bytes"],
                printed["records_per_second"],
                printed["end_offsets"],
                printed.get("latency_ms", {}).get("p99", 0.0),
            )

        return finish

    def produce(self, *flags: object) -> Measured:
        return self.start("produce", *flags)()

    def consume(self, *flags: object) -> Measured:
        return self.start("consume", *flags)()


def cpu_seconds(process_id: int) -> float:
    # Linux numbers each process's CPU clock after its id.
    return time.clock_gettime((~process_id << 3) | 2)


@dataclass
class Broker:
    """A running broker, with the streams that one round has made on it."""

    server: Weir | ApacheKafka
    seed: int
    topic_config: Mapping[str, str] = field(default_factory=dict)
    stream_names: list[str] = field(default_factory=list)

    @property
    def dsn(self) -> str:
        assert isinstance(self.server, Weir)
        return self.server.dsn

    def run_client(self, *arguments: object) -> bytes:
        """Runs a client command of `weir`, and returns its output."""
        assert isinstance(self.server, Weir)
        command = list(map(str, (WEIR, *arguments, "--server", self.server.http)))
        done = subprocess.run(command, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"weir {arguments[0]} failed: {done.stderr.decode()}")
        return done.stdout

    def create(self, partitions: int) -> Stream:
        name = f"bench-{time.monotonic_ns()}"
        admin = self._admin()
        admin.create_topics([NewTopic(name, partitions, config=dict(self.topic_config))])[
            name
        ].result()
        self.stream_names.append(name)
        return Stream(self.server.kafka, name, partitions, self.seed)

    def delete_streams(self) -> None:
        admin = self._admin()
        for deletion in admin.delete_topics(self.stream_names).values():
            deletion.result()

    def settled_cpu_seconds(self) -> float:
        """All the CPU time that the server has used, once its background work has died down."""
        deadline = time.monotonic() + 60
        while True:
            before = cpu_seconds(self.server.process.pid)
            time.sleep(0.25)
            after = cpu_seconds(self.server.process.pid)
            if after - before < 0.02 or time.monotonic() > deadline:
                return after

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.server.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def _admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.server.kafka, "log_level": 0})


@contextlib.contextmanager
def fresh_weir(options: Options) -> Iterator[Broker]:
    """Weir on an empty data directory."""
    with tempfile.TemporaryDirectory(prefix="weir-", dir=options.folder) as folder:
        server = Weir(Path(folder), *options.weir_flags)
        server.start()
        try:
            yield Broker(server, options.seed)
        finally:
            server.kill()
    os.sync()


@contextlib.contextmanager
def emptied_kafka(server: ApacheKafka, options: Options, *, synced: bool) -> Iterator[Broker]:
    """A broker that keeps its compiled code between rounds, but no data and no dirty pages."""
    broker = Broker(server, options.seed, {"flush.messages": "1"} if synced else {})
    yield broker
    broker.delete_streams()
    deadline = time.monotonic() + 120
    while any(server.data_dir.glob("bench-*")):
        if time.monotonic() > deadline:
            raise RuntimeError(f"Kafka has not freed its deleted topics:\n{server.log[-4000:]}")
        time.sleep(0.05)
    os.sync()
