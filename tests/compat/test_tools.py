"""Apache Kafka's command-line tools: the classes that its kafka-*.sh scripts run."""

import json

import pytest
from confluent_kafka import Producer
from helpers import create_stream, java_command, run, wait_until

from tests.compat.kills import read_topic
from tests.compat.programs import Program
from tools.peers import kafka_classpath

CLASSES = {
    "cluster": "ClusterTool",
    "configs": "ConfigCommand",
    "console-consumer": "consumer.ConsoleConsumer",
    "console-producer": "ConsoleProducer",
    "console-share-consumer": "consumer.ConsoleShareConsumer",
    "consumer-groups": "consumer.group.ConsumerGroupCommand",
    "delete-records": "DeleteRecordsCommand",
    "features": "FeatureCommand",
    "get-offsets": "GetOffsetShell",
    "groups": "GroupsCommand",
    "log-dirs": "LogDirsCommand",
    "share-groups": "consumer.group.ShareGroupCommand",
    "topics": "TopicCommand",
    "transactions": "TransactionsCommand",
}
NUMBERS = [str(number) for number in range(10)]


def tool_arguments(broker, line):
    name, *words = line.split()
    address = ["--bootstrap-server", broker.kafka]
    # kafka-cluster alone takes the address after its subcommand.
    words = words + address if name == "cluster" else address + words
    return [f"org.apache.kafka.tools.{CLASSES[name]}", *words]


def tool(broker, line, **options):
    """Runs `kafka-LINE`, and returns what it printed."""
    return run(*java_command(*tool_arguments(broker, line)), **options).stdout.decode()


def table(output, *columns):
    """The named columns of each row of a table that a tool printed."""
    heading, *rows = [line.split() for line in output.splitlines() if line.strip()]
    return sorted(tuple(row[heading.index(column)] for column in columns) for row in rows)


def fill(broker, topic):
    create_stream(broker, topic)
    producer = Producer({"bootstrap.servers": broker.kafka, "enable.idempotence": True})
    for number in NUMBERS:
        producer.produce(topic, number)
    assert producer.flush(60) == 0


def test_topics_creates_grows_and_describes(broker):
    tool(broker, "topics --create --topic grown --partitions 2 --config cleanup.policy=compact")
    tool(broker, "topics --alter --topic grown --partitions 3")
    summary, *partitions = tool(broker, "topics --describe --topic grown").splitlines()
    assert "PartitionCount: 3" in summary
    assert "cleanup.policy=compact" in summary
    assert [line.split()[3:10] for line in partitions] == [
        [number, "Leader:", "1", "Replicas:", "1", "Isr:", "1"] for number in "012"
    ]


def test_topics_lists_deletes_and_reports_errors(broker):
    create_stream(broker, "doomed")
    assert "doomed" in tool(broker, "topics --list").split()
    assert "already exists" in tool(broker, "topics --create --topic doomed", check=False)
    tool(broker, "topics --delete --topic doomed")
    assert "doomed" not in tool(broker, "topics --list").split()


def test_configs_sets_and_describes(broker):
    create_stream(broker, "tuned")
    tool(broker, "configs --topic tuned --alter --add-config retention.ms=86400000")
    _, *settings = tool(broker, "configs --topic tuned --describe").splitlines()
    assert [line.split()[0] for line in settings] == ["retention.ms=86400000"]


def test_configs_resets_refuses_and_describes_the_broker(broker):
    tool(broker, "topics --create --topic reset --config retention.ms=86400000")
    tool(broker, "configs --topic reset --alter --delete-config retention.ms")
    assert "retention.ms" not in tool(broker, "configs --topic reset --describe")
    invalid = tool_arguments(broker, "configs --topic reset --alter --add-config retention.ms=soon")
    assert b"InvalidConfigurationException" in run(*java_command(*invalid), check=False).stderr
    assert "num.partitions=1" in tool(broker, "configs --broker 1 --describe --all")


