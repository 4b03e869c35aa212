"""Sends the same requests to Weir and to Apache Kafka, and compares the answers."""

import time

import kafka_protocol as kafka
import pytest
from helpers import wait_until
from kafka_protocol import Client, batch
from parity import reducer

# These name the server, or are prose, or are the server's own choice.
VARYING = {"topic_id", "port", "cluster_id", "error_message", "record_errors", "configs"}
VARYING |= {"member_id", "leader", "aborted_transactions"}
SUBSCRIPTION = b"\0\0\0\0\0\1\0\6member\xff\xff\xff\xff"


def with_whole_batches(value):
    if "records" not in value:
        return value
    return value | {"records": list(kafka.batches_in(value["records"]))}


comparable = reducer(VARYING, with_whole_batches)


def create(client, topic):
    """Kafka answers before a new partition has a leader."""
    topic_id = client.create(topic, 2)
    wait_until(lambda: all(client.list_offset(topic, -1, n)["error_code"] == 0 for n in (0, 1)))
    return topic_id


def producing(client, now):
    topic_id = create(client, "produce")
    good = batch(b"a", b"b", timestamps=[now, now])
    for version in range(3, 14):
        fields = kafka.produce_fields("produce", good)
        fields["topic_data"][0]["topic_id"] = topic_id
        yield client.call("Produce", version, **fields)
    yield client.call("Produce", 9, **kafka.produce_fields("produce", good, acks=2))
    yield client.produce("absent", good)
    yield client.produce("produce", good, 2)
    yield client.produce("produce", good[:-1] + b"\1")
    yield client.produce("produce", good + good)
    yield client.produce("produce", batch(b"a", count=2))
    yield client.produce("produce", batch(b"a", attributes=0x20))
    for epoch, sequence in [(0, 0), (0, 1), (0, 0), (0, 3), (0, 2), (1, 3), (1, 0), (0, 3)]:
        answer = client.produce("produce", batch(b"a", producer=(77, epoch, sequence)), 1)
        yield {name: answer[name] for name in ("error_code", "base_offset")}


def fetching(client, now):
    topic_id = create(client, "fetch")
    for number in range(6):
        timestamps = [now - 10 * step for step in (number * 7 % 5, number * 3 % 7)]
        client.produce("fetch", batch(b"x" * 100, b"y", timestamps=timestamps), number % 2)
    for version in range(4, 19):
        topic = topic_id if version >= 13 else "fetch"
        yield client.call("Fetch", version, **kafka.fetch_fields(topic, {0: 3, 1: 6}))
    yield client.fetch("fetch", {0: 7})
    yield client.fetch("fetch", {0: -1})
    yield client.fetch("fetch", {2: 0})
    yield client.fetch("absent", {0: 0})
    yield client.fetch(b"\1" * 16, {0: 0})
    yield client.fetch("fetch", {0: 0}, leader_epoch=5)
    yield client.fetch("fetch", {0: 0}, session_id=5, session_epoch=1)
    for limit in (0, 1, 200, 400, 800):
        yield client.fetch("fetch", {1: 0, 0: 0}, max_bytes=limit)
        yield client.fetch("fetch", {1: 0, 0: 0}, partition_max_bytes=limit)
    for timestamp in [*range(-6, 1), now - 25, now, now + 1]:
        yield client.list_offset("fetch", timestamp, 1)
    for epoch in (0, 1):
        topics = [{"topic": "fetch", "partitions": [{"partition": 0, "leader_epoch": epoch}]}]
        yield client.call("OffsetForLeaderEpoch", 4, topics=topics)


def administering(client, now):
    topic_id = create(client, "admin")
    for version in range(14):
        yield client.call("Metadata", version, topics=[{"name": "admin"}])
    yield client.call("Metadata", 12, topics=[{"topic_id": topic_id, "name": None}])
    for topic in [{"name": "absent"}, {"name": "a b"}, {"topic_id": b"\1" * 16, "name": None}]:
        yield client.call("Metadata", 12, topics=[topic], allow_auto_topic_creation=False)
    yield client.call("DescribeCluster", 2)
    yield client.call("DescribeCluster", 2, endpoint_type=2)
    for version in range(1, 5):
        for kind, name in [(2, "admin"), (2, "absent"), (4, ""), (4, "1"), (4, "7")]:
            resource = {"resource_type": kind, "resource_name": name}
            yield client.call("DescribeConfigs", version, resources=[resource])
    plain = {"name": "new", "num_partitions": -1, "replication_factor": -1}
    for change in [
        {},
        {"name": "admin"},
        {"name": ".."},
        {"num_partitions": 0},
        {"replication_factor": 0},
        {"replication_factor": 5},
        {"configs": [{"name": "no.such.config", "value": "1"}]},
        {"assignments": [{"partition_index": 0, "broker_ids": [1]}]},
        {"assignments": [{"partition_index": 0, "broker_ids": [9]}]},
    ]:
        yield client.call("CreateTopics", 7, topics=[{**plain, **change}], validate_only=True)
    for topic in [{"name": "new"}, {"topic_id": b"\1" * 16}, {"topic_id": topic_id}]:
        yield client.call("DeleteTopics", 6, topics=[topic], timeout_ms=30_000)


