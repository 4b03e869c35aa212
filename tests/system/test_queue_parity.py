"""Sends the same share-group requests to Weir and to Apache Kafka, and compares the answers."""

import kafka_protocol as kafka
import pytest
from helpers import wait_until
from kafka_protocol import Client, batch
from parity import reducer
from share_protocol import (
    ACCEPT,
    GAP,
    REJECT,
    RELEASE,
    RENEW,
    Member,
    acquired,
    progress,
    seek,
    verdict,
)

RENEWING = {"is_renew_ack": True, "max_bytes": 0, "min_bytes": 0, "max_records": 0}


@pytest.fixture(scope="module")
def reference(apache_kafka):
    """Kafka makes the topics that hold groups and their state when they are first wanted."""
    with Client(apache_kafka) as client:
        client.call("FindCoordinator", 4, coordinator_keys=["queue.first"])
        wait_until(lambda: not seek(client, "queue.first")["error_code"])
    return apache_kafka


def without_choices(value):
    """Leaves out prose and ids, and the grouping that each server is free to choose."""
    kept = {name: field for name, field in value.items() if "message" not in str(name)}
    if "acquired_records" in value:
        kept["acquired_records"] = acquired({"responses": [{"partitions": [value]}]})
    if "records" in value:
        kept["records"] = kafka.base_offsets(value)
    if "topic_id" in value:
        kept["topic_id"] = value["topic_id"] != kafka.NO_ID
    return kept


comparable = reducer(
    adjust=without_choices, is_unordered=lambda name: name in ("responses", "topics", "partitions")
)


def queue(client, name):
    """Five batches of four records, and a group of the same name at their start."""
    topic_id = client.create(name, 2)
    wait_until(lambda: all(client.list_offset(name, -1, n)["error_code"] == 0 for n in (0, 1)))
    for _ in range(5):
        assert client.produce(name, batch(b"a", b"b", b"c", b"d"))["error_code"] == 0
    assert seek(client, name, name, {0: 0, 1: 0})["error_code"] == 0
    return topic_id


def lags(client, group):
    """Kafka's start offsets can be one write behind, but its lags are not."""
    return {index: lag for (_, index), (_, lag) in progress(client, group).items()}


def delivering(server, client):
    topic_id = queue(client, "q.deliver")
    wait = {"max_wait_ms": 10_000}
    with (
        Member(server, "q.deliver", topic_id, "ann") as ann,
        Member(server, "q.deliver", topic_id, "bob") as bob,
    ):
        yield ann.take(max_records=5)
        yield bob.share_fetch(max_records=3, share_acquire_mode=1, **wait)
        yield bob.share_acknowledge({0: [verdict(0, 0, ACCEPT)]})
        yield ann.share_acknowledge({0: [verdict(0, 1, ACCEPT), verdict(7, 8, ACCEPT)]})
        yield ann.share_acknowledge({0: [verdict(0, 4, ACCEPT, RELEASE, REJECT, GAP, RELEASE)]})
        yield ann.share_acknowledge({0: [verdict(0, 0, RELEASE)]})
        yield ann.share_acknowledge({0: [verdict(2, 2, ACCEPT)]})
        yield ann.share_acknowledge({0: [verdict(5, 6, RENEW)]}, is_renew_ack=True)
        yield ann.share_fetch({0: [verdict(5, 7, RENEW, ACCEPT, ACCEPT)]}, **RENEWING)
        yield lags(client, "q.deliver")
        yield bob.share_fetch(max_records=2, share_acquire_mode=1, **wait)
        yield bob.share_acknowledge({0: [verdict(8, 10, ACCEPT)]}, share_session_epoch=-1)
        # Kafka releases a closed session's records after it has answered.
        wait_until(lambda: lags(client, "q.deliver")[0] == 12)
        counts = {}
        wait_until(lambda: counts.update(ann.take()) or len(counts) == 11)
        yield counts
        rest = [verdict(offset, offset, ACCEPT) for offset in sorted({5, *counts})]
        yield ann.share_fetch({0: rest}, version=1)
        yield lags(client, "q.deliver")


def exhausting(server, client):
    with Member(server, "q.exhaust", queue(client, "q.exhaust")) as member:
        history = {offset: [] for offset in range(20)}
        last_attempts_alone = True
        while any(5 not in counts for counts in history.values()):
            counts = member.take(max_records=20)
            last_attempts_alone &= len(counts) == 1 or 5 not in counts.values()
            for offset, count in counts.items():
                history[offset].append(count)
            assert member.settle(*(verdict(offset, offset, RELEASE) for offset in counts)) == 0
        yield [history, last_attempts_alone]
        yield member.poll()


