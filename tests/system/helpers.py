"""What several system tests share."""

import contextlib
import os
import pty
import select
import subprocess
import time

from confluent_kafka.admin import AdminClient, NewTopic

from tools.peers import kafka_classpath
from tools.server import WEIR, plain_environment


def wait_until(condition, timeout=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value


def run(*command, input=b"", check=True, timeout=120, **options):
    """Runs a program and captures its output as bytes. A failure shows its standard error."""
    done = subprocess.run(
        list(map(str, command)), input=input, capture_output=True, timeout=timeout, **options
    )
    assert not check or done.returncode == 0, done.stderr.decode(errors="replace")[-4000:]
    return done


def run_weir(server, *arguments, **options):
    """Runs a client command of `weir` against the server."""
    return run(WEIR, *arguments, env={**plain_environment(), "WEIR_SERVER": server.http}, **options)


def kcat(server, *arguments, **options):
    """Runs kcat against the server and returns its standard output."""
    return run("kcat", "-b", server.kafka, *arguments, **options).stdout


def java_command(main, *arguments):
    """The command that runs a class or a `.java` file with Apache Kafka's jars."""
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *quick_start, quiet, "-cp", kafka_classpath(), main, *arguments]


def java(main, *arguments, **options):
    """Runs `java_command` and returns its standard output."""
    return run(*java_command(main, *arguments), **options).stdout


def admin_client(server):
    """Keep it referenced until its futures are done."""
    return AdminClient({"bootstrap.servers": server.kafka, "log_level": 0})


def create_stream(server, name, partitions=1):
    admin = admin_client(server)
    admin.create_topics([NewTopic(name, partitions)])[name].result(30)


def delete_stream(server, name):
    admin = admin_client(server)
    admin.delete_topics([name])[name].result(30)


def list_streams(server):
    """Each stream's count of partitions, by name."""
    topics = admin_client(server).list_topics(timeout=30).topics
    return {name: len(topic.partitions) for name, topic in topics.items()}


@contextlib.contextmanager
def spawn_weir(server, *arguments, **options):
    """Runs a client command in the background, with unbuffered pipes unless told otherwise."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {**plain_environment(), "WEIR_SERVER": server.http, **options.pop("env", {})}
    command = [WEIR, *map(str, arguments)]
    with subprocess.Popen(command, bufsize=0, env=environment, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(source, expected, timeout=30):
    """Reads a pipe or a terminal until `expected` has come, and returns all that came."""
    seen = b""
    while expected not in seen:
        assert select.select([source], [], [], timeout)[0], f"no {expected} after {seen}"
        more = os.read(source.fileno(), 65536)
        assert more, f"no {expected} in {seen}"
        seen += more
    return seen


@contextlib.contextmanager
def on_terminal(server, *arguments, **options):
    """Runs a client command on a terminal of its own. Yields the process and the user's side."""
    user, program = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), program)
    with (
        open(user, "r+b", buffering=0) as terminal,
        open(program, "rb"),
        spawn_weir(server, *arguments, **streams, **options) as process,
    ):
        yield process, terminal
