//! Applies `spread` and `omit` to a document that is otherwise whole.
//!
//! With `spread: [extra]` and `omit: [Nulls]`, the document `{"id":1,"note":null,"extra":{"a":2}}`
//! becomes `{"a":2,"id":1}`. Only the objects that entries make are reshaped. What lies inside any
//! other value, such as a JSON column, is left alone.

use std::collections::BTreeMap;

use serde_json::{json, value::RawValue};

use crate::{
    api::Omit,
    document::{
        fields::{self, Content},
        json::Json,
        plan::Plan,
    },
};

/// How to reshape the objects of one entry.
pub(super) struct Reshape {
    /// The declared members that are not spread. A member that holds an entry's rows comes with
    /// the reshaping of those rows.
    members: BTreeMap<String, Option<Reshape>>,
    /// The names of the members whose own members take their place.
    spread: Vec<String>,
    omit: Vec<Omit>,
}

impl Reshape {
    /// Returns the reshaping of a plan's documents, or `None` if the plan asks for none.
    pub fn of(plan: &Plan) -> Option<Self> {
        if plan.omit.is_empty() && !plan.has_spread() {
            return None;
        }
        Some(Self::of_node(plan, 0))
    }

    /// Reshapes one of the entry's objects, a list of them, or a null. Returns the new JSON, or
    /// the reason why the document is rejected.
    pub fn apply(&self, json: &str) -> Result<String, String> {
        match Json::of(json) {
            Json::Object(members) => self.apply_to_object(&members),
            Json::Array(rows) => self.apply_to_list(&rows),
            Json::Scalar(null) => Ok(null.into()),
        }
    }

    fn of_node(plan: &Plan, index: usize) -> Self {
        let spread = fields::spread(plan, index);

        let mut members = BTreeMap::new();
        for member in fields::members(plan, index) {
            if spread.contains(&member.name) {
                continue;
            }
            let reshape = match member.content {
                Content::Rows(child) => Some(Self::of_node(plan, child)),
                Content::Value(_) => None,
            };
            members.insert(member.name.to_owned(), reshape);
        }

        Self {
            members,
            spread: spread.into_iter().map(String::from).collect(),
            omit: plan.omit.clone(),
        }
    }

    fn apply_to_list(&self, rows: &[&RawValue]) -> Result<String, String> {
        let mut reshaped = Vec::with_capacity(rows.len());
        for row in rows {
            reshaped.push(self.apply(row.get())?);
        }
        Ok(format!("[{}]", reshaped.join(",")))
    }

    fn apply_to_object(&self, object: &BTreeMap<String, &RawValue>) -> Result<String, String> {
        let mut kept = self.spread_members(object)?;

        // A declared member wins over a spread member of the same name, even when it is omitted.
        for (name, reshape) in &self.members {
            let value = object[name].get();
            if self.omits(value) {
                kept.remove(name);
                continue;
            }
            let value = match reshape {
                Some(reshape) => reshape.apply(value)?,
                None => value.to_owned(),
            };
            kept.insert(name.clone(), value);
        }

        let members: Vec<String> = kept
            .iter()
            .map(|(name, value)| format!("{}:{value}", json!(name)))
            .collect();
        Ok(format!("{{{}}}", members.join(",")))
    }

    /// Returns the members that `spread` moves into the object, each with the JSON of its value.
    fn spread_members(
        &self,
        object: &BTreeMap<String, &RawValue>,
    ) -> Result<BTreeMap<String, String>, String> {
        let mut moved = BTreeMap::new();
        for name in &self.spread {
            match Json::of(object[name].get()) {
                Json::Object(members) => {
                    for (key, value) in members {
                        moved.insert(key, value.get().to_owned());
                    }
                }
                Json::Scalar("null") => {}
                _ => {
                    return Err(format!(
                        "its field {name} is no JSON object, so it cannot be spread"
                    ));
                }
            }
        }
        Ok(moved)
    }

    fn omits(&self, value: &str) -> bool {
        match value {
            "null" => self.omit.contains(&Omit::Nulls),
            "[]" => self.omit.contains(&Omit::EmptyLists),
            _ => false,
        }
    }
}
