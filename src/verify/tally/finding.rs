//! What a comparison has found wrong with one document.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    api::{Form, is_default},
    document::address::{Address, Route},
};

/// Which index is compared with the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Side {
    /// The revision's own index.
    Own,
    /// The index that readers have while the revision is a shadow.
    Live,
}

/// How an index differs from the source in one document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Difference {
    /// The source has the document, and the index does not.
    Missing,
    /// The index has the document, and the source does not.
    Extra,
    /// Both have the document, and these paths differ in substance. There are no paths if the
    /// document differs in form alone.
    Values(BTreeSet<String>),
}

/// One document that differs between the source and one index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Route,
    pub side: Side,
    pub difference: Difference,
    /// The `countBy` bucket of the source's document.
    pub source_bucket: Option<String>,
    /// The `countBy` bucket of the index's document.
    pub index_bucket: Option<String>,
    /// For each form, the paths that differ only in that form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forms: BTreeMap<Form, BTreeSet<String>>,
    /// The index's document had just been written, so whoever wrote it is the likely cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_just_written: bool,
}

impl Finding {
    /// Makes a finding that has no buckets and no differences of form.
    pub fn new(side: Side, address: &Address, difference: Difference) -> Self {
        Self {
            id: address.id.clone(),
            route: address.route.clone(),
            side,
            difference,
            source_bucket: None,
            index_bucket: None,
            forms: BTreeMap::new(),
            was_just_written: false,
        }
    }

    /// Returns the address at which the document was compared.
    pub fn address(&self) -> Address {
        Address {
            id: self.id.clone(),
            route: self.route.clone(),
        }
    }

    /// Returns true if both have the document, and nothing in it differs in substance.
    pub fn is_of_form_alone(&self) -> bool {
        matches!(&self.difference, Difference::Values(paths) if paths.is_empty())
    }
}
