"""Sends the same admin requests to Weir and to Apache Kafka, and compares the answers."""

import time

import kafka_protocol as kafka
import pytest
from helpers import wait_until
from kafka_protocol import Client, batch
from parity import reducer

TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP = 2, 4, 8, 16, 32
SET, DELETE, APPEND, SUBTRACT = range(4)

# These name the server, or are prose, or are the server's own choice.
VARYING = {"topic_id", "error_message", "record_errors", "documentation", "log_dir"}
VARYING |= {"total_bytes", "usable_bytes", "topic_authorized_operations"}


comparable = reducer(VARYING, is_unordered=lambda name: True)


def new_topic(name, configs=None, partitions=1):
    listed = [{"name": key, "value": value} for key, value in (configs or {}).items()]
    return {"name": name, "num_partitions": partitions, "replication_factor": 1, "configs": listed}


def settled(client, topic, partitions):
    """Kafka answers before a new partition has a leader."""
    wait_until(
        lambda: not any(client.list_offset(topic, -1, n)["error_code"] for n in range(partitions))
    )


def create(client, name, configs=None, partitions=1):
    [created] = client.call("CreateTopics", 7, topics=[new_topic(name, configs, partitions)])[
        "topics"
    ]
    assert created["error_code"] == 0, created
    settled(client, name, partitions)
    return created


def caught_up(client):
    """Kafka's broker learns of changes after its controller has answered, but in their order."""
    create(client, f"later-{time.monotonic_ns()}")


def resource(kind, name, **fields):
    return {"resource_type": kind, "resource_name": name, **fields}


def describe(client, kind, name, *keys):
    caught_up(client)
    resources = [resource(kind, name, configuration_keys=list(keys))]
    return client.call("DescribeConfigs", 4, resources=resources)


def alter(client, kind, name, *changes, **fields):
    configs = [{"name": key, "config_operation": how, "value": to} for how, key, to in changes]
    resources = [resource(kind, name, configs=configs)]
    return client.call("IncrementalAlterConfigs", 1, resources=resources, **fields)


def checking_topic_configs(client):
    for configs in [
        {"cleanup.policy": value}
        for value in ("compact", "delete, compact", "", "Compact", "shred", "compact,compact")
    ] + [
        *(
            {"retention.ms": value}
            for value in ("-1", "-2", " 5 ", "+5", "1.5", "", "9" * 20, None)
        ),
        *({"retention.bytes": value} for value in ("0", "-7", "1k")),
        *({"segment.bytes": value} for value in ("1048576", "1048575", "2147483648")),
        *({"min.cleanable.dirty.ratio": value} for value in ("0", "1e-2", ".5", "1.1", "half")),
        *({"preallocate": value} for value in ("TRUE", "yes")),
        *({"compression.type": value} for value in ("zstd", "uncompressed", "none", "ZSTD")),
        *({"compression.gzip.level": value} for value in ("-1", "0", "9", "10")),
        *({"compression.lz4.level": value} for value in ("0", "17", "18")),
        *({"message.timestamp.type": value} for value in ("LogAppendTime", "Now")),
        *({"min.insync.replicas": value} for value in ("0", "2")),
        *({"leader.replication.throttled.replicas": value} for value in ("*", "0:1,1:1", "x")),
        {"max.message.bytes": "-1"},
        {"max.compaction.lag.ms": "0"},
        {"min.compaction.lag.ms": "10", "max.compaction.lag.ms": "9"},
        {"remote.storage.enable": "true"},
        {"message.format.version": "3.0"},
        {"unclean.leader.election.enable": "true"},
    ]:
        topics = [new_topic("checked", configs)]
        [answer] = client.call("CreateTopics", 7, topics=topics, validate_only=True)["topics"]
        # Kafka repeats a value as it was spelled here, but not once the topic exists.
        listed = [{**one, "value": ""} for one in answer["configs"] or [] if one["name"] in configs]
        yield configs, {**answer, "configs": listed}


