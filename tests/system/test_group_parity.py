"""Runs server-assigned groups on Weir and on Apache Kafka, and compares the answers."""

import struct

import pytest
from group_protocol import BareMember, configure_group
from helpers import wait_until
from kafka_protocol import Client
from parity import reducer
from test_kafka_parity import create

# These are prose, or are the server's own choice.
VARYING = {"topic_id", "error_message", "heartbeat_interval_ms", "member_id", "leader"}
GROUP_ID_NOT_FOUND = 69


def without_choices(value):
    """Which partitions a member gets is the assignor's choice, but not how many."""
    if "topic_id" in value and "partitions" in value:
        value = value | {"partitions": len(value["partitions"])}
    if "members" in value:
        value = value | {"members": sorted(value["members"], key=lambda one: one["member_id"])}
    return value


comparable = reducer(VARYING, without_choices)


def describe(client, group, api="ConsumerGroupDescribe"):
    return client.call(api, 1, group_ids=[group], include_authorized_operations=True)


def listed(client, group, **filters):
    groups = client.call("ListGroups", 5, **filters)["groups"]
    return [found for found in groups if found["group_id"] == group]


def delete(client, group):
    return client.call("DeleteGroups", 2, groups_names=[group])


def fetch(client, group, member=None, epoch=-1):
    topics = [{"name": group, "partition_indexes": [0]}]
    asked = {"group_id": group, "member_id": member, "member_epoch": epoch, "topics": topics}
    return client.call("OffsetFetch", 9, groups=[asked])


def delete_offset(client, group):
    topics = [{"name": group, "partitions": [{"partition_index": 0}]}]
    return client.call("OffsetDelete", 0, group_id=group, topics=topics)


def join_classic(client, group, member_id="", **fields):
    metadata = struct.pack(">hih", 0, 1, len(group)) + group.encode() + b"\xff" * 4
    join = {
        "group_id": group,
        "member_id": member_id,
        "session_timeout_ms": 30_000,
        "rebalance_timeout_ms": 30_000,
        "protocol_type": "consumer",
        "protocols": [{"name": "range", "metadata": metadata}],
    }
    return client.call("JoinGroup", 3, **join | fields)


def refusing(client, group):
    member = BareMember(client, group, "a")
    yield [member.beat(member_epoch=epoch) for epoch in (1, -1, -2, -3)]
    yield [member.commit(group, 0, version, epoch=1) for version in (8, 9)]
    for change in [
        {"group_id": ""},
        {"member_id": ""},
        {"instance_id": ""},
        {"rack_id": ""},
        {"topic_partitions": [{"topic_id": b"x" * 16, "partitions": [0]}]},
        {"subscribed_topic_names": None},
        {"server_assignor": "other"},
        {"subscribed_topic_regex": "("},
    ]:
        yield member.join(group, **change)
    yield [describe(client, "absent"), describe(client, "")]
    joined = member.join(group, version=0, member_id="")
    yield [joined, bool(joined["member_id"])]
    yield [member.beat(), member.leave(), member.beat(instance_id="nobody")]
    yield member.beat(member_id=joined["member_id"], member_epoch=-1)


def reconciling(client, group):
    first, second = BareMember(client, group, "a", rack_id="r"), BareMember(client, group, "b")
    yield [first.join(group), first.acknowledge(), first.beat(), describe(client, group)]
    old_epoch = first.epoch
    yield [second.join(group), describe(client, group), listed(client, group)]
    yield [first.beat(), second.beat(), first.beat()]
    [kept] = first.partitions
    yield [first.commit(group, index) for index in (kept, 1 - kept)]
    yield [first.acknowledge(), second.beat(), second.acknowledge(), describe(client, group)]
    whole = {"rebalance_timeout_ms": 60_000, "subscribed_topic_names": [group]}
    for epoch in (old_epoch - 1, old_epoch, first.epoch, first.epoch + 1):
        yield [first.commit(group, index, epoch=epoch) for index in (kept, 1 - kept)]
        yield [fetch(client, group, "a", epoch), first.acknowledge(member_epoch=epoch, **whole)]
    yield [first.commit(group, 0, version=8), first.beat(member_epoch=old_epoch)]
    yield [fetch(client, group), fetch(client, group, "nobody", 1)]
    yield [BareMember(client, group, name).commit(group, 0, epoch=-1) for name in ("", "nobody")]
    yield [first.join(group), delete(client, group), delete_offset(client, group)]
    yield [client.call("DescribeGroups", version, groups=[group]) for version in (5, 6)]
    yield describe(client, group, "ShareGroupDescribe")
    yield BareMember(client, group, "c", "ShareGroupHeartbeat").join(group)
    for kind in ("Consumer", "classic", "share"):
        yield listed(client, group, types_filter=[kind], states_filter=["stable"])
    yield [first.leave(), describe(client, group), second.beat(server_assignor="range")]
    yield describe(client, group)
    # Weir waits a moment for further changes, as Kafka does unless its interval is 0.
    wait_until(lambda: second.beat(subscribed_topic_names=[]) and not second.partitions)
    yield second.acknowledge()
    yield [second.leave(), describe(client, group), delete_offset(client, group)]


