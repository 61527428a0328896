"""Plants one bug at a time in a copy of the source, and checks that the histories of CI find each."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from . import data_path, operator
from .bug import Bug

CHECKOUT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target")).resolve()
COPY = TARGET / "planted"

# Each simulation's test crate, with the bugs that it must find.
SIMULATIONS = {"sim": operator.BUGS, "data_path": data_path.BUGS}
CRATE_OF_BUG = {bug: crate for crate, bugs in SIMULATIONS.items() for bug in bugs}


def check_patterns() -> None:
    """Exits unless each bug's text is in its file exactly once."""
    stale = []
    for bug in CRATE_OF_BUG:
        path = CHECKOUT / "src" / bug.file
        count = path.read_text().count(bug.right) if path.exists() else 0
        if count != 1:
            stale.append(f"{bug.name}: {bug.file} has {bug.right!r} {count} times.")
    if stale:
        sys.exit("\n".join([*stale, "Update the lists in tests/planted_bugs/."]))


def first_failure(bug: Bug) -> str | None:
    """Runs the histories with the bug planted, and returns the first that fails, random or scripted."""
    path = COPY / "src" / bug.file
    original = path.read_text()
    path.write_text(original.replace(bug.right, bug.wrong))
    command = ["cargo", "test", "--locked", "--target-dir", str(TARGET), "--test", CRATE_OF_BUG[bug]]
    ran = subprocess.run(command, cwd=COPY, capture_output=True, text=True, check=False)
    path.write_text(original)

    # Cargo has built the program too, and the stack must not pick it up.
    (TARGET / "debug/indexpipe").unlink(missing_ok=True)
    if "test result:" not in ran.stdout:
        sys.exit(ran.stderr)
    output = ran.stdout + ran.stderr
    random_failure = re.search(r"^seed \d+: .{,90}", output, re.MULTILINE)
    scripted_failure = re.search(r"^test scenarios::.* FAILED$", output, re.MULTILINE)
    failure = random_failure or scripted_failure
    return failure.group() if failure else None


def plant(bugs: list[Bug]) -> None:
    """Plants each bug in turn, and exits with an error unless all are found."""
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(CHECKOUT, COPY, ignore=shutil.ignore_patterns("target", ".*"), copy_function=shutil.copy)
    missed = 0
    for bug in bugs:
        failure = first_failure(bug)
        print(f"{bug.name}: {failure or 'NOT FOUND'}", flush=True)
        if failure is None:
            missed += 1
    if missed:
        sys.exit(f"{missed} of {len(bugs)} bugs were not found.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only check that each bug can be planted; build nothing")
    parser.add_argument("names", nargs="*", metavar="NAME", help="plant only the bugs with these names")
    arguments = parser.parse_args()

    known = {bug.name: bug for bug in CRATE_OF_BUG}
    for name in arguments.names:
        if name not in known:
            parser.error(f"no bug is named {name!r}. Choose among: {', '.join(known)}")

    check_patterns()
    if not arguments.check:
        plant([known[name] for name in arguments.names or known])


if __name__ == "__main__":
    main()
