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
# A developer may have set the other build to compile file by file, which is far slower to lint.
BUILD = ROOT / "build" / "sanitize"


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


def inputs_of(compile_command: str) -> list[Path]:
    """The project's files that a unit reads."""
    words = shlex.split(compile_command)
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.check_output([*words, "-MM"], cwd=BUILD, text=True)
    return [(BUILD / name).resolve() for name in rule.replace("\\\n", " ").split()[1:]]


def fingerprint(compile_command: str, inputs: list[Path]) -> str:
    """Covers all that can change a verdict. The toolchain's headers count through its path."""
    digest = hashlib.sha256(compile_command.replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", *inputs]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def tidy(folders: list[str]) -> bool:
    """Checks the units of these folders, or all. A clean verdict is remembered by content."""
    if not run("ninja", "--quiet", "-C", str(BUILD), "build.ninja"):
        return False
    units = json.loads((BUILD / "compile_commands.json").read_text())
    verdicts = Path(os.environ["WEIR_TOOLS"]) / "tidy"
    verdicts.mkdir(exist_ok=True)
    unchecked = {ROOT / name for name in tracked(*(f"{top}/*.cpp" for top in folders))}

    def check(unit: dict[str, str]) -> bool:
        inputs = inputs_of(unit["command"])
        unchecked.difference_update(inputs)
        clean = verdicts / fingerprint(unit["command"], inputs)
        if not clean.exists():
            options = ["--quiet", f"--config-file={ROOT}/.clang-tidy", "--extra-arg=-Wno-error"]
            command = ["clang-tidy", *options, "-p", str(BUILD), unit["file"]]
            result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            clean.touch()
        return True

    tops = [BUILD / folder for folder in folders]
    wanted = [unit for unit in units if any(map((BUILD / unit["output"]).is_relative_to, tops))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        is_clean = all(list(pool.map(check, wanted)))
    for path in sorted(unchecked):
        print(f"{path} is in no target, so clang-tidy cannot check it")
    return is_clean and not unchecked


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the sources")
    parser.add_argument("--tidy", nargs="+", metavar="FOLDER", help="run only clang-tidy, on these")
    arguments = parser.parse_args()
    if arguments.tidy:
        return 0 if tidy(arguments.tidy) else 1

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
            tidy(["src", "tests"]),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
