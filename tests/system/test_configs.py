"""Configs take effect, outlive the server, and are what docs/kafka.md says."""

import re
import time
from pathlib import Path

import kafka_protocol as kafka
import pytest
from confluent_kafka import (
    TIMESTAMP_LOG_APPEND_TIME,
    Consumer,
    KafkaError,
    Producer,
    TopicPartition,
)
from helpers import admin_client, java, kcat
from kafka_protocol import Client, batch, batches_in, partitions_of
from test_admin_parity import BROKER, DELETE, GROUP, SET, TOPIC, alter, create, new_topic, resource

CODECS = ["uncompressed", "gzip", "snappy", "lz4", "zstd"]
MANUAL = (Path(__file__).parents[2] / "docs" / "kafka.md").read_text()


@pytest.fixture
def client(shared_weir):
    with Client(shared_weir) as connected:
        yield connected


def configs(client, kind, name):
    [described] = client.call("DescribeConfigs", 4, resources=[resource(kind, name)])["results"]
    return {config["name"]: config["value"] for config in described["configs"]}


def stored_batches(client, topic):
    return list(batches_in(partitions_of(client.fetch(topic, {0: 0}))[0]["records"]))


def deliver(server, topic, records, **settings):
    """Sends the records, each the arguments of `produce`, and returns their delivery reports."""
    producer = Producer({"bootstrap.servers": server.kafka, "linger.ms": 10_000, **settings})
    producer.list_topics(topic, 30)
    reports = []
    for record in records:
        producer.produce(topic, **record, on_delivery=lambda _, message: reports.append(message))
    assert producer.flush(30) == 0
    return reports


def test_batches_take_the_streams_codec_and_every_client_reads_them(shared_weir, client):
    lines = [b"%d %s" % (number, b"text " * 40) for number in range(1000)]
    for codec in CODECS:
        create(client, f"as-{codec}", {"compression.type": codec})
        for sent_as in ("none", "lz4", "gzip"):
            settings = {"compression.type": sent_as, "enable.idempotence": True}
            deliver(shared_weir, f"as-{codec}", [{"value": line} for line in lines], **settings)
        assert {CODECS[found[22] & 7] for found in stored_batches(client, f"as-{codec}")} == {codec}
        arguments = ("-C", "-t", f"as-{codec}", "-c", 3000, "-X", "check.crcs=true")
        assert kcat(shared_weir, *arguments).splitlines() == lines * 3
    read = java(
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *("--bootstrap-server", shared_weir.kafka, "--include", "as-.*"),
        *("--from-beginning", "--max-messages", 15_000),
    )
    assert sorted(read.splitlines()) == sorted(lines * 15)


@pytest.mark.parametrize(
    ("codec", "least", "most"), [("gzip", 1, 9), ("lz4", 1, 12), ("zstd", -50, 9)]
)
def test_a_higher_compression_level_stores_less(client, codec, least, most):
    records = batch(*(b"%d squared is %d" % (n, n * n) for n in range(2000)))
    sizes = []
    for level in (least, most):
        topic = f"level-{codec}{level}"
        create(client, topic, {"compression.type": codec, f"compression.{codec}.level": str(level)})
        client.produce(topic, records)
        sizes += map(len, stored_batches(client, topic))
    assert len(records) > sizes[0] > sizes[1]


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_producers_and_consumers_see_the_same_append_time(shared_weir, client, codec):
    topic = f"stamped-{codec}"
    create(client, topic, {"message.timestamp.type": "LogAppendTime"})
    records = [{"value": b"x" * 100, "timestamp": 5 + n} for n in range(10)]
    before = int(time.time() * 1000)
    reports = deliver(shared_weir, topic, records, **{"compression.type": codec})
    [(kind, stamp)] = {report.timestamp() for report in reports}
    assert kind == TIMESTAMP_LOG_APPEND_TIME
    assert before <= stamp <= time.time() * 1000

    settings = {"bootstrap.servers": shared_weir.kafka, "group.id": topic, "check.crcs": True}
    consumer = Consumer(settings)
    consumer.assign([TopicPartition(topic, 0, 0)])
    assert [message.timestamp() for message in consumer.consume(10, 30)] == [(kind, stamp)] * 10
    consumer.close()
    assert [client.list_offset(topic, at)["offset"] for at in (stamp, stamp + 1)] == [0, -1]


