//! Publishes Events in the background, so that no decision waits for one.
//!
//! kube's recorder is not used: it folds Events of one reason into a series that keeps only the first note, and every
//! clone and failure has its own story.

use std::time::Duration;

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1 as events},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::{sync::mpsc, time::timeout};

use crate::{plan::Event, text::clip};

const NOTE_LIMIT: usize = 1024;
const QUEUE_LIMIT: usize = 4096;
/// Events go one at a time, so a call that hung would hold up all later ones.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const CONTROLLER: &str = "cultivar.dev/operator";

pub struct Events {
    instance: String,
    queue: mpsc::Sender<events::Event>,
}

impl Events {
    pub fn start(client: Client, instance: String) -> Self {
        let (queue, mut queued) = mpsc::channel::<events::Event>(QUEUE_LIMIT);
        tokio::spawn(async move {
            while let Some(event) = queued.recv().await {
                let api = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
                match timeout(CALL_TIMEOUT, api.create(&PostParams::default(), &event)).await {
                    Ok(Ok(_)) => {}
                    Ok(Err(error)) => tracing::warn!(%error, "could not publish an Event"),
                    Err(_) => tracing::warn!("the API server did not take an Event in time"),
                }
            }
        });
        Self { instance, queue }
    }

    pub fn publish(&self, regarding: ObjectReference, Event { warning, reason, note, .. }: Event) {
        tracing::info!(namespace = regarding.namespace, name = regarding.name, reason, note);
        let now = Timestamp::now();
        let event = events::Event {
            metadata: ObjectMeta {
                // Listings are sorted by name, which this makes the order of publication.
                name: Some(format!("{}.{:x}", regarding.uid.as_deref().unwrap_or_default(), now.as_nanosecond())),
                namespace: regarding.namespace.clone(),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(now)),
            type_: Some(if warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(reason),
            note: Some(clip(&note, NOTE_LIMIT).into_owned()),
            regarding: Some(regarding),
            reporting_controller: Some(CONTROLLER.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            ..events::Event::default()
        };
        if self.queue.try_send(event).is_err() {
            tracing::warn!("dropped an Event, because the API server is not keeping up");
        }
    }
}
