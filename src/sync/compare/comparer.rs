//! The state of one step of a comparison, and the reads that all its parts share.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::findings::{self, Expected, PathBudget, SuspectedDifference};
use crate::{
    api::Embedding,
    document::{
        address::Address,
        assemble::Root,
        embedding,
        key::{Key, KeyRange},
        version::Version,
    },
    fault::Result,
    protocol::{
        records::{FoundCounts, LastWrite, Rejection, Suspect},
        work::ComparisonRules,
    },
    search::{pager::Pager, read::StoredDocument},
    sync::{
        build::{self, Builder, Built, Documents},
        context::Context,
        contracts::{Activity, Index, IndexReader},
        write,
    },
    verify::tally::{Finding, Side, Tally},
};

/// An index that is compared with the source.
#[derive(Clone, Copy)]
pub enum ComparedIndex<'a> {
    /// The index that we write these very documents to.
    Own(&'a dyn Index),
    /// The index that readers have while ours is a shadow. It may differ from the source by design.
    Live(&'a dyn IndexReader),
    /// An index that is compared on its own, and that somebody else keeps current.
    Audited(&'a dyn IndexReader),
}

impl<'a> ComparedIndex<'a> {
    /// Returns the side of the tally on which the index's differences count.
    pub fn side(self) -> Side {
        match self {
            Self::Own(_) => Side::Own,
            Self::Live(_) | Self::Audited(_) => Side::Live,
        }
    }

    pub fn reader(self) -> &'a dyn IndexReader {
        match self {
            Self::Own(index) => index,
            Self::Live(reader) | Self::Audited(reader) => reader,
        }
    }
}

#[derive(Default)]
pub struct ComparisonResult {
    /// What was compared, and the differences that need no settling.
    pub tally: Tally,
    pub found: FoundCounts,
    pub suspects: Vec<SuspectedDifference>,
    /// The documents that cannot be built, and so could not be compared.
    pub unbuildable: Vec<Rejection>,
    /// The documents that seemed to differ, and whose second read took too long.
    pub unread: Vec<Address>,
    /// The documents of our own index whose rows are past their retention.
    pub expired: Vec<Address>,
    /// The highest version among the documents that were read from our own index.
    pub highest_version: Option<Version>,
}

/// Takes one step of a comparison. Its methods are in the files beside this one.
pub struct Comparer<'c, 'a> {
    pub(super) context: &'a Context,
    pub(super) rules: &'c ComparisonRules,
    pub(super) result: ComparisonResult,
    builder: &'c mut Builder<'a>,
    pagers: BTreeMap<Side, Pager>,
    path_budget: PathBudget,
}

impl<'c, 'a> Comparer<'c, 'a> {
    pub fn new(builder: &'c mut Builder<'a>, rules: &'c ComparisonRules) -> Self {
        Self {
            context: builder.context(),
            rules,
            result: ComparisonResult::default(),
            builder,
            pagers: BTreeMap::new(),
            path_budget: PathBudget::default(),
        }
    }

    pub fn finish(self) -> ComparisonResult {
        self.result
    }

    /// Counts the rows in a range that have no id of their own. Rows that share an id have one
    /// document between them, which no comparison of documents can show.
    pub async fn count_rows_without_id(&mut self, range: &KeyRange) -> Result<()> {
        let rows = self.context.source.rows_without_own_id(range).await?;
        self.result.tally.record_rows_without_id(&rows);
        Ok(())
    }

    /// Builds as many documents from the front of the queue as fit in a batch.
    pub(super) async fn build_next(&mut self, queue: &mut VecDeque<Key>) -> Result<Documents<'a>> {
        let documents = self
            .builder
            .build_next_as_of(queue, self.rules.as_of)
            .await?;
        if let Some(vectors) = &self.context.vectors {
            write::queue_documents_that_lack_vectors(
                self.context,
                vectors,
                &documents,
                self.rules.as_of,
            )
            .await?;
            if self.context.plan().is_transformed {
                self.note_filled_inputs(&vectors.embeddings, &documents);
            }
        }
        Ok(documents)
    }

    /// Notes which inputs of the embeddings have a value in these documents. The plan does not know
    /// which fields a transform gives, so only this reveals a misspelt input.
    fn note_filled_inputs(&mut self, embeddings: &[Embedding], documents: &Documents<'_>) {
        let filled = &mut self.result.tally.filled_inputs;
        let mut unfilled = &embedding::input_paths(embeddings) - &*filled;
        for (key, position) in documents.rows(self.rules.as_of) {
            if unfilled.is_empty() {
                return;
            }
            if let Built::Document(json) = documents.without_vectors(key, position) {
                let json = str::from_utf8(&json).expect("a document is made of text");
                filled.extend(unfilled.extract_if(.., |path| embedding::has_text_at(path, json)));
            }
        }
    }

    /// Fetches the documents at the first few addresses, and at least at one.
    pub(super) async fn fetch_page(
        &mut self,
        index: ComparedIndex<'_>,
        addresses: &[Address],
    ) -> Result<Vec<Option<StoredDocument>>> {
        let monitor = self.context.monitor();
        monitor.note_progress();
        let pager = self.pagers.entry(index.side()).or_default();
        let page = monitor
            .during(
                Activity::Engine,
                index.reader().fetch_page(addresses, pager),
            )
            .await?;
        for stored in page.iter().flatten() {
            self.note_version(index, stored);
        }
        Ok(page)
    }

    pub(super) fn note_version(&mut self, index: ComparedIndex<'_>, stored: &StoredDocument) {
        if index.side() == Side::Own {
            self.result.highest_version = self.result.highest_version.max(Some(stored.version));
        }
    }

    /// Returns the root rows that these addresses' ids have, by id.
    pub(super) async fn roots_by_id(&self, addresses: &[Address]) -> Result<HashMap<String, Root>> {
        let plan = self.context.plan();
        let keys = addresses
            .iter()
            .filter_map(|address| plan.key_of(&address.id))
            .collect();
        let roots = build::present_roots(self.context, keys).await?;
        Ok(roots
            .into_iter()
            .map(|root| (plan.id_of(&root.key), root))
            .collect())
    }

    /// `last_write` must have been read before the source was.
    pub(super) fn add_suspect(
        &mut self,
        mut finding: Finding,
        last_write: LastWrite,
        expected: Option<&Expected>,
    ) {
        self.path_budget.charge(&mut finding);
        self.result.suspects.push(SuspectedDifference {
            suspect: Suspect {
                finding,
                stamp: last_write,
                has_outlasted_a_marker: false,
                ticket: None,
                was_rewritten: false,
            },
            source_digest: expected.map(|expected| findings::digest(expected.json.as_bytes())),
        });
    }
}

