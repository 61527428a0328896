#!/usr/bin/env python3
"""Plants one bug at a time in a copy of the source, and checks that the histories of CI find each."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target")).resolve()
COPY = TARGET / "planted"


class Bug(NamedTuple):
    """The text `right`, which `file` under src/operator has exactly once, becomes `wrong`."""

    name: str
    file: str
    right: str
    wrong: str


BUGS = [
    Bug("acts before it saves", "store.rs", "|| state.epoch != saved.epoch", ""),
    Bug("ignores suspend", "act/executor.rs", "commands.clear();", ""),
    Bug("serves a partial index", "decide/aliases/readers.rs", "is_whole && indices.has", "indices.has"),
    Bug("passes differences", "decide/aliases/gate.rs", "report.tally.own.total() > 0", "false"),
    Bug("misses a changed fingerprint", "decide/gaps.rs", "fingerprint::has_changed(&earlier, value)", "false"),
    Bug("believes an older state", "decide/recovery.rs", "is_behind || ", ""),
    Bug("follows another database", "decide/source/uri.rs", "life::detach(pass, estranged.position);", ""),
    Bug("believes a scrubbed copy", "decide/source/lineage.rs", "if divergence.is_wide()", "if false"),
    Bug("moves to another database unasked", "decide/aliases/gate.rs", "if divergence.is_wide()", "if false"),
    Bug("keeps an unread slot", "decide/source/guard.rs", "watch.is_hopeless(slot, orders.wal_budget, now)", "false"),
    Bug("forgets a former connector", "decide/source/formers.rs", "!earlier.is_same_place(connect) && ", "false && "),
    Bug("leaves the slot", "decide/log/mod.rs", "SlotAction::Drop.into(), ", ""),
    Bug("never restarts a connector", "decide/capture/restarts.rs", "Other => restart(pass)", "Other => {}"),
    # Only histories on MySQL can find these.
    Bug("opens tickets without a gap", "decide/log/binlog.rs", "if has_had_tickets && ", "if false && "),
    Bug("believes an old backup", "decide/log/binlog.rs", "Duration::from_secs(900)", "Duration::from_secs(9000)"),
    Bug("leaves a connector hanging", "decide/log/binlog.rs", "view.has_connector_rested(TIME_TO_CONNECT)", "false"),
]


def check_patterns() -> None:
    """Exits unless each bug's text is in its file exactly once."""
    stale = []
    for bug in BUGS:
        path = CHECKOUT / "src/operator" / bug.file
        count = path.read_text().count(bug.right) if path.exists() else 0
        if count != 1:
            stale.append(f"{bug.name}: {bug.file} has {bug.right!r} {count} times.")
    if stale:
        sys.exit("\n".join([*stale, "Update this script."]))


def first_failure(bug: Bug) -> str | None:
    """Runs the histories with the bug planted, and returns the first that fails."""
    path = COPY / "src/operator" / bug.file
    original = path.read_text()
    path.write_text(original.replace(bug.right, bug.wrong))
    command = ["cargo", "test", "--locked", "--target-dir", str(TARGET), "--test", "sim"]
    ran = subprocess.run(command, cwd=COPY, capture_output=True, text=True, check=False)
    path.write_text(original)

    # Cargo has built the program too, and the stack must not pick it up.
    (TARGET / "debug/indexpipe").unlink(missing_ok=True)
    if "test result:" not in ran.stdout:
        sys.exit(ran.stderr)
    failure = re.search(r"^seed \d+: .{,90}", ran.stdout + ran.stderr, re.MULTILINE)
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

    known = {bug.name: bug for bug in BUGS}
    for name in arguments.names:
        if name not in known:
            parser.error(f"no bug is named {name!r}. Choose among: {', '.join(known)}")

    check_patterns()
    if not arguments.check:
        plant([known[name] for name in arguments.names or known])


if __name__ == "__main__":
    main()
