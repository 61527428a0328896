//! Decides whether a jump in a partition's offsets means that messages were lost.
//!
//! Say that a consumer has read offset 4, and so expects 5. If it gets 7 instead, then 5 and 6 may
//! be the end marks of transactions, which take offsets and are never delivered. But if the
//! partition begins at 7, then 5 and 6 were removed before anyone read them.

use std::ops::Range;

/// Where a message stands in its partition, and when the message was written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub offset: i64,
    /// The message's timestamp, in milliseconds since 1970.
    pub millis: Option<i64>,
}

/// Returns true if messages were lost, given that the message at `place` is not at the `expected`
/// offset. `previous` is the message that was delivered before, and `retained` is the range of
/// offsets that the partition holds at present.
pub(super) fn is_loss(
    expected: i64,
    previous: Option<Place>,
    place: Place,
    retained: Range<i64>,
) -> bool {
    if place.offset > expected {
        // Where Connect writes in transactions, their end marks take offsets too. So skipped
        // offsets are a loss only if the partition has dropped them.
        return retained.start > expected;
    }

    // The offset has gone back, which is no loss if an old message is being delivered again.
    let was_topic_replaced = !is_known_to_be_no_newer(place, previous);
    let was_topic_cut_short = retained.end < expected;
    was_topic_replaced || was_topic_cut_short
}

fn is_known_to_be_no_newer(place: Place, previous: Option<Place>) -> bool {
    let previous_millis = previous.and_then(|previous| previous.millis);
    match (place.millis, previous_millis) {
        (Some(millis), Some(previous_millis)) => millis <= previous_millis,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_comes_again_is_no_loss_and_a_topic_that_was_replaced_or_cut_is() {
        let previous = Some(Place {
            offset: 4,
            millis: Some(100),
        });
        let judge = |offset, millis, kept| is_loss(5, previous, Place { offset, millis }, kept);
        assert!(!judge(7, Some(200), 5..9), "end marks");
        assert!(judge(7, Some(200), 7..9), "retention");
        assert!(
            !judge(0, Some(50), 0..9) && !judge(4, Some(100), 4..5),
            "delivered again"
        );
        assert!(judge(0, Some(200), 0..9), "replaced");
        assert!(judge(0, Some(50), 0..3), "cut short");
        assert!(judge(0, None, 0..9), "not known");
    }
}
