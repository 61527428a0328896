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
        let paths = form.map_or(&mut self.substance, |form| {
            self.forms.entry(form).or_default()
        });
        paths.insert(path.into());
    }
}

impl Comparison<'_> {
    pub fn differences(self, left: &str, right: &str) -> Paths {
        let mut paths = Paths::default();
        self.visit("", Some(left), Some(right), 0, &mut paths);
        paths
    }

    fn visit(
        self,
        path: &str,
        left: Option<&str>,
        right: Option<&str>,
        depth: usize,
        paths: &mut Paths,
    ) {
        if left == right || self.ignore.iter().any(|ignored| covers(ignored, path)) {
            return;
        }
        match (left.map(Json::of), right.map(Json::of)) {
            (Some(Json::Object(left)), Some(Json::Object(right))) if depth < MAX_NESTING => {
                for key in left
                    .keys()
                    .chain(right.keys().filter(|key| !left.contains_key(*key)))
                {
                    let (left, right) = (
                        left.get(key).map(|value| value.get()),
                        right.get(key).map(|value| value.get()),
                    );
                    if left != right {
                        let path = if depth == 0 {
                            key.clone()
                        } else {
                            format!("{path}.{key}")
                        };
                        self.visit(&path, left, right, depth + 1, paths);
                    }
                }
            }
            (Some(Json::Array(left)), Some(Json::Array(right)))
                if left.len() == right.len() && depth < MAX_NESTING =>
            {
                self.visit_lists(path, &left, &right, depth + 1, paths);
            }
            (Some(Json::Scalar(left)), Some(Json::Scalar(right))) if same_scalar(left, right) => {}
            (None, _) | (_, None) if self.shared_fields_only => {}
            _ => paths.insert(
                path,
                self.leniency.and_then(|_| forms::between(left, right)),
            ),
        }
    }

    fn visit_lists(
        self,
        path: &str,
        left: &[&RawValue],
        right: &[&RawValue],
        depth: usize,
        paths: &mut Paths,
    ) {
        let may_reorder = self
            .leniency
            .is_some_and(|leniency| leniency.may_reorder(path));
        let partners = if may_reorder {
            forms::pairing(left, right)
        } else {
            (0..left.len()).collect()
        };
        if !partners.is_sorted() {
            paths.insert(path, Some(Form::ListOrder));
        }
        for (item, partner) in left.iter().zip(partners) {
            self.visit(
                path,
                Some(item.get()),
                Some(right[partner].get()),
                depth,
                paths,
            );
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
        let Json::Object(members) = Json::of(json) else {
            return None;
        };
        let (key, value) = members.into_iter().find(|(key, _)| covers(key, path))?;
        path.get(key.len() + 1..)
            .map_or(Some(value.get()), |rest| find(value.get(), rest))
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
        let comparison = Comparison {
            ignore: &["skip".into()],
            ..Comparison::default()
        };
        comparison
            .differences(left, right)
            .substance
            .into_iter()
            .collect()
    }

    #[test]
    fn spelling_is_no_difference() {
        let right = r#"{ "b": "\u00e9", "a": [1.5, 1e3, -0.0, 0.001], "skip": {"x": 2} }"#;
        assert_eq!(
            differences(r#"{"a":[1.50,1000,0,1E-3],"b":"é","skip":{"x":1}}"#, right),
            [""; 0]
        );
    }

    #[test]
    fn every_real_difference_is_named() {
        for (left, right, path) in [
            (
                r#"{"n":9007199254740992}"#,
                r#"{"n":9007199254740993}"#,
                "n",
            ),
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

    fn sorted(left: &str, right: &str) -> Paths {
        Comparison {
            leniency: Some(&Leniency::default()),
            ..Comparison::default()
        }
        .differences(left, right)
    }

    #[test]
    fn a_form_is_told_from_what_only_looks_like_one() {
        use Form::*;
        let time = r#""2026-01-02T03:04:05.5+00:00""#;
        for (left, right, form) in [
            (r#"{"a":null}"#, "{}", Some(NullOrAbsent)),
            (r#"{"a":[ ]}"#, "{}", Some(EmptyOrAbsent)),
            (r#"{"a":{}}"#, r#"{"a":null}"#, Some(EmptyOrAbsent)),
            (r#"{"a":""}"#, "{}", None),
            ("0", "null", None),
            (
                time,
                r#""2026-01-02T12:04:05.500+09:00""#,
                Some(SameInstant),
            ),
            (time, r#""2026-01-02 03:04:05.5 UTC""#, Some(SameInstant)),
            (time, r#""2026-01-02T03:04:05.500Z""#, Some(SameInstant)),
            (time, "1767323045500", Some(SameInstant)),
            (time, r#""2026-01-02T03:04:05Z""#, None),
            (time, r#""2026-01-02T03:04:05.5+01:00""#, None),
            ("1.50", r#""1.5""#, Some(NumberAsText)),
            ("7", r#""007""#, None),
            (r#""1.10""#, r#""1.1""#, None),
            ("9007199254740993", r#""9007199254740992""#, None),
            ("[1,2,2]", "[2,1,2]", Some(ListOrder)),
            ("[1,2,2]", "[1,1,2]", None),
            (r#"{"coordinates":[1,2]}"#, r#"{"coordinates":[2,1]}"#, None),
        ] {
            for paths in [sorted(left, right), sorted(right, left)] {
                let found = (paths.substance.is_empty(), paths.forms.into_keys().next());
                assert_eq!(found, (form.is_some(), form), "{left} {right}");
            }
        }
    }

    #[test]
    fn no_form_hides_a_changed_value_or_blames_another_field() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..2000 {
            let items: Vec<_> = (0..random.usize(1..6))
                .map(|_| (random.u8(..3), random.u8(..3)))
                .collect();
            let ours = items
                .iter()
                .map(|(id, price)| serde_json::json!({"id": id, "price": price, "note": null}));
            let mut theirs = items.clone();
            random.shuffle(&mut theirs);
            let has_defect = random.bool();
            theirs[0].1 += 10 * u8::from(has_defect);
            let theirs = theirs
                .iter()
                .map(|(id, price)| serde_json::json!({"id": id.to_string(), "price": price}));
            let document =
                |items: serde_json::Value| serde_json::json!({"items": items}).to_string();
            let paths = sorted(&document(ours.collect()), &document(theirs.collect()));
            assert_eq!(
                Vec::from_iter(paths.substance),
                Vec::from_iter(has_defect.then_some("items.price"))
            );
        }
    }

    #[test]
    fn numbers_are_equal_just_when_their_values_are() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let (a, b) = (random.i64(-300..300), random.i64(-300..300));
            let scaled = format!("{}e-{}", b * 1000, 3);
            assert_eq!(
                same_scalar(&format!("{a}.00"), &scaled),
                a == b,
                "{a} {scaled}"
            );
            assert!(same_scalar(&format!("{b}.00"), &scaled));
        }
    }

    #[test]
    fn buckets_follow_paths() {
        let by = |field: &str, interval| CountBy {
            field: field.into(),
            interval,
        };
        let document = r#"{"o":{"at":"2024-05-06T00:00:00+00:00"},"open":true}"#;
        assert_eq!(
            bucket(document, &by("o.at", Some(Interval::Month))),
            "2024-05"
        );
        assert_eq!(bucket(document, &by("open", None)), "true");
        assert_eq!(bucket(document, &by("absent", None)), "null");
    }
}
