"""A bare Kafka client, for requests that real clients will not send. Messages are dictionaries."""

import gzip
import socket
import struct
from pathlib import Path

from tools.kafka_codecs import parse_table, version_range

TABLE = Path(__file__).parents[2] / "src" / "kafka_wire" / "messages.txt"
MESSAGES = {message.name: message for message in parse_table(TABLE.read_text())}
NUMBERS = {"bool": ">?", "int8": ">b", "int16": ">h", "int32": ">i", "int64": ">q"}
NO_ID = bytes(16)

OFFSET_OUT_OF_RANGE = 1
CORRUPT_MESSAGE = 2
UNKNOWN_TOPIC_OR_PARTITION = 3
NOT_LEADER_OR_FOLLOWER = 6
MESSAGE_TOO_LARGE = 10
UNKNOWN_MEMBER_ID = 25
UNSUPPORTED_VERSION = 35
POLICY_VIOLATION = 44
OUT_OF_ORDER_SEQUENCE_NUMBER = 45
INVALID_PRODUCER_EPOCH = 47
FETCH_SESSION_ID_NOT_FOUND = 70
INVALID_FETCH_SESSION_EPOCH = 71
FENCED_LEADER_EPOCH = 74
INVALID_RECORD = 87
UNKNOWN_TOPIC_ID = 100


def varint(number):
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + varint(rest) if rest else bytes([number])


def signed(number):
    return varint(number << 1 ^ number >> 63)


def within(version, versions):
    first, last = version_range(versions)
    return first <= version <= last


class Codec:
    """Encodes and decodes one version of a message. Tagged fields are left out."""

    def __init__(self, message, version, data=b""):
        self.version = version
        self.flexible = within(version, message.facts["flexible"])
        self.data = data
        self.position = 0

    def fields(self, node):
        return [
            field
            for field in node.fields
            if within(self.version, field.facts["versions"]) and "tag" not in field.facts
        ]

    def length(self, size, kind):
        if self.flexible:
            return varint(size + 1)
        return struct.pack(">h" if kind == "string" else ">i", size)

    def is_nullable_struct(self, node, kind):
        is_struct = node.fields and kind == node.type and not kind.startswith("[]")
        return bool(is_struct and "nullable" in node.facts)

    def encode(self, node, kind, value):
        if self.is_nullable_struct(node, kind):
            return b"\xff" if value is None else b"\1" + self.encode(node, "present", value)
        if value is None:
            return self.length(-1, kind)
        if kind in NUMBERS:
            return struct.pack(NUMBERS[kind], value)
        if kind == "uuid":
            return value
        if kind.startswith("[]"):
            elements = (self.encode(node, kind[2:], element) for element in value)
            return self.length(len(value), kind) + b"".join(elements)
        if not node.fields:
            data = value.encode() if kind == "string" else value
            return self.length(len(data), kind) + data
        assert set(value) <= {field.member for field in node.fields}
        parts = (
            self.encode(field, field.type, value.get(field.member, default(field)))
            for field in self.fields(node)
        )
        return b"".join(parts) + b"\0" * self.flexible

    def take(self, size):
        self.position += size
        assert self.position <= len(self.data)
        return self.data[self.position - size : self.position]

    def varint(self):
        [byte] = self.take(1)
        return byte if byte < 0x80 else byte & 0x7F | self.varint() << 7

    def skip_tags(self):
        for _ in range(self.varint() if self.flexible else 0):
            self.varint()
            self.take(self.varint())

    def decode(self, node, kind):
        if kind in NUMBERS:
            return struct.unpack(NUMBERS[kind], self.take(struct.calcsize(NUMBERS[kind])))[0]
        if kind == "uuid":
            return self.take(16)
        if self.is_nullable_struct(node, kind) and self.take(1) == b"\xff":
            return None
        if node.fields and not kind.startswith("[]"):
            value = {field.member: self.decode(field, field.type) for field in self.fields(node)}
            self.skip_tags()
            return value
        fixed = "int16" if kind == "string" else "int32"
        size = self.varint() - 1 if self.flexible else self.decode(node, fixed)
        if size < 0:
            return None
        if kind.startswith("[]"):
            return [self.decode(node, kind[2:]) for _ in range(size)]
        return self.take(size).decode() if kind == "string" else self.take(size)


def default(field):
    text = field.facts.get("default", "")
    if text == "null":
        return None
    if field.type in NUMBERS:
        return text == "true" if field.type == "bool" else int(text or "0", 0)
    return {"string": text, "uuid": NO_ID, "bytes": b"", "records": b""}.get(field.type, [])


def framed(data):
    return struct.pack(">i", len(data)) + data


def request(api, version, correlation_id=0, **fields):
    message = MESSAGES[api + "Request"]
    codec = Codec(message, version)
    header = struct.pack(">hhih", int(message.facts["key"]), version, correlation_id, 4) + b"test"
    return framed(header + b"\0" * codec.flexible + codec.encode(message, "message", fields))


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def sized(data):
    return signed(-1) if data is None else signed(len(data)) + data


