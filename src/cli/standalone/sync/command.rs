//! The command's options, and the loop of `--watch`.

use std::process::ExitCode;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{decide::Foreign, once::OneSync, outcome::SyncOutcome};
use crate::{
    api::Span,
    cli::{
        files::PipelineInFile,
        output::{NEEDS_PERSON, out},
        standalone::{
            interruption::{self, Interrupted, unless_interrupted},
            progress::Bar,
            session::{self, Connections, Planning, Session, SessionOptions},
        },
    },
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    session: SessionOptions,
    /// Take the alias from another indexer's index, which is kept, or from a sync of another database or spec
    #[arg(long)]
    replace: bool,
    /// Sync again and again, and read the file anew each time. For development
    #[arg(short, long)]
    watch: bool,
    /// The pause between two syncs of --watch
    #[arg(
        long,
        default_value = "2s",
        value_name = "DURATION",
        requires = "watch"
    )]
    every: Span,
}

struct Command {
    options: Options,
    connections: Connections,
    interruption: CancellationToken,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let connections = options.session.connect()?;
    let found = options.session.read_pipeline(&connections.database)?;
    let command = Command {
        options,
        connections,
        interruption: interruption::watch()?,
    };

    let result = if command.options.watch {
        command.watch(found).await
    } else {
        command.sync_once(found).await
    };
    let ending_queries = command.connections.database.end_abandoned_queries();
    tokio::time::timeout(interruption::GRACE, ending_queries)
        .await
        .ok();
    match result {
        Err(error) if error.is::<Interrupted>() => {
            eprintln!("Interrupted. The alias is where it was.");
            Ok(interruption::EXIT_CODE.into())
        }
        result => result.map_err(session::in_terms_of_options),
    }
}

impl Command {
    async fn sync_once(&self, found: PipelineInFile) -> Result<ExitCode> {
        let outcome = self.sync(&found, Bar::Shown).await?;
        out(outcome.render(self.options.session.output));
        Ok(if outcome.has_passed {
            ExitCode::SUCCESS
        } else {
            NEEDS_PERSON.into()
        })
    }

    /// Runs until it is interrupted. It prints only news, and an error does not end it, since the file or
    /// the schema may be in the middle of an edit.
    async fn watch(&self, mut found: PipelineInFile) -> Result<ExitCode> {
        let mut last_standing = None;
        loop {
            let bar = if last_standing.is_none() {
                Bar::Shown
            } else {
                Bar::Hidden
            };
            let standing = match self.read_and_sync(&mut found, bar).await {
                Ok(outcome) => self.print_if_news(&outcome, last_standing.as_ref()),
                Err(error) if error.is::<Interrupted>() => return Ok(ExitCode::SUCCESS),
                Err(error) => {
                    let message = format!("error: {:#}", session::in_terms_of_options(error));
                    if last_standing.as_ref() != Some(&message) {
                        eprintln!("{message}");
                    }
                    message
                }
            };
            last_standing = Some(standing);

            let pause = tokio::time::sleep(self.options.every.0);
            if self.interruption.run_until_cancelled(pause).await.is_none() {
                return Ok(ExitCode::SUCCESS);
            }
        }
    }

    async fn read_and_sync(&self, found: &mut PipelineInFile, bar: Bar) -> Result<SyncOutcome> {
        if !self.options.session.input.is_standard_input() {
            *found = self
                .options
                .session
                .read_pipeline(&self.connections.database)?;
        }
        self.sync(found, bar).await
    }

    /// Returns a text that stays the same for as long as the index stands as it does now.
    fn print_if_news(&self, outcome: &SyncOutcome, last_standing: Option<&String>) -> String {
        let report = &outcome.report;
        let standing = format!(
            "{} {} {}",
            report.index,
            report.verdict(),
            report.findings.rejected.count
        );
        if outcome.has_changed_something() || last_standing != Some(&standing) {
            out(outcome.render(self.options.session.output));
        }
        standing
    }

    async fn sync(&self, found: &PipelineInFile, bar: Bar) -> Result<SyncOutcome> {
        let opening = Session::open(
            &self.options.session,
            &self.connections,
            found,
            Planning::AsForAPipeline,
            bar,
        );
        let mut session = unless_interrupted(&self.interruption, opening).await?;
        let locating = async { Ok(session.database.site().await?) };
        let site = unless_interrupted(&self.interruption, locating).await?;
        let foreign = if self.options.replace {
            Foreign::Replace
        } else {
            Foreign::LeaveAlone
        };
        OneSync {
            session: &mut session,
            site,
            foreign,
            interruption: &self.interruption,
        }
        .run()
        .await
    }
}
