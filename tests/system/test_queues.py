"""Share groups: delivery, locks, sessions, and what becomes of their streams."""

import re
import select
import subprocess
import time
from collections import defaultdict

import kafka_protocol as kafka
import psycopg
import pytest
from confluent_kafka import Producer
from helpers import delete_stream, java_command, wait_until
from kafka_protocol import Client, batch
from share_protocol import (
    ACCEPT,
    ATTEMPTS,
    DEAD_LETTERS,
    GAP,
    INVALID_RECORD_STATE,
    INVALID_REQUEST,
    LOCK,
    RELEASE,
    RENEW,
    SHARE_SESSION_LIMIT_REACHED,
    SHARE_SESSION_NOT_FOUND,
    START,
    TOPIC_RESOURCE,
    Member,
    Queue,
    acquired,
    progress,
    records_of,
    seek,
    verdict,
)


@pytest.fixture
def queue(shared_weir, request):
    with Queue(shared_weir, request.node.originalname + str(time.monotonic_ns())) as made:
        yield made


def first_deliveries(*bounds):
    return dict.fromkeys(range(*bounds), 1)


def test_java_members_share_the_records_and_settle_each_one(shared_weir, request):
    orders = {"accept": [1], "reject": [1], "retry": [1, 2], "fail": [1, 2, 3], "renew": [1]}
    chosen = {str(key): list(orders)[key % 5 if key % 7 == 0 else 0] for key in range(2000)}
    with Queue(shared_weir, "java", partitions=3) as queue:
        queue.configure({ATTEMPTS: 3, DEAD_LETTERS: "java.dead"})
        for half, settings in enumerate([{"compression.type": "lz4"}, {"linger.ms": 500}]):
            producer = Producer({"bootstrap.servers": shared_weir.kafka, **settings})
            for key, order in list(chosen.items())[half::2]:
                producer.produce("java", order, key)
            assert producer.flush(30) == 0
        command = java_command(
            request.path.with_name("ShareWorkers.java"), shared_weir.kafka, "java", "java"
        )
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as workers:
            wait_until(lambda: [lag for _, lag in progress(queue, "java").values()] == [0] * 3, 90)
            output, _ = workers.communicate(timeout=60)
    assert workers.returncode == 0
    counts = defaultdict(list)
    for key, count in map(str.split, output.decode().splitlines()):
        counts[key].append(int(count))
    assert {key: sorted(seen) for key, seen in counts.items()} == {
        key: orders[order] for key, order in chosen.items()
    }
    dead = sorted(record.key().decode() for record in records_of(shared_weir, "java.dead"))
    assert dead == sorted(key for key, order in chosen.items() if order in ("reject", "fail"))


@pytest.mark.parametrize(
    ("start", "first"),
    [(None, 3), ("earliest", 0), ("by_duration:PT1H", 1), ("by_duration:PT1S", 3)],
)
def test_a_new_group_starts_where_its_config_says(queue, start, first):
    now = int(time.time() * 1000)
    for minutes in (120, 30, 1):
        queue.produce(queue.name, batch(b"x", timestamps=[now - minutes * 60_000]))
    group = queue.name + "-new"
    queue.configure({START: start} if start else {}, group)
    seek(queue, group)
    with Member(queue.server, group, queue.topic_id) as member:
        seen = member.poll()
        queue.fill(1)
        assert seen | member.take() == first_deliveries(first, 4)


def test_a_partition_added_later_is_read_from_its_beginning(weir):
    with Queue(weir, "jobs", partitions=2) as queue, queue.member() as member:
        queue.configure({START: "latest"})
        assert member.poll() == {}
        topics = [{"name": "jobs", "count": 3, "assignments": None}]
        queue.call("CreatePartitions", 3, topics=topics, timeout_ms=30_000)
        for partition in (1, 2):
            queue.fill(2, partition)
    weir.restart()
    with queue.member(partitions=(1, 2)) as member:
        assert acquired(member.share_fetch(max_wait_ms=25_000)) == {(2, 0): 1, (2, 1): 1}
        assert member.poll() == {}


@pytest.mark.parametrize("limit", [2, 3, 5])
def test_a_record_that_kills_its_member_takes_no_other_with_it(shared_weir, limit):
    partitions = (0, 1, 2, 3)
    with Queue(shared_weir, f"poison-{limit}", len(partitions)) as queue:
        queue.configure({ATTEMPTS: limit})
        accepted = set()
        with queue.member(partitions=partitions) as member:
            assert member.poll() == {}
            for partition in partitions:
                queue.fill(3, partition)
            while any(lag for _, lag in progress(queue, queue.name).values()):
                lot = acquired(member.share_fetch(max_wait_ms=100))
                choice = RELEASE if (0, 0) in lot else ACCEPT
                verdicts = defaultdict(list)
                for partition, offset in sorted(lot):
                    verdicts[partition].append(verdict(offset, offset, choice))
                member.share_acknowledge(verdicts)
                accepted.update(lot if choice == ACCEPT else ())
    assert accepted == {(index, offset) for index in partitions for offset in range(3)} - {(0, 0)}


