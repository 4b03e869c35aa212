"""Conditional append: a record with `weir-expected-offset` lands there, or its batch is refused."""

import collections
import contextlib
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kafka_protocol as kafka
import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from helpers import create_stream, java_command, kcat, run_weir, wait_until
from kafka_protocol import Client, batch

HEADER = "weir-expected-offset"


def expecting(*offsets, **fields):
    """A batch with a record for each offset. None asks for no offset in particular."""
    headers = [[] if at is None else [(HEADER.encode(), str(at).encode())] for at in offsets]
    return batch(*[b"x"] * len(offsets), headers=headers, **fields)


def outcome(answer):
    return answer["error_code"], answer["base_offset"]


REFUSED = (kafka.INVALID_RECORD, -1)


@pytest.fixture
def client(shared_weir):
    with Client(shared_weir) as connected:
        yield connected


@pytest.mark.parametrize("codec", [0, 1])
def test_a_batch_lands_where_its_records_say_or_not_at_all(client, codec):
    topic = f"exact{codec}"
    client.create(topic)
    for offsets, expected in [
        ([1], REFUSED),
        ([0], (0, 0)),
        ([0], REFUSED),
        ([None, None, 3], (0, 1)),
        ([None, 4], REFUSED),
        ([4, 6], REFUSED),
        (["four"], REFUSED),
        ([4, 5], (0, 4)),
    ]:
        answer = client.produce(topic, expecting(*offsets, attributes=codec))
        assert outcome(answer) == expected, offsets
        assert expected != REFUSED or "offset" in answer["error_message"]
    assert client.list_offset(topic, -1)["offset"] == 6


def test_a_resent_batch_is_told_where_it_landed_and_a_refusal_uses_no_sequence(client):
    client.create("resent")
    first = expecting(0, producer=(5, 0, 0))
    assert outcome(client.produce("resent", first)) == (0, 0)
    assert outcome(client.produce("resent", batch(b"another's"))) == (0, 1)
    assert outcome(client.produce("resent", first)) == (0, 0)
    assert outcome(client.produce("resent", expecting(1, producer=(5, 0, 1)))) == REFUSED
    assert outcome(client.produce("resent", expecting(2, producer=(5, 0, 1)))) == (0, 2)


def test_deleting_records_does_not_free_their_offsets(client):
    client.create("emptied")
    client.produce("emptied", batch(b"a", b"b"))
    topics = [{"name": "emptied", "partitions": [{"partition_index": 0, "offset": -1}]}]
    client.call("DeleteRecords", 2, topics=topics)
    assert outcome(client.produce("emptied", expecting(0))) == REFUSED
    assert outcome(client.produce("emptied", expecting(2))) == (0, 2)


def test_an_idempotent_producer_loses_only_the_refused_batch_of_a_pipeline(shared_weir):
    create_stream(shared_weir, "pipelined")
    settings = {"enable.idempotence": True, "batch.num.messages": 1, "log_level": 0}
    producer = Producer({"bootstrap.servers": shared_weir.kafka, **settings})
    errors = {}

    def note(error, message):
        errors[int(message.value())] = error and error.code()

    for number in range(12):
        headers = {HEADER: "999"} if number % 4 == 0 else None
        producer.produce("pipelined", b"%d" % number, headers=headers, on_delivery=note)
    assert producer.flush(60) == 0
    assert errors == {n: None if n % 4 else KafkaError.INVALID_RECORD for n in range(12)}
    stored = kcat(shared_weir, "-C", "-t", "pipelined", "-e").split()
    assert stored == [b"%d" % n for n in range(12) if n % 4]


def test_a_refusal_aborts_its_transaction_and_markers_take_offsets(shared_weir):
    def attempt(offset):
        settings = {"bootstrap.servers": shared_weir.kafka, "log_level": 0}
        producer = Producer({**settings, "transactional.id": "ledger"})
        producer.init_transactions(60)
        producer.begin_transaction()
        producer.produce("ledger", b"%d" % offset, headers={HEADER: str(offset)})
        producer.commit_transaction(60)

    create_stream(shared_weir, "ledger")
    attempt(0)
    attempt(2)
    with pytest.raises(KafkaException) as failure:
        attempt(3)
    assert failure.value.args[0].txn_requires_abort()
    assert kcat(shared_weir, "-C", "-t", "ledger", "-e").split() == [b"0", b"2"]


