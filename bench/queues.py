"""The queue half of goal T2: messages delivered to a share group and accepted."""

import contextlib
import dataclasses
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from confluent_kafka.admin import AdminClient

from bench.brokers import ADVISED_JAVA_OPTIONS, KAFKA_SETTINGS, Broker, emptied_kafka, fresh_weir
from bench.run import Figures, Medians, Options, Row, rounded
from bench.share_client import Queue, drain
from tools.peers import ApacheKafka, kafka_classpath

PARTITIONS = 4

# Gives the seconds in which a queue's records were delivered and accepted.
Drain = Callable[[Queue, int], float]


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    drain: Drain
    # Records in each second of `Options.seconds`, and in each of the producer's batches.
    records: int
    batch_records: int


@contextlib.contextmanager
def java_members(count: int) -> Iterator[Drain]:
    """One Java process serves every round, so that its code stays compiled."""
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    program = Path(__file__).with_name("ShareDrain.java")
    command = ["java", "-XX:+UseParallelGC", quiet, "-cp", kafka_classpath(), str(program)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def drain_in_java(queue: Queue, records: int) -> float:
            assert process.stdin and process.stdout
            queue.rewind()
            line = (queue.broker, queue.name, queue.name, count, records)
            print(*line, file=process.stdin, flush=True)
            received, seconds = process.stdout.readline().split()
            if int(received) != records:
                raise RuntimeError(f"{received} records were delivered for {records}")
            return float(seconds)

        yield drain_in_java


def measure(broker: Broker, workload: Workload, seconds: float) -> Figures:
    stream = broker.create(PARTITIONS)
    per_request = PARTITIONS * workload.batch_records
    wanted = max(int(workload.records * seconds), per_request)
    records = stream.produce("--records-per-request", per_request, "--records", wanted).records
    queue = Queue(stream.broker, stream.name, PARTITIONS)
    cpu_before = broker.settled_cpu_seconds()
    elapsed = workload.drain(queue, records)
    cpu_seconds = broker.settled_cpu_seconds() - cpu_before
    if lag := queue.lag():
        raise RuntimeError(f"{lag} of {records} records were not accepted")
    return {"messages/s": records / elapsed, "ns": cpu_seconds / records * 1e9}


def compare(workload: Workload, options: Options, kafka: ApacheKafka | None) -> Row:
    def on(start: Callable[[], contextlib.AbstractContextManager[Broker]]) -> Figures:
        with start() as broker:
            return measure(broker, workload, options.seconds)

    sides = {"Weir": partial(on, partial(fresh_weir, options))}
    if kafka:
        sides["Kafka"] = partial(on, partial(emptied_kafka, kafka, options, synced=False))
        # Unrecorded, so that Java compiles its code.
        for _ in range(3):
            sides["Kafka"]()
    medians = Medians(workload.name, options.rounds, sides)
    row = medians.row("T2", workload.name, "messages/s", "Kafka", at_least=2)
    costs = (f"{side} {rounded(ns)} ns" for side in sides if (ns := medians.of(side, "ns")))
    return dataclasses.replace(row, note="server CPU a message: " + ", ".join(costs))


def await_coordinators(kafka: ApacheKafka, options: Options) -> None:
    """Kafka creates the topics that hold groups and their state when they are first wanted."""
    with emptied_kafka(kafka, options, synced=False) as broker:
        queue = Queue(kafka.kafka, broker.create(1).name, 1)
        admin = AdminClient({"bootstrap.servers": kafka.kafka, "log_level": 0})
        admin.describe_consumer_groups([queue.name])[queue.name].exception()
        deadline = time.monotonic() + 60
        while True:
            try:
                queue.rewind()
                return
            except RuntimeError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


def queues(options: Options) -> Iterator[Row]:
    with contextlib.ExitStack() as started:
        kafka = None
        if not options.weir_only:
            kafka = ApacheKafka(KAFKA_SETTINGS, options.folder, ADVISED_JAVA_OPTIONS)
            await_coordinators(started.enter_context(kafka), options)
        in_java = started.enter_context(java_members(4))
        # The first makes the most requests, which warms Kafka up for the others.
        for workload in (
            Workload("Queue, 16 members, 1 a fetch", partial(drain, 16, 1), 8_000, 1),
            Workload("Queue, 8 members, 500 a fetch", partial(drain, 8, 500), 1_500_000, 100),
            Workload("Queue, 4 Java consumers", in_java, 1_000_000, 100),
        ):
            yield compare(workload, options, kafka)