def test_a_group_that_does_not_exist_gets_no_state(queue):
    with Member(queue.server, "nobody", queue.topic_id) as member:
        [partition] = kafka.partitions_of(member.share_fetch(max_wait_ms=30_000)).values()
    assert partition["error_code"] == kafka.UNKNOWN_TOPIC_OR_PARTITION
    assert "no such share group" in partition["error_message"]
    assert progress(queue, "nobody") == {}


def test_a_lock_that_times_out_passes_to_a_waiting_member(queue):
    queue.configure({LOCK: 300})
    queue.fill(2)
    with queue.member("ann") as ann, queue.member("bob") as bob:
        began = time.monotonic()
        assert ann.take() == {0: 1, 1: 1}
        queue.configure({LOCK: 60_000})
        assert bob.poll(max_wait_ms=30_000) == {0: 2, 1: 2}
        assert time.monotonic() - began >= 0.3
        assert ann.settle(verdict(0, 1, ACCEPT)) == INVALID_RECORD_STATE
        assert bob.settle(verdict(0, 1, ACCEPT)) == 0


def test_a_renewed_lock_stays_with_its_member(queue):
    queue.configure({LOCK: 2000})
    queue.fill(2)
    with queue.member("ann") as ann, queue.member("bob") as bob:
        ann.take()
        queue.configure({LOCK: 60_000})
        assert ann.settle(verdict(0, 0, RENEW), is_renew_ack=True) == 0
        assert bob.take() == {1: 2}
        queue.configure({"share.renew.acknowledge.enable": "false"})
        assert ann.settle(verdict(0, 0, RENEW), is_renew_ack=True) == INVALID_RECORD_STATE
        assert ann.settle(verdict(0, 0, ACCEPT)) == 0


def test_a_closed_connection_releases_its_records_even_in_mid_fetch(queue):
    queue.fill(3)
    with queue.member("bob") as bob:
        with queue.member("ann") as ann:
            ann.take()
            ann.start_fetch(max_wait_ms=60_000)
            waiting = bob.start_fetch(max_wait_ms=20_000)
        assert acquired(waiting()) == {(0, offset): 2 for offset in range(3)}
    with queue.member("ann") as again:
        again.epoch = ann.epoch
        assert again.settle(verdict(0, 0, ACCEPT)) == SHARE_SESSION_NOT_FOUND


def test_a_session_spans_connections_and_keeps_its_locks_when_reopened(queue):
    queue.fill(2)
    with queue.member() as fetcher:
        fetcher.take()
        with queue.member() as acknowledger:
            acknowledger.epoch = fetcher.epoch
            assert acknowledger.settle(verdict(0, 0, ACCEPT)) == 0
        fetcher.epoch = 0
        assert fetcher.poll() == {}
        assert fetcher.settle(verdict(1, 1, ACCEPT)) == 0


def test_each_new_record_goes_to_one_waiting_member(queue):
    members = [queue.member(f"member-{number}") for number in range(4)]
    for member in members:
        assert member.poll() == {}
    waiting = {member.socket: member.start_fetch(max_wait_ms=30_000) for member in members}
    for offset in range(4):
        queue.fill(1)
        [ready], _, _ = select.select(waiting, [], [], 30)
        assert acquired(waiting.pop(ready)()) == {(0, offset): 1}
    for member in members:
        member.socket.close()


def test_a_member_that_takes_little_of_a_large_batch_is_sent_little(queue):
    queue.produce(queue.name, batch(*(b"<%04d>" % number for number in range(1000))))
    with queue.member() as member:
        for first in (0, 2):
            response = member.share_fetch(max_records=2, share_acquire_mode=1)
            records = kafka.partitions_of(response)[0]["records"]
            assert list(map(int, re.findall(rb"<(\d{4})>", records))) == [first, first + 1]
            assert int.from_bytes(records[17:21]) == kafka.crc32c(records[21:])


def test_a_fetch_waits_for_its_least_bytes(queue):
    queue.fill(1)
    with queue.member() as member:
        began = time.monotonic()
        assert member.poll(min_bytes=1000, max_wait_ms=200) == {0: 1}
        assert time.monotonic() - began >= 0.2
        queue.fill(1)
        waiting = member.start_fetch(min_bytes=1000, max_wait_ms=25_000)
        queue.produce(queue.name, batch(bytes(1000)))
        assert acquired(waiting()) == {(0, 1): 1, (0, 2): 1}


