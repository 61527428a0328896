//! Bulk requests, and what the result of each operation in one means.

use std::{collections::BTreeMap, io::Write};

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    client::{Engine, EngineError, ROUTING_MISSING},
    transport::Request,
};
use crate::{
    document::{address::Address, version::Version},
    fault::{Fault, Result},
    net::http::segment,
};

/// The result of a write that an ingest pipeline has dropped. The engines report no error for it.
const DROPPED: &str = "noop";

/// The errors that say something about one document. Any other error is taken for an outage, so that
/// an outage never rejects a document.
const DOCUMENT_ERRORS: [&str; 7] = [
    ROUTING_MISSING,
    "script_exception",
    "document_parsing_exception",
    "illegal_argument_exception",
    "mapper_exception",
    "mapper_parsing_exception",
    "strict_dynamic_mapping_exception",
];

/// The body of a bulk request.
#[derive(Default)]
pub struct Bulk {
    body: Vec<u8>,
    operations: usize,
}

/// The result of one operation.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Written,
    /// The index has the same version or a higher one, as a document or as a delete.
    Superseded {
        by: Option<Version>,
    },
    /// The engine refuses this document. The reason may quote it.
    Rejected(String),
    /// The operation may or may not have taken effect.
    Failed(Fault),
}

/// Why a request gave no result for each operation.
#[derive(Debug)]
pub enum BulkError {
    /// The engine, or a proxy in front of it, takes no request of this size.
    TooLarge,
    Fault(Fault),
}

impl From<Fault> for BulkError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Bulk {
    /// Writes a document. With a version, the write is superseded unless that version is the highest.
    pub fn index(&mut self, address: &Address, version: Option<Version>, document: &[u8]) {
        self.add_operation("index", address, version);
        self.add_line(document);
    }

    /// Writes a document. The write is superseded if the document exists.
    pub fn create(&mut self, address: &Address, document: &[u8]) {
        self.add_operation("create", address, None);
        self.add_line(document);
    }

    pub fn delete(&mut self, address: &Address, version: Option<Version>) {
        self.add_operation("delete", address, version);
    }

    /// Deletes a document. The delete is superseded if the document has been written since it had this
    /// sequence number and primary term.
    pub fn delete_if_unchanged(&mut self, id: &str, sequence: i64, term: i64) {
        let operation =
            json!({"delete": {"_id": id, "if_seq_no": sequence, "if_primary_term": term}});
        self.add_line(operation.to_string().as_bytes());
        self.operations += 1;
    }

    fn add_operation(&mut self, action: &str, address: &Address, version: Option<Version>) {
        write_operation(&mut self.body, action, address, version).expect("memory takes any write");
        self.operations += 1;
    }

    fn add_line(&mut self, json: &[u8]) {
        self.body.extend(json);
        self.body.push(b'\n');
    }
}

