//! Decides where each revision reaches its transform.

use crate::operator::decide::pass::Pass;

/// Gives each revision the URL, the key and the limits that the spec has for its version. A revision
/// of a former version goes on with those that it had, since the new URL may serve only the new code.
pub fn follow_endpoint(pass: &mut Pass) {
    let Some(declared) = &pass.pipeline.spec.transform else {
        return;
    };
    for revision in &mut pass.state.revisions {
        if let Some(transform) = &mut revision.transform
            && transform.version == declared.version
        {
            transform.clone_from(declared);
        }
    }
}
