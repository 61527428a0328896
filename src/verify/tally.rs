//! Counts of differences, in bounded space.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    api::{Form, is_default},
    document::address::{Address, Route},
};

const MAX_EXAMPLES: usize = 5;
const MAX_FIELDS: usize = 100;
const MAX_BUCKETS: usize = 400;
/// Where fields and buckets past those limits are counted.
pub const OTHERS: &str = "(others)";
/// The path under which a document of the live index counts when it is under another route.
pub const ROUTING: &str = "_routing";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Side {
    /// The revision's own index.
    Own,
    /// The index that readers have meanwhile.
    Live,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Difference {
    Missing,
    Extra,
    /// The paths that differ in substance. There are none if it differs in form alone.
    Values(BTreeSet<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Route,
    pub side: Side,
    pub difference: Difference,
    pub source_bucket: Option<String>,
    pub index_bucket: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub forms: BTreeMap<Form, BTreeSet<String>>,
}

impl Finding {
    pub fn new(side: Side, address: &Address, difference: Difference) -> Self {
        let Address { id, route } = address.clone();
        Self {
            id,
            route,
            side,
            difference,
            source_bucket: None,
            index_bucket: None,
            forms: BTreeMap::new(),
        }
    }

    pub fn address(&self) -> Address {
        Address {
            id: self.id.clone(),
            route: self.route.clone(),
        }
    }

    pub fn is_of_form_alone(&self) -> bool {
        matches!(&self.difference, Difference::Values(paths) if paths.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub count: i64,
    pub examples: Vec<String>,
}

impl Count {
    fn add(&mut self, count: i64, examples: &[String]) {
        self.count += count;
        self.examples.extend(
            examples
                .iter()
                .take(MAX_EXAMPLES - self.examples.len())
                .cloned(),
        );
    }
}

/// The documents that differ in one form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FormCount {
    pub documents: i64,
    pub fields: BTreeMap<String, Count>,
}

impl FormCount {
    /// A form is the same in every document, so one example will do.
    fn add(&mut self, path: &str, count: i64, examples: &[String]) {
        let field = bounded(&mut self.fields, path, MAX_FIELDS);
        field.add(count, examples);
        field.examples.truncate(1);
    }
}

/// How one index differs from the source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Differences {
    pub missing: Count,
    pub extra: Count,
    pub mismatched: Count,
    pub fields: BTreeMap<String, Count>,
    /// Differences of form count here, and in nothing above.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forms: BTreeMap<Form, FormCount>,
}

impl Differences {
    pub fn total(&self) -> i64 {
        self.missing.count + self.extra.count + self.mismatched.count
    }

    fn merge(&mut self, other: &Self) {
        self.missing
            .add(other.missing.count, &other.missing.examples);
        self.extra.add(other.extra.count, &other.extra.examples);
        self.mismatched
            .add(other.mismatched.count, &other.mismatched.examples);
        for (path, field) in &other.fields {
            bounded(&mut self.fields, path, MAX_FIELDS).add(field.count, &field.examples);
        }
        for (form, theirs) in &other.forms {
            let ours = self.forms.entry(*form).or_default();
            ours.documents += theirs.documents;
            theirs
                .fields
                .iter()
                .for_each(|(path, field)| ours.add(path, field.count, &field.examples));
        }
    }
}

/// The indices' counts are kept as surpluses over the source, so that a change in flight moves none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub source: i64,
    pub own_surplus: i64,
    pub live_surplus: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Source documents compared.
    pub checked: i64,
    pub own: Differences,
    pub live: Differences,
    pub buckets: BTreeMap<String, Bucket>,
    /// Documents that retention has removed.
    pub expired: i64,
    /// A stored version is above any ticket of this database, so writes no longer take.
    pub versions_ahead: bool,
    /// Rows whose id is null, or another row's too. They are among `own.missing`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows_without_id: i64,
    /// Set if `live` is about a sample, to its size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live_sample: Option<i64>,
}

fn bounded<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str, most: usize) -> &'a mut T {
    let has_room = map.len() < most + usize::from(map.contains_key(OTHERS));
    let key = if map.contains_key(key) || has_room || key == ROUTING {
        key
    } else {
        OTHERS
    };
    map.entry(key.chars().take(300).collect()).or_default()
}

