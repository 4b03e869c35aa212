"""Sends the same transactional requests to Weir and to Apache Kafka, and compares the answers."""

import kafka_protocol as kafka
import pytest
from helpers import wait_until
from kafka_protocol import Client, batch
from transaction_protocol import (
    TRANSACTIONAL,
    Transactor,
    codes_in,
    fetch_offset,
    now_ms,
    stable_offset,
)


class Scene:
    """A topic, a group and a transactional id, all of one name."""

    def __init__(self, client, name, protocol):
        self.client = client
        self.name = name
        client.create(name, 2)
        wait_until(lambda: all(client.list_offset(name, -1, n)["error_code"] == 0 for n in (0, 1)))
        for kind in (0, 1):
            wait_until(
                lambda k=kind: (
                    client.call("FindCoordinator", 1, key=name, key_type=k)["error_code"] == 0
                )
            )
        wait_until(
            lambda: client.call("OffsetFetch", 2, group_id=name, topics=None)["error_code"] == 0
        )
        self.writer = Transactor(client, name, protocol, patient=True)

    def other(self, name):
        return Transactor(self.client, name, self.writer.protocol, patient=True)

    def settle(self):
        wait_until(lambda: not self.writer.state().startswith("Prepare"))

    def end(self, *arguments, **changes):
        code = self.writer.end(*arguments, **changes)
        self.settle()
        return code, self.describe()

    def describe(self):
        state = self.writer.describe()
        state["producer_id"] = state["producer_id"] == self.writer.id
        state["transaction_start_time_ms"] = state["transaction_start_time_ms"] > 0
        state["topics"] = [
            (t["topic"], sorted(t["partitions"]))
            for t in state["topics"]
            if t["topic"] == self.name
        ]
        return state

    def fetch(self, offset=0, isolation_level=1, **fields):
        fetched = self.client.fetch(
            self.name, {0: offset}, isolation_level=isolation_level, **fields
        )
        partition = kafka.partitions_of(fetched)[0]
        # Offset, attributes, epoch, sequence and records: all but times and producer ids.
        batches = [
            (b[:8], b[21:23], b[51:57], b[61:])
            for b in kafka.batches_in(partition["records"] or b"")
        ]
        aborted = [entry["first_offset"] for entry in partition["aborted_transactions"] or []]
        return partition["high_watermark"], partition["last_stable_offset"], aborted, batches

    def producers(self):
        topics = [{"name": self.name, "partition_indexes": [0, 2]}]
        found, absent = self.client.call("DescribeProducers", 0, topics=topics)["topics"][0][
            "partitions"
        ]
        names = ("producer_epoch", "last_sequence", "current_txn_start_offset")
        producers = sorted(found["active_producers"], key=lambda producer: producer["producer_id"])
        return absent["error_code"], [[producer[name] for name in names] for producer in producers]


def initializing(scene):
    writer = scene.writer
    yield (
        "unknown",
        writer.describe()["error_code"],
        writer.end(True, producer_id=1, producer_epoch=0),
    )
    for change in [
        {"transactional_id": ""},
        {"transaction_timeout_ms": 0},
        {"transaction_timeout_ms": 2**31 - 1},
        {"producer_id": 5},
        {"producer_epoch": 5},
    ]:
        yield change, writer.initialize(**change)
    for version in range(6):
        yield version, writer.initialize(version), scene.describe()
    for version, epoch in [(5, 5), (5, 5), (5, 6), (5, 5), (3, 5), (5, 9)]:
        code = writer.initialize(version, producer_id=writer.id, producer_epoch=epoch)
        yield (version, epoch), code, writer.epoch
    yield "stranger", writer.initialize(producer_id=writer.id + 999, producer_epoch=writer.epoch)
    writer.write(scene.name, "a")
    yield "own abort", writer.initialize(**writer.identity()), scene.describe(), scene.fetch()
    writer.write(scene.name, "b")
    yield "fence", writer.initialize(), scene.describe(), scene.fetch()


def ending(scene):
    writer = scene.writer.started()
    for commits in (True, False, True, False):
        yield "nothing written", commits, scene.end(commits)
    for commits in (True, False):
        writer.write(scene.name, "a")
        writer.write(scene.name, "b", partition=1)
        epoch = writer.epoch
        yield "ongoing", scene.describe()
        for change in [
            {"producer_epoch": epoch - 1},
            {"producer_epoch": epoch + 1},
            {"producer_epoch": epoch + 1, "version": 1},
            {"producer_id": writer.id + 999},
            {"transactional_id": "nobody"},
            {"transactional_id": ""},
        ]:
            yield change.keys(), writer.end(commits, **change)
        for again in (commits, commits, not commits):
            yield "end", commits, again, scene.end(again, producer_epoch=epoch)
        yield "next", commits, scene.end(True), scene.end(False)


