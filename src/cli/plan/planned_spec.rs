//! One side of a comparison.

use crate::{api::Spec, document::plan::Plan, transform::TransformService};

/// A spec, and its plan on the database at hand.
pub struct PlannedSpec<'a> {
    pub spec: &'a Spec,
    pub plan: Plan,
    pub transform: Option<&'a TransformService>,
}
