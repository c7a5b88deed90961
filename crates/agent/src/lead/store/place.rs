//! Carries out a run's writes and deletions in its trial's folder. Each method tries once, and is safe to repeat.
//!
//! A run that was written off may live on, so each step is of a kind that can't harm its successor:
//!
//! - `trial.json`, and a file that the run takes for new, are written on a condition.
//! - Segments and checkpoints are named for the run, and rank below any later run's.
//! - Whatever overwrites, deletes or commits follows a look at `trial.json`. Writing that file counts as one.

use std::{collections::BTreeSet, mem};

use cultivar_lead::{
    job::{Answer, Delete, Loss, Snapshot, TrialFolder, Write},
    recap::Recapper,
};
use cultivar_model::{CheckpointId, RunState, StoredFile, StoredTrial, TrialReport, results::Change};
use cultivar_storage::{
    Error, Result, Store,
    checkpoint::{self, Manifest},
    history::Recorder,
    lineage,
};
use futures::{StreamExt, stream};
use tokio::sync::Mutex;

use super::{
    abort_uploads,
    record::{Obstacle, Record, fence},
    survey::{Found, survey},
    take_inventory,
};
use crate::links::ownership::Ownership;

const PARALLEL_DELETES: usize = 8;
/// Of the kinds of damage that one run tells of.
const MOST_TOLD: usize = 8;

pub struct Place {
    store: Store,
    trial: TrialFolder,
    folder: String,
    /// Only writes use it, and they come one at a time.
    state: Mutex<State>,
}

struct State {
    record: Record,
    recorder: Recorder,
    last_commit: Option<CheckpointId>,
    /// The last try at a change was a [`Write::Rows`] or a [`Write::Record`] that worked.
    has_looked: bool,
    /// The run may have been cut off since it last saw that it has the folder.
    has_paused: bool,
    /// Somebody has deleted files here, so an upload may have been undone.
    has_seen_loss: bool,
    /// A loss that the machine has yet to hear of.
    untold_loss: Option<String>,
    told_damage: BTreeSet<String>,
}

/// What keeps a write from its end.
enum Stop {
    Error(Error),
    Obstacle(Obstacle),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

fn unless(obstacle: Option<Obstacle>) -> Result<(), Stop> {
    obstacle.map_or(Ok(()), |obstacle| Err(Stop::Obstacle(obstacle)))
}

impl Place {
    pub fn new(store: Store, trial: TrialFolder) -> Self {
        let folder = format!("{}/{}", trial.experiment, trial.trial);
        let state = State {
            record: Record::default(),
            recorder: Recorder::in_new_folder(&store, &folder, trial.run),
            last_commit: None,
            has_looked: false,
            has_paused: false,
            has_seen_loss: false,
            untold_loss: None,
            told_damage: BTreeSet::new(),
        };
        Self { store, trial, folder, state: Mutex::new(state) }
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// Has the next rows wait for the look at the folder. A segment can't always be taken back.
    pub async fn note_pause(&self) {
        self.state.lock().await.has_paused = true;
    }

    /// The last answer is to the write. Any before it tell of damage.
    pub async fn try_write(&self, write: &Write) -> Result<Vec<Answer>> {
        let state = &mut *self.state.lock().await;
        let mut outcome = match state.untold_loss.clone() {
            Some(cause) => Err(Stop::Obstacle(Obstacle::Lost(cause))),
            None => self.write(write, state).await,
        };
        let answer = loop {
            match outcome {
                Ok(answer) => break answer,
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Obstacle(Obstacle::Outdated)) => break Answer::Outdated,
                Err(Stop::Obstacle(Obstacle::Lost(cause))) => outcome = self.mend(cause, write, state).await,
                Err(Stop::Obstacle(Obstacle::Fenced(cause))) => {
                    // A twin's uploads have the same names.
                    if state.record.written().is_some() {
                        self.remove_own_debris(&mut state.recorder).await?;
                    }
                    break Answer::Fenced(cause);
                }
            }
        };
        let mut damage = state.recorder.take_damage();
        damage.retain(|cause| state.told_damage.len() < MOST_TOLD && state.told_damage.insert(cause.clone()));
        Ok(damage.into_iter().map(Answer::Damage).chain([answer]).collect())
    }

