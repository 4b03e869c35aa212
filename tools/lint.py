"""Runs every formatter and linter; with --fix, rewrites what the formatters can."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peers import node_modules

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"


def tracked(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [name for name in names if (ROOT / name).exists()]


def run(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def eslint(*options: str) -> bool:
    modules = node_modules("eslint@10.17.0", "@eslint/js@10.0.1")
    program = [f"NODE_PATH={modules}", f"{modules}/.bin/eslint"]
    return run("env", *program, "--config", "tools/eslint.config.cjs", *options, *tracked("*.cjs"))


def fingerprint(compile_command: str) -> str:
    """Covers all that can change a verdict. The toolchain's headers count through its path."""
    words = shlex.split(compile_command)
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.check_output([*words, "-MM"], cwd=BUILD, text=True)
    digest = hashlib.sha256(compile_command.replace(str(ROOT), "").encode())
    for name in [str(ROOT / ".clang-tidy"), *rule.replace("\\\n", " ").split()[1:]]:
        digest.update((BUILD / name).read_bytes())
    return digest.hexdigest()


def tidy(files: list[str], jobs: int) -> bool:
    """clang-tidy takes seconds a file, so a clean verdict is remembered by content."""
    if not run("ninja", "--quiet", "-C", str(BUILD), "build.ninja"):
        return False
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in database}
    verdicts = Path(os.environ["WEIR_TOOLS"]) / "tidy"
    verdicts.mkdir(exist_ok=True)

    def check(name: str) -> bool:
        clean = verdicts / fingerprint(commands[str(ROOT / name)])
        if not clean.exists():
            command = ["clang-tidy", "--quiet", "-p", str(BUILD), "--extra-arg=-Wno-error", name]
            result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            clean.touch()
        return True

    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(check, files)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the sources")
    parser.add_argument("--tidy", nargs="+", metavar="FILE", help="run only clang-tidy, on these")
    arguments = parser.parse_args()
    if arguments.tidy:
        return 0 if tidy(arguments.tidy, jobs=1) else 1

    formatted = tracked("*.cpp", "*.hpp", "*.java")
    if arguments.fix:
        results = [
            run("clang-format", "-i", *formatted),
            run("ruff", "check", "--fix"),
            run("ruff", "format"),
            run("gofmt", "-w", *tracked("*.go")),
            eslint("--fix"),
        ]
    else:
        results = [
            run("clang-format", "--dry-run", "--Werror", *formatted),
            run("ruff", "format", "--check"),
            run("ruff", "check"),
            run("mypy", "--explicit-package-bases", *tracked("*.py", ":!tests")),
            run("gofmt", "-d", *tracked("*.go")),
            eslint(),
            tidy(tracked("*.cpp"), jobs=os.cpu_count() or 1),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
