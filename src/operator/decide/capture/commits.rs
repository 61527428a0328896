//! Rule 8 for consumer groups: a commit that is not the pipeline's own opens a gap.

use std::collections::BTreeSet;

use crate::{
    operator::{
        decide::{pass::Pass, proof::drift},
        model::{Event, GroupOffsets},
    },
    protocol::fingerprint::Subject,
};

/// Opens a gap if the revision's consumer groups show a foreign commit that they did not show
/// before.
pub fn check(pass: &mut Pass, position: usize, offsets: &GroupOffsets) {
    let key = Subject::ForeignCommits.key();
    let Some(reports) = pass.view().indexer_reports(&pass.state.revisions[position]) else {
        return;
    };
    // An earlier release does not stamp its commits. Those that it leaves are taken as they are.
    if reports.has_outdated_pod {
        pass.state.revisions[position].fingerprints.remove(&key);
        return;
    }

    let commits = foreign_commits(offsets);
    let revision = &mut pass.state.revisions[position];
    let Some(earlier) = revision.fingerprints.insert(key, commits.join(" ")) else {
        return;
    };
    let known: BTreeSet<&str> = earlier.split(' ').collect();
    if commits.iter().all(|commit| known.contains(commit.as_str())) {
        return;
    }

    let group = pass.names.changes_group(&revision.id);
    if drift::open_gap(pass, &[position], &Subject::ForeignCommits.change()) {
        let message = format!(
            "Something other than the indexers has committed offsets in consumer group {group}, or in \
             that of its work topic. Either the offsets were reset, or another consumer has joined the \
             group and takes a share of the changes. Stop any such consumer."
        );
        pass.raise_event(Event::warning("ForeignConsumer", message));
    }
}

/// Names each foreign commit by its topic, its partition and its offset.
fn foreign_commits(offsets: &GroupOffsets) -> Vec<String> {
    let mut names = Vec::new();
    for (topic, offsets) in [("changes", &offsets.changes), ("work", &offsets.work)] {
        for (partition, offset) in &offsets.foreign_commits {
            names.push(format!("{topic}-{partition}@{offset}"));
        }
    }
    names
}
