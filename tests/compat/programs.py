"""Compiles and runs the Java programs of this folder."""

import hashlib
import subprocess
from pathlib import Path

from tools.peers import cached

JAVA_OPTIONS = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def compiled(name, classpath):
    """`classpath` and the classes of NAME.java, compiled once so that restarts are quick."""
    source = Path(__file__).with_name(f"{name}.java")
    digest = hashlib.sha256(source.read_bytes() + classpath.encode()).hexdigest()[:12]

    def fill(folder):
        subprocess.run(["javac", "-proc:none", "-cp", classpath, "-d", folder, source], check=True)

    return f"{cached(f'classes-{name}-{digest}', fill)}:{classpath}"


class Program:
    """A Java program that runs for a `with` block, and keeps its files and its log in `folder`."""

    def __init__(self, folder, classpath, main, *arguments):
        folder.mkdir(exist_ok=True)
        self._log = folder / "log"
        self._command = [
            *("java", *JAVA_OPTIONS, f"-Djava.io.tmpdir={folder}"),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", classpath, main, *map(str, arguments)),
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(f"The end of {self._log}:\n{self.log[-6000:]}")

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait()
