"""Fetches and runs the outside programs and data that tests and benchmarks compare Weir with.

Everything comes from its own registry and is kept under $WEIR_TOOLS, which tools/env sets.
"""

import base64
import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

KAFKA_VERSION = "4.4.0"
JAVA_LOGGER = "org.slf4j:slf4j-simple:1.7.36"
KAFKA_ARTIFACTS = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    f"org.apache.kafka:kafka-tools:{KAFKA_VERSION}",
    JAVA_LOGGER,
)
FLINK_VERSION = "2.2.1"
FLINK_ARTIFACTS = (
    f"org.apache.flink:flink-clients:{FLINK_VERSION}",
    f"org.apache.flink:flink-connector-base:{FLINK_VERSION}",
    "org.apache.flink:flink-connector-kafka:5.0.0-2.2",
    JAVA_LOGGER,
)
SPARK_VERSION = "4.1.1"
SPARK_ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0"
GO_PACKAGE = "go-nocgo=1.26"

# The toolchain's Java has its own certificates, which lack any that this machine's owner added.
SYSTEM_TRUST_STORE = Path("/etc/ssl/certs/java/cacerts")

# What Kafka's own kafka-server-start.sh and kafka-run-class.sh pass to Java.
KAFKA_JAVA_OPTIONS = (
    "-Xms1G",
    "-Xmx1G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache's folder `name`, which `fill` fills the first time."""
    root = Path(os.environ["WEIR_TOOLS"]) / "peers"
    root.mkdir(parents=True, exist_ok=True)
    folder = root / name
    with open(root / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = root / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def maven_classpath(name: str, artifacts: Sequence[str]) -> str:
    """A class path of the `group:artifact:version` jars and their dependencies."""

    def fill(folder: Path) -> None:
        dependencies = "".join(
            "<dependency><groupId>{}</groupId><artifactId>{}</artifactId>"
            "<version>{}</version></dependency>".format(*artifact.split(":"))
            for artifact in artifacts
        )
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>weir</groupId>"
            "<artifactId>peers</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        if SYSTEM_TRUST_STORE.exists():
            command.append(f"-Djavax.net.ssl.trustStore={SYSTEM_TRUST_STORE}")
        subprocess.run(command, cwd=folder, check=True)

    return str(cached(name, fill) / "jars" / "*")


def kafka_classpath() -> str:
    """A class path with Apache Kafka's broker, clients and tools."""
    return maven_classpath(f"kafka-{KAFKA_VERSION}", KAFKA_ARTIFACTS)


def streams_classpath() -> str:
    """A class path with Kafka Streams."""
    artifacts = [f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}", JAVA_LOGGER]
    return maven_classpath(f"kafka-streams-{KAFKA_VERSION}", artifacts)


def flink_classpath() -> str:
    """A class path that runs a Flink job, with its Kafka connector, in one process."""
    return maven_classpath(f"flink-{FLINK_VERSION}", FLINK_ARTIFACTS)


def flink_sql_classpath() -> str:
    """A class path that runs Flink SQL over JSON in Kafka, in one process."""
    tables = ("table-api-java-bridge", "table-planner-loader", "table-runtime")
    modules = (*tables, "json", "statebackend-rocksdb")
    artifacts = [f"org.apache.flink:flink-{name}:{FLINK_VERSION}" for name in modules]
    return maven_classpath(f"flink-sql-rocksdb-{FLINK_VERSION}", [*FLINK_ARTIFACTS, *artifacts])


def spark_packages() -> Path:
    """A folder for PYTHONPATH with PySpark, and Iceberg's runtime among its jars."""

    def fill(folder: Path) -> None:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*install, "--target", folder, f"pyspark=={SPARK_VERSION}"], check=True)
        jars = Path(maven_classpath(f"iceberg-spark-{SPARK_VERSION}", [SPARK_ICEBERG])).parent
        for jar in jars.iterdir():
            shutil.copy(jar, folder / "pyspark" / "jars")

    return cached(f"pyspark-{SPARK_VERSION}", fill)


