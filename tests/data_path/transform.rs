//! A transform that ignores what it is sent, and loads each row from the primary.

use async_trait::async_trait;
use indexpipe::{
    api::Reason,
    fault::{Fault, Result},
    sync::contracts::Transformer,
    transform::{Answer, Blame, Failure, Input, Lane, RequestSize},
};
use tokio::time::Instant;

use crate::{
    database::{FAILING, SLOW},
    world::{Client, World},
};

/// The service fails any request that has a row with this name.
pub const CRASHING: &str = "crashing";
/// The service answers null for a row with this name.
pub const DECLINED: &str = "declined";

impl World {
    /// Returns `None` where the service would answer 500.
    fn serialize(&mut self, input: &Input) -> Option<Answer> {
        if Instant::now() < self.transform_broken_until {
            self.note("a transform that fails for every document");
            return None;
        }

        let state = self.database.visible();
        let item = self.database.item(input.id.parse().unwrap(), state);
        let Some(item) = item.filter(|item| !item.is_hidden) else {
            return Some(Answer::NoDocument);
        };
        match item.name {
            CRASHING => {
                self.crashing_ids.insert(input.id.clone());
                None
            }
            DECLINED => Some(Answer::NoDocument),
            FAILING | SLOW => Some(Answer::Rejected("it is not valid".into())),
            name => {
                let category = self.database.category_stamp(item.category, state);
                let stamp = item.stamp;
                let json = format!(
                    r#"{{"name":"{name}","stamp":{stamp},"category":{{"stamp":{category}}}}}"#
                );
                Some(Answer::Document(json.into()))
            }
        }
    }

    /// An outage of the transform must never have a sound document rejected.
    pub fn check_blame(&mut self, id: &str, reason: &str) {
        if !reason.contains("whenever it is sent") {
            return;
        }
        self.note("a document on which the transform fails");
        if !self.crashing_ids.contains(id) {
            self.fail(format!("{id} is blamed for an outage of the transform"));
        }
    }
}

#[async_trait]
impl Transformer for Client {
    fn concurrency(&self, _: Lane) -> usize {
        2
    }

    fn request_size(&self) -> RequestSize {
        RequestSize {
            documents: self.world.lock().setup.items as usize / 3 + 1,
            bytes: usize::MAX,
        }
    }

    fn require_no_pause(&self) -> Result<()> {
        Ok(())
    }

    fn fault_of_only_errors(&self) -> Fault {
        Fault::new(Reason::TransformUnavailable, "It gives only errors.")
    }

    async fn send(&self, inputs: &[Input], _: Lane) -> Result<Vec<Answer>, Failure> {
        let calling = self.call(|world| {
            let answers = inputs.iter().map(|input| world.serialize(input));
            answers.collect::<Option<Vec<Answer>>>()
        });
        let blame = match calling.await {
            Ok(Some(answers)) => return Ok(answers),
            Ok(None) => Blame::PerhapsADocument("answers 500".into()),
            Err(_) => Blame::Service,
        };
        Err(Failure {
            fault: Fault::new(Reason::TransformUnavailable, "The transform has failed."),
            blame,
        })
    }
}
