//! The catalog and the claims, each from the view that states its documents.

use crate::{claims, harness::*};

/// Makes the rig's documents those of the view `expected_documents`, with nothing declared.
pub fn from_its_view(mut rig: Rig) -> Rig {
    rig.spec["tables"] = yaml(
        "[{name: document, table: expected_documents, id: [id], columns: [document], spread: [document]}]",
    );
    super::with_least_rights(rig)
}

fn edit_the_catalog(server: Server, edit: fn(&mut fastrand::Rng, u64) -> String) {
    let rig = from_its_view(Rig::on(server).workload("catalog", 300)).started();
    let mut random = fastrand::Rng::with_seed(30);
    for _ in 0..8 {
        let edits: Vec<String> = (0..10).map(|_| edit(&mut random, 300)).collect();
        rig.step(&edits.join("; "));
    }
    rig.step("update categories set name = 'top' where id = 1");
    rig.assert_gaps(0);
    rig.assert_sweep_finds_nothing();
}

#[test]
fn the_catalog() {
    edit_the_catalog(Server::shared(), catalog::edit);
}

#[test]
fn the_catalog_in_mysql() {
    edit_the_catalog(Server::shared_mysql(), catalog::edit_in_mysql);
}

#[test]
fn the_claims() {
    claims::change_every_table(&from_its_view(Rig::new().workload("claims", 200)).started());
}

#[test]
fn the_claims_in_mysql() {
    let rig = Rig::on(Server::shared_mysql()).workload("claims", 200);
    claims::change_every_table(&from_its_view(rig).started());
}
