//! Keeps trying a run's restores and uploads while the store refuses them, and tells the lead what it answers.

use std::{collections::BTreeMap, sync::Mutex};

use cultivar_protocol::peer::Event;
use cultivar_storage::{Result, persist};

use crate::rank::{events::EventSender, mutex::lock};

/// In the order of what matters most, for the lead hears of one trouble at a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Restore,
    Upload,
    Artifacts,
}

pub struct Troubles {
    causes: Mutex<BTreeMap<Work, String>>,
    events: EventSender,
}

impl Troubles {
    pub fn new(events: EventSender) -> Self {
        Self { causes: Mutex::default(), events }
    }

    /// Repeats `operation` for as long as the store is in trouble.
    pub async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        work: Work,
        operation: impl FnMut() -> F,
    ) -> Result<T> {
        let _over = OverOnDrop(self, work);
        persist(operation, |cause| self.set(work, cause)).await
    }

    fn set(&self, work: Work, cause: Option<String>) {
        let mut causes = lock(&self.causes);
        let before = causes.values().next().cloned();
        match cause {
            Some(cause) => causes.insert(work, cause),
            None => causes.remove(&work),
        };
        let now = causes.values().next().cloned();
        if now != before {
            if let Some(cause) = &now {
                tracing::warn!("still trying: {cause}");
            }
            self.events.emit(Event::Trouble(now));
        }
    }
}

/// Work that is given up is no longer in trouble.
struct OverOnDrop<'a>(&'a Troubles, Work);

impl Drop for OverOnDrop<'_> {
    fn drop(&mut self) {
        self.0.set(self.1, None);
    }
}

#[cfg(test)]
mod tests {
    use cultivar_protocol::peer::Seat;
    use tokio::sync::mpsc;

    use super::*;

    #[test]
    fn trouble_is_over_only_when_all_work_goes_through() {
        let (sender, mut events) = mpsc::unbounded_channel();
        let troubles = Troubles::new(EventSender { seat: Seat::default(), channel: sender });
        let (artifacts, upload) = (OverOnDrop(&troubles, Work::Artifacts), OverOnDrop(&troubles, Work::Upload));
        troubles.set(Work::Artifacts, Some("plots".into()));
        troubles.set(Work::Upload, Some("weights".into()));
        troubles.set(Work::Upload, Some("weights".into()));
        drop(upload);
        drop(artifacts);

        let told: Vec<_> = std::iter::from_fn(|| events.try_recv().ok()).map(|(_, event)| event).collect();
        let expected = [Some("plots"), Some("weights"), Some("plots"), None];
        assert_eq!(told, expected.map(|cause| Event::Trouble(cause.map(Into::into))));
    }
}
