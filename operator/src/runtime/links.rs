//! The agents' connections, as the reconciler sees them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use cultivar_protocol::control::{Down, LeadAddress, Report};
use k8s_openapi::jiff::Timestamp;
use tokio::sync::watch;

use super::cache::ExperimentKey;
use crate::view::Link;

/// The latest message for one agent. An earlier one that wasn't sent yet is of no use.
pub type Outbox = watch::Receiver<Option<Down>>;

#[derive(Default)]
pub struct Links(Mutex<HashMap<ExperimentKey, HashMap<String, Entry>>>);

struct Entry {
    link: Link,
    outbox: watch::Sender<Option<Down>>,
}

impl Links {
    fn lock(&self) -> MutexGuard<'_, HashMap<ExperimentKey, HashMap<String, Entry>>> {
        self.0.lock().expect("no code panics while it holds the links")
    }

    /// Replaces the pod's earlier connection, whose outbox closes.
    pub fn connect(
        &self,
        key: &ExperimentKey,
        pod: &str,
        version: u32,
        lead: Option<LeadAddress>,
        now: Timestamp,
    ) -> Outbox {
        let (sender, outbox) = watch::channel(None);
        let mut links = self.lock();
        let members = links.entry(key.clone()).or_default();
        let recorded = members.get(pod).map_or(0, |earlier| earlier.link.recorded);
        let link = Link { version, lost_at: None, lead, report: None, reported_at: now, recorded };
        members.insert(pod.to_owned(), Entry { link, outbox: sender });
        outbox
    }

    pub fn receive(&self, key: &ExperimentKey, pod: &str, outbox: &Outbox, report: Report, now: Timestamp) {
        self.update(key, pod, outbox, |link| {
            (link.report, link.reported_at) = (Some(Arc::new(report)), now);
        });
    }

    pub fn disconnect(&self, key: &ExperimentKey, pod: &str, outbox: &Outbox, now: Timestamp) {
        self.update(key, pod, outbox, |link| link.lost_at = Some(now));
    }

    fn update(&self, key: &ExperimentKey, pod: &str, outbox: &Outbox, change: impl FnOnce(&mut Link)) {
        let mut links = self.lock();
        let entry = links.get_mut(key).and_then(|members| members.get_mut(pod));
        if let Some(entry) = entry.filter(|entry| entry.outbox.subscribe().same_channel(outbox)) {
            change(&mut entry.link);
        }
    }

    pub fn of(&self, key: &ExperimentKey) -> HashMap<String, Link> {
        let links = self.lock();
        links.get(key).into_iter().flatten().map(|(pod, entry)| (pod.clone(), entry.link.clone())).collect()
    }

    pub fn send(&self, key: &ExperimentKey, messages: Vec<(String, Down)>) {
        let mut links = self.lock();
        let Some(members) = links.get_mut(key) else { return };
        for (pod, message) in messages {
            let Some(entry) = members.get_mut(&pod) else { continue };
            if let Down::Orders(orders) = &message {
                entry.link.recorded = orders.acknowledged;
            }
            if entry.outbox.borrow().as_ref() != Some(&message) {
                entry.outbox.send_replace(Some(message));
            }
        }
    }

    /// Forgets the Experiment's pods that `keep` rejects, and closes their connections.
    pub fn retain(&self, key: &ExperimentKey, keep: impl Fn(&str) -> bool) {
        let mut links = self.lock();
        if let Some(members) = links.get_mut(key) {
            members.retain(|pod, _| keep(pod));
            if members.is_empty() {
                links.remove(key);
            }
        }
    }
}
