//! What each rank's seat has said, and what it has been told, from its preparation until its pod has flushed.

use std::collections::BTreeSet;

use cultivar_model::{Ending, Metrics};
use cultivar_protocol::{
    control::Hosts,
    peer::{Command, Exit, Launch},
    process::Verdict,
};

use super::advance::Advance;
use crate::effects::Effects;

pub struct RankSet {
    ranks: Vec<Rank>,
    hosts: Hosts,
    /// The last that was sent.
    signal: Option<Signal>,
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

/// Why a process waits for a verdict.
pub enum Stop {
    Report { metrics: Metrics, offers: bool, last: bool },
    Leaving,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    Terminate,
    Kill,
}

impl Rank {
    fn is_gone(&self) -> bool {
        self.lost || self.exit.is_some()
    }
}

impl Stop {
    fn offers(&self) -> bool {
        matches!(self, Self::Leaving | Self::Report { offers: true, .. })
    }
}

/// What the seats say.
impl RankSet {
    pub fn new(world_size: u32, hosts: Hosts) -> Self {
        Self { ranks: (0..world_size).map(|_| Rank::default()).collect(), hosts, signal: None }
    }

    pub fn take_warmth(&mut self, rank: usize, warm: bool) {
        self.ranks[rank].warm = warm;
    }

    pub fn take_stop(&mut self, rank: usize, stop: Stop) {
        self.ranks[rank].has_offered |= stop.offers();
        self.ranks[rank].stop = Some(stop);
    }

    pub fn take_trouble(&mut self, rank: usize, trouble: Option<String>) {
        self.ranks[rank].trouble = trouble;
    }

    pub fn take_exit(&mut self, rank: usize, exit: Exit) {
        (self.ranks[rank].stop, self.ranks[rank].exit) = (None, Some(exit));
    }

    pub fn take_finish(&mut self, rank: usize) {
        let rank = &mut self.ranks[rank];
        // Otherwise it is the previous run's answer to an `Abandon` that crossed its `Finished`.
        if rank.told_to_finish {
            (rank.engaged, rank.trouble) = (false, None);
        }
    }

    pub fn take_termination(&mut self, rank: usize) {
        self.ranks[rank].terminating = true;
    }

    pub fn pod_lost(&mut self, rank: usize) {
        self.ranks[rank] = Rank { lost: true, terminating: self.ranks[rank].terminating, ..Rank::default() };
    }
}

/// What the seats are told.
impl RankSet {
    /// Rank 0 reports even if `launch` says that the ranks don't.
    pub fn prepare(&mut self, launch: &Launch, effects: &mut Effects) {
        for (index, rank) in self.ranks.iter_mut().enumerate() {
            (rank.engaged, rank.reports) = (true, index == 0 || launch.reports);
            effects.command(index, Command::Prepare(Box::new(Launch { reports: rank.reports, ..launch.clone() })));
        }
    }

    pub fn resume(&mut self, effects: &mut Effects) {
        self.tell(|rank| rank.stop.is_some(), &Command::Verdict(Verdict::Continue), effects);
        self.ranks.iter_mut().for_each(|rank| rank.stop = None);
    }

    pub fn dismiss(&mut self, effects: &mut Effects) {
        self.tell_live(&Command::Verdict(Verdict::Leave), effects);
        self.ranks.iter_mut().for_each(|rank| rank.stop = None);
    }

    /// Sends it unless it, or a harder one, has been sent.
    pub fn signal(&mut self, signal: Signal, effects: &mut Effects) -> Advance {
        if Some(signal) <= self.signal {
            return Advance::Idle;
        }
        self.signal = Some(signal);
        let command = match signal {
            Signal::Terminate => Command::Terminate,
            Signal::Kill => Command::Kill,
        };
        for rank in self.tell(|rank| !rank.is_gone(), &command, effects) {
            self.ranks[rank].signalled = true;
        }
        Advance::Progressed
    }

    /// Sends the run's last command, which the pods answer with `Finished`.
    pub fn finish(&mut self, command: &Command, effects: &mut Effects) {
        for rank in self.tell(|rank| rank.engaged, command, effects) {
            self.ranks[rank].told_to_finish = true;
        }
    }

    pub fn tell_live(&self, command: &Command, effects: &mut Effects) {
        self.tell(|rank| !rank.is_gone(), command, effects);
    }

    pub fn tell_reporting(&self, command: &Command, effects: &mut Effects) {
        self.tell(|rank| rank.reports, command, effects);
    }

    /// Returns the ranks that it was sent to, which are all whose pods are not lost.
    pub fn tell_all(&self, command: &Command, effects: &mut Effects) -> BTreeSet<usize> {
        self.tell(|_| true, command, effects)
    }

    fn tell(&self, test: impl Fn(&Rank) -> bool, command: &Command, effects: &mut Effects) -> BTreeSet<usize> {
        let ranks = self.select(|rank| !rank.lost && test(rank));
        for rank in &ranks {
            effects.command(*rank, command.clone());
        }
        ranks
    }
}

/// Where they stand.
impl RankSet {
    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    pub fn is_engaged(&self, rank: usize) -> bool {
        self.ranks[rank].engaged
    }

