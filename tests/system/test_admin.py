"""What the admin calls do to streams that clients are using, and what of it outlives a crash."""

import shutil

import kafka_protocol as kafka
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions
from helpers import admin_client, create_stream, delete_stream, kcat, list_streams
from kafka_protocol import Client, batch


def test_running_clients_take_up_added_partitions(shared_weir):
    create_stream(shared_weir, "growing", 1)
    admin = admin_client(shared_weir)
    settings = {"bootstrap.servers": shared_weir.kafka, "topic.metadata.refresh.interval.ms": 100}
    producer = Producer({**settings, "enable.idempotence": True})
    group = {"group.id": "g", "auto.offset.reset": "earliest", "heartbeat.interval.ms": 100}
    consumer = Consumer(settings | group)
    consumer.subscribe(["growing"])
    for count in (2, 7):
        admin.create_partitions([NewPartitions("growing", count)])["growing"].result(30)
        producer.list_topics("growing", 30)
        for partition in range(count):
            producer.produce("growing", b"%d" % count, partition=partition)
        assert producer.flush(30) == 0
        read = [(message.partition(), message.value()) for message in consumer.consume(count, 60)]
        assert sorted(read) == [(partition, b"%d" % count) for partition in range(count)]
    consumer.close()


def test_deleted_records_stay_deleted_after_a_crash(weir):
    kcat(weir, "-P", "-t", "t", input=b"a\nb\nc\nd\n")
    admin = admin_client(weir)
    [deleted] = admin.delete_records([TopicPartition("t", 0, 3)]).values()
    assert deleted.result(30).low_watermark == 3
    weir.kill()
    weir.restart()
    assert kcat(weir, "-C", "-t", "t", "-e", "-f", "%o%s") == b"3d"


def test_a_deleted_topic_is_gone_for_clients_although_it_can_be_restored(weir):
    with Client(weir) as client:
        old_id = client.create("t")
        client.produce("t", batch(b"old"))
    delete_stream(weir, "t")
    weir.kill()
    weir.restart()
    assert list_streams(weir) == {}
    with Client(weir) as client:
        assert client.create("t") != old_id
        assert client.produce("t", batch(b"new"))["base_offset"] == 0
        [partition] = kafka.partitions_of(client.fetch(old_id, {0: 0})).values()
        assert partition["error_code"] == kafka.UNKNOWN_TOPIC_ID


def test_the_log_directory_is_the_data_directory(shared_weir):
    with Client(shared_weir) as client:
        client.create("sized")
        records = batch(b"x" * 5000)
        client.produce("sized", records)
        [directory] = client.call("DescribeLogDirs", 4, topics=None)["results"]
    assert directory["log_dir"] == str(shared_weir.data_dir)
    assert directory["total_bytes"] == shutil.disk_usage(shared_weir.data_dir).total
    [topic] = (topic for topic in directory["topics"] if topic["name"] == "sized")
    assert topic["partitions"][0]["partition_size"] == len(records)


def test_the_offsets_topic_appears_when_it_is_named_and_refuses_all_use(weir):
    name = "__consumer_offsets"
    assert list_streams(weir) == {}
    with Client(weir) as client:
        for api, version in [("Metadata", 12), ("DescribeTopicPartitions", 0)]:
            [topic] = client.call(api, version, topics=[{"name": name}])["topics"]
            assert (topic["error_code"], topic["is_internal"]) == (0, True)
            assert list_streams(weir) == {name: 16}
            for named in (name, topic["topic_id"]):
                [partition] = kafka.partitions_of(client.fetch(named, {0: 0})).values()
                assert partition["error_code"] == KafkaError.TOPIC_AUTHORIZATION_FAILED
            assert client.produce(name, batch(b"x"))["error_code"] == KafkaError.TOPIC_EXCEPTION
            [created] = client.call("CreateTopics", 7, topics=[{"name": name}])["topics"]
            assert created["error_code"] == KafkaError.TOPIC_ALREADY_EXISTS
            delete_stream(weir, name)
            assert list_streams(weir) == {}


def test_the_servers_own_streams_have_no_name_or_id_for_clients(weir):
    with Client(weir) as client:
        cluster = client.create("t")[:8]
        topics = [{"topic_id": cluster + number.to_bytes(8), "name": None} for number in range(4)]
        topics += [{"name": name} for name in ("catalog", "groups", "transactions", "queues")]
        described = client.call("Metadata", 12, topics=topics, allow_auto_topic_creation=False)
        deleted = client.call("DeleteTopics", 6, topics=topics)
    unknown = [kafka.UNKNOWN_TOPIC_ID] * 4 + [kafka.UNKNOWN_TOPIC_OR_PARTITION] * 4
    for answers in (described["topics"], deleted["responses"]):
        assert [answer["error_code"] for answer in answers] == unknown
