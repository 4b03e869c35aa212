"""Producing, consuming and administering with unmodified clients."""

import json
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec
from helpers import java, kcat, wait_until
from kafka_protocol import Client, batches_in, partitions_of

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
LINES = [json.dumps({"n": n, "text": "é" * (n % 50)}).encode() for n in range(3000)]


@pytest.fixture(scope="module")
def admin(shared_weir):
    return AdminClient({"bootstrap.servers": shared_weir.kafka})


def stored_codecs(server, topic):
    with Client(server) as client:
        records = partitions_of(client.fetch(topic, {0: 0}))[0]["records"]
    return {CODECS[found[22] & 7] for found in batches_in(records)}


def error_of(futures):
    [future] = futures.values()
    return future.exception(30) and future.exception().args[0]


@pytest.mark.parametrize("codec", CODECS)
def test_kcat_gets_back_what_it_sent(shared_weir, codec):
    topic, text = f"kcat-{codec}", b"\n".join(LINES) + b"\n"
    kcat(shared_weir, "-P", "-t", topic, "-z", codec, input=text)
    assert kcat(shared_weir, "-C", "-t", topic, "-c", len(LINES)) == text
    assert codec in stored_codecs(shared_weir, topic)


@pytest.mark.parametrize("codec", CODECS)
def test_confluent_kafka_gets_back_every_part_of_a_record(shared_weir, codec):
    topic, settings = f"confluent-{codec}", {"bootstrap.servers": shared_weir.kafka}
    sent = [
        (None if n % 7 == 0 else b"%d" % n, None if n % 11 == 0 else line, [("h", b"\0")], 9000 - n)
        for n, line in enumerate(LINES)
    ]
    producer = Producer({**settings, "compression.type": codec, "enable.idempotence": True})
    producer.list_topics(topic, 30)
    for key, value, headers, timestamp in sent:
        producer.produce(topic, value, key, headers=headers, timestamp=timestamp)
    assert producer.flush(30) == 0

    consumer = Consumer({**settings, "group.id": topic, "check.crcs": True})
    consumer.assign([TopicPartition(topic, 0, 0)])
    received = consumer.consume(len(sent), 30)
    consumer.close()
    assert [(m.key(), m.value(), m.headers(), m.timestamp()[1]) for m in received] == sent
    assert codec in stored_codecs(shared_weir, topic)


def test_an_idempotent_producer_doubles_nothing_through_crashes(weir):
    settings = {"bootstrap.servers": weir.kafka, "enable.idempotence": True}
    producer = Producer({**settings, "batch.num.messages": 20, "reconnect.backoff.max.ms": 100})
    delivered = []
    for number in range(30_000):
        producer.produce("t", b"%d" % number, on_delivery=lambda error, _: delivered.append(error))
        if number % 10_000 == 9_999:
            wait_until(lambda: producer.poll(0))
            weir.kill()
            weir.restart()
    assert producer.flush(60) == 0
    assert delivered == [None] * 30_000
    assert kcat(weir, "-C", "-t", "t", "-e").split() == [b"%d" % n for n in range(30_000)]


def test_the_java_client_produces_consumes_and_administers(shared_weir):
    report = java(Path(__file__).with_name("KafkaTour.java"), shared_weir.kafka)
    assert report.decode().splitlines() == [
        "brokers 1",
        *(f"{codec} read 2000 in order" for codec in CODECS),
        "first at 1500 is offset 0, greatest timestamp at offset 0",
        "group Stable with 1 member, committed 10000",
        "conditional [refused, 0, 1, 2, refused, 3, 4, 5, refused, 6, 7, 8]",
        "ACLs not supported",
        "groups left [], topics left []",
    ]
    for codec in CODECS:
        assert codec in stored_codecs(shared_weir, f"java-{codec}")


def test_a_consumer_creates_a_topic_only_if_it_is_allowed_to(start_weir):
    weir = start_weir("--default-partitions", 3)
    for allowed in (False, True):
        settings = {"bootstrap.servers": weir.kafka, "allow.auto.create.topics": allowed}
        consumer = Consumer({**settings, "group.id": "g"})
        assert len(consumer.list_topics("t", 30).topics["t"].partitions) == (3 if allowed else 0)
        consumer.close()


def test_topics_are_validated_created_and_deleted(admin):
    topic = NewTopic("made", 5, 3, config={"retention.ms": "-1"})
    assert error_of(admin.create_topics([topic], validate_only=True)) is None
    assert "made" not in admin.list_topics(timeout=30).topics
    assert error_of(admin.create_topics([topic])) is None
    assert len(admin.list_topics(timeout=30).topics["made"].partitions) == 5
    [latest] = admin.list_offsets({TopicPartition("made", 4): OffsetSpec.latest()}).values()
    assert latest.result(30).offset == 0
    assert error_of(admin.create_topics([topic])).code() == KafkaError.TOPIC_ALREADY_EXISTS
    assert error_of(admin.delete_topics(["made"])) is None
    assert error_of(admin.delete_topics(["made"])).code() == KafkaError.UNKNOWN_TOPIC_OR_PART


@pytest.mark.parametrize("config", [{"remote.storage.enable": "true"}, {"retention.days": "1"}])
def test_a_config_that_would_not_be_honoured_is_refused_by_name(admin, config):
    error = error_of(admin.create_topics([NewTopic("configured", 1, config=config)]))
    assert error.code() == KafkaError.INVALID_CONFIG
    assert next(iter(config)) in error.str()
    assert "configured" not in admin.list_topics(timeout=30).topics


def test_configs_tell_the_settings_and_can_be_given_to_a_new_topic(start_weir):
    weir = start_weir("--max-batch-bytes", "2MiB", "--default-partitions", 3)
    admin = AdminClient({"bootstrap.servers": weir.kafka})

    def describe(kind, name):
        [future] = admin.describe_configs([ConfigResource(kind, name)]).values()
        return {name: entry.value for name, entry in future.result(30).items()}

    assert describe("broker", "1")["num.partitions"] == "3"
    assert error_of(admin.create_topics([NewTopic("first", 1)])) is None
    configs = describe("topic", "first")
    assert (configs["retention.ms"], configs["max.message.bytes"]) == ("-1", "2097152")
    assert error_of(admin.create_topics([NewTopic("copy", 1, config=configs)])) is None


def test_apache_kafkas_tools_do_everyday_work(weir):
    def tool(name, *arguments, **options):
        main = f"org.apache.kafka.tools.{name}"
        return java(main, "--bootstrap-server", weir.kafka, *arguments, **options).decode()

    topic, group = ("--topic", "t"), ("--group", "g")
    tool("ConsoleProducer", *topic, input=b"a\nb\nc\n")
    assert "PartitionCount: 1" in tool("TopicCommand", "--describe", *topic)
    some = ("--from-beginning", "--max-messages", 2)
    assert tool("consumer.ConsoleConsumer", *topic, *group, *some) == "a\nb\n"
    described = tool("consumer.group.ConsumerGroupCommand", "--describe", *group)
    assert described.splitlines()[-1].split()[:6] == ["g", "t", "0", "2", "3", "1"]
