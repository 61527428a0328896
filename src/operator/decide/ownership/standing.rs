//! Judges who has the pipeline's names in Kafka and in the search engine.

use std::time::Duration;

use crate::{
    fault::Fault,
    operator::model::{Ownership, View},
    protocol::{lineage::Site, owner::OwnerRecord},
};

/// Kafka still lists a dead consumer for 45 s. One that is listed for longer than this is alive.
pub const INDEXERS_LINGER_FOR: Duration = Duration::from_secs(60);

/// A service that keeps an owner record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Kafka,
    Search,
}

impl Service {
    pub const ALL: [Self; 2] = [Self::Kafka, Self::Search];

    /// Returns what the service has just shown of its owner.
    pub fn ownership(self, view: View<'_>) -> Option<&Ownership> {
        match self {
            Self::Kafka => view.observed.kafka_owner.fresh(),
            Self::Search => Some(&view.observed.ledger.fresh()?.owner),
        }
    }

    fn fault(self, view: View<'_>) -> Option<&Fault> {
        match self {
            Self::Kafka => view.observed.kafka_owner.fault(),
            Self::Search => view.observed.ledger.fault(),
        }
    }
}

pub enum Standing<'a> {
    /// Nothing shows that another pipeline uses the names.
    Free,
    Anothers(&'a Ownership),
    /// Another pipeline may use the names, and this fault keeps the service from saying.
    Unknown(&'a Fault),
}

pub fn standing(view: View<'_>, service: Service) -> Standing<'_> {
    if let Some(ownership) = service.ownership(view)
        && is_anothers(view, ownership)
    {
        return Standing::Anothers(ownership);
    }
    match service.fault(view) {
        Some(fault) if has_cause_for_doubt(view) => Standing::Unknown(fault),
        _ => Standing::Free,
    }
}

/// Says whether Kafka or the search engine is another pipeline's, or may be.
pub fn is_in_question(view: View) -> bool {
    Service::ALL
        .into_iter()
        .any(|service| !matches!(standing(view, service), Standing::Free))
}

/// Returns the other pipeline's newest record.
pub fn others_record(view: View<'_>) -> Option<&OwnerRecord> {
    Service::ALL
        .into_iter()
        .filter_map(|service| service.ownership(view)?.record.as_ref())
        .filter(|record| view.is_anothers(record))
        .max_by_key(|record| record.renewed_at)
}

/// Says whether the other pipeline is known to follow the database that our URI leads to.
pub fn follows_our_database(view: View) -> bool {
    let source = view.observed.source.fresh();
    let sites = others_site(view).zip(source);
    sites.is_some_and(|(others, source)| others.is(&source.site()))
}

/// Says whether the slot and the publication of our name can be the other pipeline's.
pub fn may_share_the_slot(view: View) -> bool {
    let Some(others) = others_site(view) else {
        return true;
    };
    let observed = view.observed.source.last().map(|source| source.site());
    let ours: Vec<&Site> = observed.iter().chain(&view.state.capture.source).collect();

    // A slot's name is unique in its server, so it can be shared by two databases.
    let is_same_server = |ours: &&Site| ours.lineage.is_same_server(&others.lineage);
    ours.is_empty() || ours.iter().any(is_same_server)
}

fn others_site(view: View<'_>) -> Option<&Site> {
    others_record(view)?.site.as_ref()
}

fn is_anothers(view: View, ownership: &Ownership) -> bool {
    if let Some(record) = &ownership.record {
        return view.is_anothers(record);
    }
    // An earlier release keeps no record, and shows itself only by its indexers.
    let has_met_it = view.state.has_met_other_cluster && ownership.is_in_use;
    has_met_it || (ownership.has_indexers && !may_be_our_indexers(view))
}

/// Says whether the indexers that a service shows can be this pipeline's own.
fn may_be_our_indexers(view: View) -> bool {
    let has_running = view.observed.has_own_indexers.last() == Some(&true);
    // Kafka goes on listing an indexer for a while after its Deployment has gone.
    let has_just_stopped = !view.is_older(view.memory.stopped_indexers_at, INDEXERS_LINGER_FOR);
    view.has_begun() || has_running || has_just_stopped
}

/// Says whether there is a reason not to go on while an owner record cannot be read.
fn has_cause_for_doubt(view: View) -> bool {
    if view.memory.other_cluster.is_some() || view.state.has_met_other_cluster {
        return true;
    }

    let has_made_nothing = view.state.revisions.is_empty() && !view.has_begun();
    has_made_nothing && view.shows_things_of_our_name()
}