def altering_topics(client):
    create(client, "altered", {"retention.ms": "1000", "segment.ms": "77"})
    keys = ("retention.ms", "cleanup.policy", "segment.ms", "delete.retention.ms", "nonsense")
    for changes in [
        [],
        [(SET, "retention.ms", "2000"), (DELETE, "segment.ms", None)],
        [(APPEND, "cleanup.policy", "compact")],
        [(APPEND, "cleanup.policy", "compact,delete")],
        [(SUBTRACT, "cleanup.policy", "delete")],
        [(SUBTRACT, "cleanup.policy", "compact")],
        [(DELETE, "cleanup.policy", None), (DELETE, "delete.retention.ms", "")],
        [(SET, "retention.ms", "3000"), (APPEND, "cleanup.policy", "shred")],
        [(APPEND, "retention.ms", "1")],
        [(SET, "retention.ms", None)],
        [(SET, "retention.ms", "1"), (SET, "retention.ms", "2")],
        [(SET, "nonsense", "1")],
        [(SET, "retention.ms", " +5"), (SET, "cleanup.policy", "compact , delete")],
        [(APPEND, "nonsense", "1")],
    ]:
        yield changes, alter(client, TOPIC, "altered", *changes)
        yield changes, describe(client, TOPIC, "altered", *keys)
    for value in ("5", "five"):
        yield value, alter(client, TOPIC, "altered", (SET, "segment.ms", value), validate_only=True)
    for name in ("absent", "", "a b"):
        yield name, alter(client, TOPIC, name, (SET, "retention.ms", "1"))
        yield name, describe(client, TOPIC, name)
    twice = [resource(TOPIC, "altered")] * 2
    yield "twice", client.call("IncrementalAlterConfigs", 1, resources=twice)
    yield "kind", alter(client, 77, "altered")
    for version, configs in [
        (0, [("retention.ms", "7"), ("segment.ms", "8")]),
        (1, [("retention.ms", "9")]),
        (2, [("retention.ms", "7"), ("retention.ms", "7")]),
        (2, [("retention.ms", "7"), ("segment.ms", None)]),
        (2, [("retention.ms", "soon")]),
    ]:
        listed = [{"name": key, "value": value} for key, value in configs]
        resources = [resource(TOPIC, "altered", configs=listed)]
        yield configs, client.call("AlterConfigs", version, resources=resources)
        yield configs, describe(client, TOPIC, "altered", *keys)
    asked = [resource(TOPIC, "altered", configuration_keys=["cleanup.policy", "preallocate"])]
    alter(client, TOPIC, "altered", (SET, "cleanup.policy", "compact"))
    caught_up(client)
    yield "synonyms", client.call("DescribeConfigs", 4, resources=asked, include_synonyms=True)


def altering_groups(client):
    keys = ("share.auto.offset.reset", "share.delivery.count.limit", "share.isolation.level")
    yield "defaults", describe(client, GROUP, "workers", *keys)
    for key, value in [
        *(("share.auto.offset.reset", to) for to in ("earliest", "by_duration:PT1H30M", "none")),
        *(("share.auto.offset.reset", f"by_duration:{to}") for to in ("P1D", "1h", "-PT1S", "P")),
        *(("share.delivery.count.limit", to) for to in ("3", "0")),
        *(("share.isolation.level", to) for to in ("read_committed", "serializable")),
        ("consumer.session.timeout.ms", "50000"),
        ("consumer.heartbeat.interval.ms", "55000"),
        ("share.record.lock.duration.ms", "0"),
        ("errors.deadletterqueue.topic.name", "__hidden"),
        ("retention.ms", "1"),
    ]:
        yield (key, value), alter(client, GROUP, "workers", (SET, key, value))
    yield "altered", describe(client, GROUP, "workers", *keys)
    yield "nameless", [alter(client, GROUP, "", (SET, keys[1], "3")), describe(client, GROUP, "")]
    for kinds in ([BROKER], [CLIENT_METRICS], [77]):
        yield kinds, client.call("ListConfigResources", 1, resource_types=kinds)
    yield "metrics", client.call("ListConfigResources", 0)
    for kind, name in [(GROUP, "workers"), (TOPIC, create(client, "listed")["name"])]:
        listed = client.call("ListConfigResources", 1, resource_types=[kind])["config_resources"]
        yield name, [found for found in listed if found["resource_name"] == name]