def test_a_producer_learns_which_records_lacked_a_key(shared_weir, client):
    create(client, "keyed", {"cleanup.policy": "compact"})
    records = [{"value": b"v", "key": None if n % 10 == 3 else b"k"} for n in range(30)]
    codes = [report.error().code() for report in deliver(shared_weir, "keyed", records)]
    assert [n for n, code in enumerate(codes) if code == KafkaError.INVALID_RECORD] == [3, 13, 23]
    assert client.list_offset("keyed", -1)["offset"] == 0


def test_timestamps_at_the_ends_of_their_range_are_judged_without_overflow(client):
    create(client, "past", {"message.timestamp.before.max.ms": "1000000"})
    create(client, "future", {"message.timestamp.after.max.ms": "1000000"})
    ends = [batch(b"x", timestamps=[end]) for end in (-(2**63), 2**63 - 1)]
    codes = [
        client.produce(topic, one)["error_code"] for topic in ("past", "future") for one in ends
    ]
    assert codes == [KafkaError.INVALID_TIMESTAMP, 0, 0, KafkaError.INVALID_TIMESTAMP]


def test_a_streams_batch_limit_replaces_the_servers_from_the_moment_that_it_is_set(start_weir):
    with Client(start_weir("--max-batch-bytes", "4KiB")) as client:
        create(client, "t")
        large = batch(b"x" * 8000)
        assert client.produce("t", large)["error_code"] == kafka.MESSAGE_TOO_LARGE
        alter(client, TOPIC, "t", (SET, "max.message.bytes", "2147483647"))
        assert client.produce("t", large)["error_code"] == 0
        alter(client, TOPIC, "t", (DELETE, "max.message.bytes", None))
        assert client.produce("t", large)["error_code"] == kafka.MESSAGE_TOO_LARGE


def test_batches_that_inflate_as_they_are_stored_stay_within_the_memory_budget(start_weir):
    with Client(start_weir("--memory", "128MiB", "--shards", 1)) as client:
        create(client, "t", {"compression.type": "uncompressed", "max.message.bytes": "33000000"})
        tiny = batch(bytes(30_000_000), attributes=1)
        fields = kafka.produce_fields("t", tiny)
        fields["topic_data"][0]["partition_data"] *= 12
        [topic] = client.call("Produce", 9, **fields)["responses"]
        codes = [answer["error_code"] for answer in topic["partition_responses"]]
        assert codes[0] == 0
        assert set(codes) <= {0, kafka.NOT_LEADER_OR_FOLLOWER}
        assert client.list_offset("t", -1)["offset"] == codes.count(0)


