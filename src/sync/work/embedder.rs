//! Takes documents from the queue for vectors, has their texts embedded, and writes them again.
//!
//! The model is asked under no ticket, however long it takes. The vectors go into the cache, and the
//! documents are then built once more under a new ticket. So a document whose text has changed
//! meanwhile never gets the former text's vector.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    document::{
        address::Routes,
        embedding::{self, TextId},
        key::Key,
    },
    fault::Result,
    sync::{
        build::Built,
        context::{Context, Priority, Target},
        contracts::{Activity, Texts, VectorMaker, VectorQueue},
        vectors::Vectors,
        write::Writer,
    },
};

const PAGE_DOCUMENTS: usize = 512;
/// Edits have a page of their own before each other page. It is small, so that it is soon done.
const EDITS_PER_PAGE: usize = 32;
/// A page ends early once its texts take this much.
const PAGE_BYTES: usize = 1 << 20;

pub struct Embedder<'a> {
    context: &'a Context,
    vectors: &'a Vectors,
    writer: Writer<'a>,
}

/// Some documents from the queue, as the source has them now.
struct Page {
    /// For each document, the texts that it lacks a vector for.
    lacking: BTreeMap<Key, Vec<TextId>>,
    /// Those texts, for each embedding.
    texts: Vec<Texts>,
}

impl<'a> Embedder<'a> {
    /// Returns `None` for a revision that has no embeddings.
    pub fn new(context: &'a Context, target: &'a Target) -> Option<Self> {
        Some(Self {
            context,
            vectors: context.vectors.as_ref()?,
            writer: Writer::new(context, target, Priority::Background),
        })
    }

    /// Works on the next page of the queue. Returns true if it has written a document.
    pub async fn take_page(
        &mut self,
        queue: &mut dyn VectorQueue,
        maker: &mut dyn VectorMaker,
    ) -> bool {
        let monitor = self.context.monitor();
        monitor.switch_to(Activity::Computing);
        match self.try_to_take_page(queue, maker).await {
            Ok(has_written) => {
                monitor.note_success();
                has_written
            }
            Err(fault) => {
                monitor.back_off(fault).await;
                false
            }
        }
    }

    async fn try_to_take_page(
        &mut self,
        queue: &mut dyn VectorQueue,
        maker: &mut dyn VectorMaker,
    ) -> Result<bool> {
        let edits = queue.latest_edits(EDITS_PER_PAGE).await?;
        let has_written_edits = self.embed(edits, maker).await?;

        let keys = queue.next_page(PAGE_DOCUMENTS).await?;
        let has_written_others = self.embed(keys, maker).await?;
        // The oldest go first for as long as there is headway. The queue only moves on to later pages
        // to get past documents that are stuck.
        if has_written_others {
            queue.rewind();
        }
        Ok(has_written_edits || has_written_others)
    }

    /// Has the texts of these documents embedded, for a few seconds at most, and writes those that
    /// have got a vector. Returns true if there are any.
    async fn embed(&mut self, keys: Vec<Key>, maker: &mut dyn VectorMaker) -> Result<bool> {
        let page = self.read_texts(keys.into()).await?;

        // Each request to a model has its own deadline, and there may be many. So the loop counts as
        // idle meanwhile, and is not taken for stuck.
        let answered = self
            .context
            .monitor()
            .during(Activity::Idle, maker.make_vectors(&page.texts))
            .await?;

        // A document that lacks nothing is written too, since that takes it off the queue.
        let mut ready = Vec::new();
        for (key, lacking) in page.lacking {
            if lacking.is_empty() || lacking.iter().any(|text| answered.contains(text)) {
                ready.push(key);
            }
        }
        if ready.is_empty() {
            return Ok(false);
        }

        self.writer.update(ready, &Routes::new(), None).await;
        Ok(true)
    }

    async fn read_texts(&mut self, mut keys: VecDeque<Key>) -> Result<Page> {
        let embeddings = &self.vectors.embeddings;
        let mut page = Page {
            lacking: BTreeMap::new(),
            texts: vec![Texts::default(); embeddings.len()],
        };
        let mut bytes = 0;

        while !keys.is_empty() {
            let documents = self.writer.builder().build_next(&mut keys, None).await?;
            for key in documents.keys() {
                if !documents.vectors.needs_model(key) {
                    page.lacking.entry(key.clone()).or_default();
                }
            }
            for (key, position) in documents.rows(documents.ticket.seconds()) {
                if !documents.vectors.needs_model(key) {
                    continue;
                }
                let Built::Document(json) = documents.without_vectors(key, position) else {
                    continue;
                };
                let json = str::from_utf8(&json).expect("a document is made of text");
                let lacking = page.lacking.entry(key.clone()).or_default();

                for (position, field) in documents.vectors.of(key).iter().enumerate() {
                    if !field.iter().any(|text| text.vector.needs_model()) {
                        continue;
                    }
                    let inputs = embedding::texts(&embeddings[position], json).texts;
                    for (known, text) in field.iter().zip(inputs) {
                        if known.vector.needs_model() {
                            bytes += text.input.len();
                            lacking.push(known.id.clone());
                            page.texts[position].add(known.id.clone(), text.input);
                        }
                    }
                }
                if bytes >= PAGE_BYTES {
                    return Ok(page);
                }
            }
        }
        Ok(page)
    }
}
