"""Kills a broker and the programs that use it, at random, while a reader follows their output."""

import random
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

PATIENCE_SECONDS = 300


class Reader:
    """Follows a topic from its start, for a `with` block. `records` grows as it is polled."""

    def __init__(self, broker, topic, partitions, isolation="read_committed"):
        self.records = []
        self._behind = set(range(partitions))
        self._consumer = Consumer(
            {
                "bootstrap.servers": broker.kafka,
                "group.id": "reader",
                "isolation.level": isolation,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "auto.offset.reset": "error",
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        self._consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in self._behind])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    def poll(self):
        for message in self._consumer.consume(1000, 0.1):
            if not message.error():
                self.records.append(message.value().decode())
            elif message.error().code() == KafkaError._PARTITION_EOF:
                self._behind.discard(message.partition())
            else:
                assert message.error().code() == KafkaError._TRANSPORT, message.error()

    def follow(self, goal, reached, running=()):
        """Polls until `reached()`. Fails if anything in `running` ends by itself meanwhile."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not reached():
            assert time.monotonic() < deadline, f"no {goal}, after {len(self.records)} records"
            for program in running:
                assert program.process.poll() is None, f"{program.process.args} ended by itself"
            self.poll()

    def read_to_end(self):
        self.follow("end of the topic", lambda: not self._behind)
        return self.records


def read_topic(broker, topic, partitions, isolation="read_committed"):
    with Reader(broker, topic, partitions, isolation) as reader:
        return reader.read_to_end()


def kill_at_random(broker, programs, reader, rounds, seed):
    """Each round waits for fresh output, so that every kill interrupts work.

    The rounds go through the broker alone, each program alone, and all at once, in shuffled order.
    """
    chance = random.Random(seed)
    everything = [broker, *programs]
    plan = []
    while len(plan) < rounds:
        choices = [[broker], *([program] for program in programs), everything]
        plan += chance.sample(choices, len(choices))
    for victims in plan[:rounds]:
        # What was committed before the last kill arrives first, and proves no recovery.
        for _ in range(3):
            seen = len(reader.records)
            reader.follow("progress", lambda seen=seen: len(reader.records) > seen, everything)
        time.sleep(chance.uniform(0, 2))
        for victim in victims:
            victim.kill()
        time.sleep(chance.uniform(0, 1))
        for victim in victims:
            victim.start()
