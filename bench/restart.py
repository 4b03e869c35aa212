"""Goal I5: start-up, idle memory, and recovery from `kill -9` with much data stored."""

import contextlib
import os
import signal
import time
from functools import partial

from bench.brokers import Broker, Stream, fresh_weir
from bench.run import Figures, Medians, Options, Row, rounded
from bench.traffic import BULK
from tools.peers import ApacheKafka

RECORD_BYTES = 100
ONE_RECORD = ("--records", 1, "--records-per-request", 1)
# By default a killed broker waits out its old 9 s session, which is no part of recovery.
QUICK_REJOIN = {"broker.session.timeout.ms": 1500, "broker.heartbeat.interval.ms": 200}


def restart(broker: Broker, how: signal.Signals) -> float:
    """The seconds from the launch until it is ready."""
    broker.server.process.send_signal(how)
    broker.server.process.wait()
    launched = time.monotonic()
    broker.server.start()
    return time.monotonic() - launched


def start_empty(broker: Broker) -> Figures:
    seconds = restart(broker, signal.SIGTERM)
    broker.settled_cpu_seconds()
    return {"s": seconds, "MiB": broker.resident_bytes() / 2**20}


def recover(broker: Broker, stream: Stream) -> Figures:
    """From the launch until every partition has its end offset and a write is acknowledged."""
    stored = stream.produce(*BULK, "--records", 1_000_000).end_offsets
    broker.server.kill()
    os.sync()
    launched = time.monotonic()
    broker.server.start()
    recovered = stream.produce(*ONE_RECORD).end_offsets - 1
    seconds = time.monotonic() - launched
    if recovered != stored:
        raise RuntimeError(f"{recovered} of {stored} records were recovered")
    return {"s": seconds}


def restarts(options: Options) -> list[Row]:
    with contextlib.ExitStack() as running:
        brokers = {"Weir": running.enter_context(fresh_weir(options))}
        if not options.weir_only:
            kafka = running.enter_context(ApacheKafka(QUICK_REJOIN, options.folder))
            brokers["Kafka"] = Broker(kafka, options.seed)

        sides = {side: partial(start_empty, broker) for side, broker in brokers.items()}
        empty = Medians("Start-up", options.rounds, sides)

        for side, broker in brokers.items():
            stream = broker.create(16)
            stream.produce(*BULK, "--records", int(options.stored_gib * 2**30 / RECORD_BYTES))
            sides[side] = partial(recover, broker, stream)
        work = f"Restart after `kill -9`, {rounded(options.stored_gib)} GiB stored"
        full = Medians(work, options.rounds, sides)
    return [
        empty.row("I5", "Start-up", "s", "Kafka", at_most=1 / 10),
        empty.row("I5", "Idle memory", "MiB", "Kafka", at_most=1 / 5),
        full.row("I5", work, "s", "Kafka", at_most=1 / 5),
    ]
