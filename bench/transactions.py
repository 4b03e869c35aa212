"""Goal T1: small transactions over two streams, from Java producers."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.brokers import ADVISED_JAVA_OPTIONS, KAFKA_SETTINGS, Broker, emptied_kafka, fresh_weir
from bench.run import Figures, Medians, Options, Row
from tools.peers import ApacheKafka, kafka_classpath

# Kafka holds a write that arrives while it is ending the last transaction for 20 ms, which is most
# of what a busy producer then waits for. So it is also measured with that wait cut short.
PEERS: dict[str, dict[str, int]] = {
    "Kafka": {},
    "Kafka with a 1 ms back-off": {"add.partitions.to.txn.retry.backoff.ms": 1},
}

Ask = Callable[..., list[str]]


@contextlib.contextmanager
def java_client() -> Iterator[Ask]:
    """Yields a function that gives Transactions.java a command and returns its answer."""
    options = ["-XX:+UseSerialGC", "-Xms512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    source = Path(__file__).with_name("Transactions.java")
    command = ["java", *options, "-cp", kafka_classpath(), str(source)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as java:

        def ask(*words: object) -> list[str]:
            assert java.stdin and java.stdout
            print(*words, file=java.stdin, flush=True)
            if not (answer := java.stdout.readline()):
                raise RuntimeError("the Java client has failed")
            return list(answer.split())

        try:
            yield ask
        finally:
            java.kill()


def measure(ask: Ask, broker: Broker, producers: int, seconds: float) -> Figures:
    address = broker.server.kafka
    streams = [broker.create(1).name for _ in range(2)]
    warm_up, _ = ask("commit", address, *streams, producers, seconds / 5, broker.seed)
    cpu_before = broker.settled_cpu_seconds()
    commits, elapsed = ask("commit", address, *streams, producers, seconds, broker.seed)
    cpu_seconds = broker.settled_cpu_seconds() - cpu_before
    for stream in streams:
        [found] = ask("count", address, stream)
        if int(found) != int(warm_up) + int(commits):
            raise RuntimeError(f"{warm_up} and {commits} commits left {found} records in {stream}")
    return {"commits/s": int(commits) / float(elapsed), "µs": cpu_seconds / int(commits) * 1e6}


def transactions(options: Options) -> Iterator[Row]:
    with contextlib.ExitStack() as running:
        ask = running.enter_context(java_client())
        starts = {"Weir": partial(fresh_weir, options)}
        for side, tuning in () if options.weir_only else PEERS.items():
            kafka = ApacheKafka({**KAFKA_SETTINGS, **tuning}, options.folder, ADVISED_JAVA_OPTIONS)
            running.enter_context(kafka)
            starts[side] = partial(emptied_kafka, kafka, options, synced=False)

        def run(side: str, producers: int, seconds: float) -> Figures:
            with starts[side]() as broker:
                return measure(ask, broker, producers, seconds)

        # Unrecorded, so that Java compiles the client's code and the broker's. Kafka's CPU time for
        # a commit falls about tenfold meanwhile.
        for side in starts:
            run(side, 16, options.seconds * 12)
        for producers in (1, 16):
            work = f"Transactions, {producers} producer{'s' if producers > 1 else ''}"
            sides = {side: partial(run, side, producers, options.seconds) for side in starts}
            medians = Medians(work, options.rounds, sides)
            yield medians.row("T1", work, "commits/s", "Kafka", at_least=2)
            yield medians.row("T1", f"{work}: server CPU a commit", "µs", "Kafka", at_most=1 / 5)
