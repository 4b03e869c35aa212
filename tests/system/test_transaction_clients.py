"""Java's client speaks the second transaction protocol, and librdkafka the first."""

from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from helpers import create_stream, java, kcat
from transaction_protocol import read_committed


def test_the_java_client_and_its_admin(weir):
    for name in ("input", "output"):
        create_stream(weir, name)
    printed = java(Path(__file__).with_name("TransactionTour.java"), weir.kafka)
    assert printed.decode().splitlines() == [
        "consumed [a, b, c] and committed 5",
        "tour Ongoing in epoch 7 [output-0]",
        "open from 6",
        "commit after an administrator's abort InvalidTxnStateException",
        "commit after fencing ProducerFencedException",
    ]
    assert read_committed(weir, "output") == ["a", "b"]


def transactional(server):
    settings = {"bootstrap.servers": server.kafka, "transactional.id": "t", "log_level": 0}
    producer = Producer(settings)
    producer.init_transactions(30)
    return producer


def test_librdkafka_copies_each_record_once_and_fences_its_predecessor(weir):
    kcat(weir, "-P", "-t", "input", input=b"a\nb\nc\n")
    create_stream(weir, "output", 2)
    settings = {"group.id": "copier", "enable.auto.commit": False, "auto.offset.reset": "earliest"}

    def copy_one(producer):
        consumer = Consumer({"bootstrap.servers": weir.kafka, **settings})
        consumer.subscribe(["input"])
        message = consumer.poll(30)
        producer.begin_transaction()
        producer.produce("output", message.value(), partition=message.offset() % 2)
        position = TopicPartition("input", 0, message.offset() + 1)
        producer.send_offsets_to_transaction([position], consumer.consumer_group_metadata(), 30)
        assert producer.flush(30) == 0
        consumer.close()
        return producer

    old = transactional(weir)
    copy_one(old).commit_transaction(30)
    copy_one(old).abort_transaction(30)
    copy_one(old)
    new = transactional(weir)
    with pytest.raises(KafkaException) as refusal:
        old.commit_transaction(30)
    assert refusal.value.args[0].code() == KafkaError._FENCED
    for _ in range(2):
        copy_one(new).commit_transaction(30)
    assert read_committed(weir, "output") == ["a", "b", "c"]
    assert read_committed(weir, "output", "isolation.level=read_uncommitted") == list("abbbc")
