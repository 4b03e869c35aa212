"""Goals I1 to I4 and I6: writing and reading through the Kafka protocol."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import partial

from bench.brokers import ADVISED_JAVA_OPTIONS, KAFKA_SETTINGS, Broker, emptied_kafka, fresh_weir
from bench.disk import durable_bytes_per_second
from bench.run import Figures, Medians, Options, Row, rounded
from tools.peers import ApacheKafka

# Kafka serves one request of a connection at a time, so it needs several to use every core.
BULK = ("--records-per-request", 2400, "--connections", 4, "--in-flight", 4)
WAITING = ("--records-per-request", 1, "--connections", 64, "--in-flight", 1)
PACED = ("--records-per-request", 1, "--rate", 2000)
READERS = ("--connections", 2)

# With its warm-up, keeps one round under 20 GB however fast the disk is.
MOST_RECORDS = 120_000_000

Measure = Callable[[Broker], Figures]


class Traffic:
    """Runs the same measurements on Weir and, if there is one, on a Kafka broker."""

    def __init__(self, options: Options, kafka: ApacheKafka | None):
        self._options = options
        self._kafka = kafka
        self._measured = ("--duration", f"{options.seconds}s", "--records", MOST_RECORDS)
        self._warm_up = ("--duration", f"{options.seconds / 5}s", "--records", MOST_RECORDS // 5)

    def ingest(self, partitions: int) -> list[Row]:
        """I1, and I3 at 16 partitions."""

        def measure(broker: Broker) -> Figures:
            stream = broker.create(partitions)
            stream.produce(*BULK, *self._warm_up)
            cpu_before = broker.settled_cpu_seconds()
            written = stream.produce(*BULK, *self._measured)
            cpu_seconds = broker.settled_cpu_seconds() - cpu_before
            return {
                "M records/s": written.records_per_second / 1e6,
                "ns": cpu_seconds / written.records * 1e9,
                "bytes a record": written.bytes / written.records,
            }

        def measure_disk() -> Figures:
            seconds = self._options.seconds / 2
            return {"GB/s": durable_bytes_per_second(self._options.folder, seconds) / 1e9}

        work = f"Ingest, {partitions:,} partition{'s' if partitions > 1 else ''}"
        sides = {**self._sides(measure, synced=True), "disk": measure_disk}
        medians = Medians(work, self._options.rounds, sides)
        rows = [
            bounded_by_disk(medians.row("I1", work, "M records/s", "Kafka", at_least=2), medians)
        ]
        if partitions == 16:
            rows.append(medians.row("I3", "Server CPU a record", "ns", "Kafka", at_most=1 / 3))
        return rows

    def waiting_writers(self) -> list[Row]:
        """I2."""

        def measure(broker: Broker) -> Figures:
            stream = broker.create(1)
            stream.produce(*WAITING, *self._warm_up)
            return {"records/s": stream.produce(*WAITING, *self._measured).records_per_second}

        work = "64 connections, one record at a time"
        medians = Medians(work, self._options.rounds, self._sides(measure, synced=True))
        return [medians.row("I2", work, "records/s", "synced Kafka", at_least=10)]

    def latency(self) -> list[Row]:
        """I4."""

        def measure(broker: Broker) -> Figures:
            stream = broker.create(1)
            stream.produce(*PACED, *self._warm_up)
            return {"ms": stream.produce(*PACED, *self._measured).p99_ms}

        work = "p99 acknowledgement at 2,000 records/s"
        medians = Medians(work, self._options.rounds, self._sides(measure, synced=True))
        return [medians.row("I4", work, "ms", "synced Kafka", at_most=1 / 4)]

    def consuming(self) -> list[Row]:
        """I6."""
        sides = self._sides(self._read_rates, synced=False)
        rates = Medians("Consuming", self._options.rounds, sides)
        sides = {"Weir": partial(self._on_weir, self._disturbance)}
        waits = Medians("Writers beside readers", self._options.rounds, sides)
        places = {"start": "from the start", "tail": "at the tail"}
        return [
            rates.row("I6", f"Consuming {place}", f"{name}: M records/s", "Kafka", at_least=0.8)
            for name, place in places.items()
        ] + [
            dataclasses.replace(
                waits.row("I6", f"Writers' p99, reader {place}", f"{name}: ms", "alone", at_most=2),
                peer=waits.weir("alone: ms"),
            )
            for name, place in places.items()
        ]

    def _read_rates(self, broker: Broker) -> Figures:
        stream = broker.create(16)
        stored = stream.produce(*BULK, "--records", self._history_records())
        broker.settled_cpu_seconds()
        from_start = stream.consume(*READERS)
        if from_start.records != stored.records:
            raise RuntimeError(f"{from_start.records} of {stored.records} records were read")
        seconds = self._options.seconds * 0.6
        writer = stream.start("produce", *BULK, "--duration", f"{seconds + 0.2}s")
        at_tail = stream.consume(*READERS, "--from", "end", "--duration", f"{seconds}s")
        writer()
        return {
            "start: M records/s": from_start.records_per_second / 1e6,
            "tail: M records/s": at_tail.records_per_second / 1e6,
        }

    def _disturbance(self, broker: Broker) -> Figures:
        history, live = broker.create(16), broker.create(1)
        history.produce(*BULK, "--records", self._history_records())
        live.produce(*PACED, *self._warm_up)
        broker.settled_cpu_seconds()
        figures = {"alone: ms": live.produce(*PACED, *self._measured).p99_ms}
        for name, stream, start in (("start", history, "start"), ("tail", live, "end")):
            duration = f"{self._options.seconds}s"
            reader = stream.start("consume", *READERS, "--from", start, "--duration", duration)
            figures[f"{name}: ms"] = live.produce(*PACED, *self._measured).p99_ms
            reader()
        return figures

    def _history_records(self) -> int:
        return min(int(self._options.seconds * 6_000_000), MOST_RECORDS // 2)

    def _on_weir(self, measure: Measure) -> Figures:
        with fresh_weir(self._options) as broker:
            return measure(broker)

    def _sides(self, measure: Measure, *, synced: bool) -> dict[str, Callable[[], Figures]]:
        """Kafka first runs the measurement once unrecorded, so that Java compiles its code."""
        sides: dict[str, Callable[[], Figures]] = {"Weir": partial(self._on_weir, measure)}
        if kafka := self._kafka:

            def on_kafka(*, synced: bool) -> Figures:
                with emptied_kafka(kafka, self._options, synced=synced) as broker:
                    return measure(broker)

            on_kafka(synced=False)
            sides["Kafka"] = partial(on_kafka, synced=False)
            if synced:
                sides["synced Kafka"] = partial(on_kafka, synced=True)
        return sides


def bounded_by_disk(row: Row, medians: Medians) -> Row:
    """I1 asks for twice Kafka's rate, or 80% of what the disk can take if that is less."""
    gigabytes = medians.of("disk", "GB/s")
    assert gigabytes is not None
    disk_rate = gigabytes * 1e3 / medians.weir("bytes a record")
    notes = [row.note] if row.note else []
    if row.peer is None or row.bound * row.peer <= 0.8 * disk_rate:
        return dataclasses.replace(row, note="; ".join([*notes, f"disk {rounded(disk_rate)}"]))
    notes.insert(0, f"Kafka {rounded(row.peer)}")
    return dataclasses.replace(
        row, peer_name="disk", peer=disk_rate, bound=0.8, note="; ".join(notes)
    )


@contextlib.contextmanager
def traffic(options: Options) -> Iterator[Traffic]:
    if options.weir_only:
        yield Traffic(options, None)
        return
    with ApacheKafka(KAFKA_SETTINGS, options.folder, ADVISED_JAVA_OPTIONS) as kafka:
        # Kafka's rate goes on rising for the first 15 s or so of load.
        for partitions in (16, 1, 16):
            with emptied_kafka(kafka, options, synced=False) as broker:
                limits = ("--duration", f"{options.seconds * 2}s", "--records", MOST_RECORDS)
                broker.create(partitions).produce(*BULK, *limits)
        yield Traffic(options, kafka)