def staying_static(client, group):
    old, new = (BareMember(client, group, name, instance_id="one") for name in "ab")
    yield [old.join(group), new.join(group), new.beat(member_epoch=old.epoch), new.leave()]
    epoch = old.epoch
    yield [old.beat(member_epoch=-2), describe(client, group), old.beat(member_epoch=epoch)]
    yield [new.join(group), old.beat(member_epoch=epoch), old.commit(group, 0, epoch=epoch)]
    yield describe(client, group)
    members = [{"group_instance_id": name} for name in ("one", "two")]
    yield client.call("LeaveGroup", 5, group_id=group, members=members)
    yield [new.beat(), listed(client, group)]


def migrating(client, group):
    joined = join_classic(client, group)
    old = {"group_id": group, "member_id": joined["member_id"], "generation_id": 1}
    both = struct.pack(">hih", 0, 1, len(group)) + group.encode() + struct.pack(">4i", 2, 0, 1, -1)
    assignments = [{"member_id": old["member_id"], "assignment": both}]
    client.call("SyncGroup", 3, **old, assignments=assignments)
    new = BareMember(client, group, "z")
    yield [new.beat(member_epoch=1), describe(client, group)]
    yield [new.join(group), describe(client, group), client.call("Heartbeat", 3, **old)]
    yield [
        join_classic(client, group, protocol_type="other"),
        join_classic(client, group, protocols=[{"name": "other"}]),
    ]
    yield (joined := join_classic(client, group, old["member_id"]))
    yield client.call("Heartbeat", 3, **old)
    old["generation_id"] = joined["generation_id"]
    yield len(client.call("SyncGroup", 3, **old)["assignment"])
    yield [client.call("Heartbeat", 3, **old), new.beat(), describe(client, group)]
    yield [new.leave(), client.call("Heartbeat", 3, **old)]
    yield client.call("LeaveGroup", 1, group_id=group, member_id=old["member_id"])


def sharing(client, group):
    first, second = (BareMember(client, group, name, "ShareGroupHeartbeat") for name in "ab")
    yield [first.beat(member_epoch=epoch) for epoch in (1, -1, -2)]
    yield [first.join(), *(first.join(group, **{name: ""}) for name in ("member_id", "rack_id"))]
    # Kafka assigns a partition only once it has set up its delivery state, in a later epoch.
    first.join(group)
    wait_until(lambda: first.beat() and first.partitions)
    second.join(group)
    first.beat()
    yield [len(first.partitions), len(second.partitions), first.beat()["assignment"]]
    [described] = describe(client, group, "ShareGroupDescribe")["groups"]
    members = [member | {"member_epoch": None} for member in described["members"]]
    yield described | {"group_epoch": None, "assignment_epoch": None, "members": members}
    yield [first.beat(member_epoch=100), first.beat(member_id="nobody")]
    yield [listed(client, group), describe(client, group), delete(client, group)]
    yield [first.leave(), second.leave(), listed(client, group, states_filter=["Empty"])]
    yield [BareMember(client, group, "c").join(group), join_classic(client, group)]
    yield [BareMember(client, group, "").commit(group, 0, epoch=-1), fetch(client, group)]
    yield [delete_offset(client, group), client.call("DescribeGroups", 6, groups=[group])]


def play(server, script):
    """The group and its topic are named after the script."""
    group = script.__name__
    with Client(server) as client:
        create(client, group)
        client.call("FindCoordinator", 3, key=group)
        wait_until(lambda: describe(client, group)["groups"][0]["error_code"] == GROUP_ID_NOT_FOUND)
        configure_group(
            client, group, consumer_assignment_interval_ms=0, share_assignment_interval_ms=0
        )
        return [*script(client, group), delete(client, group), listed(client, group)]


@pytest.mark.parametrize("script", [refusing, reconciling, staying_static, migrating, sharing])
def test_weir_answers_as_apache_kafka_does(shared_weir, apache_kafka, script):
    ours, theirs = (comparable(play(server, script)) for server in (shared_weir, apache_kafka))
    assert ours == theirs, "\n".join(
        f"{step}: Weir {weir}\n   Kafka {kafka}"
        for step, (weir, kafka) in enumerate(zip(ours, theirs, strict=True))
        if weir != kafka
    )