def batch(
    *values, timestamps=None, producer=(-1, -1, -1), attributes=0, count=None, keys=(), headers=()
):
    """A record batch. `producer` is an id, an epoch and a sequence; attributes 1 is gzip.

    `keys` and `headers` are for the first records; a record's headers are a list of pairs.
    """
    timestamps = timestamps or [1_700_000_000_000] * len(values)
    records = b""
    for index, (value, timestamp) in enumerate(zip(values, timestamps, strict=True)):
        record = b"\0" + signed(timestamp - timestamps[0]) + signed(index)
        record += sized(keys[index] if index < len(keys) else None) + sized(value)
        pairs = headers[index] if index < len(headers) else []
        record += signed(len(pairs)) + b"".join(sized(name) + sized(text) for name, text in pairs)
        records += signed(len(record)) + record
    count = len(values) if count is None else count
    checked = struct.pack(
        ">hiqqqhii", attributes, count - 1, timestamps[0], max(timestamps), *producer, count
    )
    checked += gzip.compress(records) if attributes == 1 else records
    return struct.pack(">q", 0) + framed(struct.pack(">ibI", -1, 2, crc32c(checked)) + checked)


def batches_in(records):
    """The whole batches of a fetch, which Kafka may end with part of another."""
    while records and 12 + (size := int.from_bytes(records[8:12])) <= len(records):
        yield records[: 12 + size]
        records = records[12 + size :]


def base_offsets(partition):
    return [int.from_bytes(found[:8]) for found in batches_in(partition["records"])]


def produce_fields(topic, records, partition=0, acks=-1):
    data = {"name": topic, "partition_data": [{"index": partition, "records": records}]}
    return {"acks": acks, "timeout_ms": 30_000, "topic_data": [data]}


def fetch_fields(topic, offsets, partition_max_bytes=1 << 20, leader_epoch=-1, **fields):
    """`topic` is a name or an id, and `offsets` gives each partition's."""
    partitions = [
        {
            "partition": partition,
            "current_leader_epoch": leader_epoch,
            "fetch_offset": offset,
            "partition_max_bytes": partition_max_bytes,
        }
        for partition, offset in offsets.items()
    ]
    named = {"topic_id" if isinstance(topic, bytes) else "topic": topic, "partitions": partitions}
    return {"topics": [named] if partitions else [], **fields}


def partitions_of(fetched):
    return {
        partition["partition_index"]: partition
        for topic in fetched["responses"]
        for partition in topic["partitions"]
    }


class Client:
    def __init__(self, server):
        host, port = server.kafka.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sent = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, api, version, **fields):
        """Returns a function that reads the response, which must be the next to arrive."""
        correlation_id = self._sent = self._sent + 1
        self.socket.sendall(request(api, version, correlation_id, **fields))
        return lambda: self.receive(api, version, correlation_id)

    def receive(self, api, version, correlation_id):
        message = MESSAGES[api + "Response"]
        codec = Codec(message, version, self._read(int.from_bytes(self._read(4))))
        assert int.from_bytes(codec.take(4)) == correlation_id
        if api != "ApiVersions":
            codec.skip_tags()
        response = codec.decode(message, "message")
        assert codec.position == len(codec.data)
        return response

    def _read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (more := self.socket.recv(min(size - len(data), 1 << 20))):
                raise ConnectionError("the server closed the connection")
            data += more
        return bytes(data)

    def call(self, api, version, **fields):
        return self.send(api, version, **fields)()

    def is_closed(self):
        """Waits for the server to close the connection, or to send something."""
        try:
            return self.socket.recv(1) == b""
        except ConnectionResetError:
            return True

    def create(self, topic, partitions=1):
        """Returns the topic's id."""
        new = {"name": topic, "num_partitions": partitions, "replication_factor": 1}
        [created] = self.call("CreateTopics", 7, topics=[new])["topics"]
        assert created["error_code"] == 0, created
        return created["topic_id"]

    def produce(self, topic, records, partition=0):
        """Returns the partition's answer."""
        response = self.call("Produce", 9, **produce_fields(topic, records, partition))
        return response["responses"][0]["partition_responses"][0]

    def fetch(self, topic, offsets, **fields):
        version = 17 if isinstance(topic, bytes) else 12
        return self.call("Fetch", version, **fetch_fields(topic, offsets, **fields))

    def list_offset(self, topic, timestamp, partition=0):
        partitions = [{"partition_index": partition, "timestamp": timestamp}]
        topics = [{"name": topic, "partitions": partitions}]
        response = self.call("ListOffsets", 11, replica_id=-1, timeout_ms=30_000, topics=topics)
        return response["topics"][0]["partitions"][0]
