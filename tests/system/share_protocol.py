"""A share group's member and admin calls, in bare requests."""

import contextlib
import copy

import kafka_protocol as kafka
from confluent_kafka import Consumer, KafkaError, TopicPartition
from helpers import list_streams, wait_until
from kafka_protocol import Client, batch

GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)
TOPIC_RESOURCE = 2
GROUP_RESOURCE = 32

INVALID_REQUEST = 42
INVALID_RECORD_STATE = 121
SHARE_SESSION_NOT_FOUND = 122
SHARE_SESSION_LIMIT_REACHED = 133

LOCK = "share.record.lock.duration.ms"
START = "share.auto.offset.reset"
ATTEMPTS = "share.delivery.count.limit"
DEAD_LETTERS = "errors.deadletterqueue.topic.name"


def seek(client, group, topic=None, starts=None):
    """Creates the group if it is missing."""
    partitions = [{"partition_index": n, "start_offset": at} for n, at in (starts or {}).items()]
    topics = [{"topic_name": topic, "partitions": partitions}] if topic else []
    return client.call("AlterShareGroupOffsets", 0, group_id=group, topics=topics)


def progress(client, group):
    """The start offset and lag of each topic and partition."""
    asked = [{"group_id": group, "topics": None}]
    [described] = client.call("DescribeShareGroupOffsets", 1, groups=asked)["groups"]
    return {
        (topic["topic_name"], partition["partition_index"]): (
            partition["start_offset"],
            partition["lag"],
        )
        for topic in described["topics"]
        for partition in topic["partitions"]
    }


def verdict(first, last, *types):
    return {"first_offset": first, "last_offset": last, "acknowledge_types": list(types)}


def acquired(response):
    """The delivery count of each partition and offset in a fetch's response."""
    return {
        (index, offset): span["delivery_count"]
        for index, partition in kafka.partitions_of(response).items()
        for span in partition["acquired_records"]
        for offset in range(span["first_offset"], span["last_offset"] + 1)
    }


class Member(Client):
    """One share session on a connection of its own. Verdicts are lists by partition."""

    def __init__(self, server, group, topic_id, name="member", partitions=(0,)):
        super().__init__(server)
        self.names = {"group_id": group, "member_id": name}
        self.topic_id = topic_id
        self.partitions = partitions
        self.epoch = 0

    def _next(self, verdicts, fields):
        partitions = [
            {"partition_index": index, "acknowledgement_batches": batches}
            for index, batches in verdicts.items()
        ]
        topics = [{"topic_id": self.topic_id, "partitions": partitions}] if partitions else []
        epoch = self.epoch
        self.epoch += "share_session_epoch" not in fields
        return {**self.names, "share_session_epoch": epoch, "topics": topics, **fields}

    def start_fetch(self, verdicts=None, version=2, **fields):
        named = {index: [] for index in self.partitions if self.epoch == 0} | (verdicts or {})
        limits = {"max_records": 500, "batch_size": 500, "min_bytes": 1}
        return self.send("ShareFetch", version, **limits | self._next(named, fields))

    def share_fetch(self, verdicts=None, **fields):
        return self.start_fetch(verdicts, **fields)()

    def poll(self, **fields):
        """The delivery counts by offset of what is there now, for a member of one partition."""
        found = acquired(self.share_fetch(**fields))
        return {offset: count for (_, offset), count in found.items()}

    def take(self, **fields):
        """As `poll`, but waits for something."""
        return wait_until(lambda: self.poll(max_wait_ms=500, **fields))

    def share_acknowledge(self, verdicts, version=2, **fields):
        return self.call("ShareAcknowledge", version, **self._next(verdicts, fields))

    def settle(self, *verdicts, **fields):
        """Acknowledges in the first partition, and returns the error code."""
        response = self.share_acknowledge({self.partitions[0]: list(verdicts)}, **fields)
        return response["error_code"] or response["responses"][0]["partitions"][0]["error_code"]


class Queue(Client):
    """A new stream, a share group of the same name that reads it all, and a connection."""

    def __init__(self, server, name, partitions=1):
        super().__init__(server)
        self.server = server
        self.name = name
        self.topic_id = self.create(name, partitions)
        self.configure({START: "earliest"})
        assert seek(self, name)["error_code"] == 0

    def reconnected(self):
        again = copy.copy(self)
        Client.__init__(again, self.server)
        return again

    def configure(self, settings, name=None, resource_type=GROUP_RESOURCE):
        configs = [{"name": key, "value": str(value)} for key, value in settings.items()]
        resource = {"resource_type": resource_type, "resource_name": name or self.name}
        resources = [{**resource, "configs": configs}]
        [answer] = self.call("IncrementalAlterConfigs", 1, resources=resources)["responses"]
        assert answer["error_code"] == 0, answer

    def fill(self, count, partition=0):
        assert self.produce(self.name, batch(*[b"x"] * count), partition)["error_code"] == 0

    def trim(self, offset):
        topics = [{"name": self.name, "partitions": [{"offset": offset}]}]
        [topic] = self.call("DeleteRecords", 2, topics=topics, timeout_ms=30_000)["topics"]
        assert topic["partitions"][0]["error_code"] == 0

    def member(self, name="member", partitions=(0,)):
        return Member(self.server, self.name, self.topic_id, name, partitions)

    def progress(self, partition=0):
        return progress(self, self.name)[self.name, partition]


def records_of(server, stream):
    """All that a plain consumer finds, partition by partition."""
    settings = {"bootstrap.servers": server.kafka, "group.id": "-", "enable.partition.eof": True}
    settings |= {"enable.auto.commit": False, "fetch.wait.max.ms": 10}
    records = []
    with contextlib.closing(Consumer(settings)) as consumer:
        for partition in range(list_streams(server)[stream]):
            consumer.assign([TopicPartition(stream, partition, 0)])
            while not (message := consumer.poll(30)).error():
                records.append(message)
            assert message.error().code() == KafkaError._PARTITION_EOF
    return records