def count(server, name, stopping):
    """Does with librdkafka what ConditionalCounter.java does."""
    settings = {"bootstrap.servers": server.kafka, "log_level": 0}
    settings |= {"reconnect.backoff.max.ms": 100, "retry.backoff.max.ms": 100}
    producer = Producer({**settings, "enable.idempotence": True, "linger.ms": 0})
    reader = {"group.id": name, "enable.auto.commit": False, "fetch.error.backoff.ms": 100}
    next_offset = counter = 0
    errors = []
    with contextlib.closing(Consumer(settings | reader)) as consumer:
        consumer.assign([TopicPartition("counter", 0, 0)])
        while not stopping.is_set():
            producer.produce(
                "counter",
                str(counter + 1),
                name,
                headers={HEADER: str(next_offset)},
                on_delivery=lambda error, _: errors.append(error and error.code()),
            )
            assert producer.flush(60) == 0
            timeout = 60
            while seen := consumer.poll(timeout):
                if not seen.error():
                    next_offset, counter, timeout = seen.offset() + 1, int(seen.value()), 0
    assert set(errors) <= {None, KafkaError.INVALID_RECORD}
    return name, errors.count(None), errors.count(KafkaError.INVALID_RECORD)


def test_eight_clients_increment_one_counter_through_crashes_and_lose_no_update(weir):
    def stored():
        lines = kcat(
            weir, "-C", "-t", "counter", "-e", "-X", "fetch.wait.max.ms=5", "-f", "%k %s\n"
        )
        return [line.split() for line in lines.decode().splitlines()]

    def end():
        with Client(weir) as client:
            return client.list_offset("counter", -1)["offset"]

    create_stream(weir, "counter")
    names = [f"java{number}" for number in range(4)]
    source = Path(__file__).with_name("ConditionalCounter.java")
    command = java_command(source, weir.kafka, "counter", *names)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    stopping = threading.Event()
    with subprocess.Popen(command, **pipes) as jvm, ThreadPoolExecutor(4) as threads:
        try:
            wait_until(end, 90)
            others = [threads.submit(count, weir, f"c{n}", stopping) for n in range(4)]
            for shards in (1, 3, 2, 2, 1, None):
                goal = end() + 150
                wait_until(lambda goal=goal: end() >= goal, 60)
                if shards:
                    weir.kill()
                    weir.restart("--shards", shards)
            stopping.set()
            printed = jvm.communicate(timeout=60)[0].decode()
        finally:
            stopping.set()
            jvm.kill()
    reports = [line.split() for line in printed.splitlines()] + [one.result() for one in others]

    assert len(reports) == 8
    assert all(int(accepted) + int(refused) > 0 for _, accepted, refused in reports), reports
    assert sum(int(refused) for _, _, refused in reports) > 100, "the clients did not compete"
    acknowledged = collections.Counter({name: int(accepted) for name, accepted, _ in reports})
    records = stored()
    assert [int(value) for _, value in records] == list(range(1, acknowledged.total() + 1))
    assert collections.Counter(name for name, _ in records) == acknowledged
    print(reports)


@pytest.mark.parametrize("per_request", [1, 2400])
def test_weir_bench_names_the_offset_of_each_batch(shared_weir, per_request):
    stream = f"bench{per_request}"
    shape = f"--stream {stream} --partitions 2 --records-per-request {per_request} --in-flight 3"
    command = f"bench produce --conditional {shape} --records {40 * per_request}"
    for _ in range(2):
        assert json.loads(run_weir(shared_weir, *command.split()).stdout)["requests"] == 40
    lines = kcat(shared_weir, "-C", "-t", stream, "-e", "-X", "check.crcs=true", "-f", "%o %h\n")
    named = [line.split() for line in lines.decode().splitlines() if HEADER in line]
    assert len(named) == 80 * min(per_request, 2)
    assert all(int(offset) == int(header.split("=")[1]) for offset, header in named)
