//! Writes over each difference as soon as it is found, and checks that this has helped.
//!
//! Nothing else keeps this index current, so no difference can be a change on its way.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::{
    audit::{self, SETTLED_AT_ONCE},
    findings::Findings,
    ledger::MemoryLedger,
    tickets::TicketCounter,
};
use crate::{
    document::{address::Address, key},
    fault::Result,
    protocol::{records::Rejection, work::ComparisonRules},
    sync::{
        compare::{ComparedIndex, ComparisonResult, MAX_ROUNDS, Pending, SuspectedDifference},
        context::Context,
        write::Writer,
    },
};

pub struct Repair<'r, 'a> {
    pub context: &'a Context,
    pub writer: &'r mut Writer<'a>,
    /// The ledger that the writer's context has.
    pub ledger: &'r MemoryLedger,
    pub tickets: &'r TicketCounter,
    pub rules: &'r ComparisonRules,
    pub findings: &'r Mutex<Findings>,
}

impl Repair<'_, '_> {
    /// Puts right all that one step of a comparison has found.
    pub async fn run(mut self, result: ComparisonResult) {
        self.write(&result.expired).await;
        self.findings.lock().expired += result.expired.len() as i64;

        let unbuildable = self
            .context
            .monitor()
            .persist(|| self.addresses_of(&result.unbuildable))
            .await;
        self.write(&unbuildable).await;
        self.write(&result.unread).await;
        self.count_rejections();
        for rejection in result.unbuildable {
            let id = self.context.plan().id_of(&rejection.key);
            self.findings.lock().add_rejected(id, rejection.reason);
        }

        for suspects in result.suspects.chunks(SETTLED_AT_ONCE) {
            self.repair_suspects(suspects).await;
        }
    }

    async fn repair_suspects(&mut self, suspects: &[SuspectedDifference]) {
        let mut pending: Vec<Pending> = suspects.iter().map(Pending::from).collect();
        let mut unrepaired_ids = BTreeSet::new();

        for round in 1..=MAX_ROUNDS {
            let addresses: Vec<Address> = pending
                .iter()
                .map(|suspect| suspect.address.clone())
                .collect();
            self.write(&addresses).await;
            unrepaired_ids.extend(self.count_rejections());
            pending.retain(|suspect| !unrepaired_ids.contains(&suspect.address.id));

            let index = ComparedIndex::Own(self.writer.index());
            let settlement =
                audit::settle(self.writer.builder(), index, self.rules, &pending).await;
            let lasting: BTreeSet<Address> = settlement
                .lasting
                .iter()
                .map(|finding| finding.address())
                .collect();
            if round < MAX_ROUNDS {
                pending.retain(|suspect| lasting.contains(&suspect.address));
                pending.extend(settlement.changing);
                if pending.is_empty() {
                    break;
                }
                continue;
            }

            let mut findings = self.findings.lock();
            unrepaired_ids.extend(lasting.into_iter().map(|address| address.id));
            for finding in settlement.lasting {
                findings.add_difference(finding);
            }
            for finding in &settlement.unsettled {
                findings.add_unsettled(finding);
            }
            for suspect in settlement.changing {
                findings.add_changing(suspect.address);
            }
        }

        let mut findings = self.findings.lock();
        for SuspectedDifference { suspect, .. } in suspects {
            if !unrepaired_ids.contains(&suspect.finding.id) {
                findings.add_repaired(&suspect.finding);
            }
        }
    }

    async fn write(&mut self, addresses: &[Address]) {
        if addresses.is_empty() {
            return;
        }
        while let Err(fault) = self.try_to_write(addresses).await {
            self.context.monitor.back_off(fault).await;
        }
    }

    async fn try_to_write(&mut self, addresses: &[Address]) -> Result<()> {
        // An earlier run, or somebody else, has given these documents their versions.
        let probed: Vec<&Address> = addresses.iter().collect();
        for version in self.writer.index().last_versions(&probed).await? {
            self.tickets.rise_above(self.context.plan(), version);
        }
        self.writer.repair(addresses).await
    }

    /// Returns the addresses at which the index holds these documents. A row that cannot be read has
    /// not told its route, so the index is searched.
    async fn addresses_of(&self, rejections: &[Rejection]) -> Result<Vec<Address>> {
        let mut ids = self
            .context
            .ids_of(rejections.iter().map(|rejection| &rejection.key));
        ids.retain(|id| key::id_problem(id).is_none());
        let id_texts: Vec<&str> = ids.iter().map(String::as_str).collect();
        let copies = self.writer.index().search_copies(&id_texts).await?;
        Ok(copies.into_addresses())
    }

    /// Counts the documents that the last write has rejected, and returns their ids.
    fn count_rejections(&self) -> Vec<String> {
        let mut findings = self.findings.lock();
        let mut ids = Vec::new();
        for (id, rejection) in self.ledger.take() {
            findings.add_rejected(id.clone(), rejection.reason);
            ids.push(id);
        }
        ids
    }
}