def test_a_high_compression_level_takes_bounded_memory_for_a_large_batch(start_weir):
    weir = start_weir("--memory", "256MiB", "--shards", 1)
    with Client(weir) as client:
        create(client, "t", {"compression.type": "zstd", "compression.zstd.level": "22"})
        batches = [batch(bytes(mebibytes << 20), attributes=1) for mebibytes in (48, 88)]
        codes = [client.produce("t", one)["error_code"] for one in batches]
    assert codes == [0, kafka.MESSAGE_TOO_LARGE]
    status = Path(f"/proc/{weir.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 256 << 10


def test_configs_and_added_partitions_outlive_a_crash(weir):
    with Client(weir) as client:
        create(client, "t", {"segment.ms": "5"})
        client.produce("t", batch(b"old"))
        alter(client, TOPIC, "t", (SET, "cleanup.policy", "compact"))
        alter(client, GROUP, "g", (SET, "share.auto.offset.reset", "earliest"))
        alter(client, BROKER, "1", (SET, "num.io.threads", "9"))
        client.call("CreatePartitions", 3, topics=[{"name": "t", "count": 5, "assignments": None}])
        client.produce("t", batch(b"new", keys=[b"k"]), 4)
        before = configs(client, TOPIC, "t"), configs(client, GROUP, "g")
    weir.kill()
    weir.restart()
    with Client(weir) as client:
        assert (configs(client, TOPIC, "t"), configs(client, GROUP, "g")) == before
        assert configs(client, BROKER, "1")["num.io.threads"] == "9"
        assert client.produce("t", batch(b"keyless"))["error_code"] == kafka.INVALID_RECORD
    assert (before[0]["segment.ms"], before[1]["share.auto.offset.reset"]) == ("5", "earliest")
    assert sorted(kcat(weir, "-C", "-t", "t", "-e", "-f", "%p%s ").split()) == [b"0old", b"4new"]


def test_what_cannot_be_changed_says_what_to_do(client):
    [refusal] = alter(client, BROKER, "1", (SET, "log.retention.ms", "5"))["responses"]
    assert refusal["error_code"] == KafkaError.INVALID_REQUEST
    assert "weir serve" in refusal["error_message"]
    topics = [new_topic("scaled", {"weir.scale.factor": "2"})]
    [refusal] = client.call("CreateTopics", 7, topics=topics)["topics"]
    assert refusal["error_code"] == KafkaError.INVALID_CONFIG
    assert "auto scaling" in refusal["error_message"]


@pytest.mark.parametrize("kind", [TOPIC, GROUP])
def test_unsetting_a_misspelt_config_is_refused(client, kind):
    create(client, f"misspelt{kind}")
    [refusal] = alter(client, kind, f"misspelt{kind}", (DELETE, "retention", None))["responses"]
    assert refusal["error_code"] == KafkaError.INVALID_CONFIG
    assert "no config retention" in refusal["error_message"]


def test_one_request_describes_a_bounded_number_of_resources(client):
    keys = ["share.isolation.level"]
    resources = [resource(GROUP, str(n), configuration_keys=keys) for n in range(20_001)]
    results = client.call("DescribeConfigs", 4, resources=resources)["results"]
    assert [result["error_code"] for result in results[-2:]] == [0, kafka.POLICY_VIOLATION]


def test_streams_need_not_be_created_on_first_use(start_weir):
    weir = start_weir("--create-on-first-use=false")
    topic = admin_client(weir).list_topics("t", 30).topics["t"]
    assert topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART
    with Client(weir) as client:
        [topic] = client.call("Metadata", 12, topics=[{"name": "t"}])["topics"]
        assert topic["error_code"] == kafka.UNKNOWN_TOPIC_OR_PARTITION
        assert configs(client, BROKER, "1")["auto.create.topics.enable"] == "false"


def section(title):
    return MANUAL.split(f"# {title}\n")[1].split("\n## ")[0]


@pytest.mark.parametrize(("kind", "title"), [(TOPIC, "Stream configs"), (GROUP, "Group configs")])
def test_the_manual_has_every_config_and_its_default(client, kind, title):
    create(client, f"manual{kind}")
    served = configs(client, kind, f"manual{kind}")
    rows = dict(re.findall(r"(?m)^\| `([a-z.0-9]+)` \| `([^`]*)` \|", section(title)))
    assert rows
    assert rows.items() <= served.items()
    assert set(served) <= set(re.findall(r"`([a-z.0-9]+)`", section(title)))


def test_the_manual_has_every_broker_config_that_can_be_set(client):
    [described] = client.call("DescribeConfigs", 4, resources=[resource(BROKER, "1")])["results"]
    settable = [config["name"] for config in described["configs"] if not config["read_only"]]
    listed = re.findall(r"`([a-z.]+)`", section("Broker configs"))
    assert sorted(listed) == sorted(settable)


def test_the_manual_lists_exactly_the_apis_that_are_served(client):
    keys = {
        name.removesuffix("Request"): int(message.facts["key"])
        for name, message in kafka.MESSAGES.items()
    }
    table = "".join(line for line in section("APIs").splitlines() if line.startswith("|"))
    listed = [
        (keys[name], int(least), int(most or least))
        for name, least, most in re.findall(r"(\w+) (\d+)(?:-(\d+))?[, ]", table)
    ]
    served = [tuple(api.values()) for api in client.call("ApiVersions", 3)["api_keys"]]
    assert sorted(listed) == sorted(served)
