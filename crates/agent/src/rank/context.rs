//! What is fixed for one run. `run` makes it, and lends it to the parts that prepare, report and store.

use std::sync::Arc;

use cultivar_protocol::peer::{Event, Launch};
use cultivar_storage::Store;

use super::{
    events::EventSender,
    files::{layout::RunPaths, trouble::Troubles},
    pod::Pod,
};
use crate::links::ownership::Ownership;

pub struct RunContext {
    pub pod: Arc<Pod>,
    pub launch: Launch,
    pub paths: RunPaths,
    pub events: EventSender,
    pub troubles: Troubles,
}

impl RunContext {
    pub fn new(pod: Arc<Pod>, launch: Launch, paths: RunPaths, events: EventSender) -> Self {
        Self { troubles: Troubles::new(events.clone()), pod, launch, paths, events }
    }

    pub fn rank(&self) -> u32 {
        self.events.seat.rank
    }

    /// The store and the trial's folder in it.
    pub fn storage(&self) -> Option<(&Store, &str)> {
        self.pod.store.as_ref().zip(self.launch.folder.as_deref())
    }

    /// Why this run must write no more, if the store shows a later one.
    pub async fn superseded(&self) -> cultivar_storage::Result<Option<String>> {
        let Some((store, folder)) = self.storage() else { return Ok(None) };
        Ok(Ownership::of_trial(store, folder).await?.fence(self.launch.run))
    }

    pub fn emit(&self, event: Event) {
        self.events.emit(event);
    }
}