def grouping(client, now):
    topic_id = create(client, "member")
    group = {"group_id": "g"}
    wait_until(lambda: client.call("FindCoordinator", 0, key="g")["error_code"] == 0)
    wait_until(lambda: client.call("OffsetFetch", 2, **group, topics=None)["error_code"] == 0)
    yield client.call("FindCoordinator", 4, coordinator_keys=["g", "h"])

    def commit(member_id, generation, version=9, metadata="m", index=0):
        offset = {"partition_index": index, "committed_offset": 4, "committed_metadata": metadata}
        topics = [{"name": "member", "topic_id": topic_id, "partitions": [offset]}]
        sender = {"member_id": member_id, "generation_id_or_member_epoch": generation}
        return client.call("OffsetCommit", version, **group, **sender, topics=topics)

    def delete_offset():
        topics = [{"name": "member", "partitions": [{"partition_index": 0}]}]
        return client.call("OffsetDelete", 0, **group, topics=topics)

    protocols = [{"name": "range", "metadata": SUBSCRIPTION}]
    join = {"session_timeout_ms": 30_000, "rebalance_timeout_ms": 30_000, "protocols": protocols}
    join |= {**group, "protocol_type": "consumer"}
    yield commit("nobody", 1, version=8)
    yield delete_offset()
    yield (first := client.call("JoinGroup", 9, **join))
    member = {**group, "member_id": (member_id := first["member_id"]), "generation_id": 1}
    yield client.call("JoinGroup", 9, **join, member_id=member_id)
    yield commit(member_id, 1)
    assignments = [{"member_id": member_id, "assignment": b"work"}]
    chosen = {"protocol_type": "consumer", "protocol_name": "range"}
    yield client.call("SyncGroup", 5, **member, **chosen, assignments=assignments)
    for change in [
        {"member_id": "nobody"},
        {"protocol_type": "other"},
        {"protocols": [{"name": "other"}]},
        {"session_timeout_ms": 1},
        {"group_id": ""},
    ]:
        yield client.call("JoinGroup", 3, **{**join, **change})
    for change in [{}, {"generation_id": 0}, {"member_id": "nobody"}, {"group_id": "h"}]:
        yield client.call("Heartbeat", 4, **{**member, **change})
        yield client.call("SyncGroup", 3, **{**member, **change})
    for version in range(2, 11):
        yield commit(member_id, 1, version)
    yield [commit(member_id, 0), commit("nobody", 1), commit("", -1)]
    yield [commit(member_id, 1, metadata="m" * 5000), commit(member_id, 1, index=2)]
    asked = [{"name": "member", "partition_indexes": [0, 1]}]
    by_id = [{"topic_id": topic_id, "partition_indexes": [0, 1]}]
    for version in range(1, 11):
        for topics in {1: [asked], 10: [by_id, None]}.get(version, [asked, None]):
            fields = {**group, "topics": topics}
            yield client.call("OffsetFetch", version, **fields, groups=[fields])
    for version in range(7):
        yield [client.call("DescribeGroups", version, groups=[name]) for name in "gh"]
    for states in ([], ["stable"], ["Empty"]):
        # Other tests leave groups on the broker that they share.
        listed = client.call("ListGroups", 5, states_filter=states)
        yield listed | {"groups": [one for one in listed["groups"] if one["group_id"] == "g"]}
    yield [delete_offset(), client.call("DeleteGroups", 2, groups_names=["g"])]
    yield client.call(
        "LeaveGroup", 5, **group, members=[{"member_id": member_id}, {"member_id": "x"}]
    )
    yield client.call("DescribeGroups", 5, groups=["g"])
    yield [delete_offset(), client.call("OffsetFetch", 7, **group, topics=asked)]
    yield [client.call("DeleteGroups", 2, groups_names=["g"]) for _ in range(2)]


@pytest.mark.parametrize("script", [producing, fetching, administering, grouping])
def test_weir_answers_as_apache_kafka_does(shared_weir, apache_kafka, script):
    now = int(time.time() * 1000)
    with Client(shared_weir) as ours, Client(apache_kafka) as theirs:
        pairs = list(zip(script(ours, now), script(theirs, now), strict=True))
    differences = [
        (step, weir, reference)
        for step, (weir, reference) in enumerate(pairs)
        if comparable(weir) != comparable(reference)
    ]
    assert not differences, "\n".join(f"{n}: Weir {a}\n   Kafka {b}" for n, a, b in differences)
