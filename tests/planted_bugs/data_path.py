"""Bugs in the indexer's data path, which the histories of `tests/data_path` must find."""

from .bug import Bug

BUGS = [
    Bug(
        "commits before it writes",
        "indexer/loops.rs",
        "let handled = handler.handle(batch).await;",
        "consumer.commit(); let handled = handler.handle(batch).await;",
    ),
    Bug(
        "takes its ticket after the read",
        "sync/build/builder.rs",
        "Documents::new(context.plan(), ticket, ids.to_vec(), batch)",
        "Documents::new(context.plan(), context.source.ticket(&[]).await?, ids.to_vec(), batch)",
    ),
    Bug(
        "reads before a transaction is visible",
        "sync/changes/handler.rs",
        "source.ticket(&batch.transactions)",
        "source.ticket(&[])",
    ),
    Bug(
        "forgets a failed write",
        "sync/write/writer.rs",
        "for key in results.unfinished {",
        "for key in results.unfinished.into_iter().skip(1) {",
    ),
    Bug(
        "leaves a copy at a former route",
        "sync/write/batch.rs",
        "if self.documents.route(key) != Some(route) {",
        "if false {",
    ),
    Bug(
        "keeps a rejected document",
        "sync/write/batch.rs",
        "self.target.on_reject == OnReject::Remove",
        "false",
    ),
    Bug(
        "does not queue for a vector",
        "sync/write/vector_lists.rs",
        "was_written && lacking.contains(key)",
        "false && lacking.contains(key)",
    ),
    Bug(
        "counts a change on its way",
        "sync/compare/confirm.rs",
        "!has_been_written(suspect.stamp, last_write)",
        "true",
    ),
    Bug(
        "counts a suspect after one marker",
        "sync/compare/confirm.rs",
        "if suspect.has_outlasted_a_marker {",
        "if true {",
    ),
    Bug(
        "misses an extra document",
        "sync/compare/extras.rs",
        "self.read_again(index, &perhaps_extra,",
        "self.read_again(index, &perhaps_extra[..0],",
    ),
    Bug(
        "lets a slow read hide a difference",
        "sync/compare/second_read.rs",
        "if rejection.timed_out_at.is_some() {",
        "if false {",
    ),
    Bug(
        "counts another indexer's lag",
        "sync/compare/settle.rs",
        "evidence == Evidence::Certain || later.weak_waits >= MAX_ROUNDS",
        "true",
    ),
    Bug(
        "replaces the suspects of a repeated step",
        "sync/work/handler.rs",
        ".is_some_and(|outcome| self.counts(&outcome))",
        ".is_some_and(|_| false)",
    ),
]