impl Tally {
    pub fn count(&mut self, bucket: Option<&str>) {
        self.checked += 1;
        if let Some(bucket) = bucket {
            bounded(&mut self.buckets, bucket, MAX_BUCKETS).source += 1;
        }
    }

    pub fn record(&mut self, finding: &Finding) {
        let differences = if finding.side == Side::Own {
            &mut self.own
        } else {
            &mut self.live
        };
        let example = std::slice::from_ref(&finding.id);
        match &finding.difference {
            Difference::Missing => differences.missing.add(1, example),
            Difference::Extra => differences.extra.add(1, example),
            Difference::Values(paths) if paths.is_empty() => {}
            Difference::Values(paths) => {
                differences.mismatched.add(1, example);
                paths.iter().for_each(|path| {
                    bounded(&mut differences.fields, path, MAX_FIELDS).add(1, example)
                });
            }
        }
        for (form, paths) in &finding.forms {
            let counted = differences.forms.entry(*form).or_default();
            counted.documents += 1;
            paths.iter().for_each(|path| counted.add(path, 1, example));
        }
        for (bucket, change) in [(&finding.source_bucket, -1), (&finding.index_bucket, 1)] {
            let Some(bucket) = bucket
                .as_ref()
                .filter(|_| finding.source_bucket != finding.index_bucket)
            else {
                continue;
            };
            let bucket = bounded(&mut self.buckets, bucket, MAX_BUCKETS);
            *if finding.side == Side::Own {
                &mut bucket.own_surplus
            } else {
                &mut bucket.live_surplus
            } += change;
        }
    }

    pub fn record_rows_without_id(&mut self, rows: &Count) {
        self.rows_without_id += rows.count;
        self.own.missing.add(rows.count, &rows.examples);
    }

    /// The differences that a sweep puts right, which leaves out rows that can have no document.
    pub fn repairable(&self) -> i64 {
        self.own.total() - self.rows_without_id
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows_without_id += other.rows_without_id;
        self.checked += other.checked;
        if let Some(sample) = other.live_sample {
            *self.live_sample.get_or_insert(0) += sample;
        }
        self.expired += other.expired;
        self.versions_ahead |= other.versions_ahead;
        self.own.merge(&other.own);
        self.live.merge(&other.live);
        for (key, theirs) in &other.buckets {
            let ours = bounded(&mut self.buckets, key, MAX_BUCKETS);
            ours.source += theirs.source;
            ours.own_surplus += theirs.own_surplus;
            ours.live_surplus += theirs.live_surplus;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_loses_no_count_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut whole = Tally::default();
        for _ in 0..50 {
            let mut part = Tally::default();
            for id in 0..200 {
                let bucket = random.u32(..5000).to_string();
                part.count(Some(&bucket));
                let difference = Difference::Values([random.u32(..5000).to_string()].into());
                part.record(&Finding::new(
                    Side::Own,
                    &Address::unrouted(id.to_string()),
                    difference,
                ));
            }
            whole.merge(&part);
        }
        assert_eq!(
            (whole.checked, whole.own.total(), whole.live.total()),
            (10_000, 10_000, 0)
        );
        assert_eq!(
            whole
                .own
                .fields
                .values()
                .map(|field| field.count)
                .sum::<i64>(),
            10_000
        );
        assert_eq!(
            whole
                .buckets
                .values()
                .map(|bucket| bucket.source)
                .sum::<i64>(),
            10_000
        );
        assert_eq!(
            (whole.own.fields.len(), whole.buckets.len()),
            (MAX_FIELDS + 1, MAX_BUCKETS + 1)
        );
        assert_eq!(whole.own.mismatched.examples.len(), MAX_EXAMPLES);
    }
}
