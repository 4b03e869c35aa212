"""Groups that the server assigns, with unmodified clients."""

import subprocess
import threading
from pathlib import Path

import pytest
from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    ConsumerGroupTopicPartitions,
    ConsumerGroupType,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import NewPartitions
from group_members import (
    PARTITIONS,
    Writer,
    committed,
    join_fixture,  # noqa: F401
    settings,
    share_evenly,
    times_read,
)
from group_protocol import BareMember, configure_group
from helpers import admin_client, create_stream, delete_stream, java, java_command, wait_until
from kafka_protocol import UNKNOWN_MEMBER_ID, Client

NEW = {"group_protocol": "consumer"}
STALE_MEMBER_EPOCH = 113


@pytest.fixture
def weir(start_weir):
    """A server whose group `g` notices changes quickly."""
    server = start_weir()
    with Client(server) as client:
        configure_group(client, "g", consumer_heartbeat_interval_ms=50)
    return server


def describe(server):
    admin = admin_client(server)
    return admin.describe_consumer_groups(["g"])["g"].result(30)


@pytest.mark.parametrize("assignor", ["uniform", "range"])
def test_consumers_that_join_and_leave_read_each_record_once(weir, join, assignor):
    writer = Writer(weir)
    everyone, present = [], []
    for change in ["join", "join", "join", "leave", "join", "leave", "leave"]:
        if change == "join":
            present.append(join(weir, **NEW, group_remote_assignor=assignor))
            everyone.append(present[-1])
        else:
            present.pop(0).leave()
        wait_until(lambda: writer.write(30) or share_evenly(present))
        writer.write(600)
        wait_until(lambda: len(times_read(everyone)) == writer.count)
    assert describe(weir).partition_assignor == assignor
    present[0].leave()
    assert set(times_read(everyone).values()) == {1}
    assert committed(weir) == writer.count


def test_members_keep_their_partitions_through_crashes_of_the_server(weir, join):
    writer = Writer(weir)
    members = [join(weir, **NEW) for _ in range(2)]
    wait_until(lambda: share_evenly(members))
    before = [(set(member.partitions), member.assignments) for member in members]
    for shards in (1, 3):
        writer.write(600)
        weir.kill()
        weir.restart("--shards", shards)
        writer.write(600)
        wait_until(lambda: len(times_read(members)) == writer.count)
    assert [(member.partitions, member.assignments) for member in members] == before
    members.append(join(weir, **NEW))
    wait_until(lambda: share_evenly(members))
    assert set(times_read(members).values()) == {1}


def test_a_static_member_gets_its_partitions_back(weir, join):
    Writer(weir)
    other, static = join(weir, **NEW), join(weir, **NEW, group_instance_id="one")
    wait_until(lambda: share_evenly([other, static]))
    assignments = other.assignments
    static.leave()
    returned = join(weir, **NEW, group_instance_id="one")
    wait_until(lambda: share_evenly([other, returned]))
    assert other.assignments == assignments


@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_a_running_group_changes_protocol_and_back_one_member_at_a_time(weir, join, strategy):
    writer = Writer(weir)
    old = {"partition_assignment_strategy": strategy}
    everyone = [join(weir, **old), join(weir, **old)]
    wait_until(lambda: share_evenly(everyone))
    for protocol, kind in [(NEW, ConsumerGroupType.CONSUMER), (old, ConsumerGroupType.CLASSIC)]:
        for _ in range(2):
            everyone.append(join(weir, **protocol))
            wait_until(lambda: writer.write(30) or share_evenly(everyone[-3:]))
            everyone[-3].leave()
            wait_until(lambda: writer.write(30) or share_evenly(everyone[-2:]))
        wait_until(lambda kind=kind: describe(weir).type == kind)
    wait_until(lambda: len(times_read(everyone)) == writer.count)


def test_a_pattern_follows_streams_that_are_created_grown_and_deleted(weir):
    consumer = Consumer(settings(weir, **NEW))
    consumer.subscribe(["^log-.*"])

    def expect(*wanted):
        def assigned():
            consumer.poll(0.01)
            return sorted(f"{one.topic} {one.partition}" for one in consumer.assignment())

        wait_until(lambda: assigned() == list(wanted))

    for name in ("other", "log-a"):
        create_stream(weir, name)
    expect("log-a 0")
    create_stream(weir, "log-b")
    admin = admin_client(weir)
    admin.create_partitions([NewPartitions("log-a", 2)])["log-a"].result(30)
    expect("log-a 0", "log-a 1", "log-b 0")
    delete_stream(weir, "log-a")
    expect("log-b 0")
    consumer.close()


