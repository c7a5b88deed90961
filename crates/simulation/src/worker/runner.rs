//! A model of a pod's runner: it restores, stages, uploads and collects as its lead says.

use std::{collections::VecDeque, mem, ops::Range};

use cultivar_protocol::{
    CheckpointId, StoredFile,
    peer::{Command, Event, Launch, Source},
};
use cultivar_storage::{Digest, Error, checkpoint};

use super::{
    PodId,
    rank::{Process, Rank},
    weights::Weights,
};
use crate::{
    Bug,
    world::{Millis, World},
};

/// The one file that each rank saves.
const FILE: &str = "weights";
const RETRY: Range<Millis> = 100..1000;

pub struct Run {
    id: u64,
    pub launch: Launch,
    pub rank: Rank,
    uploads: VecDeque<(CheckpointId, Weights)>,
    troubled: bool,
    finishing: bool,
}

pub fn weights_key(checkpoint: &str, rank: usize) -> String {
    format!("{checkpoint}/rank_{rank}/{FILE}")
}

impl World {
    pub(super) fn run_on(&mut self, pod: PodId) -> &mut Run {
        self.pods[pod].run.as_mut().expect("only a current run takes steps")
    }

    /// The step is taken only if the pod is still at the same run by then.
    pub(super) fn in_run(&mut self, pod: PodId, delay: Range<Millis>, step: impl FnOnce(&mut Self) + 'static) {
        let id = self.run_on(pod).id;
        self.after(delay, move |world| {
            if world.pods[pod].run.as_ref().is_some_and(|run| run.id == id) {
                step(world);
            }
        });
    }

    pub(super) fn obey(&mut self, pod: PodId, command: Command) {
        let attending = self.pods[pod].run.as_ref().is_some_and(|run| !run.finishing);
        match command {
            Command::Release => self.end_agent(pod, 0, "Completed"),
            Command::Collect { folders } => self.collect(pod, folders),
            Command::Prepare(launch) => self.prepare(pod, *launch),
            Command::Finish | Command::Abandon => self.finish(pod),
            _ if !attending => {}
            Command::Start { master_port } => self.start_rank(pod, master_port.into()),
            Command::Save { id } => self.stage(pod, id),
            Command::Discard { id } => self.run_on(pod).uploads.retain(|(queued, _)| *queued != id),
            Command::Verdict(verdict) => self.pass_verdict(pod, verdict),
            Command::Interrupt => self.run_on(pod).rank.interrupted = true,
            Command::Terminate => self.signal_rank(pod, "SIGTERM"),
            Command::Kill => self.signal_rank(pod, "SIGKILL"),
            // The toy program offers a checkpoint with every report.
            Command::Expect { .. } => {}
        }
    }

    pub(super) fn drop_run(&mut self, pod: PodId) {
        if self.pods[pod].run.is_some() {
            self.leave_ring(pod);
            self.pods[pod].run = None;
        }
    }

    fn prepare(&mut self, pod: PodId, launch: Launch) {
        if self.pods[pod].run.as_ref().is_some_and(|run| run.finishing) {
            self.emit(pod, Event::Finished);
        }
        self.drop_run(pod);
        let (id, rank) = (self.fresh_id(), Rank::new(Weights::initial(launch.seed)));
        self.pods[pod].run =
            Some(Run { id, launch, rank, uploads: VecDeque::new(), troubled: false, finishing: false });
        self.in_run(pod, self.transfer_time(), move |world| world.restore(pod));
    }

    fn restore(&mut self, pod: PodId) {
        let Some(Source::Checkpoint(folder)) = self.run_on(pod).launch.source.clone() else {
            return self.emit(pod, Event::Prepared);
        };
        let reached = self.files.lock().reach(pod);
        if self.is_troubled(pod, reached.err()) {
            return self.in_run(pod, RETRY, move |world| world.restore(pod));
        }
        match self.load_checkpoint(&folder) {
            Ok(weights) => {
                self.run_on(pod).rank.weights = weights;
                self.emit(pod, Event::Prepared);
            }
            Err(cause) => self.emit(pod, Event::RestoreFailed { cause }),
        }
    }

    /// Tells the lead when trouble begins and ends.
    fn is_troubled(&mut self, pod: PodId, error: Option<Error>) -> bool {
        let troubled = error.is_some();
        if mem::replace(&mut self.run_on(pod).troubled, troubled) != troubled {
            self.emit(pod, Event::Trouble(error.map(|error| error.to_string())));
        }
        troubled
    }

    fn stage(&mut self, pod: PodId, id: CheckpointId) {
        self.in_run(pod, 2..30, move |world| {
            let run = world.run_on(pod);
            if run.rank.process != Process::Waiting {
                let cause = "the process went away before it had saved".to_owned();
                return world.emit(pod, Event::SaveFailed { id, cause });
            }
            let weights = run.rank.weights;
            run.uploads.push_back((id, weights));
            world.emit(pod, Event::Staged { id });
            if world.bug == Some(Bug::StoredTooSoon) {
                world.emit(pod, world.stored(pod, id, weights));
            }
            world.in_run(pod, world.transfer_time(), move |world| world.upload(pod));
        });
    }

    /// Stores the oldest staged checkpoint.
    fn upload(&mut self, pod: PodId) {
        let run = self.run_on(pod);
        let (Some(&(id, weights)), Some(trial_folder)) = (run.uploads.front(), &run.launch.folder) else { return };
        let key = weights_key(&checkpoint::folder(trial_folder, id), self.pods[pod].index);
        let written = self.files.lock().put(pod, &key, weights.save());
        if self.is_troubled(pod, written.err()) {
            return self.in_run(pod, RETRY, move |world| world.upload(pod));
        }
        self.run_on(pod).uploads.pop_front();
        self.emit(pod, self.stored(pod, id, weights));
    }

    fn stored(&self, pod: PodId, id: CheckpointId, weights: Weights) -> Event {
        let (digest, rank) = (Digest::of(&weights.save()), self.rank_of(pod));
        let file = StoredFile {
            rank,
            path: FILE.to_owned(),
            size: digest.size,
            checksum: digest.checksum(),
            executable: false,
        };
        Event::Stored { id, files: vec![file] }
    }

    fn rank_of(&self, pod: PodId) -> u32 {
        u32::try_from(self.pods[pod].index).expect("it came from a u32")
    }

    fn collect(&mut self, pod: PodId, folders: Vec<String>) {
        self.in_agent(pod, self.store_delay(), move |world| {
            let rank = world.rank_of(pod);
            let delete = |folder: &String| world.files.lock().delete_folder(pod, &format!("{folder}/rank_{rank}"));
            let complete = folders.iter().map(delete).filter(Result::is_err).count() == 0;
            world.emit(pod, Event::Collected { folders, complete });
        });
    }

    fn finish(&mut self, pod: PodId) {
        if self.pods[pod].run.is_none() {
            return self.emit(pod, Event::Finished);
        }
        self.leave_ring(pod);
        // A new id cancels the run's earlier steps.
        let id = self.fresh_id();
        let run = self.run_on(pod);
        (run.id, run.finishing) = (id, true);
        self.in_run(pod, self.transfer_time(), move |world| {
            world.pods[pod].run = None;
            world.emit(pod, Event::Finished);
        });
    }
}
