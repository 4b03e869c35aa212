"""Classic consumer groups, with unmodified clients."""

import pytest
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaException, TopicPartition
from group_members import (
    PARTITIONS,
    Writer,
    committed,
    join_fixture,  # noqa: F401
    settings,
    share_evenly,
    times_read,
)
from group_protocol import BareMember
from helpers import java, kcat, wait_until
from kafka_protocol import UNKNOWN_MEMBER_ID, Client
from stored import sql

ILLEGAL_GENERATION = 22


@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_three_consumers_joining_and_leaving_read_every_record(weir, join, strategy):
    writer = Writer(weir)
    everyone, present = [], []

    def write_until_balanced():
        wait_until(lambda: writer.write(30) or share_evenly(present))
        before = [len(member.numbers) for member in present]
        writer.write(600)
        wait_until(lambda: all(len(m.numbers) > n for m, n in zip(present, before, strict=True)))

    for change in ["join", "join", "join", "leave", "join", "leave", "leave"]:
        if change == "join":
            present.append(join(weir, partition_assignment_strategy=strategy))
            everyone.append(present[-1])
        else:
            present.pop(0).leave()
        write_until_balanced()

    wait_until(lambda: len(times_read(everyone)) == writer.count)
    present[0].leave()
    assert sorted(times_read(everyone)) == list(range(writer.count))
    assert committed(weir) == writer.count
    # A cooperative member's commit can fall between two generations and be refused, as in Kafka.
    if strategy == "range":
        assert set(times_read(everyone).values()) == {1}


def test_a_consumer_carries_on_through_restarts_with_1_4_and_2_shards(start_weir, join):
    weir = start_weir("--shards", 3)
    writer = Writer(weir)
    member = join(weir)
    for shards, crash in [(1, False), (4, True), (2, False)]:
        writer.write(3000)
        wait_until(lambda: member.partitions)
        if crash:
            weir.kill()
        weir.restart("--shards", shards)
        writer.write(3000)
        wait_until(lambda: len(member.numbers) >= writer.count)
    assert member.assignments == 1
    member.leave()
    for partition in range(PARTITIONS):
        in_partition = [n for n in member.numbers if n % PARTITIONS == partition]
        assert in_partition == list(range(partition, writer.count, PARTITIONS))


def test_a_group_resumes_from_its_offsets_after_crashes_with_1_4_and_2_shards(start_weir):
    weir = start_weir("--shards", 3)
    Writer(weir).write(3000)
    numbers = []
    for shards in (1, 4, 2):
        consumer = Consumer(settings(weir, enable_auto_commit=False))
        consumer.subscribe(["t"])
        numbers += [int(message.value()) for message in consumer.consume(1000, 30)]
        consumer.commit(asynchronous=False)
        consumer.close()
        weir.kill()
        weir.restart("--shards", shards)
    assert sorted(numbers) == list(range(3000))
    assert committed(weir) == 3000


def test_a_static_member_restarts_without_a_rebalance(weir, join):
    Writer(weir)
    other, static = join(weir), join(weir, group_instance_id="one")
    wait_until(lambda: share_evenly([other, static]))
    assignments = other.assignments
    static.leave()
    returned = join(weir, group_instance_id="one")
    wait_until(lambda: share_evenly([other, returned]))
    assert other.assignments == assignments


def test_the_partitions_of_a_silent_member_pass_to_another(weir, join):
    Writer(weir).write(60)
    subscription = b"\0\0\0\0\0\1\0\1t\xff\xff\xff\xff"
    with Client(weir) as silent:
        fields = {"group_id": "g", "session_timeout_ms": 1000, "protocol_type": "consumer"}
        protocols = [{"name": "range", "metadata": subscription}]
        joined = silent.call("JoinGroup", 0, **fields, protocols=protocols)
        member = join(weir)
        wait_until(lambda: len(member.numbers) == 60)
        beat = {name: joined[name] for name in ("member_id", "generation_id")}
        assert silent.call("Heartbeat", 0, group_id="g", **beat)["error_code"] == UNKNOWN_MEMBER_ID


def test_a_recreated_topic_has_no_old_offsets(weir):
    consumer = Consumer(settings(weir))
    with Client(weir) as client:
        client.create("t")
        consumer.commit(offsets=[TopicPartition("t", 0, 5)], asynchronous=False)
        assert consumer.committed([TopicPartition("t", 0)], 30)[0].offset == 5
        client.call("DeleteTopics", 5, topic_names=["t"])
        with pytest.raises(KafkaException):
            consumer.commit(offsets=[TopicPartition("t", 0, 6)], asynchronous=False)
        client.create("t")
    assert consumer.committed([TopicPartition("t", 0)], 30)[0].offset == OFFSET_INVALID
    consumer.close()


def test_a_dropped_streams_offsets_are_hidden_and_return_with_it_after_a_crash(weir):
    with Client(weir) as client:
        client.create("t")
        assert BareMember(client, "g", "").commit("t", 0, epoch=-1) == 0
        client.call("DeleteTopics", 5, topic_names=["t"])
    weir.kill()
    weir.restart()
    assert committed(weir) == 0
    sql(weir, "UNDROP STREAM t")
    assert committed(weir) == 1


def test_a_member_from_an_old_generation_cannot_commit(weir):
    fields = {"group_id": "g", "session_timeout_ms": 30_000, "protocol_type": "consumer"}
    with Client(weir) as client:
        client.create("t")
        member_id = ""
        for generation in (1, 2):
            joined = client.call(
                "JoinGroup", 0, **fields, member_id=member_id, protocols=[{"name": "range"}]
            )
            member_id = joined["member_id"]
            client.call("SyncGroup", 0, group_id="g", member_id=member_id, generation_id=generation)
    weir.kill()
    weir.restart()
    with Client(weir) as client:
        member = BareMember(client, "g", member_id)
        assert member.commit("t", 0, epoch=1) == ILLEGAL_GENERATION
        assert committed(weir) == 0
        assert member.commit("t", 0, epoch=2) == 0


def test_offsets_survive_the_rewriting_of_their_log(weir):
    with Client(weir) as client:
        client.create("t", 100)
        for offset in range(1, 41):
            partitions = [
                {"partition_index": n, "committed_offset": offset, "committed_metadata": "m" * 2000}
                for n in range(100 if offset == 1 else 50)
            ]
            topics = [{"name": "t", "partitions": partitions}]
            client.call("OffsetCommit", 8, group_id="g", topics=topics)
    weir.kill()
    weir.restart()
    assert committed(weir) == 50 * 40 + 50


def test_kcat_and_kafkas_group_tool_share_a_groups_offsets(weir):
    Writer(weir).write(600)

    def read(count):
        flags = ["-X", "auto.offset.reset=earliest", "-c", count]
        return sorted(map(int, kcat(weir, "-G", "g", *flags, "t").split()))

    def tool(*arguments):
        main = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
        output = java(main, "--bootstrap-server", weir.kafka, "--group", "g", *arguments)
        return [line.split() for line in output.decode().splitlines() if line.startswith("g ")]

    assert read(600) == list(range(600))
    assert (
        len(tool("--reset-offsets", "--shift-by", -10, "--topic", "t", "--execute")) == PARTITIONS
    )
    assert [row[3:6] for row in tool("--describe")] == [["90", "100", "10"]] * PARTITIONS
    assert read(60) == list(range(540, 600))
