//! Where two documents differ. Numbers compare by value, with every digit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::forms::{self, Leniency};
use crate::{
    api::{CountBy, Form, Interval},
    document::{
        fields::covers,
        json::{Decimal, Json, MAX_NESTING},
    },
};

/// The default is exact.
#[derive(Clone, Copy, Default)]
pub struct Comparison<'a> {
    pub ignore: &'a [String],
    /// Pass over the fields that only one side has.
    pub shared_fields_only: bool,
    /// Without it, every difference is one of substance.
    pub leniency: Option<&'a Leniency>,
}

/// Paths such as `items.price`, without positions in lists.
#[derive(Debug, Default, PartialEq)]
pub struct Paths {
    pub substance: BTreeSet<String>,
    pub forms: BTreeMap<Form, BTreeSet<String>>,
}

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.substance.is_empty() && self.forms.is_empty()
    }

    fn insert(&mut self, path: &str, form: Option<Form>) {
        let paths = form.map_or(&mut self.substance, |form| self.forms.entry(form).or_default());
        paths.insert(path.into());
    }
}

impl Comparison<'_> {
    pub fn differences(self, left: &str, right: &str) -> Paths {
        let mut paths = Paths::default();
        self.visit("", Some(left), Some(right), 0, &mut paths);
        paths
    }

    fn visit(self, path: &str, left: Option<&str>, right: Option<&str>, depth: usize, paths: &mut Paths) {
        if left == right || self.ignore.iter().any(|ignored| covers(ignored, path)) {
            return;
        }
        match (left.map(Json::of), right.map(Json::of)) {
            (Some(Json::Object(left)), Some(Json::Object(right))) if depth < MAX_NESTING => {
                for key in left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))) {
                    let (left, right) =
                        (left.get(key).map(|value| value.get()), right.get(key).map(|value| value.get()));
                    if left != right {
                        let path = if depth == 0 { key.clone() } else { format!("{path}.{key}") };
                        self.visit(&path, left, right, depth + 1, paths);
                    }
                }
            }
            (Some(Json::Array(left)), Some(Json::Array(right))) if left.len() == right.len() && depth < MAX_NESTING => {
                self.visit_lists(path, &left, &right, depth + 1, paths);
            }
            (Some(Json::Scalar(left)), Some(Json::Scalar(right))) if same_scalar(left, right) => {}
            (None, _) | (_, None) if self.shared_fields_only => {}
            _ => paths.insert(path, self.leniency.and_then(|_| forms::between(left, right))),
        }
    }

    fn visit_lists(self, path: &str, left: &[&RawValue], right: &[&RawValue], depth: usize, paths: &mut Paths) {
        let may_reorder = self.leniency.is_some_and(|leniency| leniency.may_reorder(path));
        let partners = if may_reorder { forms::pairing(left, right) } else { (0..left.len()).collect() };
        if !partners.is_sorted() {
            paths.insert(path, Some(Form::ListOrder));
        }
        for (item, partner) in left.iter().zip(partners) {
            self.visit(path, Some(item.get()), Some(right[partner].get()), depth, paths);
        }
    }
}

fn same_scalar(left: &str, right: &str) -> bool {
    let text = |json| serde_json::from_str::<String>(json).ok();
    left == right
        || Decimal::of(left).is_some_and(|left| Some(left) == Decimal::of(right))
        || text(left).is_some_and(|left| Some(left) == text(right))
}

/// The `countBy` bucket of a document.
pub fn bucket(document: &str, by: &CountBy) -> String {
    fn find<'a>(json: &'a str, path: &str) -> Option<&'a str> {
        let Json::Object(members) = Json::of(json) else { return None };
        let (key, value) = members.into_iter().find(|(key, _)| covers(key, path))?;
        path.get(key.len() + 1..).map_or(Some(value.get()), |rest| find(value.get(), rest))
    }
    let json = find(document, &by.field).unwrap_or("null");
    let text = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.into());
    let length = match by.interval {
        Some(Interval::Year) => 4,
        Some(Interval::Month) => 7,
        Some(Interval::Day) => 10,
        None => 64,
    };
    text.chars().take(length).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(left: &str, right: &str) -> Vec<String> {
        let comparison = Comparison { ignore: &["skip".into()], ..Comparison::default() };
        comparison.differences(left, right).substance.into_iter().collect()
    }

    #[test]
    fn spelling_is_no_difference() {
        let right = r#"{ "b": "\u00e9", "a": [1.5, 1e3, -0.0, 0.001], "skip": {"x": 2} }"#;
        assert_eq!(differences(r#"{"a":[1.50,1000,0,1E-3],"b":"é","skip":{"x":1}}"#, right), [""; 0]);
    }

    #[test]
    fn every_real_difference_is_named() {
        for (left, right, path) in [
            (r#"{"n":9007199254740992}"#, r#"{"n":9007199254740993}"#, "n"),
            (r#"{"n":10}"#, r#"{"n":1}"#, "n"),
            (r#"{"n":1}"#, r#"{"n":"1"}"#, "n"),
            (r#"{"a":{"b":null}}"#, r#"{"a":{}}"#, "a.b"),
            (r#"{"l":[1,2]}"#, r#"{"l":[2,1]}"#, "l"),
            (r#"{"l":[{"x":1}]}"#, r#"{"l":[{"x":2}]}"#, "l.x"),
            (r#"{"l":[1]}"#, r#"{"l":[1,1]}"#, "l"),
            (r#"{"skipper":1}"#, r#"{"skipper":-1}"#, "skipper"),
        ] {
            assert_eq!(differences(left, right), [path]);
        }
    }

    #[test]
    fn numbers_are_equal_just_when_their_values_are() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let (a, b) = (random.i64(-300..300), random.i64(-300..300));
            let scaled = format!("{}e-{}", b * 1000, 3);
            assert_eq!(same_scalar(&format!("{a}.00"), &scaled), a == b, "{a} {scaled}");
            assert!(same_scalar(&format!("{b}.00"), &scaled));
        }
    }

    #[test]
    fn buckets_follow_paths() {
        let by = |field: &str, interval| CountBy { field: field.into(), interval };
        let document = r#"{"o":{"at":"2024-05-06T00:00:00+00:00"},"open":true}"#;
        assert_eq!(bucket(document, &by("o.at", Some(Interval::Month))), "2024-05");
        assert_eq!(bucket(document, &by("open", None)), "true");
        assert_eq!(bucket(document, &by("absent", None)), "null");
    }
}