def test_the_limit_on_locks_holds_back_new_records(queue):
    queue.configure({"share.partition.max.record.locks": 100})
    for _ in range(4):
        queue.fill(50)
    with queue.member("ann") as ann, queue.member("bob") as bob:
        assert ann.take() == first_deliveries(100)
        assert bob.poll() == {}
        waiting = bob.start_fetch(max_wait_ms=25_000)
        assert ann.settle(verdict(50, 99, ACCEPT)) == 0
        assert acquired(waiting()) == {(0, offset): 1 for offset in range(100, 150)}
        assert queue.progress() == (0, 150)


def test_a_backlog_starves_no_other_partition_and_a_forgotten_one_is_left_alone(shared_weir):
    with Queue(shared_weir, "fair", partitions=3) as queue:
        for partition in (0, 1, 2) * 5:
            queue.fill(1, partition)
        with queue.member(partitions=(0, 1, 2)) as member:
            served = [acquired(member.share_fetch(max_records=1)) for _ in range(3)]
            assert sorted(key for one in served for key in one) == [(0, 0), (1, 0), (2, 0)]
            forgotten = [{"topic_id": queue.topic_id, "partitions": [0, 2]}]
            rest = acquired(member.share_fetch(forgotten_topics_data=forgotten))
            assert sorted(rest) == [(1, offset) for offset in range(1, 5)]


@pytest.mark.parametrize("isolation", ["read_committed", "read_uncommitted"])
def test_markers_are_never_delivered_and_aborted_records_only_on_request(queue, isolation):
    queue.configure({"share.isolation.level": isolation})
    producer = Producer({"bootstrap.servers": queue.server.kafka, "transactional.id": queue.name})
    producer.init_transactions(30)
    for end in (producer.abort_transaction, producer.commit_transaction, None):
        producer.begin_transaction()
        for _ in range(2):
            producer.produce(queue.name, b"x")
        producer.flush(30)
        if end:
            end(30)
    expected = [3, 4] if isolation == "read_committed" else [0, 1, 3, 4, 6, 7]
    with queue.member() as member:
        seen = {}
        wait_until(lambda: seen.update(member.poll(max_wait_ms=50)) or len(seen) >= len(expected))
        assert sorted(seen | member.poll()) == expected
        producer.commit_transaction(30)
        if isolation == "read_committed":
            seen |= member.take()
        assert {6, 7} <= set(seen)
        assert member.settle(*(verdict(offset, offset, ACCEPT) for offset in sorted(seen))) == 0
        wait_until(lambda: not member.poll(max_wait_ms=20) and queue.progress() == (9, 0))


def test_trimmed_records_are_passed_over_and_can_still_be_acknowledged(queue):
    queue.fill(10)
    with queue.member() as member:
        assert member.take(max_records=3, share_acquire_mode=1) == first_deliveries(3)
        assert member.settle(verdict(0, 0, RELEASE)) == 0
        queue.trim(6)
        assert queue.progress() == (6, 4)
        assert member.take() == first_deliveries(6, 10)
        assert member.settle(verdict(1, 2, ACCEPT), verdict(6, 9, ACCEPT)) == 0
    assert queue.progress() == (10, 0)


def sql(server, statement):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        connection.execute(statement)


def test_compacted_records_are_passed_over(shared_weir):
    with Queue(shared_weir, "latest") as queue, queue.member() as member:
        queue.configure({"cleanup.policy": "compact"}, resource_type=TOPIC_RESOURCE)
        queue.produce("latest", batch(b"x", b"x", b"x", keys=[b"kept", b"a", b"a"]))
        assert member.take() == first_deliveries(3)
        assert member.settle(verdict(0, 2, RELEASE)) == 0
        for _ in range(3):
            queue.produce("latest", batch(*[b"x"] * 1000, keys=[b"a"] * 1000))
        queue.produce("latest", batch(b"last", keys=[b"a"]))
        sql(shared_weir, "VACUUM latest")
        assert member.take(max_records=3) == {0: 2, 1: 2, 2: 2}
        assert member.settle(verdict(0, 2, ACCEPT, GAP, GAP)) == 0
        assert member.take(max_records=1) == {3003: 1}
        assert queue.progress() == (3003, 1)


def test_retention_by_consumption_keeps_what_is_not_done(shared_weir):
    with Queue(shared_weir, "consumed") as queue, queue.member() as member:
        queue.configure({"weir.retention.consumed": "true"}, resource_type=TOPIC_RESOURCE)
        for _ in range(4):
            queue.fill(1)
        assert member.take() == first_deliveries(4)
        assert member.settle(verdict(0, 1, ACCEPT), verdict(3, 3, ACCEPT)) == 0
        sql(shared_weir, "VACUUM consumed")
        assert queue.list_offset("consumed", -2)["offset"] == 2


