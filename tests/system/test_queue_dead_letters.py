"""Records that a share group gives up on reach its dead-letter stream, and are kept until then."""

import random
import time

import pytest
from confluent_kafka import Producer
from helpers import list_streams, wait_until
from kafka_protocol import batch
from share_protocol import (
    ACCEPT,
    ATTEMPTS,
    DEAD_LETTERS,
    LOCK,
    REJECT,
    RELEASE,
    TOPIC_RESOURCE,
    Queue,
    records_of,
    verdict,
)

NOISE = random.Random(1).randbytes(2000)
REJECTED = "Offset rejected by client."
EXHAUSTED = "Offset delivery count exceeded the threshold."


def origin(name, offset, count, reason, partition=0):
    facts = {"topic": name, "partition": partition, "offset": offset, "group": name}
    facts |= {"delivery.count": count, "message": reason}
    return [(f"__dlq.errors.{key}", str(fact).encode()) for key, fact in facts.items()]


def send(queue, *records, **settings):
    producer = Producer({"bootstrap.servers": queue.server.kafka, "linger.ms": 500, **settings})
    for record in records:
        producer.produce(queue.name, **record)
    assert producer.flush(30) == 0


def test_a_letter_keeps_the_record_and_says_where_it_came_from_and_why(shared_weir):
    with Queue(shared_weir, "orders", partitions=4) as queue:
        queue.configure({DEAD_LETTERS: "orders.dead", ATTEMPTS: 2})
        queue.create("orders.dead", 2)
        headers = [("trace", b"\0\xff"), ("empty", None), ("trace", b"again")]
        records = [{"key": b"k", "value": b"v" * 500, "headers": headers}, {"value": b"fine"}]
        records += [{"key": b"released"}, {"value": b"abandoned"}]
        send(queue, *({**one, "partition": 3} for one in records), **{"compression.type": "zstd"})
        with queue.member(partitions=(3,)) as member:
            assert len(member.take()) == 4
            assert member.settle(verdict(0, 3, REJECT, ACCEPT, RELEASE, RELEASE)) == 0
            assert member.take(max_records=1, share_acquire_mode=1) == {2: 2}
            assert member.settle(verdict(2, 2, RELEASE)) == 0
            queue.configure({LOCK: 100})
            assert member.take() == {3: 2}
            wait_until(lambda: queue.progress(3) == (4, 0))
    letters = records_of(shared_weir, "orders.dead")
    assert [(one.partition(), one.key(), one.value(), one.headers()) for one in letters] == [
        (1, b"k", b"v" * 500, headers + origin("orders", 0, 1, REJECTED, 3)),
        (1, b"released", None, origin("orders", 2, 2, EXHAUSTED, 3)),
        (1, None, b"abandoned", origin("orders", 3, 2, EXHAUSTED, 3)),
    ]


def reject_all(queue):
    with queue.member() as member:
        offsets = member.take()
        assert member.settle(verdict(min(offsets), max(offsets), REJECT)) == 0


def test_a_letter_can_leave_the_record_out(shared_weir):
    with Queue(shared_weir, "private") as queue:
        queue.configure(
            {DEAD_LETTERS: "notes", "errors.deadletterqueue.copy.record.enable": "false"}
        )
        send(queue, {"key": b"k", "value": b"v", "headers": [("h", b"secret")]})
        reject_all(queue)
        wait_until(lambda: queue.progress() == (1, 0))
    [letter] = records_of(shared_weir, "notes")
    assert (letter.key(), letter.value()) == (None, None)
    assert letter.headers() == origin("private", 0, 1, REJECTED)


def test_the_condition_of_an_append_does_not_bind_its_letter(shared_weir):
    with Queue(shared_weir, "ledger") as queue:
        queue.configure({DEAD_LETTERS: "ledger.dead"})
        queue.fill(1)
        send(queue, {"value": b"v", "headers": [("weir-expected-offset", b"1")]})
        with queue.member() as member:
            assert len(member.take()) == 2
            assert member.settle(verdict(0, 1, ACCEPT, REJECT)) == 0
        wait_until(lambda: queue.progress() == (2, 0))
    [letter] = records_of(shared_weir, "ledger.dead")
    assert letter.headers()[0] == ("__dlq.weir-expected-offset", b"1")