    pub fn is_gone(&self, rank: usize) -> bool {
        self.ranks[rank].is_gone()
    }

    pub fn is_lost(&self, rank: usize) -> bool {
        self.ranks[rank].lost
    }

    pub fn is_troubled(&self, rank: usize) -> bool {
        self.ranks[rank].trouble.is_some()
    }

    pub fn was_signalled(&self, rank: usize) -> bool {
        self.ranks[rank].signalled
    }

    pub fn stop(&self, rank: usize) -> Option<&Stop> {
        self.ranks[rank].stop.as_ref()
    }

    pub fn exit(&self, rank: usize) -> Option<&Exit> {
        self.ranks[rank].exit.as_ref()
    }

    pub fn exits(&self) -> impl Iterator<Item = (usize, &Exit)> {
        self.ranks.iter().enumerate().filter_map(|(index, rank)| Some((index, rank.exit.as_ref()?)))
    }

    pub fn has_sent_signal(&self) -> bool {
        self.signal.is_some()
    }

    pub fn all_warm(&self) -> bool {
        self.ranks.iter().all(|rank| rank.warm)
    }

    pub fn all_gone(&self) -> bool {
        self.ranks.iter().all(Rank::is_gone)
    }

    pub fn any_engaged(&self) -> bool {
        self.ranks.iter().any(|rank| rank.engaged)
    }

    pub fn any_has_offered(&self) -> bool {
        self.ranks.iter().any(|rank| rank.has_offered)
    }

    pub fn any_gone_or_signalled(&self) -> bool {
        self.ranks.iter().any(|rank| rank.is_gone() || rank.signalled)
    }

    pub fn any_reporter_gone(&self) -> bool {
        self.ranks.iter().any(|rank| rank.reports && rank.is_gone())
    }

    pub fn any_lost(&self) -> bool {
        self.ranks.iter().any(|rank| rank.lost)
    }

    pub fn any_terminating(&self) -> bool {
        self.ranks.iter().any(|rank| rank.terminating)
    }

    pub fn all(&self) -> BTreeSet<usize> {
        self.select(|_| true)
    }

    /// Those whose report is still to come.
    pub fn silent(&self) -> BTreeSet<usize> {
        self.select(|rank| rank.reports && !rank.is_gone() && rank.stop.is_none())
    }

    /// Those that wait for a verdict.
    pub fn stopped(&self) -> BTreeSet<usize> {
        self.select(|rank| rank.stop.is_some())
    }

    pub fn leaving(&self) -> BTreeSet<usize> {
        self.select(|rank| matches!(rank.stop, Some(Stop::Leaving)))
    }

    pub fn offering(&self) -> BTreeSet<usize> {
        self.select(|rank| rank.stop.as_ref().is_some_and(Stop::offers))
    }

    /// Those that have gone, though they had a share in the trial's checkpoints.
    pub fn departed(&self) -> BTreeSet<usize> {
        self.select(|rank| rank.is_gone() && rank.has_offered)
    }

    /// Those that exited cleanly, and left the unsaved state of their last report in their folders.
    pub fn exited_offering(&self) -> BTreeSet<usize> {
        self.select(|rank| rank.exit.as_ref().is_some_and(|exit| exit.still_offers && exit.cause.is_none()))
    }

    pub fn trouble(&self) -> Option<String> {
        let mut ranks = self.ranks.iter().enumerate();
        ranks.find_map(|(index, rank)| Some(format!("rank {index}: {}", rank.trouble.as_ref()?)))
    }

    pub fn disruption(&self) -> Option<Ending> {
        let (terminating, lost) = (self.select(|rank| rank.terminating), self.select(|rank| rank.lost));
        let cause = match (terminating.is_empty(), lost.is_empty()) {
            (false, _) => format!("the pod of {} was terminated", name_ranks(&terminating)),
            (true, false) => format!("the pod of {} was lost", name_ranks(&lost)),
            (true, true) => return None,
        };
        Some(Ending::Disrupted { cause })
    }

    /// How a run ends that is called off before its processes start.
    pub fn early_ending(&self) -> Ending {
        self.disruption().unwrap_or(Ending::Left)
    }

    fn select(&self, test: impl Fn(&Rank) -> bool) -> BTreeSet<usize> {
        self.ranks.iter().enumerate().filter(|(_, rank)| test(rank)).map(|(index, _)| index).collect()
    }
}

/// `rank 1`, or `ranks 1, 3`.
pub fn name_ranks(ranks: &BTreeSet<usize>) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = ranks.iter().take(SHOWN).map(usize::to_string).collect();
    match ranks.len() {
        1 => format!("rank {}", shown[0]),
        ..=SHOWN => format!("ranks {}", shown.join(", ")),
        all => format!("ranks {} and {} more", shown.join(", "), all - SHOWN),
    }
}
