//! How far an index is from a database that it was not built from. A failover loses moments, and a staging copy or an
//! old backup differs widely.

use super::tally::Tally;

/// Past this share, readers keep the index that they have until a person has approved another.
const MOST_THAT_MAY_DIFFER: f64 = 0.1;

/// What two samples have shown: one of the source's documents, and one of the index's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Divergence {
    pub source_documents: i64,
    /// Those of the source's that the index lacks, or has with other values.
    pub missing_or_mismatched: i64,
    pub index_documents: i64,
    /// Those of the index's that the source lacks.
    pub extra: i64,
}

fn share(part: i64, whole: i64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Divergence {
    /// Of the live index, from a shadow's comparison and the number of documents in the live index.
    pub fn of_live_index(tally: &Tally, index_documents: i64) -> Self {
        let source_documents = tally.live_sample.unwrap_or(tally.checked);
        let extra = match tally.live_sample {
            None => tally.live.extra.count,
            // A sample does not look for extra documents, but they are all that is left when the shared ones are counted.
            Some(sampled) => {
                let shared =
                    tally.checked as f64 * (1.0 - share(tally.live.missing.count, sampled));
                (index_documents - shared.round() as i64).max(0)
            }
        };
        let missing_or_mismatched = tally.live.missing.count + tally.live.mismatched.count;
        Self {
            source_documents,
            missing_or_mismatched,
            index_documents,
            extra,
        }
    }

    fn share(&self) -> f64 {
        let sum = share(self.missing_or_mismatched, self.source_documents)
            + share(self.extra, self.index_documents);
        sum.min(1.0)
    }

    pub fn is_wide(&self) -> bool {
        self.share() > MOST_THAT_MAY_DIFFER
    }

    /// Rounded up, so that a share that is too wide never reads as 10.
    pub fn percent(&self) -> u8 {
        (self.share() * 100.0).ceil() as u8
    }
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
