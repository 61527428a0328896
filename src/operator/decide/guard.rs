//! Rule 6: never hurt the source. These decisions need the spec and the database, and nothing else.

use crate::{
    api::IndexPipeline,
    operator::model::{GuardLook, GuardOrders, Protection},
};

pub fn orders(pipeline: &IndexPipeline) -> GuardOrders {
    if pipeline.is_suspended() {
        return GuardOrders::default();
    }
    let source = &pipeline.spec.source;
    GuardOrders {
        withdraws_tables: source.publication().is_none(),
        drops_slot_above: source.drops_slot_over_budget().then(|| source.wal_budget().0),
    }
}

pub fn protections(orders: &GuardOrders, look: &GuardLook) -> Vec<Protection> {
    let mut protections = Vec::new();
    if orders.withdraws_tables {
        protections.extend(look.unsafe_tables.iter().cloned().map(Protection::Withdraw));
        protections.extend(look.lacks_generated.then_some(Protection::SendGenerated));
    }
    if orders.drops_slot_above.is_some_and(|budget| look.retained_bytes > Some(budget)) {
        protections.push(Protection::DropSlot);
    }
    protections
}
