//! Renews the owner records, by which other clusters see that this pipeline is alive.

use std::time::Duration;

use super::standing::Service;
use crate::{
    operator::{
        decide::{capture::topics, pass::Pass},
        model::{Action, Area, KafkaAction, SearchAction, View},
    },
    protocol::owner::OwnerRecord,
};

/// With a full observation every 5 s, a record is renewed at every third.
const RENEWED_AFTER: Duration = Duration::from_secs(14);

/// Renews each record that is due. Both services must be free.
pub fn renew(pass: &mut Pass) {
    for service in Service::ALL {
        if is_due(pass.view(), service) {
            let action = write_action(pass.view(), service);
            pass.act(Area::OwnerRecords, action);
        }
    }
}

/// Returns the action that gives the service our record.
pub fn write_action(view: View, service: Service) -> Action {
    let observed = view.observed.source.last().map(|source| source.site());
    let record = Box::new(OwnerRecord {
        pipeline_uid: view.pipeline.id().into(),
        operator: view.observed.operator.clone(),
        renewed_at: view.now,
        site: view.state.capture.source.clone().or(observed),
    });
    match service {
        Service::Kafka => KafkaAction::RecordOwner(record).into(),
        Service::Search => SearchAction::RecordOwner(record).into(),
    }
}

fn is_due(view: View, service: Service) -> bool {
    let Some(ownership) = service.ownership(view) else {
        return false;
    };
    if !has_place_for_record(view, service) {
        return false;
    }

    let ours = ownership
        .record
        .as_ref()
        .filter(|record| record.pipeline_uid == view.pipeline.id());
    // A record is dated ahead if the clock has been set back.
    ours.is_none_or(|record| {
        view.now.duration_since(record.renewed_at).unsigned_abs() > RENEWED_AFTER
    })
}

fn has_place_for_record(view: View, service: Service) -> bool {
    match service {
        Service::Kafka => topics::is_ready(view, &view.names.markers_topic()),
        Service::Search => {
            let search = view.observed.search.fresh();
            search.is_some_and(|search| search.indices.has_ledger(view.names))
        }
    }
}