def test_a_member_from_an_old_epoch_cannot_commit(weir, join):
    Writer(weir)
    with Client(weir) as client:
        zombie = BareMember(client, "g", "zombie")
        zombie.join("t")
        old_epoch = zombie.epoch
        other = join(weir, **NEW)
        wait_until(lambda: zombie.acknowledge() and other.partitions)
        lost = min(other.partitions)
        weir.kill()
        weir.restart()
    with Client(weir) as zombie.client:
        assert zombie.commit("t", lost, epoch=old_epoch) == STALE_MEMBER_EPOCH
        configure_group(zombie.client, "g", consumer_session_timeout_ms=1500)
        zombie.beat()
        wait_until(lambda: len(other.partitions) == PARTITIONS)
        assert zombie.commit("t", lost) == UNKNOWN_MEMBER_ID
    assert committed(weir) == 0


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_offsets_are_reset_and_deleted_only_while_no_member_reads_them(weir, join, protocol):
    Writer(weir).write(60)
    admin = admin_client(weir)
    member = join(weir, group_protocol=protocol)
    wait_until(lambda: len(member.numbers) == 60)

    def reset():
        offsets = ConsumerGroupTopicPartitions("g", [TopicPartition("t", 0, 8)])
        [answer] = admin.alter_consumer_group_offsets([offsets])["g"].result(30).topic_partitions
        return answer.error and answer.error.code()

    assert reset() == UNKNOWN_MEMBER_ID
    with pytest.raises(KafkaException) as refusal:
        admin.delete_consumer_groups(["g"])["g"].result(30)
    assert refusal.value.args[0].code() == KafkaError.NON_EMPTY_GROUP
    member.leave()
    assert reset() is None
    again = join(weir, group_protocol=protocol)
    wait_until(lambda: again.numbers == [48, 54])
    again.leave()
    admin.delete_consumer_groups(["g"])["g"].result(30)
    weir.kill()
    weir.restart()
    consumer = Consumer(settings(weir))
    assert consumer.committed([TopicPartition("t", 0)], 30)[0].offset == OFFSET_INVALID
    consumer.close()


class JavaMember(threading.Thread):
    """Follows what GroupMember.java prints."""

    def __init__(self, server):
        super().__init__(daemon=True)
        command = java_command(Path(__file__).with_name("GroupMember.java"), server.kafka)
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.numbers = []
        self.partitions = set()
        self.start()

    def run(self):
        with self.process:
            for line in self.process.stdout:
                kind, *numbers = line.split()
                if kind == b"read":
                    self.numbers += map(int, numbers)
                else:
                    self.partitions = set(map(int, numbers))


def test_a_java_consumer_shares_a_group_survives_a_crash_and_is_replaced_when_killed(weir, join):
    writer = Writer(weir)
    members = [join(weir, **NEW, auto_commit_interval_ms=100), JavaMember(weir)]
    try:
        wait_until(lambda: share_evenly(members), 120)
        writer.write(600)
        weir.kill()
        weir.restart()
        writer.write(600)
        wait_until(lambda: len(times_read(members)) == writer.count)
        assert share_evenly(members)
        assert set(times_read(members).values()) == {1}

        wait_until(lambda: committed(weir) == writer.count)
        tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
        table = java(tool, "--bootstrap-server", weir.kafka, "--group", "g", "--describe").decode()
        rows = [line.split() for line in table.splitlines() if line.startswith("g ")]
        assert {int(row[2]) for row in rows if row[-1] == "rdkafka"} == members[0].partitions
        assert [row[3:6] for row in rows if row[-1] != "rdkafka"] == [["200", "200", "0"]] * 3

        with Client(weir) as client:
            configure_group(client, "g", consumer_session_timeout_ms=1500)
        # The new time-out holds from the member's next heartbeat, which a rebalance proves.
        third = join(weir, **NEW)
        wait_until(lambda: share_evenly([*members, third]))
    finally:
        members[1].process.kill()
    writer.write(600)
    wait_until(lambda: share_evenly([members[0], third]))
    wait_until(lambda: len(times_read([*members, third])) == writer.count)
