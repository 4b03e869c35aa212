"""Produce, fetch and offset look-ups, request by request."""

import random
import select
import struct
import time

import kafka_protocol as kafka
import pytest
from helpers import wait_until
from kafka_protocol import Client, base_offsets, batch, partitions_of


@pytest.fixture
def client(shared_weir):
    with Client(shared_weir) as connected:
        yield connected


@pytest.fixture
def topic(request, client):
    """A new topic of four partitions."""
    client.create(request.node.name, 4)
    return request.node.name


def outcome(answer):
    return answer["base_offset"] if answer["error_code"] == 0 else -answer["error_code"]


def test_every_advertised_version_is_answered_and_the_next_is_not(shared_weir, client):
    names = {int(m.facts["key"]): name[:-7] for name, m in kafka.MESSAGES.items() if "Req" in name}
    advertised = client.call("ApiVersions", 0)["api_keys"]
    assert {api["api_key"] for api in advertised} == set(names)
    for api in advertised:
        name = names[api["api_key"]]
        fields = {"acks": 1} if name == "Produce" else {}
        for version in range(api["min_version"], api["max_version"] + 1):
            client.call(name, version, **fields)
        with Client(shared_weir) as other:
            other.send(name, api["max_version"] + 1, **fields)
            if name == "ApiVersions":
                refusal = other.receive(name, 0, 1)
                assert refusal == {"error_code": kafka.UNSUPPORTED_VERSION, "api_keys": advertised}
            else:
                assert other.is_closed()