def test_a_start_beyond_the_end_waits_for_the_stream_to_reach_it(queue):
    queue.fill(2)
    seek(queue, queue.name, queue.name, {0: 5})
    assert queue.progress() == (5, 0)
    with queue.member() as member:
        assert member.poll(max_wait_ms=50) == {}
        queue.fill(2)
        assert member.poll(max_wait_ms=50) == {}
        queue.fill(3)
        assert member.take() == first_deliveries(5, 7)
        seek(queue, queue.name, queue.name, {0: 2**63 - 1})
        assert member.poll(max_wait_ms=50) == {}


def test_a_stream_made_again_under_the_same_name_is_a_new_queue(queue):
    queue.fill(2)
    with queue.member() as member:
        member.take()
        waiting = member.start_fetch(max_wait_ms=60_000)
        delete_stream(queue.server, queue.name)
        assert kafka.partitions_of(waiting())[0]["error_code"] == kafka.UNKNOWN_TOPIC_OR_PARTITION
        assert member.settle(verdict(0, 1, ACCEPT)) == kafka.UNKNOWN_TOPIC_ID
    assert progress(queue, queue.name) == {}
    queue.topic_id = queue.create(queue.name)
    queue.fill(1)
    with queue.member("later") as member:
        assert member.take() == {0: 1}


def test_a_restored_stream_carries_on_with_its_queue_even_after_a_restart(weir):
    with Queue(weir, "jobs") as queue:
        queue.fill(4)
        with queue.member() as member:
            member.take()
            assert member.settle(verdict(0, 3, ACCEPT, RELEASE, ACCEPT, ACCEPT)) == 0
    delete_stream(weir, "jobs")
    weir.restart()
    with queue.reconnected() as queue, queue.member() as member:
        assert progress(queue, "jobs") == {}
        sql(weir, "UNDROP STREAM jobs")
        assert queue.progress() == (1, 1)
        assert member.take() == {1: 2}


def test_members_that_wait_together_get_no_record_twice_and_no_more_than_they_ask(queue):
    members = [queue.member(f"member-{number}") for number in range(8)]
    assert not any(member.poll() for member in members)
    limits = {"max_records": 3, "share_acquire_mode": 1, "max_wait_ms": 25_000}
    waiting = [member.start_fetch(**limits) for member in members]
    queue.fill(30)
    lots = sorted(sorted(offset for _, offset in acquired(answer())) for answer in waiting)
    assert lots == [[first, first + 1, first + 2] for first in range(0, 24, 3)]
    for member in members:
        member.socket.close()


def test_a_request_may_name_a_partition_twice_but_not_a_record(queue):
    queue.fill(4)
    with queue.member() as member:
        member.take()

        def settle_twice(first, second):
            partitions = [{"acknowledgement_batches": [one]} for one in (first, second)]
            return member.settle(topics=[{"topic_id": queue.topic_id, "partitions": partitions}])

        assert settle_twice(verdict(0, 1, ACCEPT), verdict(1, 2, RELEASE)) == INVALID_RECORD_STATE
        assert settle_twice(verdict(0, 1, ACCEPT), verdict(2, 3, 9)) == INVALID_REQUEST
        assert queue.progress() == (0, 4)
        assert settle_twice(verdict(0, 1, ACCEPT), verdict(2, 3, ACCEPT)) == 0
        assert queue.progress() == (4, 0)
        assert member.share_fetch(share_acquire_mode=2)["error_code"] == INVALID_REQUEST


def test_sessions_and_queues_keep_to_their_memory(start_weir):
    server = start_weir("--memory", "256MiB")
    with Queue(server, "small") as queue, queue.member() as member:
        queue.fill(1)
        assert member.take() == {0: 1}
        with Client(server) as greedy:
            codes = (
                greedy.call("ShareFetch", 2, group_id="g" * 30_000, member_id=str(number))
                for number in range(1000)
            )
            assert SHARE_SESSION_LIMIT_REACHED in (answer["error_code"] for answer in codes)
            assert member.settle(verdict(0, 0, ACCEPT)) == 0
        queue.create("wide", 20_000)
        answer = seek(queue, "wide", "wide", dict.fromkeys(range(20_000), 0))
        assert answer["error_code"] == kafka.POLICY_VIOLATION
        assert "--memory" in answer["error_message"]
        assert progress(queue, "wide") == {}
        with queue.member("later") as later:
            queue.fill(1)
            assert later.take() == {1: 1}
