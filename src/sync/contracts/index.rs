//! An index in the search engine.

use async_trait::async_trait;

use crate::{
    document::{
        address::{Address, Copies},
        version::Version,
    },
    fault::Result,
    protocol::{
        scan::{ScanSpan, Watermarks},
        spot_check::{IndexSample, SpotCheck},
    },
    search::{
        bulk::{BulkError, Item},
        pager::Pager,
        read::StoredDocument,
    },
};

/// Reads an index, and changes nothing in it.
///
/// - A *fetch* sees every write that has been acknowledged.
/// - A *search* or a *scan* sees the index as of its last refresh, which can be any time ago.
/// - A shard that does not answer is an error, and never an absent document.
#[async_trait]
pub trait IndexReader: Send + Sync {
    /// Fetches the documents at the first few addresses, and at least at one. The pager chooses how
    /// many fit in memory.
    async fn fetch_page(
        &self,
        addresses: &[Address],
        pager: &mut Pager,
    ) -> Result<Vec<Option<StoredDocument>>>;

    /// Fetches the documents at all these addresses, without their JSON.
    async fn fetch_metadata(&self, addresses: &[Address]) -> Result<Vec<Option<StoredDocument>>>;

    /// Searches for the routes under which the index holds these ids.
    async fn search_copies(&self, ids: &[&str]) -> Result<Copies>;

    /// Counts what `search_copies` would find. That costs much less, since it reads no document.
    async fn count_copies(&self, ids: &[&str]) -> Result<usize>;

    /// Searches for those of these ids that a scan up to the watermarks may not have met. They are
    /// the ids with no unrouted document, and the ids whose document was written later.
    async fn search_unscanned(
        &self,
        ids: &[String],
        scanned_to: &Watermarks,
    ) -> Result<Vec<String>>;

    /// Returns the addresses in the first part of a span, and what is left of the span.
    async fn scan_addresses(&self, span: ScanSpan) -> Result<(Vec<Address>, Option<ScanSpan>)>;

    /// Begins to read the documents in the first part of a span.
    async fn scan_documents<'a>(&'a self, span: ScanSpan) -> Result<Box<dyn DocumentScan + 'a>>;
}

/// The documents in a part of a span, a page at a time. A document that is written again during
/// the scan leaves the span, and may or may not be returned.
#[async_trait]
pub trait DocumentScan: Send {
    /// Returns `None` after the last page.
    async fn next_page(&mut self, pager: &mut Pager) -> Result<Option<Vec<StoredDocument>>>;

    /// Returns the part of the span that this scan does not cover.
    fn rest(&self) -> Option<ScanSpan>;
}

/// An index that we write to.
///
/// The contract is what rule 3 rests on.
///
/// - Each shard keeps one version for an id. An operation takes effect only if its version is
///   higher. Otherwise its result is `Superseded`.
/// - The version of a delete is kept for at least a minute. After that, the id has no version.
/// - The operations of one request succeed or fail one by one, in any order.
#[async_trait]
pub trait Index: IndexReader {
    /// Begins a request that has no operations yet.
    fn begin_request(&self) -> Box<dyn WriteRequest + '_>;

    /// Deletes documents whatever their version. This is only for ids that no row can have.
    async fn delete_unconditionally(&self, addresses: &[Address]) -> Result<()>;

    /// Fetches the version of each id's unrouted document.
    async fn fetch_versions(&self, ids: &[String]) -> Result<Vec<Option<Version>>>;

    /// Returns the version that the index keeps for each address, whether of a document or of a
    /// delete. It is 0 if the index keeps none. Asking takes the right to write.
    async fn last_versions(&self, addresses: &[&Address]) -> Result<Vec<Version>>;

    /// Searches for the documents that a spot check asks for.
    async fn sample(&self, check: &SpotCheck) -> Result<IndexSample>;

    /// Lets searches see every write that has been acknowledged.
    async fn refresh(&self) -> Result<()>;

    /// Opens another index of the same search engine.
    fn other_index(&self, name: &str) -> Box<dyn IndexReader>;
}

/// A request to an `Index` that has not been sent yet.
///
/// It takes the operations one by one, so that each document can go straight into the request's
/// body. A list of them would take several times the memory.
#[async_trait]
pub trait WriteRequest: Send {
    fn add(&mut self, operation: Operation);

    /// Returns a result for each operation, in the order in which they were added. With `refresh`,
    /// searches see the operations once it returns.
    async fn send(self: Box<Self>, refresh: bool) -> Result<Vec<Item>, BulkError>;
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub address: Address,
    pub version: Version,
    pub action: WriteAction,
}

#[derive(Clone, Debug)]
pub enum WriteAction {
    /// Writes a document with this JSON.
    Write(Vec<u8>),
    Delete,
}

/// What the line that names an operation takes in a request, beside the id and the route.
const OPERATION_BYTES: usize = 72;

impl Operation {
    /// Estimates what the operation adds to the size of a request.
    pub fn bytes(&self) -> usize {
        let route_bytes = self.address.route.as_ref().map_or(0, String::len);
        let document_bytes = match &self.action {
            WriteAction::Write(json) => json.len(),
            WriteAction::Delete => 0,
        };
        OPERATION_BYTES + self.address.id.len() + route_bytes + document_bytes
    }
}
