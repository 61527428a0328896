//! `indexpipe audit --searches`: runs the same searches on two indices, as a pipeline's gate does.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};

use crate::{
    api::Verification,
    cli::files,
    search::{Engine, side_by_side::SideBySide},
    verify::searches::{self, Search, SearchReport},
};

#[derive(clap::Args)]
pub struct SearchesOptions {
    /// Also run these searches, a request's body on each line, on --index and --against. Needs no -f
    #[arg(long, value_name = "FILE", requires = "against")]
    searches: Option<PathBuf>,
    /// The index or alias that readers have today
    #[arg(long, value_name = "INDEX", requires = "searches")]
    pub against: Option<String>,
    /// The least mean overlap of the first ten hits. Default: the spec's minOverlap, or 0.7
    #[arg(long, value_name = "SHARE", requires = "searches", value_parser = parse_share)]
    min_overlap: Option<f64>,
    /// The most searches a second that each index gets. Default: the spec's perSecond, or 20
    #[arg(long, value_name = "N", requires = "searches", value_parser = clap::value_parser!(u32).range(1..=1000))]
    searches_per_second: Option<u32>,
}

/// A comparison of searches, and what in it would hold a cut-over.
pub struct JudgedSearches {
    pub report: SearchReport,
    pub objections: Vec<String>,
}

impl SearchesOptions {
    /// Reads the file's searches. Returns none if no file is named.
    pub fn read(&self) -> Result<Vec<Search>> {
        let Some(path) = &self.searches else {
            return Ok(Vec::new());
        };
        let text = files::read_text(path)?;
        searches::parse_file(&text).map_err(|problem| anyhow!("{} {problem}", path.display()))
    }

    /// Returns `None` if no searches are asked for.
    pub async fn compare(
        &self,
        engine: &Engine,
        index: &str,
        searches: &[Search],
        settings: &Verification,
        settle: Duration,
    ) -> Result<Option<JudgedSearches>> {
        let Some(against) = &self.against else {
            return Ok(None);
        };
        let indices = SideBySide {
            engine: engine.clone(),
            live_index: against.clone(),
            index: index.into(),
            per_second: self
                .searches_per_second
                .unwrap_or(settings.searches_per_second()),
            settle,
        };
        let report = indices.compare(searches).await?;
        let objections = report.objections(self.min_overlap.unwrap_or(settings.min_overlap()));
        Ok(Some(JudgedSearches { report, objections }))
    }
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a number from 0 to 1, such as 0.7")
}
