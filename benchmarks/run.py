"""Runs the benchmarks, and prints each figure beside its target.

    uv run benchmarks/run.py [NAME [ARGUMENT...]]

A benchmark is any file here that runs as a program. Exits 1 on a miss or a failure, and otherwise
77 if one could not run.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

from targets import CANNOT_RUN

HERE = Path(__file__).resolve()
IS_A_PROGRAM = '\nif __name__ == "__main__":'
IS_LONG = "\nHOUR_LONG = True"
OUTCOMES = {0: "met", CANNOT_RUN: "could not run"}


def benchmarks():
    """Each one's source, by name. None is imported, as that would load its peers."""
    files = sorted(set(HERE.parent.glob("*.py")) - {HERE})
    sources = {file.stem: file.read_text(encoding="utf-8") for file in files}
    return {name: source for name, source in sources.items() if IS_A_PROGRAM in source}


def title(source):
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]


def run(name, source, arguments):
    print(f"\n{name}: {title(source)}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    env = {"OPENBLAS_NUM_THREADS": "1"} | os.environ  # as the `hazegrid` command sets it
    return subprocess.run(command, cwd=HERE.parents[1], env=env).returncode


def main(name=None, *arguments):
    known = benchmarks()
    if name and name not in known:
        asked = name in ("-h", "--help")
        print(__doc__ if asked else f"There is no benchmark named {name}. Choose one of:")
        print(*(f"  {each:16}{title(source)}" for each, source in known.items()), sep="\n")
        return 0 if asked else 2
    long = [] if name else [each for each, source in known.items() if IS_LONG in source]
    chosen = [name] if name else [each for each in known if each not in long]
    if long:
        print(f"Left out, as each takes about an hour: {', '.join(long)}. Name one to run it.")
    statuses = {each: run(each, known[each], arguments) for each in chosen}
    print()
    for each, status in statuses.items():
        print(f"{each:16}{OUTCOMES.get(status, 'MISSED a target, or failed')}")
    return 1 if set(statuses.values()) - set(OUTCOMES) else max(statuses.values())


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
