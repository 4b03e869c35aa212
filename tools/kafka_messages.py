"""Reduces Apache Kafka's message definitions to the table that the codecs are generated from.

    python tools/kafka_messages.py kafka-clients-4.4.0.jar > src/kafka_wire/messages.txt

To add an API, name it in APIS and run this again.
"""

import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

APIS = [
    "Produce",
    "Fetch",
    "ListOffsets",
    "Metadata",
    "OffsetCommit",
    "OffsetFetch",
    "FindCoordinator",
    "JoinGroup",
    "Heartbeat",
    "LeaveGroup",
    "SyncGroup",
    "DescribeGroups",
    "ListGroups",
    "ApiVersions",
    "CreateTopics",
    "DeleteTopics",
    "InitProducerId",
    "OffsetForLeaderEpoch",
    "DescribeConfigs",
    "DeleteGroups",
    "OffsetDelete",
    "DescribeCluster",
    "AddPartitionsToTxn",
    "AddOffsetsToTxn",
    "EndTxn",
    "WriteTxnMarkers",
    "TxnOffsetCommit",
    "DescribeProducers",
    "DescribeTransactions",
    "ListTransactions",
    "ConsumerGroupHeartbeat",
    "ConsumerGroupDescribe",
    "ShareGroupHeartbeat",
    "ShareGroupDescribe",
    "ShareFetch",
    "ShareAcknowledge",
    "DescribeShareGroupOffsets",
    "AlterShareGroupOffsets",
    "DeleteShareGroupOffsets",
    "DeleteRecords",
    "AlterConfigs",
    "IncrementalAlterConfigs",
    "ListConfigResources",
    "CreatePartitions",
    "DescribeLogDirs",
    "DescribeTopicPartitions",
    "ListPartitionReassignments",
    "ElectLeaders",
]
MESSAGE_FACTS = {"apiKey": "key", "validVersions": "versions", "flexibleVersions": "flexible"}
FIELD_FACTS = {
    "versions": "versions",
    "nullableVersions": "nullable",
    "default": "default",
    "tag": "tag",
}


def facts(definition: dict[str, Any], names: dict[str, str]) -> str:
    values = {short: definition[name] for name, short in names.items() if name in definition}
    return " ".join(f"{name}={str(value).lower()}" for name, value in values.items())


def field_lines(parent: dict[str, Any], shared: dict[str, Any], depth: int) -> Iterator[str]:
    """A struct that several fields share is spelled out under each."""
    for field in shared.get(parent["type"].removeprefix("[]"), parent).get("fields", []):
        if field.get("taggedVersions", field["versions"]) != field["versions"]:
            raise ValueError(f"{field['name']} is tagged in only some versions")
        if "flexibleVersions" in field:
            raise ValueError(f"{field['name']} has an encoding of its own")
        yield f"{'  ' * depth}{field['name']} {field['type']} {facts(field, FIELD_FACTS)}"
        yield from field_lines(field, shared, depth + 1)


def table_lines(jar: Path) -> Iterator[str]:
    yield f"# Made by tools/kafka_messages.py from {jar.name}."
    with zipfile.ZipFile(jar) as archive:
        for name in (api + kind for api in APIS for kind in ("Request", "Response")):
            text = archive.read(f"common/message/{name}.json").decode()
            message = json.loads(re.sub(r"(?m)^\s*//.*$", "", text))
            yield f"{name} message {facts(message, MESSAGE_FACTS)}"
            shared = {struct["name"]: struct for struct in message.get("commonStructs", [])}
            yield from field_lines(message, shared, 1)


if __name__ == "__main__":
    print("\n".join(table_lines(Path(sys.argv[1]))))
