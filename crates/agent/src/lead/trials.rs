//! Routes the machine's store jobs to each slot's `TrialStore`, and brings the answers back.

use std::{collections::HashMap, future::poll_fn, pin::pin, task::Poll};

use anyhow::Context;
use cultivar_lead::job::{Answer, Job};
use cultivar_storage::Store;

use super::store::trial::TrialStore;

pub struct Trials {
    store: Option<Store>,
    open: HashMap<u32, TrialStore>,
}

impl Trials {
    pub fn new(store: Option<Store>) -> Self {
        Self { store, open: HashMap::new() }
    }

    pub fn begin(&mut self, slot: u32, job: Job) -> anyhow::Result<()> {
        match job {
            Job::Open(folder) => {
                let store = self.store.clone().context("the operator names a folder, but this pod has no store")?;
                self.open.insert(slot, TrialStore::open(store, folder));
            }
            Job::Close => drop(self.open.remove(&slot)),
            Job::Write(write) => self.of(slot).write(*write),
            Job::Delete(delete) => self.of(slot).delete(delete),
        }
        Ok(())
    }

    fn of(&mut self, slot: u32) -> &mut TrialStore {
        self.open.get_mut(&slot).expect("a run opens its folder first")
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> (u32, Answer) {
        poll_fn(|context| {
            let mut answers = self
                .open
                .iter_mut()
                .map(|(slot, trial)| pin!(trial.next()).poll(context).map(|answer| (*slot, answer)));
            answers.find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await
    }
}
