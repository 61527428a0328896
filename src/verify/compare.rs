//! Finds the paths at which two documents differ.
//!
//! How JSON is written makes no difference: not white space, the order of members, or escapes.
//! Numbers are compared by value and with every digit, so `1.50` equals `1.5`, and
//! `9007199254740992` differs from `9007199254740993`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::{
    forms::{self, Leniency},
    pairing::{Pairing, pair_items},
};
use crate::{
    api::{CountBy, Form, Interval},
    document::{
        fields::covers,
        json::{self, Decimal, Json, MAX_NESTING},
    },
};

/// The most characters of a value that name its bucket.
const MAX_BUCKET_CHARACTERS: usize = 64;

/// The settings by which two documents are compared. The default compares everything exactly.
#[derive(Clone, Copy, Default)]
pub struct Comparison<'a> {
    /// The paths that are not compared. A path covers everything below it.
    pub ignore: &'a [String],
    /// Whether to pass over the fields that only one of the documents has.
    pub shared_fields_only: bool,
    /// Set to tell differences of form apart. Without it, every difference is one of substance.
    pub leniency: Option<&'a Leniency>,
}

/// The paths at which two documents differ, such as `items.price`. They have no positions in lists.
#[derive(Debug, Default, PartialEq)]
pub struct Paths {
    /// The paths at which the documents say different things.
    pub substance: BTreeSet<String>,
    /// For each form, the paths at which the documents differ only in that form.
    pub forms: BTreeMap<Form, BTreeSet<String>>,
}

impl Paths {
    /// Returns true if the documents differ neither in substance nor in form.
    pub fn is_empty(&self) -> bool {
        self.substance.is_empty() && self.forms.is_empty()
    }

    /// Adds the paths of another comparison.
    pub fn merge(&mut self, other: Self) {
        self.substance.extend(other.substance);
        for (form, paths) in other.forms {
            self.forms.entry(form).or_default().extend(paths);
        }
    }

    fn add_substance(&mut self, path: &str) {
        self.substance.insert(path.into());
    }

    fn add_form(&mut self, form: Form, path: &str) {
        self.forms.entry(form).or_default().insert(path.into());
    }
}

impl Comparison<'_> {
    /// Compares the JSON of two documents, and returns the paths at which they differ.
    pub fn differences(self, left: &str, right: &str) -> Paths {
        let mut walk = Walk {
            settings: self,
            found: Paths::default(),
        };
        walk.compare_values("", Some(left), Some(right), 0);

        // A field that differs in substance is not listed under a form too.
        let Paths {
            substance,
            mut forms,
        } = walk.found;
        forms.retain(|_, paths| {
            paths.retain(|path| !substance.contains(path));
            !paths.is_empty()
        });
        Paths { substance, forms }
    }
}

/// Returns the name of the `countBy` bucket that a document belongs in.
///
/// The name is the start of the field's value. A date is cut to its year, month or day.
pub fn bucket(document: &str, by: &CountBy) -> String {
    let value = value_at(document, &by.field).unwrap_or("null");
    let length = match by.interval {
        Some(Interval::Year) => "yyyy".len(),
        Some(Interval::Month) => "yyyy-mm".len(),
        Some(Interval::Day) => "yyyy-mm-dd".len(),
        None => MAX_BUCKET_CHARACTERS,
    };
    json::unquoted(value).chars().take(length).collect()
}

/// One walk through two documents side by side.
///
/// In each method, `depth` is the number of objects and lists around the two values at `path`.
struct Walk<'a> {
    settings: Comparison<'a>,
    found: Paths,
}

impl Walk<'_> {
    /// Compares two values of any type. `None` stands for a member that is absent.
    fn compare_values(
        &mut self,
        path: &str,
        left: Option<&str>,
        right: Option<&str>,
        depth: usize,
    ) {
        // Nearly all values are equal as text, and those need not be parsed.
        if left == right || self.is_ignored(path) {
            return;
        }

        let (Some(left_text), Some(right_text)) = (left, right) else {
            if !self.settings.shared_fields_only {
                self.record_difference(path, left, right);
            }
            return;
        };

        let may_descend = depth < MAX_NESTING;
        match (Json::of(left_text), Json::of(right_text)) {
            (Json::Object(left), Json::Object(right)) if may_descend => {
                self.compare_objects(path, &left, &right, depth);
            }
            (Json::Array(left), Json::Array(right)) if may_descend && left.len() == right.len() => {
                self.compare_lists(path, &left, &right, depth);
            }
            (Json::Scalar(left), Json::Scalar(right)) if same_scalar(left, right) => {}
            _ => self.record_difference(path, left, right),
        }
    }

    fn compare_objects(
        &mut self,
        path: &str,
        left: &BTreeMap<String, &RawValue>,
        right: &BTreeMap<String, &RawValue>,
        depth: usize,
    ) {
        let only_in_right = right.keys().filter(|key| !left.contains_key(*key));
        for key in left.keys().chain(only_in_right) {
            let left_value = left.get(key).map(|value| value.get());
            let right_value = right.get(key).map(|value| value.get());
            // Equal members are passed over here, to spare the allocation of their paths.
            if left_value == right_value {
                continue;
            }

            let member_path = if depth == 0 {
                key.clone()
            } else {
                format!("{path}.{key}")
            };
            self.compare_values(&member_path, left_value, right_value, depth + 1);
        }
    }

    /// Compares two lists of the same length, item by item.
    fn compare_lists(&mut self, path: &str, left: &[&RawValue], right: &[&RawValue], depth: usize) {
        let pairing = match self.settings.leniency {
            Some(leniency) if leniency.may_reorder(path) => pair_items(left, right),
            _ => Pairing::by_position(left.len()),
        };
        if pairing.is_reordered {
            self.found.add_form(Form::ListOrder, path);
        }

        for (left_item, partner) in left.iter().zip(pairing.partners) {
            let right_item = right[partner];
            self.compare_values(
                path,
                Some(left_item.get()),
                Some(right_item.get()),
                depth + 1,
            );
        }
    }

    /// Records two unequal values, as a difference either of form or of substance.
    fn record_difference(&mut self, path: &str, left: Option<&str>, right: Option<&str>) {
        if self.settings.leniency.is_some()
            && let Some(form) = forms::between(left, right)
        {
            self.found.add_form(form, path);
        } else {
            self.found.add_substance(path);
        }
    }

    fn is_ignored(&self, path: &str) -> bool {
        let ignored = self.settings.ignore;
        ignored.iter().any(|prefix| covers(prefix, path))
    }
}

/// Returns true if two JSON scalars are the same value, however each is written.
fn same_scalar(left: &str, right: &str) -> bool {
    if left == right {
        return true;
    }
    if let Some(number) = Decimal::of(left) {
        return Decimal::of(right) == Some(number);
    }
    if let Some(text) = json::string_of(left) {
        return json::string_of(right) == Some(text);
    }
    false
}

/// Returns the JSON of the value at `path`. A path can lead through objects, but not through lists.
fn value_at<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    let Json::Object(members) = Json::of(json) else {
        return None;
    };

    // A key can itself hold a dot, so the path cannot simply be split at its dots.
    let (key, value) = members.into_iter().find(|(key, _)| covers(key, path))?;
    match path.get(key.len() + 1..) {
        Some(rest_of_path) => value_at(value.get(), rest_of_path),
        None => Some(value.get()),
    }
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
