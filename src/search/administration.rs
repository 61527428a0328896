//! Creates, describes, configures and deletes indices, and moves their aliases.

use elasticsearch::http::Method;
use serde_json::{Value, json};

use super::{
    client::Engine,
    creation::{CreationAttempt, NewIndex},
    indices::{AliasChange, Indices},
};
use crate::{
    api::{Object, Reason},
    fault::{Fault, Result},
    net::http::segment,
};

/// The mappings of fields can be large, so an overview leaves them out.
const OVERVIEW: &str = "*.aliases,*.settings,*.mappings._meta,*.mappings._source,*.mappings._routing,\
                        *.mappings.dynamic_templates";

impl Engine {
    /// Returns the indices that have one of these names or aliases, without their fields' mappings.
    pub async fn indices(&self, names: &[String]) -> Result<Indices> {
        let names: Vec<String> = names.iter().map(|name| segment(name)).collect();
        let path = format!(
            "/{}?ignore_unavailable=true&flat_settings=true&filter_path={OVERVIEW}",
            names.join(",")
        );
        let response = self.request(Method::Get, &path, None).await?;
        self.parse(&response).map(Indices)
    }

    /// Returns the indices under one name or alias, with all their mappings.
    pub async fn describe(&self, name: &str) -> Result<Indices> {
        let path = format!(
            "/{}?ignore_unavailable=true&flat_settings=true",
            segment(name)
        );
        let response = self.request(Method::Get, &path, None).await?;
        self.parse(&response).map(Indices)
    }

    pub async fn create_index(
        &self,
        name: &str,
        settings: &Object,
        mappings: &Value,
        alias: &str,
    ) -> Result<()> {
        let path = format!("/{}?timeout=10s", segment(name));
        let body = json!({"settings": settings, "mappings": mappings, "aliases": {alias: {}}});
        self.perform(Method::Put, &path, Some(&body)).await
    }

    /// Creates a revision's index, with the settings and vector mappings that this engine needs.
    pub async fn create_revision_index(&self, index: NewIndex<'_>) -> Result<()> {
        self.free_alias_name(index.write_alias).await?;
        let mut attempt = CreationAttempt::first(index.settings, index.mappings, index.embeddings);
        while let Err(fault) = self
            .create_index(
                index.name,
                &attempt.settings(),
                &attempt.mappings(),
                index.write_alias,
            )
            .await
        {
            attempt = attempt.after(&fault.message).ok_or(fault)?;
        }

        // An index template can put the readers' alias on every new index.
        let created = self.indices(&[index.name.into()]).await?;
        if !created.behind(index.readers_alias).is_empty() {
            self.move_alias(index.readers_alias, &[index.name], None)
                .await?;
        }
        Ok(())
    }

    /// Deletes an index that has the name of one of our private aliases. The engine creates such an index
    /// when a delete of a document names an alias that is missing.
    pub async fn free_alias_name(&self, alias: &str) -> Result<()> {
        if self.indices(&[alias.into()]).await?.has(alias) {
            self.delete_index(alias).await?;
        }
        Ok(())
    }

    /// Blocks writes to an index and copies it. The block stays, even after an error.
    pub async fn copy_whole_index(&self, index: &str, copy: &str) -> Result<()> {
        self.block_writes(index).await?;
        self.clone_index(index, copy).await?;
        self.refresh(index).await?;
        self.refresh(copy).await?;

        let original = self.count(index).await?;
        let copied = self.count(copy).await?;
        if original != copied {
            let message = format!(
                "{copy} has {copied} of the {original} documents of {index}. It is made again."
            );
            return Err(Fault::new(Reason::CopyIncomplete, message));
        }
        Ok(())
    }

    /// Deletes an index. It is no error if there is none.
    pub async fn delete_index(&self, name: &str) -> Result<()> {
        let path = format!("/{}?ignore_unavailable=true", segment(name));
        self.perform(Method::Delete, &path, None).await
    }

    /// Changes an index's settings. A null value restores the default.
    pub async fn set(&self, index: &str, settings: &Value) -> Result<()> {
        let path = format!("/{}/_settings", segment(index));
        self.perform(Method::Put, &path, Some(settings)).await
    }

    pub async fn add_mappings(&self, index: &str, mappings: &Value) -> Result<()> {
        let path = format!("/{}/_mapping", segment(index));
        self.perform(Method::Put, &path, Some(mappings)).await
    }

    pub async fn refresh(&self, index: &str) -> Result<()> {
        let path = format!("/{}/_refresh", segment(index));
        let answer = self.call(Method::Post, &path, None).await?;
        if answer["_shards"]["failed"] != 0 {
            return Err(self.unavailable(format!("a shard of {index} failed to refresh")));
        }
        Ok(())
    }

    /// Moves an alias in one atomic step. That fails as a whole unless the alias is still on every
    /// index of `from`.
    pub async fn move_alias(&self, alias: &str, from: &[&str], to: Option<&str>) -> Result<()> {
        let mut changes = Vec::new();
        for &index in from {
            if Some(index) != to {
                changes.push(AliasChange::Remove {
                    index: index.into(),
                    alias: alias.into(),
                });
            }
        }
        if let Some(index) = to {
            changes.push(AliasChange::Add {
                index: index.into(),
                alias: alias.into(),
                definition: Object::new(),
            });
        }
        self.change_aliases(&changes).await
    }

    /// Makes all these changes, or none of them.
    pub async fn change_aliases(&self, changes: &[AliasChange]) -> Result<()> {
        let actions: Vec<Value> = changes.iter().map(alias_action).collect();
        self.perform(
            Method::Post,
            "/_aliases",
            Some(&json!({"actions": actions})),
        )
        .await
    }

    /// Blocks writes to an index. Returns once the writes that were in flight have ended.
    pub async fn block_writes(&self, index: &str) -> Result<()> {
        let path = format!("/{}/_block/write", segment(index));
        self.perform(Method::Put, &path, None).await
    }

    /// Copies an index whose writes are blocked. Returns once the copy's shards can be read.
    pub async fn clone_index(&self, index: &str, copy: &str) -> Result<()> {
        let path = format!("/{}/_clone/{}?timeout=20s", segment(index), segment(copy));
        let body = json!({"settings": {"index.blocks.write": null}});
        self.perform(Method::Post, &path, Some(&body)).await?;

        let path = format!(
            "/_cluster/health/{}?wait_for_status=yellow&timeout=20s",
            segment(copy)
        );
        self.perform(Method::Get, &path, None).await
    }
}

fn alias_action(change: &AliasChange) -> Value {
    match change {
        AliasChange::Add {
            index,
            alias,
            definition,
        } => {
            let mut add = Value::from(definition.clone());
            add["index"] = json!(index);
            add["alias"] = json!(alias);
            json!({"add": add})
        }
        AliasChange::Remove { index, alias } => {
            json!({"remove": {"index": index, "alias": alias, "must_exist": true}})
        }
        AliasChange::DeleteIndex(index) => json!({"remove_index": {"index": index}}),
    }
}
