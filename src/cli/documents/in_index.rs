//! One document as an index holds it.

use anyhow::Result;

use crate::{
    document::address::Address,
    search::{Engine, read::StoredDocument},
};

/// Returns every copy of a document that the index holds, under any route. If there is a copy at
/// the `wanted` address, that copy comes first.
pub async fn copies(engine: &Engine, index: &str, wanted: &Address) -> Result<Vec<StoredDocument>> {
    let found = engine.copies(index, &[&wanted.id]).await?;

    let mut addresses = vec![wanted.clone()];
    for route in found.routes(&wanted.id) {
        if *route != wanted.route {
            addresses.push(Address {
                id: wanted.id.clone(),
                route: route.clone(),
            });
        }
    }

    let documents = engine.get(index, &addresses, true).await?;
    Ok(documents.into_iter().flatten().collect())
}
