//! The real transform, under the contract that it fulfils.

use async_trait::async_trait;

use crate::{
    fault::{Fault, Result},
    sync::contracts::Transformer,
    transform::{Answer, Failure, Input, Lane, RequestSize, TransformService},
};

#[async_trait]
impl Transformer for TransformService {
    fn concurrency(&self, lane: Lane) -> usize {
        TransformService::concurrency(self, lane)
    }

    fn request_size(&self) -> RequestSize {
        TransformService::request_size(self)
    }

    fn require_no_pause(&self) -> Result<()> {
        TransformService::require_no_pause(self)
    }

    fn fault_of_only_errors(&self) -> Fault {
        TransformService::fault_of_only_errors(self)
    }

    async fn send(&self, inputs: &[Input], lane: Lane) -> Result<Vec<Answer>, Failure> {
        TransformService::send(self, inputs, lane).await
    }
}