    async fn write(&self, write: &Write, state: &mut State) -> Result<Answer, Stop> {
        let Self { store, folder, trial, .. } = self;
        let has_looked = mem::take(&mut state.has_looked);
        match write {
            Write::Survey { donor, likely } => {
                let Found { survey, version, recorder } = survey(store, trial, folder, donor.as_ref(), likely).await?;
                state.record.note_survey(version);
                state.recorder = recorder;
                return Ok(Answer::Surveyed(Box::new(survey)));
            }
            Write::Recall(query) => {
                let (mut recapper, expected) = (Recapper::new(query), if query.has_row { query.iteration } else { 0 });
                state.recorder.replay(expected, |row| recapper.add(row)).await?;
                state.has_looked = has_looked;
                return Ok(Answer::Recalled(Box::new(recapper.finish())));
            }
            Write::Record(stored) => {
                // Some stores let the write bring back a record that was deleted, which would hide the loss.
                if state.record.written().is_some() {
                    self.append(None, Ownership::of_trial(store, folder), state).await?;
                    unless(state.record.write(store, trial, folder, stored).await?)?;
                } else {
                    // What isn't read now is read when it is needed.
                    let record = state.record.write(store, trial, folder, stored);
                    unless(tokio::join!(record, state.recorder.read_ahead()).0?)?;
                }
                state.has_looked = true;
            }
            Write::Lineage(entry) => {
                self.append(None, Ownership::of_trial(store, folder), state).await?;
                lineage::record(store, folder, entry).await?;
            }
            Write::Results(change) => {
                self.append(change.as_ref(), Ownership::read(store, &trial.experiment, folder), state).await?;
                if state.recorder.are_files_due() {
                    state.recorder.write_files(&trial.spec.parameters).await?;
                }
                state.recorder.tidy().await;
            }
            Write::Rows(change) => {
                self.append(Some(change), Ownership::of_trial(store, folder), state).await?;
                state.has_looked = true;
            }
            Write::Commit { history, id, state: saved, files, follows_look } => {
                if !(has_looked && *follows_look) || history.as_ref().is_some_and(|change| change.rolls_back) {
                    self.append(history.as_ref(), Ownership::of_trial(store, folder), state).await?;
                } else if let Some(change) = history {
                    state.recorder.append(change).await?;
                    state.recorder.show(change).await?;
                }
                return Ok(self.commit(*id, saved, files, state).await?);
            }
            Write::Seal { history, stored } => self.seal(history.as_ref(), stored, state).await?,
        }
        Ok(Answer::Written)
    }

    /// Adds to the log, and makes sure that the run still has the folder.
    async fn append(
        &self,
        change: Option<&Change>,
        ownership: impl Future<Output = Result<Ownership>>,
        state: &mut State,
    ) -> Result<(), Stop> {
        let State { record, recorder, has_paused, .. } = state;
        let look = async { unless(record.judge(ownership.await?, &self.trial)) };
        let Some(change) = change else { return look.await };
        // Only a rollback could take away rows that a successor goes on from.
        if change.rolls_back || *has_paused {
            look.await?;
            *has_paused = false;
            recorder.append(change).await?;
        } else {
            let (looked, appended) = tokio::join!(look, recorder.append(change));
            looked?;
            appended?;
        }
        Ok(recorder.show(change).await?)
    }

    async fn commit(
        &self,
        id: CheckpointId,
        saved: &Snapshot,
        files: &[StoredFile],
        state: &mut State,
    ) -> Result<Answer> {
        let (Snapshot { iteration, metrics, params }, spec) = (saved.clone(), &self.trial.spec);
        let (scored, mut files) = (!metrics.is_empty(), files.to_vec());
        files.sort_by(|a, b| (a.rank, &a.path).cmp(&(b.rank, &b.path)));
        let manifest = Manifest { id, iteration, metrics, params, scored, world_size: spec.world_size, files };
        let folder = checkpoint::folder(&self.folder, id);
        if state.has_seen_loss && !checkpoint::has_all_files(&self.store, &folder, &manifest).await? {
            return Ok(Answer::Incomplete("its files were deleted from the store before it was whole".to_owned()));
        }
        let commit = checkpoint::commit_with_revision(&self.store, &folder, &manifest, spec.revision.as_ref());
        tokio::join!(commit, state.recorder.tidy()).0?;
        state.last_commit = Some(id);
        Ok(Answer::Written)
    }

