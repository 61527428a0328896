//! What differs between two specs, and between their documents' fields.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{Definition, Embedding, Object, Spec, drop_nulls, split_settings},
    document::{fields, plan::Plan},
};

#[derive(Debug, Default, Serialize)]
pub struct FieldChanges {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub remapped: Vec<Remapped>,
}

#[derive(Debug, Serialize)]
pub struct Remapped {
    pub field: String,
    pub before: Value,
    pub after: Value,
}

/// The paths at which two values differ, down to `depth` keys.
fn changed_paths(prefix: &str, before: &Value, after: &Value, depth: usize) -> Vec<String> {
    if before == after {
        return Vec::new();
    }
    let is_open = |value: &Value| value.is_object() || value.is_null();
    if depth == 0 || !is_open(before) || !is_open(after) {
        return vec![prefix.into()];
    }
    let keys: BTreeSet<_> = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Object::keys)
        .collect();
    let below = |key: &String| {
        let path = if prefix.is_empty() {
            key.clone()
        } else {
            format!("{prefix}.{key}")
        };
        changed_paths(&path, &before[key], &after[key], depth - 1)
    };
    let paths: Vec<_> = keys.into_iter().flat_map(below).collect();
    if paths.is_empty() {
        vec![prefix.into()]
    } else {
        paths
    }
}

fn changes_by_name(
    what: &str,
    old: &BTreeMap<String, Value>,
    new: &BTreeMap<String, Value>,
) -> Vec<String> {
    let change = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) if old == new => None,
        (Some(old), Some(new)) => Some(format!(
            "{what} {name} changes in {}",
            changed_paths("", old, new, 2).join(", ")
        )),
        (Some(_), None) => Some(format!("{what} {name} is removed")),
        (None, _) => Some(format!("{what} {name} is added")),
    };
    old.keys()
        .chain(new.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(change)
        .collect()
}

/// Those that give other vectors.
pub fn embedding_changes(before: &Spec, after: &Spec) -> Vec<String> {
    let by_field = |spec: &Spec| {
        spec.embeddings
            .iter()
            .map(|one| (one.field.clone(), json!(one.recipe())))
            .collect()
    };
    changes_by_name("embedding", &by_field(before), &by_field(after))
}

/// Why the second spec names another revision. Empty just when it names the same.
pub fn causes_of_a_rebuild(before: &Spec, after: &Spec) -> Vec<String> {
    let of_embeddings = embedding_changes(before, after);
    let (before, after) = (Definition::of(before, 0), Definition::of(after, 0));
    let by_name = |definition: &Definition| -> BTreeMap<String, Value> {
        definition
            .tables
            .iter()
            .map(|entry| entry.name.clone())
            .zip(definition.plain_tables())
            .collect()
    };
    let mut causes = changes_by_name("entry", &by_name(&before), &by_name(&after));
    if causes.is_empty() && before.plain_tables() != after.plain_tables() {
        causes.push("the entries are in another order".into());
    }
    causes.extend(of_embeddings);
    let mappings = changed_paths(
        "index.mappings",
        &json!(before.mappings),
        &json!(after.mappings),
        2,
    );
    causes.extend(mappings.iter().map(|path| format!("{path} changes")));
    let settings = changed_paths("", &json!(before.settings), &json!(after.settings), 1);
    causes.extend(
        settings
            .iter()
            .map(|key| format!("the static setting {key} changes")),
    );
    causes
}