def writing(scene):
    writer, topic = scene.writer.started().started(), scene.name
    for version in (9, 11):
        yield "never added", version, writer.produce(topic, "a", version=version)
    yield "absent", writer.add(topic, 0, 2), writer.add("absent", 0), scene.describe()
    changes = [
        {"producer_epoch": 0},
        {"producer_epoch": 2},
        {"producer_id": writer.id + 999},
        {"transactional_id": "nobody"},
        {"transactional_id": ""},
    ]
    for step, change in enumerate(changes):
        yield "add", step, [writer.add(topic, 0, version=v, **change) for v in (1, 3)]
        yield "add group", step, [writer.add_group(topic, v, **change) for v in (1, 4)]
    for step, change in enumerate([*changes, {"transactional_id": None}]):
        yield "produce", step, writer.produce(topic, "a", **change)
    writer.write(topic, "a")
    for version in (9, 11):
        yield "another partition", version, writer.produce(topic, "a", 1, version)
    for name, attributes, sequence in [
        ("twice", TRANSACTIONAL, 0),
        ("gap", TRANSACTIONAL, 5),
        ("plain", 0, 1),
    ]:
        records = batch(b"a", producer=(writer.id, writer.epoch, sequence), attributes=attributes)
        yield name, writer.send(kafka.produce_fields(topic, records) | {"transactional_id": topic})
    late = writer.produce_fields(topic, "late")
    yield "commit", scene.end(True)
    yield "late", writer.send(late), scene.fetch()


def reading(scene):
    writer, other, topic = (
        scene.writer.started(),
        scene.other(scene.name + "2").started(),
        scene.name,
    )
    earlier = now_ms() - 60_000
    scene.client.produce(topic, batch(b"plain", timestamps=[earlier]))
    writer.write(topic, "a", "b")
    other.write(topic, "c")

    def view():
        offsets = [
            stable_offset(scene.client, topic, timestamp=t) for t in (-1, -2, 0, earlier + 1)
        ]
        fetches = [scene.fetch(offset) for offset in range(5)]
        return offsets, fetches, scene.fetch(isolation_level=0), scene.producers()

    yield "both open", view()
    yield "abort", scene.end(False), view()
    writer.write(topic, "d")
    assert other.end(True) == 0
    wait_until(lambda: other.state() == "CompleteCommit")
    yield "commit", view()
    yield "second abort", scene.end(False), view()


def committing_offsets(scene):
    writer, name = scene.writer.started().started(), scene.name

    def offsets():
        return [
            fetch_offset(scene.client, name, name, require_stable=flag) for flag in (True, False)
        ]

    for version in (3, 4):
        yield "never added", version, writer.commit_offset(name, name, 1, version)
    for offset, commits in [(3, True), (4, False), (5, True)]:
        if writer.protocol == 1:
            yield "add", writer.add_group(name)
        yield "commit", writer.commit_offset(name, name, offset), offsets(), scene.describe()
        yield "absent", writer.commit_offset(name, "absent", 9)
        yield (
            "stranger",
            writer.commit_offset(
                name, name, 9, member={"member_id": "x", "generation_id_or_member_epoch": 1}
            ),
        )
        yield "old epoch", writer.commit_offset(name, name, 9, producer_epoch=0)
        yield "other id", writer.commit_offset(name, name, 9, producer_id=writer.id + 999)
        yield "end", scene.end(commits), offsets()


def timing_out(scene):
    writer = scene.writer
    writer.timeout_ms = 1000
    writer.started().write(scene.name, "a")
    wait_until(lambda: writer.state() == "CompleteAbort")
    yield "aborted", scene.describe(), scene.fetch()
    yield "write", writer.produce(scene.name, "b"), writer.add(scene.name, 0)
    identity = writer.identity()
    yield "end", scene.end(True), scene.end(False)
    yield "again", writer.initialize(**identity), writer.epoch


def administering(scene):
    writer, name = scene.writer.started().started(), scene.name
    idle = scene.other(name + "-idle").started()
    writer.write(name, "a")

    def listed(**filters):
        filters.setdefault("transactional_id_pattern", name + ".*")
        response = scene.client.call("ListTransactions", 2, **filters)
        states = sorted(
            (s["transactional_id"], s["transaction_state"]) for s in response["transaction_states"]
        )
        return response["error_code"], response["unknown_state_filters"], states

    yield "all", listed()
    for states in (["Ongoing"], ["Empty", "Dead"], ["ongoing"]):
        yield states, listed(state_filters=states)
    yield "by id", listed(producer_id_filters=[idle.id]), listed(producer_id_filters=[-5])
    yield "by age", listed(duration_filter=3_600_000)
    for pattern in (name, name[1:], "(", ".*-idle-never"):
        yield pattern, listed(transactional_id_pattern=pattern)
    response = scene.client.call("DescribeTransactions", 0, transactional_ids=["", "nobody"])
    yield "describe", codes_in(response)

    def abort(epoch, partition=0):
        topics = [{"name": name, "partition_indexes": [partition]}]
        marker = {"producer_id": writer.id, "producer_epoch": epoch, "topics": topics}
        return codes_in(scene.client.call("WriteTxnMarkers", 1, markers=[marker]))

    yield "abort", abort(0), abort(1, 2), scene.fetch()[:3], abort(1), scene.fetch()[:3]


SCRIPTS = [initializing, ending, writing, reading, committing_offsets, timing_out, administering]


@pytest.mark.parametrize("protocol", [1, 2])
@pytest.mark.parametrize("script", SCRIPTS)
def test_weir_answers_as_apache_kafka_does(shared_weir, apache_kafka, script, protocol):
    answers = []
    for server in (shared_weir, apache_kafka):
        with Client(server) as client:
            answers.append(list(script(Scene(client, f"{script.__name__}-{protocol}", protocol))))
    differences = [pair for pair in zip(*answers, strict=True) if pair[0] != pair[1]]
    assert not differences, "\n".join(f" Weir {a}\nKafka {b}" for a, b in differences)
