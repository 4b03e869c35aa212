"""Idempotent producers carry on when a partition knows nothing of them."""

import json
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import Producer
from helpers import create_stream, delete_stream, java_command, kcat, run_weir, wait_until


class Librdkafka:
    def __init__(self, server):
        self._errors, self._statistics = [], []
        settings = {"enable.idempotence": True, "batch.num.messages": 10}
        settings |= {"statistics.interval.ms": 100, "stats_cb": self._statistics.append}
        self._producer = Producer({"bootstrap.servers": server.kafka, **settings})

    def send(self, first, end):
        for number in range(first, end):
            self._producer.produce("numbers", b"%d" % number, on_delivery=self._note)

    def _note(self, error, _message):
        if error:
            self._errors.append(error)

    def flush(self):
        assert self._producer.flush(30) == 0
        assert self._errors == []

    def has_retried(self):
        self._producer.poll(0)
        brokers = json.loads(self._statistics[-1])["brokers"] if self._statistics else {}
        # No more than five requests are ever unanswered.
        return any(broker["req"].get("Produce", 0) > 5 for broker in brokers.values())

    def close(self):
        self._producer.purge()


class Java:
    def __init__(self, server):
        source = Path(__file__).with_name("NumberProducer.java")
        self._process = subprocess.Popen(
            java_command(source, server.kafka, "numbers"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def _order(self, line):
        self._process.stdin.write(f"{line}\n".encode())
        return int(self._process.stdout.readline())

    def send(self, first, end):
        self._order(f"send {first} {end}")

    def flush(self):
        self._order("flush")

    def has_retried(self):
        return self._order("retries") > 0

    def close(self):
        self._process.kill()
        self._process.communicate()


@pytest.fixture(params=[Librdkafka, Java])
def connect(request):
    def connect(server):
        producer = request.param(server)
        request.addfinalizer(producer.close)
        return producer

    return connect


def stored(server):
    values = kcat(server, "-C", "-t", "numbers", "-e", "-X", "fetch.wait.max.ms=5")
    return list(map(int, values.split()))


def test_a_producer_outlives_its_topic(weir, connect):
    producer = connect(weir)
    producer.send(0, 500)
    producer.flush()

    delete_stream(weir, "numbers")
    create_stream(weir, "numbers")
    producer.send(500, 1000)
    producer.flush()
    assert stored(weir) == list(range(500, 1000))

    # This time the producer's own retries create it.
    delete_stream(weir, "numbers")
    producer.send(1000, 1500)
    producer.flush()
    assert stored(weir) == list(range(1000, 1500))


def test_a_busy_producer_outlives_its_topic(weir, connect):
    producer = connect(weir)
    producer.send(0, 1)
    producer.flush()
    producer.send(1, 30_000)
    delete_stream(weir, "numbers")
    producer.flush()
    producer.send(30_000, 30_100)
    producer.flush()
    found = stored(weir)
    assert found == list(range(min(found[0], 30_000), 30_100))


def test_a_producer_outlives_a_full_disk_that_refused_its_first_batch(
    small_disk, start_on_small_disk, connect
):
    server = start_on_small_disk(shards=1)
    create_stream(server, "numbers")
    create_stream(server, "filler")
    small_disk.fill()

    def is_refusing():
        filler = ("produce", "filler", "--format", "lines", "--timeout", "1s")
        run_weir(server, *filler, input=b"x" * 500_000, check=False)
        return "refusing writes" in server.log

    wait_until(is_refusing)

    producer = connect(server)
    producer.send(0, 500)
    wait_until(producer.has_retried)
    assert stored(server) == []
    small_disk.free()
    producer.flush()
    assert stored(server) == list(range(500))