@pytest.mark.parametrize("target", ["", "itself"])
def test_no_letter_is_written_without_another_stream_for_it(shared_weir, target):
    with Queue(shared_weir, target or "plain") as queue:
        queue.configure({DEAD_LETTERS: target})
        queue.fill(3)
        streams = list_streams(shared_weir)
        reject_all(queue)
        wait_until(lambda: queue.progress() == (3, 0))
    assert list_streams(shared_weir) == streams


def test_more_letters_than_one_round_takes_all_arrive_in_order(shared_weir):
    with Queue(shared_weir, "bulky") as queue:
        queue.configure({DEAD_LETTERS: "bulky.dead"})
        values = [b"%d" % number * 100_000 for number in range(60)]
        roomy = {"message.max.bytes": 20_000_000, "batch.size": 20_000_000}
        send(queue, *({"value": one} for one in values), **{"compression.type": "zstd"}, **roomy)
        reject_all(queue)
        wait_until(lambda: queue.progress() == (60, 0))
    assert [letter.value() for letter in records_of(shared_weir, "bulky.dead")] == values


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_whatever_the_source_took_fits_the_stream_that_is_made_for_letters(shared_weir, codec):
    value = random.Random(1).randbytes((8 << 20) - 100) if codec == "none" else bytes(9 << 20)
    with Queue(shared_weir, f"large-{codec}") as queue:
        queue.configure({DEAD_LETTERS: f"dead-{codec}"})
        roomy = {"message.max.bytes": 20_000_000, "compression.type": codec}
        send(queue, {"value": value}, **roomy)
        reject_all(queue)
        wait_until(lambda: queue.progress() == (1, 0))
    assert [letter.value() == value for letter in records_of(shared_weir, f"dead-{codec}")] == [
        True
    ]


def test_a_refused_letter_is_kept_through_a_crash_and_holds_back_no_other(weir):
    with Queue(weir, "jobs") as queue:
        queue.configure({DEAD_LETTERS: "dead"})
        queue.create("dead")
        queue.configure({"max.message.bytes": 1000}, "dead", TOPIC_RESOURCE)
        now = [int(time.time() * 1000)]
        for value in (b"before", NOISE, b"after"):
            queue.produce("jobs", batch(value, timestamps=now))
        reject_all(queue)
        wait_until(lambda: queue.progress() == (1, 1))
        queue.fill(1)
        reject_all(queue)
        wait_until(lambda: queue.progress() == (1, 1))
        assert "refuses the copy of offset 1" in weir.log
    weir.kill()
    weir.start()
    with queue.reconnected() as queue, queue.member() as member:
        assert member.poll(max_wait_ms=50) == {}
        queue.configure({"max.message.bytes": 10_000}, "dead", TOPIC_RESOURCE)
        wait_until(lambda: queue.progress() == (4, 0))
    values = [letter.value() for letter in records_of(weir, "dead")]
    assert list(dict.fromkeys(values)) == [b"before", b"after", b"x", NOISE]


def test_a_record_trimmed_before_it_is_rejected_holds_nothing_up(shared_weir):
    with Queue(shared_weir, "brief") as queue, queue.member() as member:
        queue.configure({DEAD_LETTERS: "brief.dead"})
        queue.fill(3)
        member.take()
        queue.trim(2)
        assert member.settle(verdict(0, 2, REJECT)) == 0
        wait_until(lambda: queue.progress() == (3, 0))
    [letter] = records_of(shared_weir, "brief.dead")
    assert letter.headers() == origin("brief", 2, 1, REJECTED)


def test_on_a_full_disk_acknowledgements_go_on_and_letters_wait(small_disk, start_on_small_disk):
    server = start_on_small_disk()
    with Queue(server, "jobs") as queue, queue.member() as member:
        queue.configure({DEAD_LETTERS: "dead"})
        queue.create("dead")
        queue.produce("jobs", batch(b"fine", bytes(50_000), b"fine"))
        small_disk.fill()
        filler = batch(bytes(20_000))
        wait_until(lambda: queue.produce("dead", filler)["error_code"])
        assert len(member.take()) == 3
        assert member.settle(verdict(0, 2, ACCEPT, REJECT, ACCEPT)) == 0
        wait_until(lambda: "refuses the copy of offset 1" in server.log)
        assert queue.progress() == (1, 1)
        small_disk.free()
        wait_until(lambda: queue.progress() == (3, 0))
    assert records_of(server, "dead")[-1].value() == bytes(50_000)
