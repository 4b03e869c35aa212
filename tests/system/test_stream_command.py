"""`weir stream`, checked with confluent-kafka."""

import json
import re

import pytest
from confluent_kafka.admin import ConfigResource
from helpers import admin_client, list_streams, run_weir
from stored import Writer, create, held


def stream(server, *arguments):
    return run_weir(server, "stream", *arguments).stdout.decode()


def objects(server, *arguments):
    return list(map(json.loads, stream(server, *arguments, "--json").splitlines()))


def config_of(server, name, config):
    admin = admin_client(server)
    [described] = admin.describe_configs([ConfigResource("topic", name)]).values()
    return described.result(30)[config].value


def test_create_list_and_describe(weir):
    assert objects(weir, "list") == []
    stream(weir, "create", "-c", "retention.ms=172800000", "shop.orders", "-p", 2)
    stream(weir, "create", "clicks")
    assert list_streams(weir) == {"shop.orders": 2, "clicks": 1}
    Writer(weir).send("shop.orders", "a", "b", partition=1)

    assert [row["name"] for row in objects(weir, "list")] == ["clicks", "shop.orders"]
    header, _, _, orders = (
        line.replace("|", "").split() for line in stream(weir, "list").splitlines()
    )
    assert header == ["name", "partitions", "offsets", "bytes", "cleanup_policy", "retention"]
    assert orders[:3] + orders[4:] == ["shop.orders", "2", "2", "delete", "2", "days"]

    [described] = objects(weir, "describe", "shop.orders")
    assert described["configs"] == {"retention.ms": "172800000"}
    assert [(p["partition"], p["end_offset"]) for p in described["by_partition"]] == [
        (0, 0),
        (1, 2),
    ]
    text = stream(weir, "describe", "shop.orders")
    assert "retention           2 days\n" in text and "start_offset" in text


def test_delete_restore_and_purge_take_the_exact_name(weir):
    records = Writer(weir).send("x", "kept")
    create(weir, "public.x")
    assert "weir stream restore x" in stream(weir, "delete", "x")
    assert list_streams(weir) == {"public.x": 1}
    assert [row["name"] for row in objects(weir, "list", "--deleted")] == ["x"]
    stream(weir, "restore", "x")
    assert held(weir, "x") == records
    stream(weir, "delete", "x", "--purge")
    for verb in (["restore", "x"], ["delete", "x", "--purge"], ["delete", "PUBLIC.X"]):
        assert run_weir(weir, "stream", *verb, check=False).returncode == 1
    assert list_streams(weir) == {"public.x": 1}


def test_a_purge_that_could_mean_either_of_two_streams_is_refused(shared_weir):
    create(shared_weir, "again")
    stream(shared_weir, "delete", "again")
    records = Writer(shared_weir).send("again", "from a producer that was still running")
    refused = run_weir(shared_weir, "stream", "delete", "again", "--purge", check=False)
    assert refused.returncode == 1 and b"weir stream purge again" in refused.stderr
    stream(shared_weir, "purge", "again")
    assert objects(shared_weir, "list", "--deleted") == []
    assert held(shared_weir, "again") == records


def test_configs_are_set_together_and_unset(shared_weir):
    create(shared_weir, "tuned")
    stream(
        shared_weir, "config", "set", "tuned", "retention.ms=5000", "cleanup.policy=compact,delete"
    )
    assert config_of(shared_weir, "tuned", "cleanup.policy") == "compact,delete"
    changes = ["retention.ms=1", "retention.bytes=many"]
    refused = run_weir(shared_weir, "stream", "config", "set", "tuned", *changes, check=False)
    assert refused.returncode == 1 and b"retention.bytes" in refused.stderr
    stream(shared_weir, "config", "unset", "tuned", "cleanup.policy")
    assert objects(shared_weir, "config", "get", "tuned", "retention.ms", "cleanup.policy") == [
        {"name": "retention.ms", "value": "5000", "source": "set"},
        {"name": "cleanup.policy", "value": "delete", "source": "default"},
    ]
    assert "min.compaction.lag.ms" in stream(shared_weir, "config", "get", "tuned")


def test_partitions_are_added(shared_weir):
    create(shared_weir, "growing", 2)
    assert "5 partitions" in stream(shared_weir, "add-partitions", "growing", 3)
    assert list_streams(shared_weir)["growing"] == 5