def altering_the_broker(client):
    key = "log.index.interval.bytes"
    for name, change in [
        ("", (SET, key, "100")),
        ("1", (SET, key, "200")),
        ("1", (SET, "broker.id", "5")),
        ("7", (SET, key, "300")),
        ("", (DELETE, key, None)),
        ("1", (DELETE, key, None)),
    ]:
        yield (name, change), alter(client, BROKER, name, change)
        caught_up(client)
        asked = [resource(BROKER, broker, configuration_keys=[key]) for broker in ("", "1")]
        [shared, own] = client.call("DescribeConfigs", 4, resources=asked)["results"]
        yield (name, change), [one for found in (shared, own) for one in found["configs"]]


def adding_partitions(client):
    create(client, "grown", partitions=2)

    def grow(count, assignments=None, name="grown", **fields):
        brokers = assignments and [{"broker_ids": ids} for ids in assignments]
        topics = [{"name": name, "count": count, "assignments": brokers}]
        return client.call("CreatePartitions", 3, topics=topics, timeout_ms=30_000, **fields)

    for count in (-1, 1, 2):
        yield count, grow(count)
    for assignments in ([[1]], [[1], [9]], [[1], []], [[1], [1, 1]]):
        yield assignments, grow(4, assignments)
    yield "absent", grow(4, name="absent")
    yield "checked", grow(9, validate_only=True)
    twice = [{"name": "grown", "count": 5, "assignments": None}] * 2
    yield "twice", client.call("CreatePartitions", 3, topics=twice, timeout_ms=30_000)
    yield "grown", [grow(3), grow(4, [[1]])]
    settled(client, "grown", 4)
    yield "described", client.call("Metadata", 12, topics=[{"name": "grown"}])["topics"]


def deleting_records(client):
    def delete(topic, offset, partition=0, version=2):
        topics = [{"name": topic, "partitions": [{"partition_index": partition, "offset": offset}]}]
        return client.call("DeleteRecords", version, topics=topics, timeout_ms=30_000)

    for policy in ("delete", "compact", "compact,delete", ""):
        topic = f"trimmed-{policy.replace(',', '-')}"
        create(client, topic, {"cleanup.policy": policy})
        yield (policy, "empty"), delete(topic, -1)
        for _ in range(3):
            client.produce(topic, batch(b"a", b"b", b"c", keys=[b"1", b"2", b"3"]))
        for version, offset in [(0, 4), (1, 2), (2, 10), (2, -2), (2, -1)]:
            yield (policy, offset), delete(topic, offset, version=version)
            yield (policy, offset), client.list_offset(topic, -2)
    yield "absent", [delete("absent", 0), delete("trimmed-delete", 0, partition=1)]


