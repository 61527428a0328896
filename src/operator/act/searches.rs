//! Compares searches on a revision's index and on the live index, in a job beside the passes.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;

use crate::{
    api::{Reason, Searches},
    fault::{Fault, Result},
    operator::{
        model::{ActionReply, SearchesAction, View},
        runtime::{clients::Clients, context::OperatorContext},
    },
    protocol::state::ComparedSearches,
    search::side_by_side::SideBySide,
    verify::searches::{self, Search, SearchReport},
};

/// How far apart two revisions' indexers usually write the same change, at the most.
const WRITTEN_WITHIN: Duration = Duration::from_secs(1);
/// A longer refresh interval is not waited for.
const LONGEST_SETTLE: Duration = Duration::from_secs(60);

/// The job always ends with a report. If it has failed, the report says why, so that a person can
/// approve a cut-over away from a live index that cannot be searched.
pub async fn perform(
    context: &OperatorContext,
    clients: &Clients,
    view: View<'_>,
    action: &SearchesAction,
) -> Result<ActionReply> {
    let verification = &view.spec().verification;
    let indices = SideBySide {
        engine: clients.engine()?.clone(),
        live_index: action.live_index.clone(),
        index: view.names.index(&action.revision),
        per_second: verification.searches_per_second(),
        settle: (view.refresh_interval() + WRITTEN_WITHIN).min(LONGEST_SETTLE),
    };
    let config_maps = context.api::<ConfigMap>(view.names);
    let file = verification.searches.clone();
    let SearchesAction {
        revision, inputs, ..
    } = action.clone();

    let key = format!("searches of {revision} under {inputs}");
    let job = async move {
        let compared = compare(&indices, &config_maps, file.as_ref()).await;
        let mut report = compared.unwrap_or_else(|fault| {
            indices.report(SearchReport {
                error: Some(fault.message),
                ..SearchReport::default()
            })
        });
        report.generated = file.is_none();
        Ok(ActionReply::Searches {
            revision,
            compared: Box::new(ComparedSearches { inputs, report }),
        })
    };
    clients.jobs.reply(key, job).await
}

async fn compare(
    indices: &SideBySide,
    config_maps: &Api<ConfigMap>,
    file: Option<&Searches>,
) -> Result<SearchReport> {
    let Some(file) = file else {
        return indices.compare_generated().await;
    };
    let config_map = config_maps.get_opt(&file.config_map).await?;
    let searches = searches_in(config_map, file).map_err(|problem| {
        let message = format!("ConfigMap {} {problem}.", file.config_map);
        Fault::new(Reason::InvalidSpec, message)
    })?;
    indices.compare(&searches).await
}

/// The error completes a sentence about the ConfigMap.
fn searches_in(config_map: Option<ConfigMap>, file: &Searches) -> Result<Vec<Search>, String> {
    let key = file.key();
    let Some(config_map) = config_map else {
        return Err(format!(
            "is missing; to have them compared, {}",
            file.advice_on_creating()
        ));
    };
    if let Some(text) = config_map.data.unwrap_or_default().get(key) {
        return searches::parse_file(text);
    }

    // This is where kubectl puts a file that is not UTF-8, such as one from PowerShell.
    let binary_data = config_map.binary_data.unwrap_or_default();
    let Some(bytes) = binary_data.get(key) else {
        return Err(format!(
            "has no key {key}; name its key in verification.searches.key"
        ));
    };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes.0);
    if is_malformed {
        return Err("is not UTF-8; save its file as UTF-8".into());
    }
    searches::parse_file(&text)
}
