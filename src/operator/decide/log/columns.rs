//! Rule 8 for the connector's idea of a MySQL table: its columns must be the catalog's, in the same
//! order.
//!
//! The binlog has a row's values without their names. Debezium names them from its own record of
//! the table, which it keeps by parsing each migration. If it misreads a statement, or a statement
//! is kept out of the binlog, it takes one column for another from then on, and no sweep corrects
//! that.
//!
//! The event of each migration says what Debezium has made of it, and indexers note that in the
//! ledger. A migration that Debezium has understood therefore costs nothing.

use crate::{
    api::digest,
    document::plan::TableName,
    operator::{
        decide::{gaps, pass::Pass},
        model::{ColumnDoubt, IndexerReports, PlanFit, SourceObservation},
    },
    protocol::{fingerprint::Subject, state::Revision},
};

/// Returns true if the connector is known to be wrong about a table. A gap has then been opened,
/// and the caller must have the connector read the schema anew.
pub fn find_misread_table(pass: &mut Pass, source: &SourceObservation) -> bool {
    let Some(ledger) = pass.observed.ledger.fresh() else {
        return false;
    };
    let mut earlier_doubts = std::mem::take(&mut pass.memory.column_doubts);

    for position in pass.positions_where(Revision::is_following) {
        let revision = &mut pass.state.revisions[position];
        let id = revision.id.clone();
        let (Some(fit), Some(reports)) = (source.fits.get(&id), ledger.revisions.get(&id)) else {
            continue;
        };
        let disagreements = disagreements(revision, fit, reports);
        let Some(&(table, _)) = disagreements.first() else {
            continue;
        };

        // The catalog is ahead of the connector until the migration's event has been handled.
        let disagreement = digest(&(&disagreements, Vec::from_iter(&fit.columns)), 12);
        let doubt = match earlier_doubts.remove(&id) {
            Some(doubt) if doubt.disagreement == disagreement => doubt,
            _ => ColumnDoubt {
                disagreement,
                since: pass.now,
            },
        };
        if pass
            .view()
            .has_caught_up(&pass.state.revisions[position], doubt.since)
        {
            gaps::open(pass, &Subject::ConnectorColumns(table.to_string()).change());
            return true;
        }
        pass.memory.column_doubts.insert(id, doubt);
    }
    false
}

/// Notes that the connector is about to take its idea of every table from the catalog.
pub fn forget(pass: &mut Pass) {
    pass.memory.column_doubts.clear();
    for revision in &mut pass.state.revisions {
        for table in &revision.plan.tables {
            let subject = Subject::ConnectorColumns(table.name.to_string());
            revision.fingerprints.remove(&subject.key());
        }
    }
}

/// Takes in the indexers' new notes. Returns each table whose columns the connector takes to be
/// others than the catalog's, with the digest of those.
fn disagreements<'a>(
    revision: &mut Revision,
    fit: &'a PlanFit,
    reports: &IndexerReports,
) -> Vec<(&'a TableName, String)> {
    let mut disagreements = Vec::new();
    for (table, in_catalog) in &fit.columns {
        let key = Subject::ConnectorColumns(table.to_string()).key();
        if let Some(note) = reports.columns.get(table) {
            let subject = Subject::ColumnsNote(table.to_string());
            if gaps::store_sign(revision, &subject, note.noticed_at.to_string()) {
                revision
                    .fingerprints
                    .insert(key.clone(), note.columns.clone());
            }
        }

        // Until a note says otherwise, the connector has what it read from the catalog.
        let in_connector = revision
            .fingerprints
            .entry(key)
            .or_insert(in_catalog.clone());
        if in_connector != in_catalog {
            disagreements.push((table, in_connector.clone()));
        }
    }
    disagreements
}