/// The other keys that change.
pub fn changes_in_place(before: &Spec, after: &Spec) -> Vec<String> {
    let rest = |spec: &Spec| {
        let mut rest = json!(spec);
        // `indexpipe promote` sets it, and applying a file that has none leaves it alone.
        if after.cutover.approve.is_none() {
            rest["cutover"]["approve"] = Value::Null;
            drop_nulls(&mut rest);
            rest.as_object_mut()
                .expect("it is an object")
                .retain(|_, value| *value != json!({}));
        }
        rest["tables"] = Value::Null;
        let is_kept = |one: &&Embedding| {
            [before, after].iter().all(|spec| {
                spec.embeddings
                    .iter()
                    .any(|other| other.field == one.field && other.model == one.model)
            })
        };
        let access = |one: &Embedding| {
            let settings = json!({"url": one.url, "apiKey": one.api_key, "tls": one.tls,
                "batchSize": one.batch_size(), "textsPerSecond": one.texts_per_second()});
            (one.field.clone(), settings)
        };
        rest["embeddings"] = spec.embeddings.iter().filter(is_kept).map(access).collect();
        rest["index"]["mappings"] = Value::Null;
        rest["index"]["settings"] = split_settings(spec.index.settings.as_ref()).1.into();
        rest
    };
    changed_paths("", &rest(before), &rest(after), 3)
}

/// Each field's mapping, by its path.
fn mapped_fields(spec: &Spec, plan: &Plan) -> BTreeMap<String, Value> {
    let mappings = fields::mappings(plan, &spec.index.mappings.clone().unwrap_or_default());
    let mapping_of = |path: &str| {
        path.split('.')
            .fold(&mappings, |mapping, part| &mapping["properties"][part])
            .clone()
    };
    let mut mapped: BTreeMap<_, _> = fields::leaves(plan)
        .into_iter()
        .map(|(path, _)| (path.clone(), mapping_of(&path)))
        .collect();
    for Embedding { field, .. } in &spec.embeddings {
        let given = Some(mapping_of(field)).filter(Value::is_object);
        mapped.insert(field.clone(), given.unwrap_or("inferred".into()));
    }
    mapped
}

pub fn field_changes(before: Option<(&Spec, &Plan)>, (spec, plan): (&Spec, &Plan)) -> FieldChanges {
    let mut old = before
        .map(|(spec, plan)| mapped_fields(spec, plan))
        .unwrap_or_default();
    let mut changes = FieldChanges::default();
    for (field, after) in mapped_fields(spec, plan) {
        match old.remove(&field) {
            None => changes.added.push(field),
            Some(before) if before != after => changes.remapped.push(Remapped {
                field,
                before,
                after,
            }),
            Some(_) => {}
        }
    }
    changes.removed = old.into_keys().collect();
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::IndexPipeline;

    #[test]
    fn there_is_a_cause_just_when_the_revision_changes() {
        let pipeline: IndexPipeline =
            serde_yaml::from_str(include_str!("../../../examples/catalog/pipeline.yaml")).unwrap();
        let edits: [fn(&mut Spec); 9] = [
            |spec| spec.consumers += 1,
            |spec| spec.tables[1].parent = Some("product".into()),
            |spec| spec.tables.swap(1, 2),
            |spec| spec.tables[0].fields = Some(BTreeMap::new()),
            |spec| spec.tables[0].routing = Some("{id}".into()),
            |spec| spec.tables.truncate(3),
            |spec| spec.index.mappings = None,
            |spec| {
                drop(
                    spec.index
                        .settings
                        .get_or_insert_default()
                        .insert("refresh_interval".into(), "9s".into()),
                )
            },
            |spec| {
                drop(
                    spec.index
                        .settings
                        .get_or_insert_default()
                        .insert("codec".into(), "best_compression".into()),
                )
            },
        ];
        for chosen in 0..1 << edits.len() {
            let (before, mut after) = (&pipeline.spec, pipeline.spec.clone());
            edits
                .iter()
                .enumerate()
                .filter(|(at, _)| chosen >> at & 1 == 1)
                .for_each(|(_, edit)| edit(&mut after));
            let rebuilds =
                Definition::of(before, 0).revision() != Definition::of(&after, 0).revision();
            assert_eq!(
                !causes_of_a_rebuild(before, &after).is_empty(),
                rebuilds,
                "{chosen:b}"
            );
            assert_eq!(
                changes_in_place(before, &after).contains(&"consumers".into()),
                chosen & 1 == 1
            );
        }
    }
}
