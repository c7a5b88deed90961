//! Carries out the writes and deletions that the machine orders for a run, in its trial's folder.

use std::sync::Arc;

use cultivar_lead::job::{Answer, Delete, HistoryChange, Snapshot, Survey, TrialFolder, Write};
use cultivar_model::{CheckpointRef, Ending, RunState, StoredTrial, TrialPhase};
use cultivar_storage::{
    Error, Result, Store,
    checkpoint::{self, Manifest},
    history::History,
    lineage, persist, records,
};
use futures::{StreamExt, TryFutureExt, stream};
use tokio::{sync::mpsc, task::JoinSet};

use super::{abort_uploads, snapshot, take_inventory};
use crate::links::ownership::Ownership;

const PARALLEL_DELETES: usize = 8;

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
    let mut history = History::new(&place.trial.trial);
    while let Some(write) = queue.recv().await {
        let attempt = || place.try_write(&write, &history).map_err(|error| Error::Trouble(error.to_string()));
        let on_trouble = |cause: Option<String>| {
            if let Some(cause) = cause {
                tracing::warn!("cannot use {}, still trying: {cause}", place.folder);
                let _ = answers.send(Answer::Trouble(cause));
            }
        };
        let (answer, written) = persist(attempt, on_trouble).await.expect("trouble is retried for ever");
        history = written;
        let _ = answers.send(answer);
    }
}

/// A run's view of its trial's folder. Each method tries once.
pub struct Place {
    store: Store,
    trial: TrialFolder,
    folder: String,
}

impl Place {
    pub fn new(store: Store, trial: TrialFolder) -> Self {
        Self { folder: format!("{}/{}", trial.experiment, trial.trial), store, trial }
    }

    /// Takes the history that the previous write returned, and returns it as the store now has it.
    pub async fn try_write(&self, write: &Write, history: &History) -> Result<(Answer, History)> {
        let Self { store, folder, trial } = self;
        let mut history = history.clone();
        if let Write::Survey { donor } = write {
            let (survey, history) = self.survey(donor.as_ref()).await?;
            return Ok((Answer::Surveyed(Box::new(survey)), history));
        }
        if let Some(cause) = self.fence().await? {
            if let Write::Commit { .. } = write {
                self.remove_own_debris().await?;
            }
            return Ok((Answer::Fenced(cause), history));
        }
        match write {
            Write::Survey { .. } => {}
            Write::Record { stored, clone } => {
                if let Some(clone) = clone {
                    lineage::record(store, folder, clone).await?;
                }
                records::write_trial(store, folder, stored, phase(stored).name(), &trial.spec.parameters).await?;
            }
            Write::Results(change) => {
                apply(change, &mut history);
                history.write_all(store, folder, &trial.spec.parameters).await?;
            }
            Write::Commit { history: change, id, state, files } => {
                if *change != HistoryChange::default() {
                    apply(change, &mut history);
                    history.write_results(store, folder).await?;
                }
                let Snapshot { iteration, metrics, params } = state.clone();
                let (scored, world_size, mut files) = (!metrics.is_empty(), trial.spec.world_size, files.clone());
                files.sort_by(|a, b| (a.rank, &a.path).cmp(&(b.rank, &b.path)));
                let manifest = Manifest { id: *id, iteration, metrics, params, scored, world_size, files };
                checkpoint::commit_with_revision(
                    store,
                    &checkpoint::folder(folder, *id),
                    &manifest,
                    trial.spec.revision.as_ref(),
                )
                .await?;
            }
            Write::Seal { history: change, stored } => {
                abort_uploads(store, folder, trial.run).await;
                apply(change, &mut history);
                history.write_all(store, folder, &trial.spec.parameters).await?;
                records::write_trial(store, folder, stored, phase(stored).name(), &trial.spec.parameters).await?;
            }
        }
        Ok((Answer::Written, history))
    }

    pub async fn try_delete(&self, delete: Delete) -> Answer {
        self.delete(delete).await.unwrap_or_else(|error| Answer::Deleted(Err(error.to_string())))
    }

