"""`weir group` and the table `weir_groups`, checked with confluent-kafka's consumers."""

import contextlib
import json

import pytest
from confluent_kafka import ShareConsumer, TopicPartition
from helpers import run_weir, wait_until
from stored import Writer, commit_offsets, consumer_of, create


def group(server, *arguments):
    return run_weir(server, "group", *arguments).stdout.decode()


def objects(server, *arguments):
    return list(map(json.loads, group(server, *arguments, "--json").splitlines()))


def refusal(server, *arguments):
    done = run_weir(server, "group", *arguments, check=False)
    assert (done.returncode, done.stdout) == (1, b"")
    return done.stderr.decode()


def committed(server, name):
    with consumer_of(server, name) as consumer:
        found = consumer.committed([TopicPartition("jobs", n) for n in range(2)], 30)
    return [max(partition.offset, -1) for partition in found]


@pytest.fixture(scope="module")
def server(shared_weir):
    """The stream `jobs` has five records in one partition and two in the other, a second apart."""
    create(shared_weir, "jobs", 2)
    writer = Writer(shared_weir)
    for partition, count in enumerate([5, 2]):
        for n in range(1, count + 1):
            writer.send("jobs", "job", partition=partition, timestamp=1000 * n)
    return shared_weir


@pytest.mark.parametrize("name", ["billing", 'it\'s \\ "odd"; é $1'])
def test_list_and_describe_show_lag(server, name):
    commit_offsets(server, name, "jobs", {0: 1, 1: 2})
    facts = {"group_id": name, "type": "classic", "state": "Empty", "member_count": 0}
    assert facts | {"streams": ["jobs"], "lag": 4} in objects(server, "list")
    facts |= {"stream": "jobs", "members": []}
    assert objects(server, "describe", name) == [
        facts | {"partition": 0, "committed_offset": 1, "end_offset": 5, "lag": 4},
        facts | {"partition": 1, "committed_offset": 2, "end_offset": 2, "lag": 0},
    ]
    assert group(server, "describe", name).splitlines()[2].startswith(f" {name} ")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--to earliest", [0, 0]),
        ("--to latest", [5, 2]),
        ("--to 4", [4, 2]),
        ("--to -1", [4, 1]),
        ("--to 1970-01-01T00:00:03Z", [2, 2]),
        ("--to 0 --stream jobs --partition 1", [1, 0]),
        ("--to latest --dry-run", [1, 1]),
    ],
)
def test_reset(server, flags, expected):
    commit_offsets(server, "moved", "jobs", {0: 1, 1: 1})
    moves = objects(server, "reset", "moved", *flags.split())
    assert {move["previous_offset"] for move in moves} == {1}
    assert committed(server, "moved") == expected


def test_a_new_group_is_placed_then_loses_offsets_then_is_deleted(server):
    place = ("reset", "new", "--to", "latest", "--stream", "jobs")
    assert "--create consumer" in refusal(server, *place)
    group(server, *place, "--create", "consumer")
    assert "another kind" in refusal(server, *place, "--create", "share")
    group(server, "delete-offsets", "new", "jobs", "--partition", 1)
    assert committed(server, "new") == [5, -1]
    assert "none there" in refusal(server, "delete-offsets", "new", "jobs", "--partition", 1)
    group(server, "delete", "new")
    assert committed(server, "new") == [-1, -1]
    for arguments in (["describe", "new"], ["delete", "new"], ["delete-offsets", "new", "jobs"]):
        assert "no such group" in refusal(server, *arguments)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_group_with_members_shows_them_and_cannot_be_changed(server, protocol):
    with consumer_of(server, protocol, **{"group.protocol": protocol}) as consumer:
        consumer.subscribe(["jobs"])
        consumer.commit(consumer.poll(30), asynchronous=False)
        rows = objects(server, "describe", protocol)
        assert [(row["type"], row["member_count"], row["members"]) for row in rows] == [
            (protocol, 1, [consumer.memberid()])
        ] * 2
        for verb, *rest in (["reset", "--to", "0"], ["delete"], ["delete-offsets", "jobs"]):
            assert "stop them first" in refusal(server, verb, protocol, *rest)


@contextlib.contextmanager
def sharing(server, name):
    """Yields a function that takes and accepts at least so many records."""
    consumer = ShareConsumer({"bootstrap.servers": server.kafka, "group.id": name, "log_level": 0})
    consumer.subscribe(["jobs"])

    def take(count):
        taken = []
        wait_until(lambda: taken.extend(consumer.poll(0.1)) or len(taken) >= count)
        consumer.commit_sync()
        return sorted((message.partition(), message.offset()) for message in taken)

    with contextlib.closing(consumer):
        yield take


def test_a_share_group_is_configured_described_reset_and_deleted(server):
    def progress():
        rows = objects(server, "describe", "pool")
        return [(row["type"], row["committed_offset"], row["lag"]) for row in rows]

    setting = "share.auto.offset.reset"
    group(server, "config", "set", "pool", f"{setting}=earliest")
    assert objects(server, "config", "get", "pool", setting) == [
        {"name": setting, "value": "earliest", "source": "set"}
    ]
    with sharing(server, "pool") as take:
        assert len(take(7)) == 7
        wait_until(lambda: progress() == [("share", 5, 0), ("share", 2, 0)])
        assert "stop them first" in refusal(server, "reset", "pool", "--to", "earliest")
    group(server, "config", "unset", "pool", setting)
    assert objects(server, "config", "get", "pool", setting)[0]["value"] == "latest"
    group(server, "reset", "pool", "--to", 3)
    assert progress() == [("share", 3, 2), ("share", 2, 0)]
    with sharing(server, "pool") as take:
        assert take(2) == [(0, 3), (0, 4)]
    assert "whole stream" in refusal(server, "delete-offsets", "pool", "jobs", "--partition", 0)
    group(server, "delete-offsets", "pool", "jobs")
    assert progress() == [("share", None, None)]
    group(server, "delete", "pool")
    assert "pool" not in [row["group_id"] for row in objects(server, "list")]


def test_a_new_share_group_is_placed(server):
    group(server, "reset", "placed", "--to", 4, "--stream", "jobs", "--create", "share")
    with sharing(server, "placed") as take:
        assert take(1) == [(0, 4)]


@pytest.mark.parametrize("command", ["group describe", "consume jobs --group"])
def test_an_empty_name_is_a_mistake_on_the_command_line(server, command):
    done = run_weir(server, *command.split(), "", check=False)
    assert done.returncode == 2 and b"a group's name cannot be empty" in done.stderr
