//! One run of one trial, from reading its folder to leaving it tidy.
//!
//! ```text
//! Surveying → Preparing → Parked → Training → Draining → Flushing → Sealing → Collecting → Over
//! └─────────── start ───────────┘  iteration  └──────────────────── ending ───────────────────┘
//! ```
//!
//! Beside these, `saves` queues checkpoints, `writer` feeds the store and `collector` deletes. `interrupt` and `abort`
//! bring training to an early end, the first with a last save and the second without.

mod abort;
mod barrier;
mod collector;
mod ending;
mod history;
mod interrupt;
mod iteration;
mod preparation;
mod save_policy;
mod saves;
mod stopping;
mod writer;

use std::{collections::BTreeSet, mem::discriminant};

use cultivar_model::{CheckpointId, Ending, Progress, RunState, TrialReport};
use cultivar_protocol::{
    Settings,
    control::{Assignment, Barrier, Directive, Hosts, Notice, Orders, Report},
    peer::{Command, Event, Exit},
    pod::Shape,
};

use self::{
    abort::Abort,
    collector::Collector,
    history::History,
    interrupt::{Interrupt, Signal},
    iteration::{Position, Step, Stop},
    preparation::Preparation,
    save_policy::SaveTriggers,
    saves::Saves,
    stopping::Stopper,
    writer::Writer,
};
use super::{
    effects::{Effects, Millis},
    job::Answer,
    retention::{CheckpointSet, Policy},
};

pub struct TrialRun {
    /// As the operator last sent it.
    assignment: Assignment,
    /// The part of the assignment that `trial.json` records, which alone takes effect.
    terms: Option<Terms>,
    settings: Settings,
    /// The assignment has given way to a later run of the same trial.
    replaced: bool,
    hosts: Hosts,
    grace: Millis,
    ranks: Vec<Rank>,
    stage: Stage,
    step: Step,
    /// Known once every pod has restored.
    position: Option<Position>,
    setback: Option<String>,
    history: History,
    triggers: SaveTriggers,
    stopper: Stopper,
    saves: Saves,
    checkpoints: CheckpointSet,
    writer: Writer,
    collector: Collector,
    interrupt: Option<Interrupt>,
    abort: Option<Abort>,
    signal: Signal,
    /// Why the run must keep out of the store.
    fenced: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Terms {
    barrier: Option<Barrier>,
    directive: Directive,
}

enum Stage {
    Surveying,
    Preparing(Preparation),
    /// Restored, with no process yet.
    Parked,
    Training,
    /// The processes have gone, and their saves are being committed.
    Draining(Ending),
    /// The pods are flushing their output folders.
    Flushing(Ending),
    /// The final `trial.json` is being written.
    Sealing(Ending),
    Collecting {
        ending: Ending,
        /// Since when the run has been waiting for fresh pins, and whether they have come.
        finishing: Option<(Millis, bool)>,
    },
    Over(Ending),
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own, and any combination occurs")]
struct Rank {
    /// The lead waits for its reports.
    reports: bool,
    /// Its pod has been told to prepare, and has not finished since.
    engaged: bool,
    /// Its seat has kept a process that could take this run.
    warm: bool,
    told_to_finish: bool,
    /// Where its process stands waiting for a verdict.
    stop: Option<Stop>,
    has_offered: bool,
    /// The lead has sent it a signal while it lived.
    signalled: bool,
    exit: Option<Exit>,
    trouble: Option<String>,
    terminating: bool,
    /// Its connection has gone. Whoever joins under the same index is a stranger to this run.
    lost: bool,
}

impl Rank {
    fn is_gone(&self) -> bool {
        self.lost || self.exit.is_some()
    }

    fn finish(&mut self) {
        // Otherwise it is the previous run's answer to an `Abandon` that crossed its `Finished`.
        if self.told_to_finish {
            (self.engaged, self.trouble) = (false, None);
        }
    }
}

/// What the rest of the lead knows that bears on a run.
pub struct Surroundings {
    /// The trial's checkpoints that unacknowledged reports name.
    pub offered: BTreeSet<CheckpointId>,
    /// A pod is shutting down or another run is queued.
    pub hurry: bool,
}

impl TrialRun {
    pub fn new(
        assignment: Assignment,
        orders: &Orders,
        hosts: Hosts,
        shape: Shape,
        grace: Millis,
        effects: &mut Effects,
    ) -> Self {
        let mut run = Self {
            terms: None,
            settings: orders.settings.clone(),
            replaced: false,
            ranks: (0..shape.world_size()).map(|_| Rank::default()).collect(),
            hosts,
            grace,
            stage: Stage::Surveying,
            step: Step::Deciding,
            position: None,
            setback: None,
            history: History::default(),
            triggers: SaveTriggers::default(),
            stopper: Stopper::default(),
            saves: Saves::default(),
            checkpoints: CheckpointSet::default(),
            writer: Writer::default(),
            collector: Collector::default(),
            interrupt: None,
            abort: None,
            signal: Signal::None,
            fenced: None,
            assignment,
        };
        run.collector.take_pins(&run.assignment.trial, &orders.holds);
        run.begin(effects);
        run
    }

    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    pub fn is_finishing(&self) -> bool {
        matches!(self.stage, Stage::Collecting { finishing: Some(_), .. })
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over(_))
    }

