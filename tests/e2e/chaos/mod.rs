//! The slow faults, and those that take down a shared service. `make chaos` runs them one by one.

mod mix;
mod operator;
mod services;
mod source;

use std::time::{Duration, Instant};

use crate::harness::*;

/// While a fault lasts, its condition must say so within a minute.
#[track_caller]
fn says(rig: &Rig, kind: &str, reasons: &[&str]) {
    let start = Instant::now();
    let what = format!("{kind} to be one of {reasons:?}");
    within(Duration::from_secs(60), &what, || {
        let condition = rig.status().condition(kind).cloned().ok_or("none")?;
        if reasons.contains(&&*condition.reason) {
            Ok(())
        } else {
            Err(condition.message)
        }
    });
    println!("{what}: {:.0?}", start.elapsed());
}

fn steady_writes(rig: &Rig, products: u64) -> Writers {
    let edit = if rig.db.is_mysql() {
        catalog::edit_in_mysql
    } else {
        catalog::edit
    };
    Writers::start(&rig.db, 2, 40, move |random| edit(random, products))
}
