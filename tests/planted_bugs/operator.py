"""Bugs in the operator, which the histories of `tests/sim` must find."""

from .bug import Bug

BUGS = [
    Bug(
        "acts before it saves",
        "operator/store.rs",
        "|| state.epoch != saved.epoch",
        "",
    ),
    Bug(
        "ignores suspend",
        "operator/act/executor.rs",
        "commands.retain(|command| command.area == Area::OwnerRecords);",
        "",
    ),
    Bug(
        "serves a partial index",
        "operator/decide/aliases/readers.rs",
        "is_whole && indices.has",
        "indices.has",
    ),
    Bug(
        "passes differences",
        "operator/decide/aliases/gate.rs",
        "report.tally.own.total() > 0",
        "false",
    ),
    Bug(
        "misses a changed fingerprint",
        "operator/decide/gaps.rs",
        "fingerprint::has_changed(&earlier, value)",
        "false",
    ),
    Bug(
        "believes an older state",
        "operator/decide/recovery.rs",
        "is_behind || ",
        "",
    ),
    Bug(
        "follows another database",
        "operator/decide/source/uri.rs",
        "life::detach(pass, estranged.position);",
        "",
    ),
    Bug(
        "believes a scrubbed copy",
        "operator/decide/source/lineage.rs",
        "if divergence.is_wide()",
        "if false",
    ),
    Bug(
        "moves to another database unasked",
        "operator/decide/aliases/gate.rs",
        "if divergence.is_wide()",
        "if false",
    ),
    Bug(
        "keeps an unread slot",
        "operator/decide/source/guard.rs",
        "watch.is_hopeless(slot, orders.wal_budget, now)",
        "false",
    ),
    Bug(
        "forgets a former connector",
        "operator/decide/source/formers.rs",
        "!earlier.is_same_place(connect) && ",
        "false && ",
    ),
    Bug(
        "leaves the slot",
        "operator/decide/log/mod.rs",
        "SlotAction::Drop.into(), ",
        "",
    ),
    Bug(
        "never restarts a connector",
        "operator/decide/capture/restarts.rs",
        "Other => restart(pass)",
        "Other => {}",
    ),
    # Only histories on MySQL can find the bugs from here on.
    Bug(
        "opens tickets without a gap",
        "operator/decide/log/binlog.rs",
        "if has_had_tickets && ",
        "if false && ",
    ),
    Bug(
        "believes an old backup",
        "operator/decide/log/binlog.rs",
        "Duration::from_secs(900)",
        "Duration::from_secs(9000)",
    ),
    Bug(
        "leaves a connector hanging",
        "operator/decide/log/binlog.rs",
        "view.has_connector_rested(TIME_TO_CONNECT)",
        "false",
    ),
    Bug(
        "makes no spot check",
        "operator/decide/decision.rs",
        "spot_checks::decide(pass);",
        "",
    ),
    Bug(
        "never compares a small index whole",
        "operator/decide/proof/spot_check_size.rs",
        "is_small && is_whole_due(",
        "false && is_whole_due(",
    ),
    Bug(
        "misses a shard with another history",
        "operator/decide/revisions/shards.rs",
        "earlier.history != shard.history",
        "false",
    ),
    Bug(
        "misses a foreign commit",
        "operator/decide/capture/commits.rs",
        "if commits.iter().all(",
        "if true || commits.iter().all(",
    ),
    Bug(
        "misses a reset of the binlog",
        "operator/decide/log/binlog.rs",
        " || earlier.resets != log.position.resets",
        "",
    ),
    Bug(
        "deletes what another cluster uses",
        "operator/decide/deletion/other_cluster.rs",
        "Standing::Anothers(_) => Some(PartRemoval::Anothers),",
        "Standing::Anothers(_) => None,",
    ),
]