    /// The trial's next run starts here as soon as this one ends, and does all the reporting and tidying up.
    pub fn hands_over(&self) -> bool {
        self.replaced && !self.ranks.iter().any(|rank| rank.lost || rank.terminating)
    }

    pub fn take_orders(&mut self, orders: &Orders, acknowledged: Option<&Report>, now: Millis) {
        self.note_limit();
        self.settings = Settings { folder: self.settings.folder.take(), ..orders.settings.clone() };
        let Assignment { run, directive, .. } = self.assignment;
        let uid = self.assignment.uid.clone();
        let of_trial = || orders.assignments.iter().filter(|assignment| assignment.uid == uid);
        let heard = acknowledged.and_then(|report| report.trials.iter().find(|trial| trial.uid == uid));
        // Orders that know nothing of this trial list no pins for it, which is not to say that it has none.
        if heard.is_some() || of_trial().next().is_some() {
            self.collector.take_pins(&self.assignment.trial, &orders.holds);
        }
        if let (Stage::Collecting { finishing: Some((_, fresh)), .. }, Some(heard)) = (&mut self.stage, heard) {
            *fresh |= heard.run == run && heard.state == RunState::Finishing;
        }
        self.replaced = of_trial().any(|assignment| assignment.run > run);
        match of_trial().find(|assignment| assignment.run == run).filter(|_| !self.replaced) {
            Some(assignment) if directive == Directive::Continue => self.assignment = assignment.clone(),
            Some(assignment) => self.assignment = Assignment { directive, ..assignment.clone() },
            None => self.interrupt(now),
        }
    }

    pub fn take_event(&mut self, rank: usize, event: Event, effects: &mut Effects) {
        if self.ranks[rank].lost {
            return;
        }
        match event {
            Event::Prepared { warm } => {
                self.ranks[rank].warm = warm;
                self.take_preparation(rank, None);
            }
            Event::RestoreFailed { cause } => self.take_preparation(rank, Some(cause)),
            Event::Reported { metrics, offers, last } => {
                self.take_stop(rank, Stop::Report { metrics, offers, last }, effects);
            }
            Event::Leaving => self.take_stop(rank, Stop::Leaving, effects),
            Event::Staged { id } => self.saves.staged(rank, id),
            Event::Stored { id, files } => self.saves.stored(rank, id, files),
            Event::SaveFailed { id, cause } => self.saves.failed(rank, id, &cause),
            Event::Trouble(trouble) => self.ranks[rank].trouble = trouble,
            Event::Notice { reason, message } => self.notice(&reason, message, effects),
            Event::Collected { folders } => self.collector.collected(rank, &folders),
            Event::Exited(exit) => self.take_exit(rank, exit, effects),
            Event::Finished => self.ranks[rank].finish(),
            Event::Terminating => {
                self.ranks[rank].terminating = true;
                self.interrupt(effects.now);
            }
        }
    }

    pub fn take_answer(&mut self, answer: Answer, effects: &mut Effects) {
        match answer {
            Answer::Surveyed(survey) => self.take_survey(*survey, effects),
            Answer::Written => self.take_written(effects),
            Answer::Trouble(cause) => self.writer.trouble = Some(cause),
            Answer::Deleted(result) => self.take_deleted(result, effects),
            Answer::Fenced(cause) => self.fence(cause, effects),
        }
    }

    pub fn advance(&mut self, around: &Surroundings, effects: &mut Effects) {
        let mark = |run: &Self, effects: &Effects| {
            (discriminant(&run.stage), discriminant(&run.step), run.abort.is_some(), effects.list.len())
        };
        while !self.is_over() {
            let before = mark(self, effects);
            self.advance_writes(effects);
            self.advance_interrupt(effects);
            self.advance_abort(effects);
            self.advance_start(effects);
            self.advance_saves(effects);
            self.advance_iteration(effects);
            self.advance_collector(around, effects);
            self.advance_ending(around, effects);
            if mark(self, effects) == before {
                break;
            }
        }
    }