def test_pipelined_requests_are_answered_in_order_and_see_those_before_them(client, topic):
    waiting = []
    for number in range(600):
        acks = 0 if number % 3 == 2 else -1
        fields = kafka.produce_fields(topic, batch(b"%d" % number), number % 4, acks)
        receive = client.send("Produce", 9, **fields)
        if acks:
            waiting.append((number // 4, receive))
    fetch = client.send("Fetch", 12, **kafka.fetch_fields(topic, dict.fromkeys(range(4), 0)))
    for offset, receive in waiting:
        assert outcome(receive()["responses"][0]["partition_responses"][0]) == offset
    for partition in partitions_of(fetch()).values():
        assert base_offsets(partition) == list(range(150))


def test_unacknowledged_batches_are_stored_although_the_client_closes_at_once(shared_weir, topic):
    value = random.Random(1).randbytes(20_000)
    data = [{"index": index, "records": batch(value, attributes=1)} for index in range(4)]
    with Client(shared_weir) as hasty:
        for _ in range(20):
            hasty.send("Produce", 9, acks=0, topic_data=[{"name": topic, "partition_data": data}])
    with Client(shared_weir) as reader:
        wait_until(lambda: all(reader.list_offset(topic, -1, n)["offset"] == 20 for n in range(4)))


def test_a_refused_batch_without_acknowledgement_closes_the_connection(client):
    client.send("Produce", 9, **kafka.produce_fields("absent", batch(b"x"), acks=0))
    assert client.is_closed()


def test_idempotence_holds_across_a_crash_and_a_change_of_shards(start_weir):
    weir = start_weir("--shards", 1)
    with Client(weir) as client:
        client.create("t", 4)
        producer = client.call("InitProducerId", 4, transactional_id=None)["producer_id"]

    def send(epoch, sequence):
        with Client(weir) as client:
            records = batch(b"a", b"b", producer=(producer, epoch, sequence))
            return outcome(client.produce("t", records, 3))

    assert [send(0, 0), send(0, 2), send(0, 0)] == [0, 2, 0]
    assert send(0, 6) == -kafka.OUT_OF_ORDER_SEQUENCE_NUMBER
    weir.kill()
    weir.restart("--shards", 4)
    assert [send(0, 2), send(0, 4)] == [2, 4]
    assert [send(1, 6), send(1, 0)] == [-kafka.OUT_OF_ORDER_SEQUENCE_NUMBER, 6]
    weir.restart("--shards", 2)
    assert [send(0, 6), send(1, 0)] == [-kafka.INVALID_PRODUCER_EPOCH, 6]
    with Client(weir) as client:
        assert client.list_offset("t", -1, 3)["offset"] == 8
        assert client.call("InitProducerId", 4, transactional_id=None)["producer_id"] != producer


def test_a_moved_partition_has_a_higher_epoch_and_shows_no_truncation(start_weir):
    weir = start_weir("--shards", 4)

    def epochs(client):
        [topic] = client.call("Metadata", 12, topics=[{"name": "t"}])["topics"]
        return [partition["leader_epoch"] for partition in topic["partitions"]]

    with Client(weir) as client:
        client.create("t", 8)
        for partition in range(8):
            client.produce("t", batch(b"a", b"b"), partition)
        before = epochs(client)
    weir.restart("--shards", 1)
    with Client(weir) as client:
        after = epochs(client)
        moved = next(partition for partition in range(8) if after[partition] > before[partition])
        stale = partitions_of(client.fetch("t", {moved: 0}, leader_epoch=before[moved]))
        assert stale[moved]["error_code"] == kafka.FENCED_LEADER_EPOCH
        asked = {"partition": moved, "leader_epoch": before[moved]}
        ends = client.call(
            "OffsetForLeaderEpoch", 4, topics=[{"topic": "t", "partitions": [asked]}]
        )
        assert ends["topics"][0]["partitions"] == [{**asked, "error_code": 0, "end_offset": 2}]


def test_a_long_poll_ends_when_min_bytes_have_arrived(shared_weir, client, topic):
    fields = kafka.fetch_fields(topic, {0: 0, 1: 0}, min_bytes=500, max_wait_ms=60_000)
    receive = client.send("Fetch", 12, **fields)
    with Client(shared_weir) as writer:
        writer.produce(topic, batch(b"x" * 300), 0)
        assert select.select([client.socket], [], [], 0.1)[0] == []
        writer.produce(topic, batch(b"x" * 300), 1)
    assert [base_offsets(found) for found in partitions_of(receive()).values()] == [[0], [0]]


def test_a_long_poll_ends_with_what_there_is_at_max_wait(client, topic):
    client.produce(topic, batch(b"x"))
    started = time.monotonic()
    fetched = client.fetch(topic, {0: 0}, min_bytes=1000, max_wait_ms=200)
    assert time.monotonic() - started >= 0.2
    assert base_offsets(partitions_of(fetched)[0]) == [0]


def test_a_long_poll_ends_when_its_topic_is_deleted(shared_weir, client, topic):
    fields = kafka.fetch_fields(topic, {0: 0}, min_bytes=1, max_wait_ms=60_000)
    receive = client.send("Fetch", 12, **fields)
    with Client(shared_weir) as admin:
        admin.call("DeleteTopics", 5, topic_names=[topic])
    gone = (kafka.UNKNOWN_TOPIC_OR_PARTITION, kafka.NOT_LEADER_OR_FOLLOWER)
    assert partitions_of(receive())[0]["error_code"] in gone


def test_a_session_lists_only_what_has_changed(client):
    topic_id = client.create("session", 100)
    first = client.fetch(topic_id, dict.fromkeys(range(100), 0), session_epoch=0)
    assert len(partitions_of(first)) == 100
    assert (session := first["session_id"]) != 0

    def changes(epoch, offsets, **fields):
        fetched = client.fetch(topic_id, offsets, session_id=session, session_epoch=epoch, **fields)
        found = partitions_of(fetched)
        return fetched["error_code"] or {index: base_offsets(found[index]) for index in found}

    assert changes(1, {}) == {}
    client.produce("session", batch(b"x"), 7)
    assert changes(2, {}) == {7: [0]}
    assert changes(3, {7: 1}) == {}
    assert changes(3, {}) == kafka.INVALID_FETCH_SESSION_EPOCH
    client.produce("session", batch(b"x"), 8)
    client.produce("session", batch(b"x"), 9)
    forget = [{"topic_id": topic_id, "partitions": [8]}]
    assert changes(4, {}, forgotten_topics_data=forget) == {9: [0]}
    assert changes(5, {8: 0, 9: 1}) == {8: [0]}
    assert changes(-1, {7: 0}) == {7: [0]}
    assert changes(6, {}) == kafka.FETCH_SESSION_ID_NOT_FOUND


def test_a_session_serves_every_partition_when_a_response_holds_one_batch(client, topic):
    for _ in range(5):
        for partition in range(4):
            client.produce(topic, batch(b"x" * 1000), partition)
    session, offsets, served = 0, dict.fromkeys(range(4), 0), []
    for epoch in range(8):
        fetched = client.fetch(topic, offsets, session_id=session, session_epoch=epoch, max_bytes=1)
        session = fetched["session_id"]
        found = partitions_of(fetched).items()
        offsets = {index: base_offsets(data)[-1] + 1 for index, data in found if data["records"]}
        served += offsets
    assert served == [0, 1, 2, 3] * 2


def test_a_recreated_topic_has_a_new_id(client):
    old = client.create("again")
    client.produce("again", batch(b"x"))
    client.call("DeleteTopics", 6, topics=[{"topic_id": old}])
    new = client.create("again")
    assert partitions_of(client.fetch(old, {0: 0}))[0]["error_code"] == kafka.UNKNOWN_TOPIC_ID
    assert partitions_of(client.fetch(new, {0: 0}))[0]["high_watermark"] == 0


def test_timestamp_look_ups_match_a_scan_when_timestamps_are_out_of_order(client, topic):
    chance = random.Random(2)
    timestamps = []
    for number in range(40):
        added = [chance.randrange(1000 + 50 * number) for _ in range(chance.randint(1, 6))]
        values = [b"x"] * len(added)
        client.produce(topic, batch(*values, timestamps=added, attributes=number % 2))
        timestamps += added
    for least in [0, *chance.sample(range(3000), 50), max(timestamps), max(timestamps) + 1]:
        later = [(offset, found) for offset, found in enumerate(timestamps) if found >= least]
        answer = client.list_offset(topic, least)
        assert (answer["offset"], answer["timestamp"]) == (later[0] if later else (-1, -1))
    assert client.list_offset(topic, -3)["offset"] == timestamps.index(max(timestamps))


def test_a_request_may_arrive_a_byte_at_a_time(client, topic):
    for byte in kafka.request("Produce", 9, 5, **kafka.produce_fields(topic, batch(b"x"))):
        client.socket.sendall(struct.pack("B", byte))
    assert outcome(client.receive("Produce", 9, 5)["responses"][0]["partition_responses"][0]) == 0


def test_metadata_past_its_limit_names_the_topics_that_did_not_fit(start_weir):
    weir = start_weir("--max-metadata-partitions", 10)
    with Client(weir) as client:
        for name in "ab":
            client.create(name, 6)
        topics = client.call("Metadata", 12, topics=None)["topics"]
        summary = [(t["name"], t["error_code"], len(t["partitions"])) for t in topics]
        assert summary == [("a", 0, 6), ("b", kafka.POLICY_VIOLATION, 0)]
        [alone] = client.call("Metadata", 12, topics=[{"name": "b"}] * 5)["topics"]
        assert len(alone["partitions"]) == 6
    assert "max-metadata-partitions" in weir.log


def test_the_server_stops_cleanly_with_requests_waiting(weir):
    with Client(weir) as polling, Client(weir) as first, Client(weir) as second:
        polling.create("t")
        polling.send(
            "Fetch", 12, **kafka.fetch_fields("t", {0: 0}, min_bytes=1, max_wait_ms=60_000)
        )
        join = {"group_id": "g", "session_timeout_ms": 60_000, "protocol_type": "consumer"}
        first.call("JoinGroup", 0, **join, protocols=[{"name": "range"}])
        second.send("JoinGroup", 0, **join, protocols=[{"name": "range"}])
        wait_until(
            lambda: len(first.call("DescribeGroups", 0, groups=["g"])["groups"][0]["members"]) == 2
        )
        weir.stop()
        assert polling.is_closed() and second.is_closed()
