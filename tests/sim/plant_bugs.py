#!/usr/bin/env python3
"""Plants one bug at a time in a copy of the source, and checks that the histories of CI find each."""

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
    name: str
    file: str
    right: str
    wrong: str


BUGS = [
    Bug("acts before it saves", "store.rs", "|| state.epoch != saved.epoch ", ""),
    Bug("ignores suspend", "act/executor.rs", "commands.clear();", ""),
    Bug("serves a partial index", "decide/alias.rs", "is_whole && indices.has", "indices.has"),
    Bug("passes differences", "decide/gate.rs", "report.tally.own.total() > 0", "false"),
    Bug("misses a changed fingerprint", "decide/gaps.rs", "fingerprint::has_changed(&earlier, value)", "false"),
    Bug("believes an older state", "decide/recovery.rs", "    view.is_state_behind(view.observed.ledger.fresh()) || ", ""),
    Bug("follows another database", "decide/source.rs", "life::detach(pass, *at);", "let _ = at;"),
    Bug("believes a scrubbed copy", "decide/lineage.rs", "if divergence.is_wide()", "if false"),
    Bug("moves to another database unasked", "decide/gate.rs", "if divergence.is_wide()", "if false"),
    Bug("keeps an unread slot", "decide/guard.rs", "watch.is_hopeless(slot, orders.wal_budget, now)", "false"),
    Bug("forgets a former connector", "decide/formers.rs", "!earlier.is_same_place(connect) && ", "false && "),
    Bug("leaves the slot", "decide/deletion.rs", "SourceAction::DropSlot, ", ""),
    Bug("never restarts a connector", "decide/connector.rs", "return restart(pass)", "return"),
]


def first_failure(bug: Bug) -> str | None:
    path = COPY / "src/operator" / bug.file
    original = path.read_text()
    if original.count(bug.right) != 1:
        sys.exit(f"{bug.file} no longer has exactly one {bug.right!r}. Update this script.")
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


def main() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(CHECKOUT, COPY, ignore=shutil.ignore_patterns("target", ".*"), copy_function=shutil.copy)
    missed = 0
    for bug in BUGS:
        failure = first_failure(bug)
        print(f"{bug.name}: {failure or 'NOT FOUND'}", flush=True)
        missed += failure is None
    sys.exit(f"{missed} of {len(BUGS)} bugs were not found." if missed else 0)


if __name__ == "__main__":
    main()
