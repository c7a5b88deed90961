//! Queues the writes and deletions that the machine orders for a run, and repeats a write until it works.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cultivar_lead::job::{Answer, Delete, TrialFolder, Write};
use cultivar_storage::{Error, Store, persist};
use tokio::{sync::mpsc, task::JoinSet};

use super::place::Place;

/// A run is given up only after a longer silence.
const PAUSE: Duration = Duration::from_secs(10);

/// Dropping it cancels what is in flight.
pub struct TrialStore {
    place: Arc<Place>,
    writes: mpsc::UnboundedSender<Write>,
    answer: mpsc::UnboundedSender<Answer>,
    answers: mpsc::UnboundedReceiver<Answer>,
    tasks: JoinSet<()>,
}

impl TrialStore {
    pub fn open(store: Store, trial: TrialFolder) -> Self {
        let place = Arc::new(Place::new(store, trial));
        let (answer, answers) = mpsc::unbounded_channel();
        let (writes, queue) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(serve_writes(place.clone(), queue, answer.clone()));
        Self { place, writes, answer, answers, tasks }
    }

    pub fn write(&self, write: Write) {
        self.writes.send(write).expect("the task runs until it is dropped");
    }

    pub fn delete(&mut self, delete: Delete) {
        while self.tasks.try_join_next().is_some() {}
        let (place, answer) = (self.place.clone(), self.answer.clone());
        self.tasks.spawn(async move { drop(answer.send(place.try_delete(delete).await)) });
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Answer {
        self.answers.recv().await.expect("this holds a sender")
    }
}

/// Every error is waited out, even one that only a person can mend: status names it, and no work is lost.
async fn serve_writes(
    place: Arc<Place>,
    mut queue: mpsc::UnboundedReceiver<Write>,
    answers: mpsc::UnboundedSender<Answer>,
) {
    let mut written_at = Instant::now();
    while let Some(write) = queue.recv().await {
        let attempt = || async {
            if written_at.elapsed() > PAUSE {
                place.note_pause().await;
            }
            place.try_write(&write).await.map_err(|error| Error::Trouble(error.to_string()))
        };
        let on_trouble = |cause: Option<String>| {
            if let Some(cause) = cause {
                tracing::warn!("cannot use {}, still trying: {cause}", place.folder());
                let _ = answers.send(Answer::Trouble(cause));
            }
        };
        for answer in persist(attempt, on_trouble).await.expect("trouble is retried for ever") {
            let _ = answers.send(answer);
        }
        written_at = Instant::now();
    }
}
