//! `indexpipe explain`: why readers do not get a document, or get an old one.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    cluster::{self, Located, Target},
    connections::{self, EngineOptions, SourceOptions},
    document::{Absence, Builder, InSource},
    output::{Format, IN_PROGRESS, NEEDS_PERSON, escape, out, table},
    side_by_side::{self, Version},
};
use crate::{
    api::{Condition, IndexStatus, Reason, Status},
    document::{
        address::Address,
        embedding::{self, Vector},
        json,
    },
    ledger::{Ledger, vector_cache::VectorCache},
    protocol::{
        records::{QueuedDocument, Rejection},
        state::Revision,
    },
    search::{Engine, read::StoredDocument},
    source::exclusion::Exclusion,
};

/// An operator at rest renews the lag in status at least this often, if it has changed.
const STATUS_AGE: Duration = Duration::from_secs(20);
/// From an operator's look until we can have seen its status.
const STATUS_DELAY: Duration = Duration::from_secs(2);
const WATCH_FOR: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Options {
    /// The document's id
    #[arg(allow_negative_numbers = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: String,
    #[command(flatten)]
    target: Target,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum Verdict {
    Current,
    NoSuchRow,
    Excluded,
    Expired,
    Rejected,
    OnItsWay,
    /// It differs from the source, and no change is on its way.
    Stale,
    /// No change reaches the index until a person acts.
    Blocked,
}

/// A document in the source and in one index.
struct Sighting {
    source: InSource,
    copies: Vec<StoredDocument>,
    rejection: Option<Rejection>,
    /// By embedding.
    vectors: Vec<Vector>,
    waiting: Option<QueuedDocument>,
    /// The paths that an ingest pipeline writes.
    ignored: Vec<String>,
}

#[derive(Serialize)]
struct Explanation<'a> {
    id: &'a str,
    index: &'a str,
    verdict: Verdict,
    message: String,
    /// The entry whose `where` or `required` excludes it.
    entry: Option<&'a str>,
    /// Those in which the index differs from the source.
    fields: Vec<String>,
    source: Option<&'a RawValue>,
    /// What readers get.
    stored: Option<&'a RawValue>,
}

pub async fn run(kubernetes: &cluster::Options, options: Options) -> Result<ExitCode> {
    let mut located = kubernetes.locate(&options.target).await?;
    let (status, state) = (located.status(), located.state().await?);
    let own = |index: IndexStatus| {
        Some((
            state
                .revision(index.revision.as_ref()?)
                .filter(|found| found.has_plan())?,
            index.index,
        ))
    };
    let (revision, index) = [status.live, status.shadow]
        .into_iter()
        .flatten()
        .find_map(own)
        .context("the pipeline has no revision yet")?;
    let (engine, database) = (
        options.engine.open(&located).await?,
        options.source.open(&located).await?,
    );
    let ledger = Ledger::new(&engine, &located.pipeline.names(), &revision.id);
    let builder = Builder::new(&database, revision.plan.clone());
    let cache = VectorCache::new(&engine, &located.pipeline.names());
    let watcher = Watcher {
        id: &options.id,
        index: &index,
        revision,
        engine: &engine,
        ledger: &ledger,
        cache: &cache,
        builder: &builder,
    };
    let (sighting, verdict, mut message) = watcher.watch(&mut located).await?;
    match located.status().live {
        Some(live) if live.index == index => {}
        Some(live) => {
            message += &format!(
                " Readers get {}, which `indexpipe diff` shows beside it.",
                live.index
            )
        }
        None => message += " Readers get no index yet.",
    }

    let rows = side_by_side::rows(&sighting.versions());
    let differing = || rows.iter().filter(|row| row.differs);
    let entry = match sighting.source {
        InSource::Absent(Absence::Excluded(Exclusion::NoRow(at @ 1..) | Exclusion::Where(at))) => {
            Some(at)
        }
        _ => None,
    };
    let raw = |json| serde_json::from_str(json).ok();
    let explanation = Explanation {
        id: &options.id,
        index: &index,
        verdict,
        message,
        entry: entry.map(|at| revision.plan.nodes[at].name.as_str()),
        fields: differing().map(|row| row.path.clone()).collect(),
        source: if let InSource::Document(_, json) = &sighting.source {
            raw(json)
        } else {
            None
        },
        stored: sighting.copies.first().and_then(|copy| raw(copy.json())),
    };
    if options.output == Format::Json {
        out(json::pretty(&serde_json::to_string(&explanation)?));
    } else {
        out(escape(
            false,
            &format!("{verdict:?}: {}", explanation.message),
        ));
        if let Some(copy) = sighting
            .copies
            .first()
            .filter(|_| verdict == Verdict::Rejected)
        {
            out(format!(
                "\nReaders still get:\n{}",
                json::pretty(copy.json())
            ));
        }
        if explanation.source.is_some()
            && explanation.stored.is_some()
            && !explanation.fields.is_empty()
        {
            let cells = differing().map(|row| row.cells(row.path.clone(), false));
            out(format!(
                "\n{}",
                table(false, &["field", "source", "index"], cells)
            ));
        }
    }
    Ok(match verdict {
        Verdict::Current | Verdict::NoSuchRow | Verdict::Excluded | Verdict::Expired => {
            ExitCode::SUCCESS
        }
        Verdict::OnItsWay => IN_PROGRESS.into(),
        Verdict::Rejected | Verdict::Stale | Verdict::Blocked => NEEDS_PERSON.into(),
    })
}