    pub fn report(&self) -> TrialReport {
        TrialReport { progress: self.progress(self.policy()), ..self.standing() }
    }

    /// The report without its progress.
    pub fn standing(&self) -> TrialReport {
        self.standing_as(match &self.stage {
            Stage::Over(ending) => self.ended(ending),
            _ if self.is_finishing() => RunState::Finishing,
            _ => self.arrival().map_or(RunState::Running, RunState::Waiting),
        })
    }

    /// Whoever has taken the folder over may delete anything that a fenced run would name.
    fn reportable_position(&self) -> Option<&Position> {
        self.position.as_ref().filter(|_| self.fenced.is_none())
    }

    fn progress(&self, policy: Policy) -> Option<Progress> {
        let position = self.reportable_position()?;
        let (latest, best) = self.checkpoints.latest_and_best(policy);
        let best = best.or_else(|| self.history.best().cloned());
        Some(Progress { iteration: position.iteration, metrics: position.metrics.clone(), latest, best })
    }

    fn standing_as(&self, state: RunState) -> TrialReport {
        let Assignment { trial, uid, run, clone, .. } = &self.assignment;
        let newest = self.reportable_position().and(self.checkpoints.committed().keys().next_back());
        let live = !matches!(state, RunState::Ended { .. });
        TrialReport {
            trial: trial.clone(),
            uid: uid.clone(),
            run: *run,
            state,
            progress: None,
            clone_saved: clone.as_ref().zip(newest).is_some_and(|(clone, newest)| newest.run >= clone.since),
            problem: self.problem().filter(|_| live),
            setback: self.setback.clone(),
        }
    }

    fn problem(&self) -> Option<String> {
        let of_pods = || {
            let mut ranks = self.ranks.iter().enumerate();
            ranks.find_map(|(index, rank)| Some(format!("rank {index}: {}", rank.trouble.as_ref()?)))
        };
        self.writer.trouble.clone().or_else(of_pods).or_else(|| self.stragglers()).or_else(|| self.missing_objective())
    }

    /// A misspelt objective should not have to wait for the trial's end to be noticed.
    fn missing_objective(&self) -> Option<String> {
        /// Some programs evaluate only every so often.
        const PATIENCE: u64 = 10;
        self.position.as_ref().filter(|position| position.iteration > PATIENCE)?;
        self.history.never_reported(&self.settings.objective.as_ref()?.metric)
    }

    /// The newest checkpoint stays until `trial.json` says that no resume will need it.
    fn policy(&self) -> Policy<'_> {
        match &self.stage {
            Stage::Collecting { ending, .. } | Stage::Over(ending) => self.final_policy(ending),
            _ => Policy { objective: self.settings.objective.as_ref(), keep: self.settings.keep, resumable: true },
        }
    }

    fn final_policy(&self, ending: &Ending) -> Policy<'_> {
        let resumable = !ending.is_final();
        Policy { objective: self.settings.objective.as_ref(), keep: self.settings.keep, resumable }
    }

    fn ranks_where(&self, test: impl Fn(&Rank) -> bool) -> BTreeSet<usize> {
        self.ranks.iter().enumerate().filter(|(_, rank)| test(rank)).map(|(index, _)| index).collect()
    }

    /// Returns the ranks that it was sent to.
    fn tell(&self, test: impl Fn(&Rank) -> bool, command: &Command, effects: &mut Effects) -> BTreeSet<usize> {
        let ranks = self.ranks_where(|rank| !rank.lost && test(rank));
        for rank in &ranks {
            effects.command(*rank, command.clone());
        }
        ranks
    }

    fn notice(&self, reason: &str, message: String, effects: &mut Effects) {
        effects.notices.push(Notice { trial: self.assignment.trial.clone(), reason: reason.to_owned(), message });
    }
}

/// `rank 1`, or `ranks 1, 3`.
fn name_ranks(ranks: &BTreeSet<usize>) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = ranks.iter().take(SHOWN).map(usize::to_string).collect();
    match ranks.len() {
        1 => format!("rank {}", shown[0]),
        ..=SHOWN => format!("ranks {}", shown.join(", ")),
        all => format!("ranks {} and {} more", shown.join(", "), all - SHOWN),
    }
}