def test_trim_by_offset_count_and_time(shared_weir):
    create(shared_weir, "long", 2)
    writer = Writer(shared_weir)
    left = [writer.send("long", "x", partition=0, timestamp=1000 * n)[0] for n in range(1, 7)]
    right = writer.send("long", "x", "y", partition=1)

    def trim(*arguments):
        return [row["start_offset"] for row in objects(shared_weir, "trim", "long", *arguments)]

    assert trim("--before", "latest", "--dry-run") == [6, 2]
    refused = run_weir(shared_weir, "stream", "trim", "long", "--before", 3, check=False)
    assert refused.returncode == 1 and b"partition 1 ends at offset 2" in refused.stderr
    assert held(shared_weir, "long") == left + right
    assert trim("--before", 1, "--partition", 0) == [1]
    assert trim("--before", "1970-01-01T00:00:03Z") == [2, 0]
    assert held(shared_weir, "long") == left[2:] + right
    assert trim("--before", -1) == [5, 1]
    assert held(shared_weir, "long") == [left[-1], right[-1]]
    refused = run_weir(shared_weir, "stream", "trim", "long", "--before", "-30d", check=False)
    assert refused.returncode == 1 and b"--allow-empty" in refused.stderr
    assert trim("--before", "-30d", "--allow-empty") == trim("--before", "-30d") == [6, 1]


def test_vacuum_compacts(shared_weir):
    create(shared_weir, "latest", cleanup_policy="compact")
    for arguments in (["latest"], []):
        records = Writer(shared_weir).write("latest", ("key", "old"), ("key", "new"))
        stream(shared_weir, "vacuum", *arguments)
        assert held(shared_weir, "latest") == records[1:]


@pytest.fixture(scope="module")
def with_one_stream(shared_weir):
    create(shared_weir, "one", cleanup_policy="compact")
    return shared_weir


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "subcommand is required"),
        (["create", "one"], 1, "exists"),
        (["create", "a b"], 2, "not a legal stream name"),
        (["create", "absent", "-c", "retention.ms"], 2, "NAME=VALUE"),
        (["create", "absent", "-c", "colour=red"], 1, "colour"),
        (["delete", "one' PURGE --"], 2, "not a legal stream name"),
        (["vacuum", ""], 2, "not a legal stream name"),
        (["delete", "absent"], 1, 'stream "absent" does not exist'),
        (["restore", "one"], 1, "no dropped stream"),
        (["vacuum", "absent"], 1, "does not exist"),
        (["describe", "absent"], 1, "no such stream"),
        (["config", "get", "absent"], 1, "no such stream"),
        (["config", "set", "absent", "retention.ms=1"], 1, "no such stream"),
        (["config", "get", "one", "colour"], 1, "has no config 'colour'"),
        (["add-partitions", "absent", "1"], 1, "there is no stream 'absent'"),
        (["add-partitions", "one", "0"], 2, "COUNT"),
        (["add-partitions", "one", "100000"], 1, "would have 100001 partitions"),
        (["purge", "one"], 1, "no dropped stream"),
        (["trim", "one", "--before", "end"], 1, "cleanup.policy"),
        (["trim", "one"], 2, "--before is required"),
        (["trim", "one", "--before", "0", "--partition", "1"], 1, "no partition 1"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(with_one_stream, arguments, status, message):
    before = list_streams(with_one_stream)
    done = run_weir(with_one_stream, "stream", *arguments, check=False)
    assert (done.returncode, done.stdout) == (status, b"")
    assert message in done.stderr.decode()
    assert list_streams(with_one_stream) == before


def test_tables_and_triggers_are_named_where_they_are_in_the_way(weir, site):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events")
    site.run("CREATE TABLE shown (n INTEGER PRIMARY KEY) WITH (publish = true)")
    site.run("CREATE WINDOW recent ON events ROWS 1 SLIDE 1")
    listed = run_weir(weir, "sql", "--csv", "-c", "\\dt").stdout.decode().splitlines()[1:]
    kinds = {"events": "stream", "log": "table", "recent": "window", "shown": "table"}
    assert listed == [f"public,{name},{kind}" for name, kind in kinds.items()]
    for arguments, advice in [
        (("stream", "delete", "events"), "trigger a.*--cascade"),
        (("consume", "log"), "weir sql"),
        (("produce", "shown"), "with SQL"),
    ]:
        refused = run_weir(weir, *arguments, input=b"{}", check=False)
        assert refused.returncode != 0
        assert re.search(advice, refused.stderr.decode(), re.DOTALL), refused.stderr
    stream(weir, "delete", "events", "--cascade", "--purge")
    assert site.rows("FROM weir_triggers") == []
