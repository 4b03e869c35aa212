"""Goal H5: creating a million streams, their memory, and starting with them."""

import contextlib
import random
import signal
import time
from collections.abc import Sequence
from functools import partial

from bench.brokers import Broker, fresh_weir
from bench.bulk_client import BulkClient
from bench.restart import QUICK_REJOIN, restart
from bench.run import Figures, Medians, Options, Row, rounded
from tools.peers import ApacheKafka

# Kafka keeps three files open for each, and slows down as they grow in number.
KAFKA_TOPICS = 3000
RECORDS = 3
EMPTY = "empty"
FILLED = f"of {RECORDS} records"


def stream_names(count: int, seed: int) -> list[str]:
    """In no order, and too long to fit inside a string's own bytes."""
    chance = random.Random(seed)
    return [f"device-{chance.getrandbits(64):016x}" for _ in range(count)]


def connect(broker: Broker) -> contextlib.closing[BulkClient]:
    return contextlib.closing(BulkClient(broker.server.kafka))


def create(broker: Broker, names: Sequence[str]) -> float:
    """Streams a second, until one more has taken a write."""
    with connect(broker) as client:
        began = time.monotonic()
        client.create([*names, "last"])
        client.append(["last"], b"{}", 0)
        return len(names) / (time.monotonic() - began)


def fill(broker: Broker, names: Sequence[str]) -> None:
    """Each record is a batch of its own, from an idempotent producer."""
    with connect(broker) as client:
        for offset in range(RECORDS):
            client.append(names, b'{"reading":%d,"unit":"kPa"}' % offset, offset)


def weir_round(options: Options) -> Figures:
    names = stream_names(options.streams, options.seed)
    with fresh_weir(options) as broker:
        idle_bytes = broker.resident_bytes()
        figures = {"streams/s": create(broker, names)}
        for state in (EMPTY, FILLED):
            if state == FILLED:
                fill(broker, names)
            running_bytes = broker.resident_bytes()
            figures[f"killed, {state}: s"] = restart(broker, signal.SIGKILL)
            figures[f"stopped, {state}: s"] = restart(broker, signal.SIGTERM)
            for when, used in (("running", running_bytes), ("started", broker.resident_bytes())):
                figures[f"{when}, {state}: KiB"] = (used - idle_bytes) / len(names) / 1024
    return figures


def kafka_round(options: Options) -> Figures:
    names = stream_names(min(options.streams, KAFKA_TOPICS), options.seed)
    with ApacheKafka(QUICK_REJOIN, options.folder) as kafka:
        broker = Broker(kafka, options.seed)
        seconds = restart(broker, signal.SIGTERM)
        with connect(broker) as client:
            warm_up = [f"warm-{index}" for index in range(100)]
            client.create(warm_up)
            client.append(warm_up, b"{}", 0)
        rate = create(broker, names)
    starts = {f"{how}, {state}: s" for how in ("killed", "stopped") for state in (EMPTY, FILLED)}
    return {"streams/s": rate, **dict.fromkeys(starts, seconds)}


def many_streams(options: Options) -> list[Row]:
    sides = {"Weir": partial(weir_round, options)}
    if not options.weir_only:
        sides["Kafka"] = partial(kafka_round, options)
    count = f"{options.streams:,} streams"
    medians = Medians(count, options.rounds, sides)
    rows = [medians.row("H5", f"Creating {count}", "streams/s", "Kafka", at_least=20)]
    for state in (EMPTY, FILLED):
        memory = medians.weir(f"started, {state}: KiB")
        running = rounded(medians.weir(f"running, {state}: KiB"))
        note = f"{running} just after writing, with the caches"
        work = f"Memory for each stream, {state}"
        rows.append(Row("H5", work, "KiB", memory, "goal", 1, 1, False, note))
        for how, words in (("stopped", "Start-up"), ("killed", "Restart after `kill -9`")):
            work = f"{words}, {count}, {state}, against none"
            rows.append(medians.row("H5", work, f"{how}, {state}: s", "Kafka", at_most=1))
    return rows
