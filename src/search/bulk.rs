//! Versioned bulk writes, and what each item's result means.

use std::{collections::BTreeMap, io::Write};

use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    client::{Engine, EngineError, ROUTING_MISSING},
    transport::Request,
};
use crate::{
    document::{address::Address, version::Version},
    fault::{Fault, Result},
    net::http::segment,
};

/// Errors that say something about one document. Anything else is taken for an outage.
const DOCUMENT_ERRORS: [&str; 7] = [
    ROUTING_MISSING,
    "script_exception",
    "document_parsing_exception",
    "illegal_argument_exception",
    "mapper_exception",
    "mapper_parsing_exception",
    "strict_dynamic_mapping_exception",
];

#[derive(Default)]
pub struct Bulk {
    body: Vec<u8>,
    items: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Written,
    /// A later version is there, or was deleted: for a write that is success.
    Superseded {
        by: Option<Version>,
    },
    /// The reason may quote the document.
    Rejected(String),
    Failed(Fault),
}

#[derive(Debug)]
pub enum BulkError {
    TooLarge,
    Fault(Fault),
}

impl Bulk {
    fn action(&mut self, action: &str, address: &Address, version: Option<Version>) {
        let mut write = || {
            write!(self.body, "{{\"{action}\":{{\"_id\":")?;
            serde_json::to_writer(&mut self.body, &address.id)?;
            if let Some(routing) = &address.route {
                write!(self.body, ",\"routing\":{}", serde_json::json!(routing))?;
            }
            if let Some(version) = version {
                write!(
                    self.body,
                    ",\"version\":{version},\"version_type\":\"external\""
                )?;
            }
            self.body.write_all(b"}}\n")
        };
        write().expect("memory takes any write");
        self.items += 1;
    }

    fn write(
        &mut self,
        action: &str,
        address: &Address,
        version: Option<Version>,
        document: &[u8],
    ) {
        self.action(action, address, version);
        self.body.extend(document);
        self.body.push(b'\n');
    }

    pub fn index(&mut self, address: &Address, version: Option<Version>, document: &[u8]) {
        self.write("index", address, version, document);
    }

    /// It is superseded if the document exists.
    pub fn create(&mut self, address: &Address, document: &[u8]) {
        self.write("create", address, None, document);
    }

    /// It is superseded if the document has been written since it had this sequence number and primary term.
    pub fn delete_if_unchanged(&mut self, id: &str, sequence: i64, term: i64) {
        let action = serde_json::json!({"delete": {"_id": id, "if_seq_no": sequence, "if_primary_term": term}});
        self.body.extend(format!("{action}\n").bytes());
        self.items += 1;
    }

    pub fn delete(&mut self, address: &Address, version: Option<Version>) {
        self.action("delete", address, version);
    }

    pub fn bytes(&self) -> usize {
        self.body.len()
    }
}

#[derive(Deserialize)]
struct ItemResult {
    status: u16,
    error: Option<EngineError>,
}

impl Engine {
    /// `alias` must be an alias: a write then cannot create an index in the place of one that was deleted.
    pub async fn bulk(
        &self,
        alias: &str,
        bulk: Bulk,
        refresh: bool,
    ) -> Result<Vec<Item>, BulkError> {
        #[derive(Deserialize)]
        struct Answer<'a> {
            errors: bool,
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        if bulk.items == 0 {
            return Ok(Vec::new());
        }
        let options =
            "require_alias=true&timeout=15s&filter_path=errors,items.*.status,items.*.error";
        let path = format!("/{}/_bulk?refresh={refresh}&{options}", segment(alias));
        let body = Some(bulk.body.into());
        let request = Request {
            method: Method::Post,
            path: &path,
            content_type: "application/x-ndjson",
            body,
        };
        let response = self
            .transport
            .send(request)
            .await
            .map_err(BulkError::Fault)?;
        match response.status {
            200 => {}
            413 => return Err(BulkError::TooLarge),
            _ => return Err(BulkError::Fault(self.refusal(&response))),
        }
        let answer: Answer = self.parse(&response).map_err(BulkError::Fault)?;
        if answer.items.len() != bulk.items {
            return Err(BulkError::Fault(
                self.unavailable("it answered for fewer items than were sent"),
            ));
        }
        let item = |raw: &&RawValue| {
            let result = serde_json::from_str::<BTreeMap<&str, ItemResult>>(raw.get())
                .ok()
                .and_then(|mut item| item.pop_first());
            result.map_or_else(
                || Item::Failed(self.unavailable("an item's result is unreadable")),
                |(action, result)| self.classify(action, result),
            )
        };
        Ok(if answer.errors {
            answer.items.iter().map(item).collect()
        } else {
            vec![Item::Written; bulk.items]
        })
    }

    fn classify(&self, action: &str, result: ItemResult) -> Item {
        // Deleting what is absent gives 404 with no error, and still records the version.
        let Some(error) = result.error else {
            return Item::Written;
        };
        let reason = error.reason.as_deref().unwrap_or_default();
        let is_about_the_index =
            reason.starts_with("no write index") || reason.starts_with("pipeline with id");
        if error.kind == "version_conflict_engine_exception" {
            let by = reason
                .rsplit_once("current version [")
                .and_then(|(_, rest)| rest.split_once(']')?.0.parse().ok())
                .map(Version);
            Item::Superseded { by }
        } else if action == "delete" && error.kind == ROUTING_MISSING {
            // Such an index holds nothing that has no route.
            Item::Written
        } else if error.kind == "fail_processor_exception" {
            // An ingest pipeline's way to refuse a document, which the engines answer with 500.
            Item::Rejected(error.describe())
        } else if action == "index"
            && result.status == 400
            && DOCUMENT_ERRORS.contains(&&*error.kind)
            && !is_about_the_index
        {
            Item::Rejected(error.describe())
        } else {
            let said = if error.kind == "cluster_block_exception" || is_about_the_index {
                reason
            } else {
                &error.kind
            };
            Item::Failed(self.failure(result.status, &error.kind, said))
        }
    }

    /// For small requests in which no item may fail.
    pub async fn bulk_all(&self, alias: &str, bulk: Bulk, refresh: bool) -> Result<Vec<Item>> {
        let items = self
            .bulk(alias, bulk, refresh)
            .await
            .map_err(|error| match error {
                BulkError::TooLarge => self.unavailable("it answers 413 to a small request"),
                BulkError::Fault(fault) => fault,
            })?;
        let check = |item| match item {
            Item::Failed(fault) => Err(fault),
            Item::Rejected(_) => Err(self.unavailable(format!("it rejects a record in {alias}"))),
            done => Ok(done),
        };
        items.into_iter().map(check).collect()
    }

    /// The version of each id's last write or remembered delete, or 0. A delete with version 0 loses to all of them.
    pub async fn last_versions(&self, alias: &str, addresses: &[&Address]) -> Result<Vec<Version>> {
        let mut probes = Bulk::default();
        addresses
            .iter()
            .for_each(|address| probes.delete(address, Some(Version(0))));
        let version = |item| {
            if let Item::Superseded { by: Some(version) } = item {
                version
            } else {
                Version(0)
            }
        };
        Ok(self
            .bulk_all(alias, probes, false)
            .await?
            .into_iter()
            .map(version)
            .collect())
    }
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
