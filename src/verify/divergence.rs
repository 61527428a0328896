//! Measures how far an index is from a database that it was not built from.
//!
//! A failover loses only the last moments, so few documents differ. A staging copy or an old backup
//! differs widely, and readers must not be switched to it by accident.

use super::tally::Tally;

/// If a greater share of the documents differs, readers keep the index that they have until a
/// person has approved another.
const MAX_DIFFERING_SHARE: f64 = 0.1;

/// What two samples have shown: one of the source's documents, and one of the index's documents.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Divergence {
    /// The size of the sample from the source.
    pub source_documents: i64,
    /// How many of the source's documents the index lacks, or has with other values.
    pub missing_or_mismatched: i64,
    /// The size of the sample from the index.
    pub index_documents: i64,
    /// How many of the index's documents the source lacks.
    pub extra: i64,
}

impl Divergence {
    /// Works out the divergence of the live index from the tally of a shadow's comparison.
    /// `index_documents` is the number of documents in the live index.
    pub fn of_live_index(tally: &Tally, index_documents: i64) -> Self {
        let extra = match tally.live_sample {
            Some(sample_size) => estimate_extra(tally, sample_size, index_documents),
            None => tally.live.extra.count,
        };
        Self {
            source_documents: tally.live_sample.unwrap_or(tally.checked),
            missing_or_mismatched: tally.live.missing.count + tally.live.mismatched.count,
            index_documents,
            extra,
        }
    }

    /// Returns true if so many documents differ that a person must decide.
    pub fn is_wide(&self) -> bool {
        self.differing_share() > MAX_DIFFERING_SHARE
    }

    /// Returns the percentage of documents that differ. It is rounded up, so that a wide
    /// divergence never reads as 10.
    pub fn percent(&self) -> u8 {
        (self.differing_share() * 100.0).ceil() as u8
    }

    fn differing_share(&self) -> f64 {
        let of_source = share(self.missing_or_mismatched, self.source_documents);
        let of_index = share(self.extra, self.index_documents);
        (of_source + of_index).min(1.0)
    }
}

/// Estimates the live index's extra documents, which a sampled comparison does not look for.
///
/// The sample tells how many of the source's documents the index has. All its others are extra.
fn estimate_extra(tally: &Tally, sample_size: i64, index_documents: i64) -> i64 {
    let missing_share = share(tally.live.missing.count, sample_size);
    let in_both = tally.checked as f64 * (1.0 - missing_share);
    (index_documents - in_both.round() as i64).max(0)
}

fn share(part: i64, whole: i64) -> f64 {
    part as f64 / whole.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(
        source_documents: i64,
        missing_or_mismatched: i64,
        index_documents: i64,
        extra: i64,
    ) -> Divergence {
        Divergence {
            source_documents,
            missing_or_mismatched,
            index_documents,
            extra,
        }
    }

    #[test]
    fn over_a_tenth_is_wide_whichever_way_the_documents_differ() {
        for (divergence, is_wide) in [
            (of(0, 0, 0, 0), false),
            (of(1000, 100, 1000, 0), false),
            (of(1000, 101, 1000, 0), true),
            (of(100, 0, 3000, 2900), true),
            (of(1000, 60, 1000, 60), true),
            (of(0, 0, 5, 5), true),
        ] {
            assert_eq!(divergence.is_wide(), is_wide, "{divergence:?}");
        }
    }

    #[test]
    fn a_sampled_comparison_finds_extra_documents_by_their_number() {
        let mut tally = Tally {
            checked: 80_000,
            live_sample: Some(10_000),
            ..Tally::default()
        };
        assert_eq!(Divergence::of_live_index(&tally, 100_000).percent(), 20);
        assert_eq!(Divergence::of_live_index(&tally, 80_000).percent(), 0);
        tally.live.missing.count = 10_000;
        assert_eq!(Divergence::of_live_index(&tally, 80_000).extra, 80_000);
    }
}