def go_tests(module: str, version: str, package: str) -> Path:
    """A folder with a Go package's tests as the program `tests`, and its files in `source`."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            installer = shutil.which("micromamba") or "conda"
            create = [installer, "create", "--yes", "--quiet", "--prefix", f"{scratch}/go"]
            subprocess.run([*create, "--channel", "conda-forge", GO_PACKAGE], check=True)
            settings = {"GOPATH": f"{scratch}/path", "GOCACHE": f"{scratch}/cache"}

            def go(*arguments: str) -> str:
                command = [f"{scratch}/go/bin/go", *arguments]
                environment = {**os.environ, **settings, "CGO_ENABLED": "0"}
                return subprocess.check_output(command, cwd=folder, env=environment, text=True)

            path = f"{module}/{package}"
            go("mod", "init", "peers")
            go("get", "-t", f"{path}@{version}")
            go("test", "-c", "-vet=off", "-o", "tests", path)
            shutil.copytree(go("list", "-f", "{{.Dir}}", path).strip(), folder / "source")

    return cached(f"go-{Path(module).name}-{version}", fill)


def npm_package(name: str, version: str) -> Path:
    """The folder that holds the package's own files. None of its scripts is run."""

    def fill(folder: Path) -> None:
        command = ["npm", "pack", "--silent", "--ignore-scripts", f"{name}@{version}"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        [archive] = folder.glob("*.tgz")
        with tarfile.open(archive) as contents:
            contents.extractall(folder, filter="data")
        archive.unlink()

    return cached(f"npm-{name.replace('/', '-')}-{version}", fill) / "package"


def node_modules(*packages: str) -> Path:
    """A folder for NODE_PATH with each `name@version` and what it needs. No script is run."""

    def fill(folder: Path) -> None:
        options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, *packages], check=True)

    return cached("node-" + "-".join(packages).replace("/", "-"), fill) / "node_modules"


def go_program(source: Path, module: str) -> Path:
    """Builds a Go program of one file that imports `module@version`."""

    def fill(folder: Path) -> None:
        shutil.copy(source, folder)
        shared = Path(os.environ["WEIR_TOOLS"]) / "go"
        settings = {"GOPATH": f"{shared}/path", "GOCACHE": f"{shared}/cache", "CGO_ENABLED": "0"}
        # Optimising would take longer than the program runs.
        build = ["build", "-mod=mod", "-gcflags=all=-N -l", "-o", "program"]
        for arguments in (["mod", "init", "peers"], ["get", module], build):
            subprocess.run(["go", *arguments], cwd=folder, env=os.environ | settings, check=True)

    digest = hashlib.sha256(source.read_bytes() + module.encode()).hexdigest()[:12]
    return cached(f"go-{source.stem}-{digest}", fill) / "program"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class ApacheKafka:
    """One Apache Kafka broker and controller on loopback, at `.kafka`, for a `with` block.

    `settings` are broker properties. Its files go in a temporary folder under `parent`.
    """

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        parent: Path | None = None,
        java_options: Sequence[str] = KAFKA_JAVA_OPTIONS,
    ):
        self._classpath = kafka_classpath()
        self._java_options = java_options
        self._folder = Path(tempfile.mkdtemp(prefix="kafka-", dir=parent))
        self._properties = self._folder / "server.properties"
        self._log = self._folder / "server.log"
        self.data_dir = self._folder / "data"
        self.kafka = f"127.0.0.1:{free_port()}"
        controller = f"127.0.0.1:{free_port()}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.kafka},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.kafka}",
            "log.dirs": self.data_dir,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            **(settings or {}),
        }
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))

    def __enter__(self) -> Self:
        cluster_id = base64.urlsafe_b64encode(b"A" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        subprocess.run(
            ["java", "-cp", self._classpath, "kafka.tools.StorageTool", "format"]
            + ["--cluster-id", cluster_id, "--config", str(self._properties)],
            check=True,
            capture_output=True,
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._folder)

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def start(self) -> None:
        """Starts the broker on the data that it has, and returns once it serves requests."""
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                ["java", *self._java_options, "-cp", self._classpath]
                + ["kafka.Kafka", str(self._properties)],
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 300
        while "Kafka Server started" not in self.log:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Apache Kafka did not start:\n{self.log[-4000:]}")
            time.sleep(0.02)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class PostgreSql:
    """A PostgreSQL server on loopback, at `.dsn`, for a `with` block.

    Its files go in a temporary folder under `parent`.
    """

    # PostgreSQL refuses to run as root. In a user namespace it is somebody else, with our files.
    AS_NOBODY = ("unshare", "--map-user=65534", "--map-group=65534")

    def __init__(self, settings: Mapping[str, object] | None = None, parent: Path | None = None):
        self._folder = Path(tempfile.mkdtemp(prefix="postgresql-", dir=parent))
        port = free_port()
        self.dsn = f"postgresql://weir@127.0.0.1:{port}/postgres"
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            **(settings or {}),
        }

    def __enter__(self) -> Self:
        self._run("initdb", "-U", "weir", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        with (self._folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in self._settings.items())
        self._run("pg_ctl", "start", "--log", str(self._folder / "server.log"))
        return self

    def __exit__(self, *_: object) -> None:
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def _run(self, *command: str) -> None:
        wrapper = self.AS_NOBODY if os.geteuid() == 0 else ()
        data = ("--pgdata", str(self._folder / "data"))
        subprocess.run([*wrapper, *command, *data], check=True, stdout=subprocess.DEVNULL)