def test_consumer_groups_resets_offsets_and_shows_lag(broker):
    fill(broker, "lagging")
    group = "consumer-groups --group late"
    tool(broker, f"{group} --reset-offsets --topic lagging --to-offset 4 --execute")
    columns = ("TOPIC", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG")
    assert table(tool(broker, f"{group} --describe"), *columns) == [("lagging", "4", "10", "6")]


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_consumer_groups_describes_and_deletes_a_console_consumers_group(
    broker, tmp_path, protocol
):
    create_stream(broker, protocol)
    tool(broker, f"console-producer --topic {protocol}", input="\n".join(NUMBERS).encode())
    consume = f"console-consumer --topic {protocol} --group {protocol} --from-beginning"
    consume += f" --command-property group.protocol={protocol}"
    assert tool(broker, f"{consume} --max-messages 4").split() == NUMBERS[:4]

    group = f"consumer-groups --group {protocol}"
    with Program(tmp_path, kafka_classpath(), *tool_arguments(broker, consume)) as consumer:
        wait_until(lambda: consumer.log.split()[-6:] == NUMBERS[4:], 120)
        members = tool(broker, f"{group} --describe --members")
        assert table(members, "CLIENT-ID", "#PARTITIONS") == [("console-consumer", "1")]
        listed = tool(broker, "consumer-groups --list --state --type")
        assert (protocol, protocol.title(), "Stable") in table(listed, "GROUP", "TYPE", "STATE")
        assert "GroupNotEmptyException" in tool(broker, f"{group} --delete", check=False)
        consumer.process.terminate()
        consumer.process.wait(120)
    assert "Successful" in tool(broker, f"{group} --delete-offsets --topic {protocol}")
    assert "was successful" in tool(broker, f"{group} --delete")
    assert protocol not in tool(broker, "consumer-groups --list").split()


def consume_shared(broker, name, count, flags=""):
    line = f"console-share-consumer --topic {name} --group {name} --max-messages {count} {flags}"
    return tool(broker, line).split()


def fill_queue(broker, name):
    fill(broker, name)
    tool(broker, f"configs --group {name} --alter --add-config share.auto.offset.reset=earliest")


def test_console_share_consumer_gets_released_records_again(broker):
    fill_queue(broker, "released")
    assert consume_shared(broker, "released", 10, "--release") == NUMBERS
    counted = consume_shared(broker, "released", 10, "--formatter-property print.delivery=true")
    assert counted == [word for number in NUMBERS for word in ("Delivery:2", number)]


def test_share_groups_describes_resets_and_deletes(broker):
    fill_queue(broker, "jobs")
    assert consume_shared(broker, "jobs", 10) == NUMBERS
    group = "share-groups --group jobs"
    assert table(tool(broker, f"{group} --describe"), "TOPIC", "LAG") == [("jobs", "0")]
    assert "jobs" in tool(broker, "share-groups --list").split()
    assert ("jobs", "Share") in table(tool(broker, "groups --list --share"), "GROUP", "TYPE")
    tool(broker, f"{group} --reset-offsets --topic jobs --to-earliest --execute")
    assert consume_shared(broker, "jobs", 10) == NUMBERS
    assert "was successful" in tool(broker, f"{group} --delete")


def test_transactions_lists_describes_and_terminates(broker):
    fill(broker, "ledger")
    settings = {"transactional.id": "clerk", "transaction.timeout.ms": 600_000, "log_level": 0}
    producer = Producer({"bootstrap.servers": broker.kafka, **settings})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce("ledger", "undecided")
    assert producer.flush(60) == 0

    columns = ("TransactionalId", "TransactionState")
    assert table(tool(broker, "transactions list"), *columns) == [("clerk", "Ongoing")]
    described = tool(broker, "transactions describe --transactional-id clerk")
    assert table(described, "TopicPartitions") == [("ledger-0",)]
    producers = tool(broker, "transactions describe-producers --topic ledger --partition 0")
    assert table(producers, "CurrentTransactionStartOffset") == [("10",), ("None",)]
    assert table(tool(broker, "transactions find-hanging --broker-id 1"), "Topic") == []
    tool(broker, "transactions forceTerminateTransaction --transactionalId clerk")
    assert table(tool(broker, "transactions list"), *columns) != [("clerk", "Ongoing")]
    assert read_topic(broker, "ledger", 1) == NUMBERS


def test_delete_records_get_offsets_and_log_dirs(broker, tmp_path):
    fill(broker, "trimmed")
    request = {"version": 1, "partitions": [{"topic": "trimmed", "partition": 0, "offset": 7}]}
    (tmp_path / "request.json").write_text(json.dumps(request))
    deleted = tool(broker, f"delete-records --offset-json-file {tmp_path / 'request.json'}")
    assert "low_watermark: 7" in deleted
    assert tool(broker, "get-offsets --topic trimmed --time earliest").split() == ["trimmed:0:7"]
    assert read_topic(broker, "trimmed", 1) == NUMBERS[7:]

    report = json.loads(tool(broker, "log-dirs --describe --topic-list trimmed").splitlines()[-1])
    [partition] = report["brokers"][0]["logDirs"][0]["partitions"]
    assert partition["partition"] == "trimmed-0"
    assert partition["size"] > 0


def test_cluster_and_features_describe_the_broker(broker):
    endpoints = table(tool(broker, "cluster list-endpoints"), "HOST", "PORT")
    assert endpoints == [tuple(broker.kafka.split(":"))]
    features = [line.split() for line in tool(broker, "features describe").splitlines()]
    levels = {words[1]: words[words.index("FinalizedVersionLevel:") + 1] for words in features}
    assert (levels["group.version"], levels["transaction.version"]) == ("1", "2")
    assert int(levels["share.version"]) >= 1