    /// Only this run could have committed these, and the trial may have ended already, so that nobody else looks again.
    async fn remove_own_debris(&self) -> Result<()> {
        let unfinished = take_inventory(&self.store, &self.folder).await?.unfinished;
        for id in unfinished.into_iter().filter(|id| id.run == self.trial.run) {
            checkpoint::delete(&self.store, &checkpoint::folder(&self.folder, id)).await?;
        }
        Ok(())
    }

    async fn ownership(&self) -> Result<Ownership> {
        Ownership::read(&self.store, &self.trial.experiment, &self.folder).await
    }

    async fn fence(&self) -> Result<Option<String>> {
        let (ownership, TrialFolder { run, origin, .. }) = (self.ownership().await?, &self.trial);
        // Both found the folder empty: the Trial was deleted and made again just as it started.
        let is_twin =
            ownership.stored.as_ref().is_some_and(|it| it.run == *run) && ownership.is_of_another(origin.as_ref());
        Ok(ownership
            .fence(*run)
            .or_else(|| is_twin.then(|| "another Trial of this name has the folder in the store".to_owned())))
    }

    async fn survey(&self, donor: Option<&CheckpointRef>) -> Result<(Survey, History)> {
        let (store, run) = (&self.store, self.trial.run);
        // Rows after manifests: a pod that was given up may commit in between, and it writes them the other way round.
        let contents = async {
            let inventory = take_inventory(store, &self.folder).await?;
            Ok((inventory, History::load(store, &self.folder).await?))
        };
        let (ownership, (inventory, history), donor) =
            tokio::try_join!(self.ownership(), contents, self.read_donor(donor))?;
        if history.unreadable_lines() > 0 {
            tracing::warn!("{} lines of {}/result.json are damaged", history.unreadable_lines(), self.folder);
        }
        // A run that hands over to a clone leaves no ending either, but no uploads, and the clone should start at once.
        let cut_short = ownership.stored.as_ref().is_some_and(|stored| stored.run < run && stored.report.is_none());
        if cut_short && donor.is_none() && ownership.fence(run).is_none() {
            abort_uploads(store, &self.folder, run).await;
        }
        let Ownership { stored, incarnation } = ownership;
        Ok((Survey { stored, incarnation, inventory, rows: history.rows().cloned().collect(), donor }, history))
    }

    async fn read_donor(&self, donor: Option<&CheckpointRef>) -> Result<Option<Result<Snapshot, String>>> {
        let Some(donor) = donor else { return Ok(None) };
        match checkpoint::read_manifest(&self.store, &donor.folder(&self.trial.experiment)).await {
            Err(Error::Damaged(cause)) => Ok(Some(Err(cause))),
            read => Ok(Some(Ok(snapshot(read?)))),
        }
    }

    async fn delete(&self, delete: Delete) -> Result<Answer> {
        let (ids, manifests_only) = match delete {
            Delete::Manifests(ids) => (ids, true),
            Delete::Remains(ids) => (ids, false),
        };
        if manifests_only && let Some(cause) = self.fence().await? {
            return Ok(Answer::Fenced(cause));
        }
        let deletions = stream::iter(ids).map(|id| async move {
            let folder = checkpoint::folder(&self.folder, id);
            if manifests_only {
                checkpoint::uncommit(&self.store, &folder).await
            } else {
                checkpoint::delete(&self.store, &folder).await
            }
        });
        let results: Vec<_> = deletions.buffer_unordered(PARALLEL_DELETES).collect().await;
        results.into_iter().collect::<Result<()>>().map(|()| Answer::Deleted(Ok(())))
    }
}

fn apply(change: &HistoryChange, history: &mut History) {
    if let Some(iteration) = change.roll_back_to {
        history.roll_back(iteration);
    }
    for row in &change.rows {
        history.push(row.clone());
    }
}

/// For people who read `trial.json`. Whether a run that ended early is tried again is for the operator to say.
fn phase(stored: &StoredTrial) -> TrialPhase {
    match stored.report.as_ref().map(|report| &report.state) {
        Some(RunState::Ended { ending: Ending::Completed, .. }) => TrialPhase::Succeeded,
        Some(RunState::Ended { ending: Ending::Stopped { .. }, .. }) => TrialPhase::Stopped,
        Some(RunState::Ended { ending: Ending::Failed(_), .. }) => TrialPhase::Failed,
        Some(RunState::Ended { .. }) => TrialPhase::Paused,
        _ => TrialPhase::Running,
    }
}