impl Sighting {
    fn new(source: InSource, copies: Vec<StoredDocument>) -> Self {
        Self {
            source,
            copies,
            rejection: None,
            vectors: Vec::new(),
            waiting: None,
            ignored: Vec::new(),
        }
    }

    fn versions(&self) -> [Version; 2] {
        let source = match &self.source {
            InSource::Document(address, json) => Version::new(json, &address.route),
            _ => Version::default(),
        };
        [source, Version::stored(&self.copies)].map(|version| version.without(&self.ignored))
    }

    fn agrees(&self) -> bool {
        !side_by_side::rows(&self.versions())
            .iter()
            .any(|row| row.differs)
    }
}

fn needs_person(condition: &Condition) -> bool {
    Reason::parse(&condition.reason).is_some_and(Reason::needs_person)
}

struct Watcher<'a> {
    id: &'a str,
    index: &'a str,
    revision: &'a Revision,
    engine: &'a Engine,
    ledger: &'a Ledger,
    cache: &'a VectorCache,
    builder: &'a Builder<'a>,
}

impl Watcher<'_> {
    async fn look(&self) -> Result<Sighting> {
        let mut source = self.builder.by_id(self.id).await?;
        let vectors = source
            .add_vectors(self.cache, &self.revision.embeddings)
            .await?;
        let address = match &source {
            InSource::Document(address, _) => address.clone(),
            _ => Address::unrouted(self.id),
        };
        let copies = connections::copies(self.engine, self.index, &address).await?;
        let rejection = self.ledger.rejection(&address.id).await?;
        let waiting = self.ledger.queued_document(&address.id).await?;
        Ok(Sighting {
            source,
            copies,
            rejection,
            vectors,
            waiting,
            ignored: self.revision.ingested_fields.clone(),
        })
    }

    /// A difference is a change on its way until status shows that all changes from before it are in the index.
    async fn watch(&self, located: &mut Located) -> Result<(Sighting, Verdict, String)> {
        let start = Instant::now();
        let (mut unchanged_since, mut known) = (start, None);
        let (mut status, mut status_at) = (located.status(), None);
        loop {
            let status_age = status_at.map_or(STATUS_AGE, |at: Instant| {
                STATUS_AGE.min(at.elapsed() + STATUS_DELAY)
            });
            let lag = self.in_status(&status).and_then(|index| index.lag);
            let is_through = lag.is_some_and(|lag| unchanged_since.elapsed() > status_age + lag.0);
            let sighting = match (self.look().await, self.blockage(&status)) {
                (Ok(sighting), Some(cause)) if self.settled(&sighting).is_none() => {
                    let message = format!("{} {cause}", self.difference(&sighting));
                    return Ok((sighting, Verdict::Blocked, message));
                }
                (
                    Ok(Sighting {
                        source: InSource::Unbuildable(_),
                        ..
                    })
                    | Err(_),
                    Some(cause),
                ) => {
                    let copies =
                        connections::copies(self.engine, self.index, &Address::unrouted(self.id))
                            .await?;
                    let sighting = Sighting::new(InSource::Unbuildable(cause.clone()), copies);
                    return Ok((sighting, Verdict::Blocked, cause));
                }
                (sighting, _) => sighting?,
            };
            let has_changed =
                known.replace(sighting.source.clone()).as_ref() != Some(&sighting.source);
            if has_changed {
                unchanged_since = Instant::now();
            }
            let late = || {
                (start.elapsed() > WATCH_FOR)
                    .then(|| "A change to it has yet to come through.".into())
            };
            let delay = self.delay(&status, located.pipeline.spec.consumers);
            let judged = self
                .settled(&sighting)
                .or_else(|| self.awaited(&sighting, &status))
                .or_else(|| match delay {
                    None if is_through && !has_changed => {
                        let fix =
                            "`indexpipe reindex --id` fixes it, and `indexpipe sweep` any others.";
                        Some((
                            Verdict::Stale,
                            format!(
                                "{} No change is on its way. {fix}",
                                self.difference(&sighting)
                            ),
                        ))
                    }
                    delay => Some((
                        Verdict::OnItsWay,
                        format!("{} {}", self.difference(&sighting), delay.or_else(late)?),
                    )),
                });
            if let Some((verdict, message)) = judged {
                return Ok((sighting, verdict, message));
            }
            let asked_at = Instant::now();
            tokio::time::sleep(POLL_EVERY).await;
            located.reload().await?;
            if located.status() != status {
                (status, status_at) = (located.status(), Some(asked_at));
            }
        }
    }

    fn in_status<'s>(&self, status: &'s Status) -> Option<&'s IndexStatus> {
        [&status.live, &status.shadow, &status.previous]
            .into_iter()
            .flatten()
            .find(|index| index.index == self.index)
    }

    /// `None` for a difference that nothing explains yet.
    fn settled(&self, sighting: &Sighting) -> Option<(Verdict, String)> {
        let Self { id, index, .. } = self;
        let rejected = |reason: &str| {
            let kept = match sighting.copies.is_empty() {
                true => "has no copy of it meanwhile",
                false => "keeps its last good copy",
            };
            let fix = "Correct the row or the spec, and it is tried again.";
            (
                Verdict::Rejected,
                format!("Document {id} is rejected: {reason}. {index} {kept}. {fix}"),
            )
        };
        match (&sighting.source, &sighting.rejection) {
            (InSource::Unbuildable(reason), _) => Some(rejected(reason)),
            (InSource::Document(..), _)
                if sighting.agrees() && sighting.vectors.contains(&Vector::Unknown) =>
            {
                None
            }
            // The database may take several spellings for one key.
            (InSource::Document(address, _), _) if sighting.agrees() => {
                let id = &address.id;
                if let Some(reason) =
                    embedding::refusal(&self.revision.embeddings, &sighting.vectors)
                {
                    let message = format!(
                        "Document {id} is rejected: {reason}. {index} has its other fields."
                    );
                    return Some((Verdict::Rejected, message));
                }
                Some((
                    Verdict::Current,
                    format!("{index} has document {id} as the source has it."),
                ))
            }
            (InSource::Document(..), rejection) => Some(rejected(&rejection.as_ref()?.reason)),
            (InSource::Absent(absence), _) => {
                let (verdict, note) = match (absence, sighting.copies.is_empty()) {
                    (Absence::Expired, false) => {
                        (Verdict::Expired, " Readers get it until the next sweep.")
                    }
                    (_, false) => return None,
                    (Absence::Expired, _) => (Verdict::Expired, ""),
                    (Absence::Impossible | Absence::Excluded(Exclusion::NoRow(0)), _) => {
                        (Verdict::NoSuchRow, "")
                    }
                    (Absence::Excluded(_), _) => (Verdict::Excluded, ""),
                };
                Some((
                    verdict,
                    format!(
                        "There is no document {id}: {}.{note}",
                        absence.describe(&self.builder.layout.plan)
                    ),
                ))
            }
        }
    }

    /// For a document in the queue for a vector.
    fn awaited(&self, sighting: &Sighting, status: &Status) -> Option<(Verdict, String)> {
        let since = sighting.waiting.as_ref()?.since;
        let mut message = format!(
            "Document {} in {} has waited for a vector since {since:.0}.",
            self.id, self.index
        );
        let condition = status.condition(if self.is_live(status) {
            "Fresh"
        } else {
            "Ready"
        })?;
        if self
            .in_status(status)
            .is_some_and(|index| index.vector_lag.is_some())
        {
            message += &format!(
                " {} is {}: {}",
                condition.kind, condition.status, condition.message
            );
        }
        Some((
            if needs_person(condition) {
                Verdict::Blocked
            } else {
                Verdict::OnItsWay
            },
            message,
        ))
    }

    fn difference(&self, sighting: &Sighting) -> String {
        let Self { id, index, .. } = self;
        match &sighting.source {
            InSource::Absent(absence) => {
                format!(
                    "{index} still has document {id}, though {}.",
                    absence.describe(&self.builder.layout.plan)
                )
            }
            _ if sighting.copies.is_empty() => format!("{index} lacks document {id}."),
            _ if sighting.agrees() => format!("Document {id} in {index} has no vector."),
            _ => format!("Document {id} in {index} differs from the source."),
        }
    }

    fn is_live(&self, status: &Status) -> bool {
        status
            .live
            .as_ref()
            .is_some_and(|live| live.index == self.index)
    }

    /// A fault that keeps all changes from the index, and will not pass by itself.
    fn blockage(&self, status: &Status) -> Option<String> {
        let condition = status.condition(if self.is_live(status) {
            "Serving"
        } else {
            "SourceValid"
        })?;
        needs_person(condition)
            .then(|| format!("No change reaches {}: {}", self.index, condition.message))
    }

    /// What status gives as a cause for changes to be late.
    fn delay(&self, status: &Status, consumers: i32) -> Option<String> {
        let progress = self
            .in_status(status)
            .and_then(|index| index.progress.as_ref());
        if consumers == 0 {
            return Some("Indexing is paused, since consumers is 0.".into());
        }
        if let Some(progress) = progress.filter(|progress| progress.task == "Backfill") {
            return Some(format!("The index is being loaded: {}%.", progress.percent));
        }
        if let Some(gap) = status.gap.as_ref().filter(|gap| gap.open) {
            return Some(format!("A sweep is making up for a gap: {}.", gap.cause));
        }
        let is_live = self.is_live(status);
        let kinds = ["SourceValid", "Capturing", "Fresh"]
            .into_iter()
            .filter(|kind| is_live || *kind != "Fresh");
        let failing = kinds
            .filter_map(|kind| status.condition(kind))
            .find(|condition| !condition.is_true())?;
        Some(format!(
            "{} is {}: {}",
            failing.kind, failing.status, failing.message
        ))
    }
}
