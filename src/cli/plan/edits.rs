//! Finds what differs between two specs, and tells the edits that make a new revision from those
//! that are applied in place.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::api::{Definition, Embedding, Object, Spec, drop_nulls, split_settings};

/// Returns why the second spec names another revision. The list is empty if and only if both specs
/// name the same revision.
pub fn causes_of_a_rebuild(before: &Spec, after: &Spec) -> Vec<String> {
    let old = Definition::of(before, 0);
    let new = Definition::of(after, 0);

    let mut causes = changes_by_name("entry", &entries_by_name(&old), &entries_by_name(&new));
    if causes.is_empty() && old.plain_tables() != new.plain_tables() {
        causes.push("the entries are in another order".into());
    }
    causes.extend(transform_change(&old, &new));
    causes.extend(embedding_changes(before, after));

    for path in changed_paths(
        "index.mappings",
        &json!(old.mappings),
        &json!(new.mappings),
        2,
    ) {
        causes.push(format!("{path} changes"));
    }
    for key in changed_paths("", &json!(old.settings), &json!(new.settings), 1) {
        causes.push(format!("the static setting {key} changes"));
    }
    causes
}

fn transform_change(old: &Definition, new: &Definition) -> Option<String> {
    match (&old.transform, &new.transform) {
        (None, Some(_)) => Some("the transform is added".into()),
        (Some(_), None) => Some("the transform is removed".into()),
        (Some(before), Some(after)) if before != after => {
            Some(format!("the transform's version {before} becomes {after}"))
        }
        _ => None,
    }
}

/// Describes the edits of embeddings that give other vectors.
pub fn embedding_changes(before: &Spec, after: &Spec) -> Vec<String> {
    changes_by_name(
        "embedding",
        &recipes_by_field(before),
        &recipes_by_field(after),
    )
}

/// Returns the paths of the keys that change without making a new revision.
pub fn changes_in_place(before: &Spec, after: &Spec) -> Vec<String> {
    let mut old = json!(before);
    let mut new = json!(after);

    // `indexpipe promote` sets the approval, and applying a file that has none leaves it alone.
    if after.cutover.approve.is_none() {
        remove_approval(&mut old);
        remove_approval(&mut new);
    }

    keep_in_place_part(&mut old, before, after);
    keep_in_place_part(&mut new, after, before);
    changed_paths("", &old, &new, 3)
}

/// Removes `cutover.approve` from a spec's JSON, and with it every section that is left empty.
fn remove_approval(json: &mut Value) {
    json["cutover"]["approve"] = Value::Null;
    drop_nulls(json);
    let sections = json.as_object_mut().expect("it is an object");
    sections.retain(|_, section| *section != json!({}));
}

/// Clears all that defines a revision from the JSON of `spec`, which is being compared with
/// `other`.
fn keep_in_place_part(json: &mut Value, spec: &Spec, other: &Spec) {
    let (_static_settings, dynamic_settings) = split_settings(spec.index.settings.as_ref());
    json["tables"] = Value::Null;
    json["embeddings"] = access_to_shared_models(spec, other).into();
    let version = |spec: &Spec| Some(spec.transform.as_ref()?.version.clone());
    if version(spec) != version(other) {
        json["transform"] = Value::Null;
    }
    json["index"]["mappings"] = Value::Null;
    json["index"]["settings"] = dynamic_settings.into();
}

/// Returns how `spec` reaches each model, by field, for the embeddings that `other` has too.
fn access_to_shared_models(spec: &Spec, other: &Spec) -> Object {
    let mut by_field = Object::new();
    for embedding in &spec.embeddings {
        if !has_same_model(other, embedding) {
            continue;
        }
        let access = json!({
            "url": embedding.url,
            "apiKey": embedding.api_key,
            "tls": embedding.tls,
            "shorten": embedding.is_shortened(),
            "batchSize": embedding.batch_size(),
            "textsPerSecond": embedding.texts_per_second(),
        });
        by_field.insert(embedding.field.clone(), access);
    }
    by_field
}

/// Returns true if the spec fills the embedding's field from the same model.
fn has_same_model(spec: &Spec, embedding: &Embedding) -> bool {
    spec.embeddings
        .iter()
        .any(|own| own.field == embedding.field && own.model == embedding.model)
}

fn entries_by_name(definition: &Definition) -> BTreeMap<String, Value> {
    let names = definition.tables.iter().map(|entry| entry.name.clone());
    names.zip(definition.plain_tables()).collect()
}

fn recipes_by_field(spec: &Spec) -> BTreeMap<String, Value> {
    spec.embeddings
        .iter()
        .map(|embedding| (embedding.field.clone(), json!(embedding.recipe())))
        .collect()
}

/// Describes each item that is added, removed or changed. `noun` is what the items are called.
fn changes_by_name(
    noun: &str,
    before: &BTreeMap<String, Value>,
    after: &BTreeMap<String, Value>,
) -> Vec<String> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();

    let mut changes = Vec::new();
    for name in names {
        match (before.get(name), after.get(name)) {
            (None, _) => changes.push(format!("{noun} {name} is added")),
            (_, None) => changes.push(format!("{noun} {name} is removed")),
            (Some(old), Some(new)) if old == new => {}
            (Some(old), Some(new)) => {
                let paths = changed_paths("", old, new, 2).join(", ");
                changes.push(format!("{noun} {name} changes in {paths}"));
            }
        }
    }
    changes
}

/// Returns the paths at which two values differ. `path` is that of the values themselves, and the
/// paths that are returned go at most `depth` keys further.
fn changed_paths(path: &str, before: &Value, after: &Value, depth: usize) -> Vec<String> {
    if before == after {
        return Vec::new();
    }
    if depth == 0 || !is_object_or_null(before) || !is_object_or_null(after) {
        return vec![path.into()];
    }

    let objects = [before, after].into_iter().filter_map(Value::as_object);
    let keys: BTreeSet<&String> = objects.flat_map(Object::keys).collect();
    let mut paths = Vec::new();
    for key in keys {
        let inner_path = if path.is_empty() {
            key.clone()
        } else {
            format!("{path}.{key}")
        };
        paths.extend(changed_paths(
            &inner_path,
            &before[key],
            &after[key],
            depth - 1,
        ));
    }

    // No member differs if, say, one value is null and the other is an empty object.
    if paths.is_empty() {
        paths.push(path.into());
    }
    paths
}

fn is_object_or_null(value: &Value) -> bool {
    value.is_object() || value.is_null()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::IndexPipeline;

    fn set(spec: &mut Spec, setting: &str, value: &str) {
        let settings = spec.index.settings.get_or_insert_default();
        settings.insert(setting.into(), value.into());
    }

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
            |spec| set(spec, "refresh_interval", "9s"),
            |spec| set(spec, "codec", "best_compression"),
        ];

        // Each bit of `chosen` stands for one edit.
        for chosen in 0..1 << edits.len() {
            let before = &pipeline.spec;
            let mut after = before.clone();
            for (bit, edit) in edits.iter().enumerate() {
                if chosen >> bit & 1 == 1 {
                    edit(&mut after);
                }
            }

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
