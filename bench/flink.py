"""Flink SQL in one process, reading JSON from Kafka."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tools.peers import ApacheKafka, flink_sql_classpath


class Flink:
    def __init__(self, settings: Mapping[str, str]):
        source = Path(__file__).with_name("FlinkSql.java")
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
        command = ["java", "-Xmx3g", quiet, "-cp", flink_sql_classpath(), str(source)]
        command += [f"{name}={value}" for name, value in settings.items()]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def run(self, statement: str) -> Sequence[str]:
        """Gives the seconds that it took, and then its rows."""
        assert self.process.stdin is not None and self.process.stdout is not None
        print(statement.replace("\n", " "), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"Flink failed on: {statement}")
        return line.rstrip("\n").split("\t")

    def read_topic(self, kafka: ApacheKafka, topic: str, columns: str) -> None:
        """Makes a table that ends where the topic does when a query starts."""
        self.run(
            f"CREATE TABLE {topic} ({columns}) WITH ("
            f"'connector' = 'kafka', 'topic' = '{topic}', 'format' = 'json', "
            f"'properties.bootstrap.servers' = '{kafka.kafka}', "
            "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset')"
        )
