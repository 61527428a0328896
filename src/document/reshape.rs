//! `spread` and `omit`, done to a document that is otherwise whole.

use std::collections::BTreeMap;

use super::{
    fields::{self, Content},
    json::Json,
    plan::Plan,
};
use crate::api::Omit;

/// The declared members of one kind of object. What lies inside any other value is left alone.
pub struct Reshape {
    /// With the reshaping of those that hold an entry's rows.
    members: BTreeMap<String, Option<Reshape>>,
    spread: Vec<String>,
    omit: Vec<Omit>,
}

impl Reshape {
    /// `None` if the plan asks for none.
    pub fn of(plan: &Plan) -> Option<Self> {
        let is_needed =
            !plan.omit.is_empty() || plan.nodes.iter().any(|node| !node.spread.is_empty());
        is_needed.then(|| Self::of_node(plan, 0))
    }

    fn of_node(plan: &Plan, index: usize) -> Self {
        let spread = fields::spread(plan, index);
        let members = fields::members(plan, index)
            .into_iter()
            .filter(|member| !spread.contains(&member.name));
        let members = members.map(|member| match member.content {
            Content::Rows(child) => (member.name.into(), Some(Self::of_node(plan, child))),
            Content::Value(_) => (member.name.into(), None),
        });
        Self {
            members: members.collect(),
            spread: spread.iter().map(|&name| name.into()).collect(),
            omit: plan.omit.clone(),
        }
    }

    fn omits(&self, value: &str) -> bool {
        (value == "null" && self.omit.contains(&Omit::Nulls))
            || (value == "[]" && self.omit.contains(&Omit::EmptyLists))
    }

    /// `json` is such an object, a list of them, or null.
    pub fn apply(&self, json: &str) -> Result<String, String> {
        let members = match Json::of(json) {
            Json::Object(members) => members,
            Json::Array(rows) => {
                let rows: Vec<_> = rows
                    .iter()
                    .map(|row| self.apply(row.get()))
                    .collect::<Result<_, _>>()?;
                return Ok(format!("[{}]", rows.join(",")));
            }
            Json::Scalar(null) => return Ok(null.into()),
        };
        let mut kept = BTreeMap::new();
        for name in &self.spread {
            match Json::of(members[name].get()) {
                Json::Object(inner) => kept.extend(
                    inner
                        .into_iter()
                        .map(|(key, value)| (key, value.get().to_owned())),
                ),
                Json::Scalar("null") => {}
                _ => {
                    return Err(format!(
                        "its field {name} is no JSON object, so it cannot be spread"
                    ));
                }
            }
        }
        for (name, rows) in &self.members {
            let value = members[name].get();
            match rows {
                _ if self.omits(value) => kept.remove(name),
                Some(rows) => kept.insert(name.clone(), rows.apply(value)?),
                None => kept.insert(name.clone(), value.to_owned()),
            };
        }
        let kept: Vec<_> = kept
            .iter()
            .map(|(name, value)| format!("{}:{value}", serde_json::json!(name)))
            .collect();
        Ok(format!("{{{}}}", kept.join(",")))
    }
}