    async fn seal(&self, change: Option<&Change>, stored: &StoredTrial, state: &mut State) -> Result<(), Stop> {
        let Self { store, folder, trial, .. } = self;
        let params = &trial.spec.parameters;
        let is_final =
            |report: &TrialReport| matches!(&report.state, RunState::Ended { ending, .. } if ending.is_final());
        // Only a pod that was killed leaves unfinished uploads, and a first run that has come to its end lost none.
        let may_have_debris = trial.run.number > 1 || !stored.report.as_ref().is_some_and(is_final);
        let recorder = &mut state.recorder;
        let may_create = !may_have_debris && (change.is_none() || !state.has_paused);
        if may_create {
            recorder.try_create_files(change, params).await?;
        }
        if !may_create || !recorder.has_current_files() {
            self.append(change, Ownership::of_trial(store, folder), state).await?;
            if may_have_debris {
                abort_uploads(store, folder, trial.run).await;
            }
            state.recorder.write_files(params).await?;
            state.recorder.tidy().await;
        }
        self.confirm_checkpoints(stored, state).await?;
        unless(state.record.write(store, trial, folder, stored).await?)
    }

    /// The ending must name no checkpoint that somebody has deleted since it was committed.
    async fn confirm_checkpoints(&self, stored: &StoredTrial, state: &State) -> Result<(), Stop> {
        let Some(progress) = stored.report.as_ref().and_then(|report| report.progress.as_ref()) else { return Ok(()) };
        let named: BTreeSet<_> =
            progress.latest.into_iter().chain(progress.best.as_ref().and_then(|best| best.checkpoint)).collect();
        for id in named.into_iter().filter(|id| Some(*id) != state.last_commit) {
            match checkpoint::read_manifest(&self.store, &checkpoint::folder(&self.folder, id)).await {
                Err(Error::Damaged(cause)) => return Err(Stop::Obstacle(Obstacle::Lost(cause))),
                read => drop(read?),
            }
        }
        Ok(())
    }

    /// Writes the run's record again, and finds out what else is left.
    async fn mend(&self, cause: String, write: &Write, state: &mut State) -> Result<Answer, Stop> {
        let Self { store, folder, trial, .. } = self;
        let cause = state.untold_loss.get_or_insert(cause).clone();
        state.has_seen_loss = true;
        // A checkpoint may also have gone because a successor has collected it.
        match state.record.judge(Ownership::read(store, &trial.experiment, folder).await?, trial) {
            Some(Obstacle::Lost(_)) => {
                let stored = state.record.written().cloned().expect("only a record that was written can be lost");
                unless(state.record.write(store, trial, folder, &stored).await?)?;
            }
            other => unless(other)?,
        }
        state.recorder.look_again().await?;
        // The machine hands each row over only once.
        if let Write::Results(Some(change))
        | Write::Rows(change)
        | Write::Commit { history: Some(change), .. }
        | Write::Seal { history: Some(change), .. } = write
        {
            state.recorder.append(change).await?;
            state.recorder.show(change).await?;
        }
        let mut left = BTreeSet::new();
        for manifest in checkpoint::list(store, folder).await?.committed {
            if checkpoint::has_all_files(store, &checkpoint::folder(folder, manifest.id), &manifest).await? {
                left.insert(manifest.id);
            }
        }
        state.untold_loss = None;
        Ok(Answer::Mended(Loss { cause, left }))
    }

    /// Its last segment and its uploads. The trial may have ended already, so that nobody else looks again.
    async fn remove_own_debris(&self, recorder: &mut Recorder) -> Result<()> {
        recorder.look_again().await?;
        recorder.tidy().await;
        let unfinished = take_inventory(&self.store, &self.folder).await?.unfinished;
        for id in unfinished.into_iter().filter(|id| id.run == self.trial.run) {
            checkpoint::delete(&self.store, &checkpoint::folder(&self.folder, id)).await?;
        }
        Ok(())
    }

    pub async fn try_delete(&self, delete: Delete) -> Answer {
        self.delete(delete).await.unwrap_or_else(|error| Answer::Deleted(Err(error.to_string())))
    }

    async fn delete(&self, delete: Delete) -> Result<Answer> {
        let Self { store, folder, trial, .. } = self;
        let (ids, manifests_only) = match delete {
            Delete::Manifests(ids) => (ids, true),
            Delete::Remains(ids) => (ids, false),
        };
        if manifests_only && let Some(cause) = fence(&Ownership::read(store, &trial.experiment, folder).await?, trial) {
            return Ok(Answer::Fenced(cause));
        }
        let deletions = stream::iter(ids).map(|id| async move {
            let folder = checkpoint::folder(folder, id);
            if manifests_only {
                checkpoint::uncommit(store, &folder).await
            } else {
                checkpoint::delete(store, &folder).await
            }
        });
        let results: Vec<_> = deletions.buffer_unordered(PARALLEL_DELETES).collect().await;
        results.into_iter().collect::<Result<()>>().map(|()| Answer::Deleted(Ok(())))
    }
}
