"""What several system tests share."""

import subprocess
import time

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


def java(main, *arguments, **options):
    """Runs a class or a `.java` file with Apache Kafka's jars and returns its standard output."""
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    command = ["java", *quick_start, quiet, "-cp", kafka_classpath(), main, *arguments]
    return run(*command, **options).stdout
