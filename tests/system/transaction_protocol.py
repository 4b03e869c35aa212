"""A transactional producer made of bare requests, which can send them late, twice or wrongly."""

import collections
import time

from helpers import kcat
from kafka_protocol import batch, produce_fields

INVALID_REQUEST = 42
INVALID_PRODUCER_EPOCH = 47
INVALID_TXN_STATE = 48
INVALID_PRODUCER_ID_MAPPING = 49
PRODUCER_FENCED = 90

TRANSACTIONAL = 0x10
# Loading, not available, not the coordinator, too few replicas, and concurrent transactions.
BUSY = {14, 15, 16, 19, 51}


def now_ms():
    return int(time.time() * 1000)


def codes_in(value):
    """Every error code in a response, outermost first."""
    if isinstance(value, list):
        return [code for element in value for code in codes_in(element)]
    if not isinstance(value, dict):
        return []
    own = [value[name] for name in ("error_code", "partition_error_code") if name in value]
    return own + codes_in(list(value.values()))


class Transactor:
    """`protocol` is 1 or 2. A `patient` one repeats a request while the server is busy."""

    def __init__(self, client, name, protocol=2, timeout_ms=60_000, *, patient=False):
        self.client = client
        self.name = name
        self.protocol = protocol
        self.timeout_ms = timeout_ms
        self.id = self.epoch = -1
        self._patient = patient
        self._sequences = collections.Counter()

    def call(self, api, version, **fields):
        deadline = time.monotonic() + 60
        while True:
            response = self.client.call(api, version, **fields)
            if not (self._patient and BUSY.intersection(codes_in(response))):
                return response
            assert time.monotonic() < deadline, response
            time.sleep(0.01)

    def identity(self, prefix="", **changes):
        fields = {"transactional_id": self.name, "producer_id": self.id}
        fields |= {"producer_epoch": self.epoch, **changes}
        return {prefix + name: value for name, value in fields.items()}

    def _adopt(self, response):
        if response["error_code"] == 0 and "producer_id" in response:
            self.id, self.epoch = response["producer_id"], response["producer_epoch"]
        return response["error_code"]

    def initialize(self, version=5, **changes):
        """As a new instance, unless `changes` name a producer."""
        fields = {"transactional_id": self.name, "transaction_timeout_ms": self.timeout_ms}
        return self._adopt(self.call("InitProducerId", version, **fields | changes))

    def started(self):
        assert self.initialize() == 0
        return self

    def add(self, topic, *partitions, version=3, **changes):
        fields = self.identity("v3_and_below_", **changes)
        topics = [{"name": topic, "partitions": list(partitions)}]
        response = self.call("AddPartitionsToTxn", version, **fields, v3_and_below_topics=topics)
        [answers] = response["results_by_topic_v3_and_below"]
        in_order = sorted(answers["results_by_partition"], key=lambda a: a["partition_index"])
        return codes_in(in_order)

    def add_group(self, group, version=4, **changes):
        fields = self.identity(**changes)
        return self.call("AddOffsetsToTxn", version, **fields, group_id=group)["error_code"]

    def produce_fields(self, topic, value, partition=0, **changes):
        """Uses up a sequence number."""
        fields = self.identity(**changes)
        producer = (fields["producer_id"], fields["producer_epoch"])
        sequence = self._sequences[producer, topic, partition]
        self._sequences[producer, topic, partition] += 1
        records = batch(
            value.encode(),
            timestamps=[now_ms()],
            producer=(*producer, sequence),
            attributes=TRANSACTIONAL,
        )
        return produce_fields(topic, records, partition) | {
            "transactional_id": fields["transactional_id"]
        }

    def send(self, fields, version=None):
        [code] = codes_in(self.call("Produce", version or {1: 9, 2: 12}[self.protocol], **fields))
        return code

    def produce(self, topic, value, partition=0, version=None, **changes):
        sequences = self._sequences.copy()
        if code := self.send(self.produce_fields(topic, value, partition, **changes), version):
            self._sequences = sequences
        return code

    def write(self, topic, *values, partition=0):
        """As a real client does."""
        if self.protocol == 1:
            assert self.add(topic, partition) == [0]
        for value in values:
            assert self.produce(topic, value, partition) == 0

    def commit_offset(self, group, topic, offset, version=None, member=(), **changes):
        offsets = [{"partition_index": 0, "committed_offset": offset, "committed_metadata": ""}]
        fields = self.identity(**changes) | dict(member)
        fields |= {"group_id": group, "topics": [{"name": topic, "partitions": offsets}]}
        version = {1: 3, 2: 5}[self.protocol] if version is None else version
        [code] = codes_in(self.call("TxnOffsetCommit", version, **fields))
        return code

    def end(self, commits, version=None, **changes):
        version = {1: 3, 2: 5}[self.protocol] if version is None else version
        fields = self.identity(**changes)
        return self._adopt(self.call("EndTxn", version, **fields, committed=commits))

    def describe(self):
        response = self.call("DescribeTransactions", 0, transactional_ids=[self.name])
        return response["transaction_states"][0]

    def state(self):
        return self.describe()["transaction_state"]


def stable_offset(client, topic, partition=0, timestamp=-1):
    topics = [
        {"name": topic, "partitions": [{"partition_index": partition, "timestamp": timestamp}]}
    ]
    response = client.call("ListOffsets", 9, replica_id=-1, isolation_level=1, topics=topics)
    return response["topics"][0]["partitions"][0]["offset"]


def fetch_offset(client, group, topic, *, require_stable=True):
    """The error code and the offset of partition 0."""
    topics = [{"name": topic, "partition_indexes": [0]}]
    response = client.call(
        "OffsetFetch", 7, group_id=group, topics=topics, require_stable=require_stable
    )
    [answer] = response["topics"][0]["partitions"]
    return answer["error_code"], answer["committed_offset"]


def read_committed(server, topic, *settings):
    """What a real consumer gets, sorted."""
    settings = ("isolation.level=read_committed", "fetch.wait.max.ms=5", *settings)
    flags = [word for setting in settings for word in ("-X", setting)]
    return sorted(kcat(server, "-C", "-t", topic, "-e", *flags).decode().split())
