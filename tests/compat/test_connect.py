"""A distributed Kafka Connect worker, with an exactly-once source and a sink."""

import http.client
import json

from helpers import wait_until

from tests.compat.kills import PATIENCE_SECONDS, Reader, kill_at_random, read_topic
from tests.compat.programs import Program, compiled
from tools.peers import free_port, kafka_classpath


class Worker(Program):
    def __init__(self, broker, folder):
        self._port = free_port()
        # Listing the connectors spares the worker a scan of every jar.
        services = folder / "plugins" / "META-INF" / "services"
        services.mkdir(parents=True)
        for kind in ("Source", "Sink"):
            interface = f"org.apache.kafka.connect.{kind.lower()}.{kind}Connector"
            (services / interface).write_text(f"NumberConnectors${kind}")
        settings = {
            "bootstrap.servers": broker.kafka,
            "listeners": f"http://127.0.0.1:{self._port}",
            "plugin.discovery": "service_load",
            "group.id": "connect",
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "exactly.once.source.support": "enabled",
            "consumer.isolation.level": "read_committed",
            "offset.flush.interval.ms": 500,
            # A killed worker is soon replaced.
            "scheduled.rebalance.max.delay.ms": 0,
            "consumer.session.timeout.ms": 10_000,
        }
        for store in ("config", "offset", "status"):
            settings[f"{store}.storage.topic"] = f"connect-{store}"
            settings[f"{store}.storage.replication.factor"] = 1
        properties = folder / "worker.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        classpath = f"{folder / 'plugins'}:{compiled('NumberConnectors', kafka_classpath())}"
        main = "org.apache.kafka.connect.cli.ConnectDistributed"
        super().__init__(folder, classpath, main, properties)

    def ask(self, method, path, body=None):
        """Returns the answer of the REST API, once the worker is up and not rebalancing."""

        def attempt():
            assert self.process.poll() is None, "the worker ended by itself"
            connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)
            try:
                headers = {"Content-Type": "application/json"}
                connection.request(method, path, body and json.dumps(body), headers)
                response = connection.getresponse()
                assert response.status != 400, response.read()
                return response.status < 300 and [json.loads(response.read() or "null")]
            except ConnectionError:
                return None
            finally:
                connection.close()

        return wait_until(attempt, PATIENCE_SECONDS)[0]


def test_a_source_counts_exactly_once_into_a_sink_through_kills(broker, tmp_path, kills, seed):
    file = tmp_path / "numbers"
    file.touch()
    source = {
        "connector.class": "NumberConnectors$Source",
        "exactly.once.support": "required",
        "transaction.boundary": "interval",
        "topic.creation.default.partitions": 1,
        "topic.creation.default.replication.factor": 1,
    }
    sink = {"connector.class": "NumberConnectors$Sink", "topics": "numbers", "file": str(file)}
    with Worker(broker, tmp_path / "worker") as worker:
        worker.ask("PUT", "/connectors/source/config", source)
        wait_until(lambda: worker.ask("GET", "/connectors/source/offsets")["offsets"], 120)
        worker.ask("PUT", "/connectors/sink/config", sink)
        with Reader(broker, "numbers", 1) as reader:
            kill_at_random(broker, [worker], reader, kills // 2, seed)
            goal = len(reader.records) + 500
            reader.follow("recovery", lambda: len(reader.records) >= goal, [broker, worker])
        assert reader.records == [str(number) for number in range(len(reader.records))]

        # A sink delivers at least once.
        wait_until(lambda: set(file.read_text().split()) >= set(reader.records), PATIENCE_SECONDS)
        for name in ("source", "sink"):
            [task] = worker.ask("GET", f"/connectors/{name}/status")["tasks"]
            assert task["state"] == "RUNNING"
            worker.ask("DELETE", f"/connectors/{name}")
        assert worker.ask("GET", "/connectors") == []
    written = read_topic(broker, "numbers", 1, "read_uncommitted")
    aborted = len(written) - len(set(written))
    print(f"seed {seed}, {kills // 2} kills: {len(reader.records)} numbers, {aborted} aborted")
