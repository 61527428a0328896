//! Decides what the engine's reply to a bulk request means for the documents in it.

use std::time::Duration;

use crate::{
    api::Reason,
    fault::Fault,
    search::bulk::{BulkError, Item},
};

/// A write under an older ticket is not sent, and its success is not believed.
///
/// The engine forgets the version of a delete after `gc_deletes`, which is a minute at the least.
/// A write that arrives after that would bring the deleted document back. So a write that may have
/// been that late is done again under a new ticket, which deletes the document once more.
pub const MAX_TICKET_AGE: Duration = Duration::from_secs(30);

/// A 413 for a request of at most this size comes from a broken proxy, and not from a large document.
const SMALLEST_REQUEST_LIMIT: usize = 32 << 10;

/// A request that has been answered, or has failed.
pub struct Exchange {
    pub operations: usize,
    pub bytes: usize,
    /// How old the request's ticket was when the reply came.
    pub ticket_age: Duration,
    pub reply: Result<Vec<Item>, BulkError>,
}

#[derive(Debug, PartialEq)]
pub enum ReplyMeaning {
    /// Each operation has its own result.
    Items(Vec<Item>),
    /// The reply came too late to be believed. All its documents must be built again.
    TooLate,
    /// The engine takes no request of this size. All its documents must be built again, and be sent
    /// in requests of at most `max_bytes`.
    TooLarge { max_bytes: usize },
}

pub fn interpret(exchange: Exchange) -> ReplyMeaning {
    let Exchange {
        operations,
        bytes,
        ticket_age,
        reply,
    } = exchange;
    let all_failed = |fault| ReplyMeaning::Items(vec![Item::Failed(fault); operations]);
    match reply {
        Ok(_) if ticket_age > MAX_TICKET_AGE => ReplyMeaning::TooLate,
        Ok(items) => ReplyMeaning::Items(items),
        Err(BulkError::Fault(fault)) => all_failed(fault),
        Err(BulkError::TooLarge) if bytes <= SMALLEST_REQUEST_LIMIT => all_failed(Fault::new(
            Reason::SearchUnavailable,
            "The search engine answers 413 to small requests. Raise http.max_content_length, or \
             its proxy's limit.",
        )),
        Err(BulkError::TooLarge) if operations == 1 => {
            let reason =
                format!("at {bytes} bytes it is more than the search engine takes in one request");
            ReplyMeaning::Items(vec![Item::Rejected(reason)])
        }
        Err(BulkError::TooLarge) => ReplyMeaning::TooLarge {
            max_bytes: bytes / 2,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn too_large(operations: usize, bytes: usize) -> ReplyMeaning {
        interpret(Exchange {
            operations,
            bytes,
            ticket_age: Duration::ZERO,
            reply: Err(BulkError::TooLarge),
        })
    }

    #[test]
    fn only_a_large_document_on_its_own_is_rejected_for_its_size() {
        assert!(
            matches!(too_large(1, 1 << 20), ReplyMeaning::Items(items) if matches!(items[..], [Item::Rejected(_)]))
        );
        assert!(
            matches!(too_large(1, 1000), ReplyMeaning::Items(items) if matches!(items[..], [Item::Failed(_)]))
        );
        assert_eq!(
            too_large(2, 1 << 20),
            ReplyMeaning::TooLarge { max_bytes: 1 << 19 }
        );
    }

    #[test]
    fn a_success_that_comes_late_is_not_believed() {
        let after = |seconds| {
            interpret(Exchange {
                operations: 1,
                bytes: 100,
                ticket_age: Duration::from_secs(seconds),
                reply: Ok(vec![Item::Written]),
            })
        };
        assert_eq!(after(29), ReplyMeaning::Items(vec![Item::Written]));
        assert_eq!(after(31), ReplyMeaning::TooLate);
    }
}
