"""A writer of numbers, and real consumers that read them as the group `g`."""

import collections
import threading

import pytest
from confluent_kafka import Consumer, Producer
from kafka_protocol import Client

PARTITIONS = 6


def settings(server, **more):
    is_classic = more.get("group_protocol") != "consumer"
    return {
        "bootstrap.servers": server.kafka,
        "group.id": "g",
        "auto.offset.reset": "earliest",
        **({"heartbeat.interval.ms": 100} if is_classic else {}),
        "fetch.wait.max.ms": 50,
        "reconnect.backoff.max.ms": 100,
        **{name.replace("_", "."): value for name, value in more.items()},
    }


class Writer:
    """Numbers records from 0, and spreads them over the partitions of the topic `t`."""

    def __init__(self, server):
        with Client(server) as client:
            client.create("t", PARTITIONS)
        reconnect = {"bootstrap.servers": server.kafka, "reconnect.backoff.max.ms": 100}
        self.producer = Producer({**reconnect, "enable.idempotence": True})
        self.producer.list_topics("t", 30)
        self.count = 0

    def write(self, count):
        for number in range(self.count, self.count + count):
            self.producer.produce("t", b"%d" % number, partition=number % PARTITIONS)
        assert self.producer.flush(30) == 0
        self.count += count


class Member(threading.Thread):
    """A consumer that polls until it is told to leave. It commits as it gives partitions up."""

    def __init__(self, config):
        super().__init__(daemon=True)
        self.consumer = Consumer(config)
        self.numbers = []
        self.partitions = set()
        self.assignments = 0
        self.leaving = threading.Event()
        self.start()

    def assigned(self, _, partitions):
        self.partitions |= {partition.partition for partition in partitions}
        self.assignments += 1

    def revoked(self, _, partitions):
        self.partitions -= {partition.partition for partition in partitions}

    def run(self):
        self.consumer.subscribe(["t"], on_assign=self.assigned, on_revoke=self.revoked)
        while not self.leaving.is_set():
            message = self.consumer.poll(0.02)
            if message is not None and not message.error():
                self.numbers.append(int(message.value()))
        self.consumer.close()

    def leave(self):
        self.leaving.set()
        self.join(30)


@pytest.fixture(name="join")
def join_fixture():
    members = []

    def start(server, **more):
        members.append(Member(settings(server, **more)))
        return members[-1]

    yield start
    for member in members:
        member.leave()


def share_evenly(members):
    owned = [sorted(member.partitions) for member in members]
    return sorted(sum(owned, [])) == list(range(PARTITIONS)) and len(set(map(len, owned))) == 1


def committed(server, group="g"):
    with Client(server) as client:
        topics = client.call("OffsetFetch", 7, group_id=group, topics=None)["topics"]
    return sum(found["committed_offset"] for topic in topics for found in topic["partitions"])


def times_read(members):
    return collections.Counter(number for member in members for number in list(member.numbers))
