"""V2 and V4: following a view and reading it by key, while events arrive at a steady rate."""

import contextlib
import json
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import psycopg
from confluent_kafka import Consumer, Producer, TopicPartition

from bench.brokers import Broker
from bench.procedures import CLIENTS, pgbench
from bench.rows import PEER, POSTGRESQL_SETTINGS
from bench.run import Figures, Medians, Options, Row
from bench.views import EVENT_RATE, auction_site, run
from tools.peers import PostgreSql

KEYS = 100_000
BURST = 200
PROBES_PER_SECOND_OF_DURATION = 200
READ = (
    f"\\set id random(0, {KEYS - 1})\nSELECT bids FROM totals WHERE auction = :id\n",
    "prepared",
)
CONSUMER = "a consumer"


@contextlib.contextmanager
def busy_site(options: Options) -> Iterator[Broker]:
    """Bids arrive in partition 0, and the view `totals` counts them by auction."""
    lines = [b'{"auction":%d,"bidder":1,"price":%d}\n' % (n * 7919 % KEYS, n) for n in range(KEYS)]
    bursts = [b"".join(lines[first : first + BURST]) for first in range(0, KEYS, BURST)]
    stop = threading.Event()
    with auction_site(options) as broker:
        totals = "SELECT auction, count(*) AS bids FROM bid GROUP BY auction"
        run(broker, f"CREATE MATERIALIZED VIEW totals AS {totals}")
        command = ["kcat", "-P", "-b", broker.server.kafka, "-t", "bid", "-p", "0"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as producer:

            def feed() -> None:
                assert producer.stdin is not None
                start, sent = time.monotonic(), 0
                while not stop.wait(start + sent * BURST / EVENT_RATE - time.monotonic()):
                    producer.stdin.write(bursts[sent % len(bursts)])
                    sent += 1

            feeder = threading.Thread(target=feed)
            feeder.start()
            try:
                time.sleep(1 + KEYS / EVENT_RATE)
                yield broker
            finally:
                stop.set()
                feeder.join()


def latency(options: Options) -> Iterator[Row]:
    def probe(broker: Broker, receive: Callable[[], object]) -> Figures:
        producer = Producer({"bootstrap.servers": broker.server.kafka, "linger.ms": 0})

        def round_trip() -> float:
            time.sleep(0.002)
            start = time.perf_counter()
            producer.produce("bid", json.dumps({"auction": -1}), partition=1)
            receive()
            return time.perf_counter() - start

        count = round(options.seconds * PROBES_PER_SECOND_OF_DURATION)
        times = [round_trip() for _ in range(10 + count)][10:]
        producer.flush()
        return {"ms": statistics.quantiles(times, n=100)[-1] * 1e3}

    def subscribed() -> Figures:
        with busy_site(options) as broker:
            run(broker, "CREATE MATERIALIZED VIEW probes AS SELECT 1 FROM bid WHERE auction < 0")
            with contextlib.closing(psycopg.connect(broker.dsn)) as session:
                session.pgconn.exec_(b"COPY (SUBSCRIBE probes) TO STDOUT")
                return probe(broker, partial(session.pgconn.get_copy_data, 0))

    def consumed() -> Figures:
        with busy_site(options) as broker:
            settings = {"bootstrap.servers": broker.server.kafka, "group.id": "probes"}
            with contextlib.closing(Consumer(settings)) as consumer:
                consumer.assign([TopicPartition("bid", 1, 0)])
                return probe(broker, consumer.poll)

    medians = Medians("V2", options.rounds, {"Weir": subscribed, CONSUMER: consumed})
    work = f"p99 from send to `SUBSCRIBE`, at {EVENT_RATE:,} events/s"
    yield medians.row("V2", work, "ms", CONSUMER, at_most=3)


def reads_by_key(options: Options) -> Iterator[Row]:
    def rate(dsn: str) -> Figures:
        length = f"--time={max(round(options.seconds), 1)}"
        return {"K/s": pgbench(dsn, READ, options, length)[1] / 1e3}

    def on_weir() -> Figures:
        with busy_site(options) as broker:
            return rate(broker.dsn)

    sides = {"Weir": on_weir}
    with contextlib.ExitStack() as stack:
        if not options.weir_only:
            server = stack.enter_context(PostgreSql(POSTGRESQL_SETTINGS, options.folder))
            with psycopg.connect(server.dsn, autocommit=True) as session:
                session.execute("CREATE TABLE totals (auction BIGINT PRIMARY KEY, bids BIGINT)")
                session.execute("INSERT INTO totals SELECT generate_series(0, %s - 1), 1", [KEYS])
                session.execute("VACUUM ANALYZE")
            sides[PEER] = partial(rate, server.dsn)
        medians = Medians("V4", options.rounds, sides)
    work = f"Reads of a view by key at {EVENT_RATE:,} events/s, {CLIENTS} clients"
    yield medians.row("V4", work, "K/s", PEER, at_least=1)