/// This runs for every document, so it writes the line directly and builds no `Value`.
fn write_operation(
    body: &mut Vec<u8>,
    action: &str,
    address: &Address,
    version: Option<Version>,
) -> std::io::Result<()> {
    write!(body, r#"{{"{action}":{{"_id":"#)?;
    serde_json::to_writer(&mut *body, &address.id)?;
    if let Some(route) = &address.route {
        write!(body, r#","routing":"#)?;
        serde_json::to_writer(&mut *body, route)?;
    }
    if let Some(version) = version {
        write!(body, r#","version":{version},"version_type":"external""#)?;
    }
    body.write_all(b"}}\n")
}

#[derive(Deserialize)]
struct BulkAnswer<'a> {
    errors: bool,
    /// These are parsed only if some operation has not landed.
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct ItemResult {
    status: u16,
    result: Option<String>,
    error: Option<EngineError>,
}

impl Engine {
    /// Sends a bulk request, and returns a result for each operation.
    ///
    /// `alias` must be an alias. A write then cannot create an index in the place of one that was
    /// deleted.
    pub async fn bulk(
        &self,
        alias: &str,
        bulk: Bulk,
        refresh: bool,
    ) -> Result<Vec<Item>, BulkError> {
        if bulk.operations == 0 {
            return Ok(Vec::new());
        }
        let options = "require_alias=true&timeout=15s\
                       &filter_path=errors,items.*.status,items.*.result,items.*.error";
        let request = Request {
            method: Method::Post,
            path: &format!("/{}/_bulk?refresh={refresh}&{options}", segment(alias)),
            content_type: "application/x-ndjson",
            body: Some(bulk.body.into()),
        };
        let response = self.transport.send(request).await?;
        match response.status {
            200 => {}
            413 => return Err(BulkError::TooLarge),
            _ => return Err(self.refusal(&response).into()),
        }

        let answer: BulkAnswer = self.parse(&response)?;
        if answer.items.len() != bulk.operations {
            return Err(self
                .unavailable("it answered for fewer items than were sent")
                .into());
        }
        let has_dropped = answer.items.iter().any(|item| item.get().contains(DROPPED));
        if !answer.errors && !has_dropped {
            return Ok(vec![Item::Written; bulk.operations]);
        }
        Ok(answer
            .items
            .iter()
            .map(|item| self.read_item(item))
            .collect())
    }

    /// Sends a small request in which no operation may fail or be rejected.
    pub async fn bulk_all(&self, alias: &str, bulk: Bulk, refresh: bool) -> Result<Vec<Item>> {
        let items = match self.bulk(alias, bulk, refresh).await {
            Ok(items) => items,
            Err(BulkError::TooLarge) => {
                return Err(self.unavailable("it answers 413 to a small request"));
            }
            Err(BulkError::Fault(fault)) => return Err(fault),
        };
        for item in &items {
            match item {
                Item::Written | Item::Superseded { .. } => {}
                Item::Rejected(_) => {
                    return Err(self.unavailable(format!("it rejects a record in {alias}")));
                }
                Item::Failed(fault) => return Err(fault.clone()),
            }
        }
        Ok(items)
    }

    /// Returns the version of each address's last write or remembered delete, or 0 if it has none.
    ///
    /// No read shows the version of a delete. But a delete with version 0 loses to any version, and
    /// its conflict names the winner.
    pub async fn last_versions(&self, alias: &str, addresses: &[&Address]) -> Result<Vec<Version>> {
        let mut probes = Bulk::default();
        for address in addresses {
            probes.delete(address, Some(Version(0)));
        }
        let mut versions = Vec::new();
        for item in self.bulk_all(alias, probes, false).await? {
            versions.push(match item {
                Item::Superseded { by: Some(version) } => version,
                _ => Version(0),
            });
        }
        Ok(versions)
    }

    /// An item is an object with one member, whose name is the operation's action.
    fn read_item(&self, item: &RawValue) -> Item {
        let members = serde_json::from_str::<BTreeMap<&str, ItemResult>>(item.get());
        match members.unwrap_or_default().pop_first() {
            Some((action, result)) => self.classify(action, result),
            None => Item::Failed(self.unavailable("an item's result is unreadable")),
        }
    }

    fn classify(&self, action: &str, result: ItemResult) -> Item {
        if result.result.as_deref() == Some(DROPPED) {
            return Item::Rejected("an ingest pipeline has dropped the document".into());
        }
        // Deleting an absent document gives 404 with no error, and still records the version.
        let Some(error) = result.error else {
            return Item::Written;
        };
        let kind = error.kind.as_str();
        let reason = error.reason.as_deref().unwrap_or_default();

        if kind == "version_conflict_engine_exception" {
            return Item::Superseded {
                by: winning_version(reason),
            };
        }
        // An index that requires routing holds nothing without a route, so there is nothing to delete.
        if action == "delete" && kind == ROUTING_MISSING {
            return Item::Written;
        }
        // This is how an ingest pipeline refuses a document. The engines answer it with 500.
        if kind == "fail_processor_exception" {
            return Item::Rejected(error.describe());
        }

        // These two come as an illegal argument, which otherwise means a bad document.
        let is_about_the_index =
            reason.starts_with("no write index") || reason.starts_with("pipeline with id");
        let is_about_the_document =
            result.status == 400 && DOCUMENT_ERRORS.contains(&kind) && !is_about_the_index;
        if action == "index" && is_about_the_document {
            return Item::Rejected(error.describe());
        }

        // A fault reaches status, so it quotes only a reason that cannot hold a document's contents.
        let is_safe_to_quote = kind == "cluster_block_exception" || is_about_the_index;
        let message = if is_safe_to_quote { reason } else { kind };
        Item::Failed(self.failure(result.status, kind, message))
    }
}

/// Reads the version that a conflict names. The reason begins with the document's id, which could
/// hold the same words, so the last mention counts.
fn winning_version(reason: &str) -> Option<Version> {
    let (_, rest) = reason.rsplit_once("current version [")?;
    let (version, _) = rest.split_once(']')?;
    version.parse().ok().map(Version)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn classify(action: &str, status: u16, kind: &str, reason: &str) -> Item {
        let engine = Engine::new(
            &serde_json::from_value(json!({"url": "http://127.0.0.1:1"})).unwrap(),
            &Default::default(),
        );
        let result = json!({"status": status, "error": {"type": kind, "reason": reason}});
        engine
            .unwrap()
            .classify(action, serde_json::from_value(result).unwrap())
    }

    #[test]
    fn an_outage_is_never_a_bad_document() {
        for (status, kind, reason) in [
            (429, "es_rejected_execution_exception", ""),
            (429, "cluster_block_exception", ""),
            (403, "cluster_block_exception", ""),
            (400, "index_closed_exception", ""),
            (404, "index_not_found_exception", ""),
            (503, "unavailable_shards_exception", ""),
            (500, "illegal_argument_exception", ""),
            (
                400,
                "illegal_argument_exception",
                "no write index is defined for alias",
            ),
        ] {
            assert!(
                matches!(classify("index", status, kind, reason), Item::Failed(_)),
                "{kind}"
            );
        }
        assert!(matches!(
            classify("index", 400, "mapper_parsing_exception", ""),
            Item::Rejected(_)
        ));
        assert!(matches!(
            classify("index", 500, "fail_processor_exception", ""),
            Item::Rejected(_)
        ));
        assert!(matches!(
            classify("delete", 400, "illegal_argument_exception", ""),
            Item::Failed(_)
        ));
    }

    #[test]
    fn a_conflict_gives_the_winning_version() {
        let reason = "[current version [1]]: version conflict, current version [77] is higher or equal to the one provided [0]";
        assert_eq!(
            classify("delete", 409, "version_conflict_engine_exception", reason),
            Item::Superseded {
                by: Some(Version(77))
            }
        );
    }
}
