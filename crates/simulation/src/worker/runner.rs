//! A model of the runner of a pod's seat: it restores, stages, uploads and collects as its lead says.

use std::{collections::VecDeque, mem, ops::Range};

use cultivar_protocol::{
    CheckpointId, StoredFile,
    peer::{Command, Event, Launch, Source},
};
use cultivar_storage::{Digest, Error, checkpoint};

use super::{
    PodId, RunnerId,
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

#[derive(Default)]
pub struct Runner {
    run: Option<Run>,
    /// The last run's process waits for another trial.
    pub(super) has_process: bool,
    released: bool,
}

pub struct Run {
    id: u64,
    pub launch: Launch,
    pub rank: Rank,
    uploads: VecDeque<(CheckpointId, Weights)>,
    troubled: bool,
    finishing: bool,
}

pub fn weights_key(checkpoint: &str, rank: u32) -> String {
    format!("{checkpoint}/rank_{rank}/{FILE}")
}

fn stored(at: RunnerId, id: CheckpointId, weights: Weights) -> Event {
    let (digest, rank) = (Digest::of(&weights.save()), at.seat.rank);
    let file =
        StoredFile { rank, path: FILE.to_owned(), size: digest.size, checksum: digest.checksum(), executable: false };
    Event::Stored { id, files: vec![file] }
}

impl World {
    pub(super) fn runner(&mut self, at: RunnerId) -> &mut Runner {
        self.pods[at.pod].runners.get_mut(&at.seat).expect("the pod has this seat")
    }

    pub fn run_at(&self, at: RunnerId) -> Option<&Run> {
        self.pods[at.pod].runners[&at.seat].run.as_ref()
    }

    pub(super) fn run_on(&mut self, at: RunnerId) -> &mut Run {
        self.runner(at).run.as_mut().expect("only a current run takes steps")
    }

    /// The step is taken only if the seat is still at the same run by then.
    pub fn in_run(&mut self, at: RunnerId, delay: Range<Millis>, step: impl FnOnce(&mut Self) + 'static) {
        let id = self.run_on(at).id;
        self.after(delay, move |world| {
            if world.run_at(at).is_some_and(|run| run.id == id) {
                step(world);
            }
        });
    }

    pub(super) fn obey(&mut self, at: RunnerId, command: Command) {
        let attending = self.run_at(at).is_some_and(|run| !run.finishing);
        match command {
            Command::Release => self.release(at),
            Command::Collect { folders } => self.collect(at, folders),
            Command::Prepare(launch) => self.prepare(at, *launch),
            Command::Finish | Command::Abandon => self.finish(at),
            _ if !attending => {}
            Command::Start { master_port, warm } => self.start_rank(at, master_port.into(), warm),
            Command::Save { id } => self.stage(at, id),
            Command::Discard { id } => self.run_on(at).uploads.retain(|(queued, _)| *queued != id),
            Command::Verdict(verdict) => self.pass_verdict(at, verdict),
            Command::Interrupt => self.run_on(at).rank.interrupted = true,
            Command::Terminate => self.signal_rank(at, 15, "SIGTERM"),
            Command::Kill => self.signal_rank(at, 9, "SIGKILL"),
            // The toy program offers a checkpoint with every report.
            Command::Expect { .. } => {}
        }
    }

    fn release(&mut self, at: RunnerId) {
        self.runner(at).released = true;
        if self.pods[at.pod].runners.values().all(|runner| runner.released) {
            self.end_agent(at.pod, 0, "Completed");
        }
    }

    /// No process or file of any run is left.
    pub(super) fn reset_runners(&mut self, pod: PodId) {
        for at in self.runners_in(pod) {
            self.drop_run(at);
            self.runner(at).has_process = false;
        }
    }

    fn drop_run(&mut self, at: RunnerId) {
        if self.runner(at).run.is_some() {
            self.leave_ring(at);
            self.runner(at).run = None;
        }
    }

    fn prepare(&mut self, at: RunnerId, launch: Launch) {
        if self.run_at(at).is_some_and(|run| run.finishing) {
            self.emit(at, Event::Finished);
        }
        self.drop_run(at);
        let (id, rank) = (self.fresh_id(), Rank::new(Weights::initial(launch.seed)));
        self.runner(at).run =
            Some(Run { id, launch, rank, uploads: VecDeque::new(), troubled: false, finishing: false });
        self.in_run(at, self.transfer_time(), move |world| world.restore(at));
    }

    fn restore(&mut self, at: RunnerId) {
        let prepared = Event::Prepared { warm: self.runner(at).has_process };
        let Some(Source::Checkpoint(folder)) = self.run_on(at).launch.source.clone() else {
            return self.emit(at, prepared);
        };
        let reached = self.files.lock().reach(at.pod);
        if self.is_troubled(at, reached.err()) {
            return self.in_run(at, RETRY, move |world| world.restore(at));
        }
        match self.load_checkpoint(&folder) {
            Ok(weights) => {
                self.run_on(at).rank.weights = weights;
                self.emit(at, prepared);
            }
            Err(cause) => self.emit(at, Event::RestoreFailed { cause }),
        }
    }

    /// Tells the lead when trouble begins and ends.
    fn is_troubled(&mut self, at: RunnerId, error: Option<Error>) -> bool {
        let troubled = error.is_some();
        if mem::replace(&mut self.run_on(at).troubled, troubled) != troubled {
            self.emit(at, Event::Trouble(error.map(|error| error.to_string())));
        }
        troubled
    }

    fn stage(&mut self, at: RunnerId, id: CheckpointId) {
        self.in_run(at, self.scenario.usually(2..30), move |world| {
            let run = world.run_on(at);
            if run.rank.process != Process::Waiting {
                let cause = "the process went away before it had saved".to_owned();
                return world.emit(at, Event::SaveFailed { id, cause });
            }
            let weights = run.rank.weights;
            run.uploads.push_back((id, weights));
            world.emit(at, Event::Staged { id });
            if world.bug == Some(Bug::StoredTooSoon) {
                world.emit(at, stored(at, id, weights));
            }
            world.in_run(at, world.transfer_time(), move |world| world.upload(at));
        });
    }

    /// Stores the oldest staged checkpoint.
    fn upload(&mut self, at: RunnerId) {
        let run = self.run_on(at);
        let (Some(&(id, weights)), Some(trial_folder)) = (run.uploads.front(), &run.launch.folder) else { return };
        let key = weights_key(&checkpoint::folder(trial_folder, id), at.seat.rank);
        let written = self.files.lock().put(at.pod, &key, weights.save());
        if self.is_troubled(at, written.err()) {
            return self.in_run(at, RETRY, move |world| world.upload(at));
        }
        self.run_on(at).uploads.pop_front();
        self.emit(at, stored(at, id, weights));
    }

    fn collect(&mut self, at: RunnerId, folders: Vec<String>) {
        self.in_agent(at.pod, self.store_delay(), move |world| {
            let rank = at.seat.rank;
            for folder in &folders {
                // What is left goes in a later sweep.
                let _ = world.files.lock().delete_folder(at.pod, &format!("{folder}/rank_{rank}"));
            }
            world.emit(at, Event::Collected { folders });
        });
    }

    fn finish(&mut self, at: RunnerId) {
        if self.runner(at).run.is_none() {
            return self.emit(at, Event::Finished);
        }
        self.leave_ring(at);
        // A new id cancels the run's earlier steps.
        let id = self.fresh_id();
        let run = self.run_on(at);
        (run.id, run.finishing) = (id, true);
        self.in_run(at, self.transfer_time(), move |world| {
            world.runner(at).run = None;
            world.emit(at, Event::Finished);
        });
    }
}
