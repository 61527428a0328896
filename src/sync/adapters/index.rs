//! An index of Elasticsearch or OpenSearch as an `IndexReader` and an `Index`.

use async_trait::async_trait;
use tokio::sync::OnceCell;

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
        Engine,
        bulk::{Bulk, BulkError, Item},
        pager::Pager,
        read::StoredDocument,
        scan::StoredOrderScan,
    },
    sync::contracts::{DocumentScan, Index, IndexReader, Operation, WriteAction, WriteRequest},
};

/// Reads an index by its name, or by an alias of it. `Writes` is what it takes to write there too.
pub struct EngineReader<Writes = ()> {
    engine: Engine,
    /// The client for reads. See `Engine::for_comparing`.
    reading: OnceCell<Engine>,
    name: String,
    writes: Writes,
}

/// Every write goes through an alias that only this index has. A write to an index that was deleted
/// then fails. By name, it would create the index again with guessed mappings.
pub struct WriteAlias(String);

pub type EngineIndex = EngineReader<WriteAlias>;

impl EngineReader {
    pub fn new(engine: &Engine, name: &str) -> Self {
        Self {
            engine: engine.clone(),
            reading: OnceCell::new(),
            name: name.into(),
            writes: (),
        }
    }

    pub fn writing_through(self, write_alias: &str) -> EngineIndex {
        EngineIndex {
            engine: self.engine,
            reading: self.reading,
            name: self.name,
            writes: WriteAlias(write_alias.into()),
        }
    }
}

impl<Writes> EngineReader<Writes> {
    async fn reading(&self) -> Result<&Engine> {
        let choose = || self.engine.for_comparing(&self.name);
        self.reading.get_or_try_init(choose).await
    }
}

#[async_trait]
impl<Writes: Send + Sync> IndexReader for EngineReader<Writes> {
    async fn fetch_page(
        &self,
        addresses: &[Address],
        pager: &mut Pager,
    ) -> Result<Vec<Option<StoredDocument>>> {
        pager
            .next(self.reading().await?, &self.name, addresses)
            .await
    }

    async fn fetch_metadata(&self, addresses: &[Address]) -> Result<Vec<Option<StoredDocument>>> {
        self.reading()
            .await?
            .get(&self.name, addresses, false)
            .await
    }

    async fn search_copies(&self, ids: &[&str]) -> Result<Copies> {
        self.reading().await?.copies(&self.name, ids).await
    }

    async fn count_copies(&self, ids: &[&str]) -> Result<usize> {
        self.reading().await?.count_copies(&self.name, ids).await
    }

    async fn search_unscanned(
        &self,
        ids: &[String],
        scanned_to: &Watermarks,
    ) -> Result<Vec<String>> {
        self.reading()
            .await?
            .unscanned_ids(&self.name, ids, scanned_to)
            .await
    }

    async fn scan_addresses(&self, span: ScanSpan) -> Result<(Vec<Address>, Option<ScanSpan>)> {
        self.reading().await?.scan_addresses(&self.name, span).await
    }

    async fn scan_documents<'a>(&'a self, span: ScanSpan) -> Result<Box<dyn DocumentScan + 'a>> {
        Ok(Box::new(
            StoredOrderScan::open(self.reading().await?, &self.name, span).await?,
        ))
    }
}

#[async_trait]
impl DocumentScan for StoredOrderScan<'_> {
    async fn next_page(&mut self, pager: &mut Pager) -> Result<Option<Vec<StoredDocument>>> {
        self.read_page(pager).await
    }

    fn rest(&self) -> Option<ScanSpan> {
        self.rest
    }
}

struct BulkRequest<'a> {
    index: &'a EngineIndex,
    bulk: Bulk,
}

#[async_trait]
impl WriteRequest for BulkRequest<'_> {
    fn add(&mut self, operation: Operation) {
        let version = Some(operation.version);
        match &operation.action {
            WriteAction::Write(json) => self.bulk.index(&operation.address, version, json),
            WriteAction::Delete => self.bulk.delete(&operation.address, version),
        }
    }

    async fn send(self: Box<Self>, refresh: bool) -> Result<Vec<Item>, BulkError> {
        let BulkRequest { index, bulk } = *self;
        index.engine.bulk(&index.writes.0, bulk, refresh).await
    }
}

#[async_trait]
impl Index for EngineIndex {
    fn begin_request(&self) -> Box<dyn WriteRequest + '_> {
        Box::new(BulkRequest {
            index: self,
            bulk: Bulk::default(),
        })
    }

    async fn delete_unconditionally(&self, addresses: &[Address]) -> Result<()> {
        let mut bulk = Bulk::default();
        for address in addresses {
            bulk.delete(address, None);
        }
        self.engine.bulk_all(&self.writes.0, bulk, false).await?;
        Ok(())
    }

    async fn fetch_versions(&self, ids: &[String]) -> Result<Vec<Option<Version>>> {
        self.engine.versions(&self.name, ids).await
    }

    async fn last_versions(&self, addresses: &[&Address]) -> Result<Vec<Version>> {
        self.engine.last_versions(&self.writes.0, addresses).await
    }

    async fn sample(&self, check: &SpotCheck) -> Result<IndexSample> {
        self.reading().await?.sample(&self.name, check).await
    }

    async fn refresh(&self) -> Result<()> {
        self.engine.refresh(&self.name).await
    }

    fn other_index(&self, name: &str) -> Box<dyn IndexReader> {
        Box::new(EngineReader::new(&self.engine, name))
    }
}