def refusing(server, client):
    topic_id = queue(client, "q.refuse")
    with Member(server, "q.refuse", topic_id) as member:
        accept = {0: [verdict(0, 0, ACCEPT)]}
        for epoch in (0, 1, -1):
            yield member.share_fetch(accept, share_session_epoch=epoch)
            yield member.share_acknowledge(accept, share_session_epoch=epoch)
        for change in ({"group_id": None}, {"member_id": ""}, {"member_id": "m" * 37}):
            yield member.share_fetch(share_session_epoch=0, **change)
            yield member.share_acknowledge(accept, share_session_epoch=1, **change)
        yield member.take()
        for epoch in (member.epoch + 1, -2):
            yield member.share_fetch(share_session_epoch=epoch)
            yield member.share_acknowledge(accept, share_session_epoch=epoch)
        yield member.share_fetch(share_session_epoch=member.epoch, is_renew_ack=True)
        for verdicts in (
            [verdict(1, 0, ACCEPT)],
            [verdict(0, 0)],
            [verdict(0, 2, ACCEPT, ACCEPT)],
            [verdict(0, 0, 5)],
            [verdict(0, 0, -1)],
            [verdict(0, 0, RENEW)],
            [verdict(-5, 0, ACCEPT)],
            [verdict(3, 4, ACCEPT), verdict(0, 1, ACCEPT)],
            [verdict(0, 1, ACCEPT), verdict(1, 2, ACCEPT)],
            [verdict(19, 20, ACCEPT)],
            [verdict(25, 25, ACCEPT)],
            [verdict(0, 2**63 - 1, ACCEPT)],
        ):
            yield member.share_acknowledge({0: verdicts})
            yield member.share_fetch({0: verdicts})
        yield member.share_acknowledge({0: [verdict(0, 0, RENEW)]}, version=1)
        yield member.share_acknowledge({2: accept[0]})
        yield member.share_fetch({2: []})
        for member.topic_id in (bytes(15) + b"\7", topic_id[:8] + b"\7" * 8):
            yield member.share_acknowledge(accept)
        yield lags(client, "q.refuse")
    with Member(server, "q.refuse", bytes(15) + b"\7", "lost") as member:
        yield member.share_fetch(max_wait_ms=10_000)


def administering(server, client):
    topic_id = queue(client, "q.admin")
    client.create("q.other")

    def describe(group, topics):
        asked = topics and [{"topic_name": name, "partitions": [0, 1]} for name in topics]
        groups = [{"group_id": group, "topics": asked}]
        return [client.call("DescribeShareGroupOffsets", n, groups=groups) for n in (0, 1)]

    def delete(group, *topics):
        topics = [{"topic_name": name} for name in topics]
        return client.call("DeleteShareGroupOffsets", 0, group_id=group, topics=topics)

    yield seek(client, "q.admin", "q.admin", {0: 6, 2: 0})
    yield [seek(client, "q.admin", "absent", {0: 0}), seek(client, "", "q.admin", {0: 0})]
    with Member(server, "q.admin", topic_id) as member:
        yield member.take(max_records=1)
        yield member.settle(verdict(7, 7, ACCEPT))
        yield member.share_acknowledge({}, share_session_epoch=-1)
    yield progress(client, "q.admin")["q.admin", 0]
    for topics in ([], ["absent"]):
        yield describe("q.admin", topics)
    yield [describe("nobody", topics) for topics in (None, ["q.admin"])]

    beat = {"group_id": "q.admin", "member_id": "m"}
    client.call(
        "ShareGroupHeartbeat", 1, **beat, member_epoch=0, subscribed_topic_names=["q.admin"]
    )
    yield [seek(client, "q.admin", "q.admin", {0: 0}), delete("q.admin", "q.admin")]
    client.call("ShareGroupHeartbeat", 1, **beat, member_epoch=-1)
    yield [
        delete("nobody", "q.admin"),
        delete("", "q.admin"),
        delete("q.admin", "q.other", "absent"),
    ]
    yield [delete("q.admin", "q.admin"), describe("q.admin", None)]
    yield seek(client, "q.admin", "q.admin", {0: 1})
    yield [client.call("DeleteGroups", 2, groups_names=["q.admin"]), describe("q.admin", None)]

    offsets = [{"name": "q.admin", "partitions": [{"partition_index": 0}]}]
    client.call("OffsetCommit", 8, group_id="q.classic", topics=offsets)
    yield [seek(client, "q.classic", "q.admin", {0: 0}), delete("q.classic", "q.admin")]


@pytest.mark.parametrize("script", [delivering, exhausting, refusing, administering])
def test_queues_answer_as_apache_kafka_does(shared_weir, reference, script):
    with Client(shared_weir) as ours, Client(reference) as theirs:
        weir = comparable(list(script(shared_weir, ours)))
        wanted = comparable(list(script(reference, theirs)))
    differences = [(n, a, b) for n, (a, b) in enumerate(zip(weir, wanted, strict=True)) if a != b]
    assert not differences, "\n".join(f"{n}: Weir {a}\n   Kafka {b}" for n, a, b in differences)
