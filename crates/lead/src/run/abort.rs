//! Ending a run that can't go on, and telling the first cause from those that it brought about.

use cultivar_model::{Ending, Failure};
use cultivar_protocol::peer::Exit;

use super::{Rank, Stage, Step, TrialRun, interrupt::Signal, name_ranks};
use crate::{
    effects::{Effects, Millis},
    job::Job,
};

/// How long news of a terminating or lost pod may lag behind the failures that it causes.
const SETTLING_TIME: Millis = 200;
/// A failing rank closes its connections before it exits, so its peers often exit first. Killing it at once would
/// put our signal in the place of its own exit code.
const CULPRIT_PATIENCE: Millis = 2_000;
/// What Gloo, NCCL and the C library say when the other end has gone.
const BROKEN_CONNECTION: [&str; 5] = [
    "connection reset",
    "connection closed by",
    "broken pipe",
    "remote process exited",
    "connection was likely closed",
];

pub struct Abort {
    since: Millis,
    /// What the lead itself found wrong, and the rank whose output belongs with it.
    finding: Option<(String, usize)>,
}

impl TrialRun {
    pub(super) fn fail(&mut self, cause: String, rank: usize, now: Millis) {
        self.abort.get_or_insert(Abort { since: now, finding: Some((cause, rank)) });
    }

    fn give_up(&mut self, now: Millis) {
        self.abort.get_or_insert(Abort { since: now, finding: None });
    }

    pub(super) fn take_exit(&mut self, rank: usize, exit: Exit, effects: &mut Effects) {
        if !matches!(self.stage, Stage::Training) {
            return;
        }
        self.saves.rank_exited(rank);
        if matches!(&self.step, Step::Queued(ranks) if ranks.contains(&rank)) {
            self.position_mut().save_failure = Some(format!("rank {rank} ended before it could save"));
            self.step = Step::Deciding;
        }
        match (&exit.failure, &self.step) {
            (None, _) => {}
            (Some(_), _) if self.ranks[rank].signalled => {}
            // Its work is done and saved, and another try would have nothing to add.
            (Some(failure), Step::Dismissed { .. }) => {
                self.notice("ExitedUncleanly", format!("rank {rank} {failure} after it was told to leave"), effects);
            }
            (Some(_), _) => self.give_up(effects.now),
        }
        (self.ranks[rank].stop, self.ranks[rank].exit) = (None, Some(exit));
    }

    pub fn lose_pod(&mut self, rank: usize, effects: &mut Effects) {
        let unfinished = self.ranks[rank].engaged || matches!(self.stage, Stage::Surveying);
        self.ranks[rank] = Rank { lost: true, terminating: self.ranks[rank].terminating, ..Rank::default() };
        self.saves.pod_lost(rank);
        self.collector.pod_lost(rank);
        if !unfinished {
            return;
        }
        self.give_up(effects.now);
        // Its last files may not have reached the store. A failure that was settled before stays the first cause.
        if let (Some(disruption), Stage::Draining(ending) | Stage::Flushing(ending)) =
            (self.disruption(), &mut self.stage)
            && !matches!(ending, Ending::Failed(_))
        {
            *ending = disruption;
        }
    }

    /// A later run owns the folder.
    pub(super) fn fence(&mut self, cause: String, effects: &mut Effects) {
        effects.store(Job::Close);
        self.writer.finish();
        self.saves.clear();
        self.collector = super::Collector::default();
        self.fenced = Some(cause.clone());
        self.stage = Stage::Draining(Ending::Disrupted { cause });
    }

    pub(super) fn advance_abort(&mut self, effects: &mut Effects) {
        let (Stage::Training, Some(abort)) = (&self.stage, &self.abort) else { return };
        if !self.is_culprit_unknown(abort) || effects.reached(abort.since + CULPRIT_PATIENCE) {
            self.signal(Signal::Kill, effects);
        }
    }

    /// So far there is nothing but a broken connection.
    fn is_culprit_unknown(&self, abort: &Abort) -> bool {
        abort.finding.is_none()
            && !self.ranks.iter().any(|rank| rank.lost)
            && self.first_failure().is_some_and(|(_, exit)| is_broken_connection(exit))
    }

    /// Asked once every rank has exited or been lost.
    pub(super) fn aborted_ending(&self, abort: &Abort, effects: &mut Effects) -> Option<Ending> {
        if let Some(disruption) = self.disruption() {
            return Some(disruption);
        }
        if !effects.reached(abort.since + SETTLING_TIME) {
            return None;
        }
        // A rank that exits on seeing an interrupt cuts off its peers, and that is no fault of the trial's.
        if self.interrupt.is_some() && self.is_culprit_unknown(abort) {
            return Some(Ending::Left);
        }
        let (cause, rank) = abort.finding.clone().or_else(|| {
            let (rank, exit) = self.first_failure()?;
            Some((format!("rank {rank} {}", exit.failure.as_ref()?), rank))
        })?;
        Some(self.failure(cause, rank))
    }

    pub(super) fn failure(&self, cause: String, rank: usize) -> Ending {
        let output = self.ranks[rank].exit.as_ref().map(|exit| exit.output.clone()).unwrap_or_default();
        let loading_clone = self.position.as_ref().is_some_and(|position| position.untried_clone);
        Ending::Failed(Failure { cause, output, loading_clone })
    }

    /// Clocks differ between nodes, so the time counts only among failures that look alike.
    fn first_failure(&self) -> Option<(usize, &Exit)> {
        let exits = self.ranks.iter().enumerate().filter_map(|(index, rank)| Some((index, rank.exit.as_ref()?)));
        exits.filter(|(_, exit)| exit.failure.is_some()).min_by_key(|(index, exit)| {
            let by_signal = exit.failure.as_ref().is_some_and(|failure| failure.contains("SIGKILL"));
            (self.ranks[*index].signalled && by_signal, is_broken_connection(exit), exit.at_ms)
        })
    }

    pub(super) fn disruption(&self) -> Option<Ending> {
        let (terminating, lost) = (self.ranks_where(|rank| rank.terminating), self.ranks_where(|rank| rank.lost));
        let cause = match (terminating.is_empty(), lost.is_empty()) {
            (false, _) => format!("the pod of {} was terminated", name_ranks(&terminating)),
            (true, false) => format!("the pod of {} was lost", name_ranks(&lost)),
            (true, true) => return None,
        };
        Some(Ending::Disrupted { cause })
    }
}

fn is_broken_connection(exit: &Exit) -> bool {
    let output = exit.output.to_lowercase();
    BROKEN_CONNECTION.iter().any(|words| output.contains(words))
}