/// Describes a document that has just been rendered.
pub(super) fn expected(documents: &Documents<'_>, key: &Key, json: Vec<u8>) -> Expected {
    Expected {
        address: documents.address(key).expect("a document has a row"),
        json: String::from_utf8(json).expect("a document is made of text"),
        unknown_fields: documents.vectors.unknown_fields(key),
    }
}

/// Returns what shows, for each address, whether it is written later. `stored` is what was just
/// fetched at these addresses.
pub(super) async fn last_writes(
    index: ComparedIndex<'_>,
    addresses: &[Address],
    stored: &[Option<StoredDocument>],
) -> Result<Vec<LastWrite>> {
    // An absent document may be written and deleted again, which only its delete's version shows.
    // Asking for that is a write of sorts, so only our own index is asked.
    let mut delete_versions = Vec::new();
    if let ComparedIndex::Own(index) = index {
        let absent = addresses
            .iter()
            .zip(stored)
            .filter(|(_, stored)| stored.is_none());
        let absent: Vec<&Address> = absent.map(|(address, _)| address).collect();
        delete_versions = index.last_versions(&absent).await?;
    }

    let mut delete_versions = delete_versions.into_iter();
    let mut last_writes = Vec::new();
    for stored in stored {
        last_writes.push(match stored {
            Some(document) => LastWrite::Sequence(document.sequence),
            None => LastWrite::Deleted(delete_versions.next().unwrap_or_default()),
        });
    }
    Ok(last_writes)
}
