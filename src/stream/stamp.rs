//! Rule 8 for a consumer group: every offset that a pipeline commits carries that pipeline's
//! *stamp* in its metadata.
//!
//! A commit without the stamp is somebody else's: an administrator has reset the offsets, or
//! another consumer has joined the group. The messages before that offset may never have reached an
//! indexer.
//!
//! An indexer can commit again before the operator has seen such a commit. So the stamp also
//! carries the offset of the partition's last foreign commit, and each commit passes that on.

/// Makes and reads the stamps of one pipeline.
#[derive(Clone, Debug)]
pub struct Stamper {
    /// The stamp of a partition that has had no foreign commit.
    plain: String,
}

/// The last offset that a group has committed in one partition.
#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub offset: i64,
    pub metadata: String,
}

impl Stamper {
    /// A pipeline of the same name on another cluster has another uid, and so another stamp.
    pub fn new(pipeline_uid: &str) -> Self {
        Self {
            plain: format!("indexpipe {pipeline_uid}"),
        }
    }

    /// Returns the stamp for the commits that follow this one, or that are the partition's first.
    pub(super) fn stamp_after(&self, last: Option<&Commit>) -> String {
        match last.and_then(|last| self.last_foreign_offset(last)) {
            Some(offset) => format!("{} after {offset}", self.plain),
            None => self.plain.clone(),
        }
    }

    /// Returns the offset of the last foreign commit, which may be this commit itself.
    pub(super) fn last_foreign_offset(&self, commit: &Commit) -> Option<i64> {
        let Some(rest) = commit.metadata.strip_prefix(&self.plain) else {
            return Some(commit.offset);
        };
        if rest.is_empty() {
            return None;
        }
        let passed_on = rest
            .strip_prefix(" after ")
            .and_then(|offset| offset.parse().ok());
        Some(passed_on.unwrap_or(commit.offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_commit_shows_through_any_number_of_our_own() {
        let ours = Stamper::new("a");
        let theirs = Stamper::new("ab");
        let next = |stamper: &Stamper, offset, last: Option<&Commit>| Commit {
            offset,
            metadata: stamper.stamp_after(last),
        };

        let first = next(&ours, 5, None);
        assert_eq!(ours.last_foreign_offset(&first), None);

        let reset = Commit {
            offset: 9,
            metadata: String::new(),
        };
        for mut commit in [reset, next(&theirs, 9, Some(&first))] {
            for offset in 10..13 {
                assert_eq!(ours.last_foreign_offset(&commit), Some(9));
                commit = next(&ours, offset, Some(&commit));
            }
        }
    }
}
