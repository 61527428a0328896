//! Decides how a stored document differs from the one that the source gives.

use std::collections::BTreeSet;

use openssl::sha::Sha256;

use crate::{
    document::address::Address,
    protocol::{records::Suspect, work::ComparisonRules},
    search::read::StoredDocument,
    verify::{
        compare::{self, Comparison},
        tally::{Difference, Finding, OTHERS, ROUTING, Side},
    },
};

/// The suspects of one step are one record of the ledger, so their field paths must fit in that.
const MAX_PATH_BYTES: usize = 6 << 20;
/// What a path takes beside its text.
const BYTES_PER_PATH: usize = 64;

pub type Digest = [u8; 32];

/// A document as the source has it.
pub struct Expected {
    pub address: Address,
    pub json: String,
    /// The fields whose vector is not known yet. They are not compared.
    pub unknown_fields: Vec<String>,
}

pub struct SuspectedDifference {
    pub suspect: Suspect,
    /// Tells whether the source has changed since. `None` if the source had no document.
    pub source_digest: Option<Digest>,
}

pub fn digest(json: &[u8]) -> Digest {
    // OpenSSL's one-shot call looks the algorithm up each time, which costs more than the digest.
    let mut hasher = Sha256::new();
    hasher.update(json);
    hasher.finish()
}

/// Compares what an index has at an address with what the source expects for that id. Returns `None`
/// if they agree.
pub fn judge(
    rules: &ComparisonRules,
    side: Side,
    address: &Address,
    expected: Option<&Expected>,
    stored: Option<&StoredDocument>,
) -> Option<Finding> {
    let mut finding = match (expected, stored) {
        (Some(expected), Some(stored)) => judge_values(rules, side, address, expected, stored)?,
        (Some(expected), None) if expected.address == *address => {
            Finding::new(side, address, Difference::Missing)
        }
        (None, Some(_)) => Finding::new(side, address, Difference::Extra),
        (_, None) => return None,
    };
    finding.source_bucket = expected.and_then(|expected| bucket(rules, &expected.json));
    finding.index_bucket = stored.and_then(|stored| bucket(rules, stored.json()));
    Some(finding)
}

/// Returns the `countBy` bucket of a document, if the rules count by anything.
pub fn bucket(rules: &ComparisonRules, json: &str) -> Option<String> {
    Some(compare::bucket(json, rules.count_by.as_ref()?))
}

fn judge_values(
    rules: &ComparisonRules,
    side: Side,
    address: &Address,
    expected: &Expected,
    stored: &StoredDocument,
) -> Option<Finding> {
    // Only another indexer may say the same thing in another form.
    let leniency = match side {
        Side::Own => None,
        Side::Live => rules.leniency.as_ref(),
    };
    let comparison = Comparison {
        ignore: &rules.ignore,
        shared_fields_only: false,
        leniency,
    };

    let mut paths = comparison.differences(&expected.json, stored.json());
    paths
        .substance
        .retain(|path| !expected.unknown_fields.contains(path));
    if expected.address != *address {
        paths.substance.insert(ROUTING.into());
    }
    if paths.is_empty() {
        return None;
    }

    let mut finding = Finding::new(side, address, Difference::Values(paths.substance));
    finding.forms = paths.forms;
    Some(finding)
}

/// Limits the memory that suspects' field paths take. Past the limit, a suspect counts under `OTHERS`
/// in place of its own fields.
#[derive(Default)]
pub struct PathBudget {
    used_bytes: usize,
}

impl PathBudget {
    pub fn charge(&mut self, finding: &mut Finding) {
        let Difference::Values(substance) = &mut finding.difference else {
            return;
        };
        for paths in finding.forms.values_mut() {
            self.charge_paths(paths);
        }
        self.charge_paths(substance);
    }

    fn charge_paths(&mut self, paths: &mut BTreeSet<String>) {
        for path in paths.iter() {
            self.used_bytes += path.len() + BYTES_PER_PATH;
        }
        if self.used_bytes > MAX_PATH_BYTES && !paths.is_empty() {
            // The gate treats a change of routing apart, so that path is never merged with others.
            paths.retain(|path| path == ROUTING);
            paths.insert(OTHERS.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expected(route: Option<&str>, json: &str) -> Expected {
        let address = Address {
            id: "1".into(),
            route: route.map(Into::into),
        };
        Expected {
            address,
            json: json.into(),
            unknown_fields: vec!["vector".into()],
        }
    }

    fn difference(expected: Option<&Expected>, stored: Option<&str>) -> Option<Difference> {
        let stored: Option<StoredDocument> =
            stored.map(|json| serde_json::from_str(&format!(r#"{{"_source":{json}}}"#)).unwrap());
        let finding = judge(
            &ComparisonRules::default(),
            Side::Own,
            &Address::unrouted("1"),
            expected,
            stored.as_ref(),
        );
        finding.map(|finding| finding.difference)
    }

    #[test]
    fn each_pair_of_documents_has_its_difference() {
        let here = expected(None, r#"{"a":1}"#);
        let elsewhere = expected(Some("x"), r#"{"a":1}"#);
        let values = |path: &str| Some(Difference::Values([path.to_owned()].into()));

        assert_eq!(difference(None, None), None);
        assert_eq!(difference(None, Some("{}")), Some(Difference::Extra));
        assert_eq!(difference(Some(&here), None), Some(Difference::Missing));
        assert_eq!(difference(Some(&here), Some(r#"{"a":1.0}"#)), None);
        assert_eq!(difference(Some(&here), Some(r#"{"a":2}"#)), values("a"));
        assert_eq!(
            difference(Some(&here), Some(r#"{"a":1,"vector":[1]}"#)),
            None
        );
        assert_eq!(difference(Some(&elsewhere), None), None);
        assert_eq!(
            difference(Some(&elsewhere), Some(r#"{"a":1}"#)),
            values(ROUTING)
        );
    }

    #[test]
    fn a_suspect_past_the_budget_still_differs() {
        let paths = Difference::Values(["a".to_owned(), ROUTING.to_owned()].into());
        let mut finding = Finding::new(Side::Live, &Address::unrouted("1"), paths);
        PathBudget {
            used_bytes: MAX_PATH_BYTES,
        }
        .charge(&mut finding);
        assert_eq!(
            finding.difference,
            Difference::Values([OTHERS.to_owned(), ROUTING.to_owned()].into())
        );
    }
}
