//! Names the likeliest cause of drift, from the signs that are cheap to see.

use jiff::Timestamp;

use crate::{
    api::DatabaseKind,
    operator::model::{Log, View},
    protocol::state::Revision,
    verify::tally::Tally,
};

const ANOTHER_CLIENT: &str = "another client is writing to the index";

pub struct Cause {
    /// A clause that can follow "the likeliest cause is that".
    pub text: String,
    /// The signs point at this index alone, so other revisions are not in doubt.
    pub is_in_the_index: bool,
}

/// Returns what may have caused these differences, with the likeliest cause first.
pub fn likeliest(view: View, revision: &Revision, tally: &Tally) -> Cause {
    if tally.versions_ahead {
        return Cause {
            text: ANOTHER_CLIENT.into(),
            is_in_the_index: true,
        };
    }

    let mut causes = Vec::from_iter(in_the_transform(revision, tally));
    causes.extend(in_the_source(view, revision));
    let is_in_the_index = causes.is_empty() && tally.just_written > 0;
    if tally.just_written > 0 {
        causes.push(ANOTHER_CLIENT.into());
        if tally.own.extra.count > 0 {
            causes.push("a delayed request has undone a delete".into());
        }
    }
    if causes.is_empty() {
        causes.push(
            "rows have changed without an event that reached the indexers, or another client has \
             changed the index"
                .into(),
        );
    }
    Cause {
        text: causes.join("; or "),
        is_in_the_index,
    }
}

fn in_the_transform(revision: &Revision, tally: &Tally) -> Option<String> {
    let version = &revision.transform.as_ref()?.version;
    let mut subject = format!("the transform's answers under version {version}");
    if !tally.own.fields.is_empty() {
        subject += &format!(" (in {})", tally.own.name_first_fields());
    }
    Some(format!(
        "{subject} have changed after a deploy, or vary between calls, or depend on a table that \
         the spec does not list"
    ))
}

fn in_the_source(view: View, revision: &Revision) -> Vec<String> {
    let mut causes = Vec::new();
    let Some(source) = view.observed.source.last() else {
        return causes;
    };
    let Some(fit) = source.fits.get(&revision.id) else {
        return causes;
    };
    causes.extend_from_slice(&fit.hidden_reads);

    // The index was right when its proof began. The database's clock may differ a little from ours.
    let proved_at = revision
        .proof
        .as_ref()
        .map_or(Timestamp::UNIX_EPOCH, |proof| proof.report.started_at);
    if matches!(source.log, Log::Binlog(_)) && view.memory.stream.xa_committed_at >= Some(proved_at)
    {
        causes.push("XA transactions have committed, whose rows the binlog shows too early".into());
    }

    let mut written = Vec::new();
    for (table, written_at) in &fit.written_at {
        if written_at.as_second() >= proved_at.as_second() {
            written.push(table.to_string());
        }
    }
    if !written.is_empty() {
        causes.push(format!(
            "a write to {} gave no row event, as with sql_log_bin=0, or with a session's own \
             binlog_format or binlog_row_value_options",
            written.join(" or ")
        ));
    }

    let access = view.spec().source.access();
    if view.spec().source.kind() == DatabaseKind::MySql && access.replica_uri.is_some() {
        causes.push(
            "the replica, from which documents are built, has other rows than the primary".into(),
        );
    }
    causes
}