def describing(client):
    for name, partitions in [("paged-a", 3), ("paged-b", 2), ("paged-c", 1)]:
        create(client, name, partitions=partitions)
    names = [{"name": name} for name in ("paged-c", "paged-a", "paged-absent", "paged-b", "p q")]
    for limit, cursor in [
        *((limit, None) for limit in (2000, 6, 5, 3, 2, 0)),
        *((2, {"topic_name": "paged-a", "partition_index": at}) for at in (2, 3, 9, -1)),
        (9, {"topic_name": "paged-b", "partition_index": 1}),
        (9, {"topic_name": "unasked", "partition_index": 0}),
    ]:
        fields = {"topics": names, "response_partition_limit": limit, "cursor": cursor}
        yield (limit, cursor), client.call("DescribeTopicPartitions", 0, **fields)
    cursor = {"topic_name": "paged-b", "partition_index": 1}
    fields = {"response_partition_limit": 1, "cursor": cursor}
    yield "all", client.call("DescribeTopicPartitions", 0, **fields)

    client.produce("paged-a", batch(b"x" * 500), 1)
    asked = [{"topic": "paged-a", "partitions": [0, 1, 7]}, {"topic": "absent", "partitions": [0]}]
    for version in range(1, 6):
        yield version, client.call("DescribeLogDirs", version, topics=asked)
    yield "no topics", client.call("DescribeLogDirs", 4, topics=[])
    for version, kind in [(0, 0), (1, 0), (2, 1), (2, 7)]:
        fields = {"election_type": kind, "topic_partitions": asked}
        yield (version, kind), client.call("ElectLeaders", version, **fields)
    elected = client.call("ElectLeaders", 2, topic_partitions=None)["replica_election_results"]
    yield "everywhere", [topic for topic in elected if topic["partition_result"]]
    for topics in (None, [{"name": "paged-a", "partition_indexes": [0]}, {"name": "absent"}]):
        yield topics, client.call("ListPartitionReassignments", 0, topics=topics)


def appending(client):
    now = int(time.time() * 1000)

    def produce(topic, *values, **fields):
        return client.produce(topic, batch(*values, **fields))

    create(client, "small", {"max.message.bytes": str(len(batch(b"x" * 200)))})
    for size in (200, 201):
        yield size, produce("small", b"x" * size)
    yield "compressed", produce("small", b"x" * 5000, attributes=1)
    create(client, "replicated", {"min.insync.replicas": "2"})
    yield "more replicas wanted than there are", produce("replicated", b"x")
    create(client, "inflated", {"max.message.bytes": "1000", "compression.type": "uncompressed"})
    for size in (500, 5000):
        yield size, produce("inflated", b"x" * size, attributes=1)

    create(client, "keyed", {"cleanup.policy": "compact"})
    for keys in ([b"k", b""], [b"k", None]):
        yield keys, [produce("keyed", b"a", None, keys=keys, attributes=codec) for codec in (0, 1)]

    window = {f"message.timestamp.{side}.max.ms": "600000" for side in ("before", "after")}
    create(client, "timely", window)
    for timestamps in ([now - 300_000, now + 300_000], [now, now - 900_000], [now + 900_000, now]):
        yield "window", produce("timely", b"a", b"b", timestamps=timestamps)
    yield "no timestamp", produce("timely", b"a", b"b", timestamps=[now, -1])

    create(client, "stamped", {"message.timestamp.type": "LogAppendTime", **window})
    for codec in (0, 1):
        answer = produce("stamped", b"a", b"b", timestamps=[5, 9], attributes=codec)
        time_ms = answer.pop("log_append_time_ms")
        offset = answer["base_offset"]
        [stored] = kafka.batches_in(
            kafka.partitions_of(client.fetch("stamped", {0: offset}))[0]["records"]
        )
        facts = [stored[22], int.from_bytes(stored[35:43]) == time_ms, abs(time_ms - now) < 600_000]
        yield codec, [answer, facts, client.list_offset("stamped", now - 600_000)["offset"]]


@pytest.mark.parametrize(
    "script",
    [
        checking_topic_configs,
        altering_topics,
        altering_groups,
        altering_the_broker,
        adding_partitions,
        deleting_records,
        describing,
        appending,
    ],
)
def test_weir_answers_as_apache_kafka_does(shared_weir, apache_kafka, script):
    with Client(shared_weir) as ours, Client(apache_kafka) as theirs:
        pairs = list(zip(script(ours), script(theirs), strict=True))
    differences = [
        f"{case}:\n  Weir  {comparable(weir)}\n  Kafka {comparable(reference)}"
        for (case, weir), (_, reference) in pairs
        if comparable(weir) != comparable(reference)
    ]
    assert not differences, "\n".join(differences)
