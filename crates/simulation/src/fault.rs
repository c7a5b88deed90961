//! What goes wrong, and when.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use crate::{
    Outcome, Scenario,
    cluster::{kubelet::Node, operator::Watch},
    worker::{Life, PodId, rank::Process},
    world::{Millis, World},
};

/// The seed decides whom a fault strikes, and how long it lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    OperatorCrash,
    /// A write lands, and the operator doesn't hear of it.
    LostReply,
    /// One of the operator's watches delivers nothing for a while.
    StaleCache,
    /// An agent's connection to the operator breaks, with whatever was under way.
    ControlLinkDrop,

    /// The image's tag is moved, so later pods have other code.
    ImageRebuild,
    /// The operator gives up waiting for a write, which lands seconds later.
    LateWrite,
    Eviction,
    PodDeletion,
    /// An eviction, after which a kubelet refuses the next pod.
    AdmissionRejection,
    Suspension,
    ParallelismEdit,
    /// A person changes a parameter of any Trial, whatever its phase.
    ParameterEdit,
    /// The Experiment is deleted and applied again.
    Reapplication,
    /// The whole cluster is taken away with SIGTERM, and the Experiment is applied to a new one.
    ClusterShutdown,
    SlowStore,
    /// Writes to the store land, and are answered with errors.
    LostStoreReplies,

    /// Its run saves as at any interrupt, unless the Trial's successor gets to the folder first.
    TrialDeletion,
    RankFailure,
    AgentDeath,
    /// The pod's object is removed by force.
    PodGone,
    /// The pod stays Terminating for good.
    NodeDeath,
    /// The pod runs on out of the cluster's sight, and comes back once it has been replaced.
    Partition,
    PeerLinkDrop,
    StoreOutage,
    /// As `ClusterShutdown`, with no warning.
    ClusterLoss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// After this many steps.
    Step(u64),
    /// As this write of the operator lands, before its reply.
    Write(u64),
}

/// The most that a fault may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    #[default]
    Delay,
    /// Pods and processes start again, with no iteration lost.
    Restarts,
    LostWork,
}

/// The faults at work.
#[derive(Default)]
pub struct Troubles {
    pub struck: Vec<Fault>,
    /// How many have yet to pass.
    pub lasting: u32,
    pub reject_next_pod: bool,
    /// How often the program has crashed by itself, by trial.
    pub crashes: BTreeMap<String, u32>,
    /// How often the image has been rebuilt.
    pub build: u32,
    /// The Trials that a person has edited, and those that one has deleted.
    pub edited: BTreeSet<String>,
    pub deleted: BTreeSet<String>,
    /// This trial's iteration doesn't end.
    pub stalled: Option<String>,
    slow_stores: u32,
}

impl Fault {
    pub const ALL: [Self; 25] = [
        Self::OperatorCrash,
        Self::LostReply,
        Self::StaleCache,
        Self::ControlLinkDrop,
        Self::LateWrite,
        Self::Eviction,
        Self::PodDeletion,
        Self::AdmissionRejection,
        Self::Suspension,
        Self::ParallelismEdit,
        Self::Reapplication,
        Self::ClusterShutdown,
        Self::SlowStore,
        Self::LostStoreReplies,
        Self::RankFailure,
        Self::AgentDeath,
        Self::PodGone,
        Self::NodeDeath,
        Self::Partition,
        Self::PeerLinkDrop,
        Self::StoreOutage,
        Self::ClusterLoss,
        Self::ImageRebuild,
        Self::ParameterEdit,
        Self::TrialDeletion,
    ];

    pub(crate) fn harm(self) -> Harm {
        match self {
            Self::OperatorCrash | Self::LostReply | Self::StaleCache | Self::ControlLinkDrop | Self::ImageRebuild => {
                Harm::Delay
            }
            Self::LateWrite
            | Self::Eviction
            | Self::PodDeletion
            | Self::AdmissionRejection
            | Self::Suspension
            | Self::ParallelismEdit
            | Self::ParameterEdit
            | Self::Reapplication
            | Self::ClusterShutdown
            | Self::SlowStore
            | Self::LostStoreReplies => Harm::Restarts,
            Self::TrialDeletion
            | Self::RankFailure
            | Self::AgentDeath
            | Self::PodGone
            | Self::NodeDeath
            | Self::Partition
            | Self::PeerLinkDrop
            | Self::StoreOutage
            | Self::ClusterLoss => Harm::LostWork,
        }
    }

    pub(crate) fn recreates_trials(self) -> bool {
        matches!(self, Self::Reapplication | Self::ClusterShutdown | Self::ClusterLoss | Self::TrialDeletion)
    }

    fn spends_a_retry(self) -> bool {
        matches!(self, Self::RankFailure | Self::AgentDeath)
    }
}

/// Up to five faults, at the moments when an undisturbed run is busiest. The harm is limited for half the seeds,
/// because then more of the outcome can be compared.
pub fn draw(seed: u64, scenario: &Scenario, undisturbed: &Outcome) -> Vec<(Moment, Fault)> {
    let mut dice = ChaCha8Rng::seed_from_u64(!seed);
    let limit = [Harm::Delay, Harm::Restarts, Harm::Restarts, Harm::LostWork, Harm::LostWork, Harm::LostWork];
    let limit = limit[dice.random_range(0..limit.len())];
    // A search that learns sees other results when more trials run at once.
    let learns = scenario.spec.search().is_ok_and(|search| search.is_adaptive());
    let mut faults: Vec<(Moment, Fault)> = Vec::new();
    for _ in 0..dice.random_range(1..=5) {
        let spent = faults.iter().filter(|(_, fault)| fault.spends_a_retry()).count();
        let allowed = Fault::ALL.into_iter().filter(|fault| {
            fault.harm() <= limit
                && (!fault.spends_a_retry() || spent < scenario.expect.spare_retries)
                && !(scenario.reclaims() && *fault == Fault::Reapplication)
                && !(learns && *fault == Fault::ParallelismEdit)
        });
        let fault = *allowed.collect::<Vec<_>>().choose(&mut dice).expect("the operator can always crash");
        let moment = if matches!(fault, Fault::LostReply | Fault::LateWrite) || dice.random() {
            Moment::Write(dice.random_range(1..=undisturbed.counts.writes * 5 / 4))
        } else {
            Moment::Step(dice.random_range(1..=undisturbed.counts.steps * 5 / 4))
        };
        faults.push((moment, fault));
    }
    faults
}

impl World {
    pub fn store_delay(&self) -> Range<Millis> {
        if self.troubles.slow_stores > 0 { 20..200 } else { self.scenario.usually(1..8) }
    }

    pub fn transfer_time(&self) -> Range<Millis> {
        if self.troubles.slow_stores > 0 { 1200..2000 } else { self.scenario.usually(5..120) }
    }

    /// A fault that finds nothing to strike is passed over.
    pub fn strike(&mut self, fault: Fault) {
        self.note("FAULT", format_args!("{fault:?}"));
        if self.inflict(fault).is_some() {
            if fault.harm() == Harm::LostWork {
                self.ledger.excuse_losses(self.now);
            }
            self.troubles.struck.push(fault);
        }
    }

    fn inflict(&mut self, fault: Fault) -> Option<()> {
        match fault {
            Fault::OperatorCrash => self.crash_operator(100..5000),
            // The write that it strikes sees to these.
            Fault::LostReply | Fault::LateWrite => {}
            Fault::StaleCache => {
                let (watch, time) =
                    (self.pick(&[Watch::Experiments, Watch::Trials, Watch::Pods])?, self.roll(200..4000));
                self.note("operator", format_args!("hears nothing of {watch:?} for {time} ms"));
                self.stall_watch(watch, self.now + time);
            }
            Fault::ControlLinkDrop | Fault::PeerLinkDrop => {
                let to_a_lead = fault == Fault::PeerLinkDrop;
                let connection = self.pick(&self.open_connections(|link| link.server.is_some() == to_a_lead))?;
                self.note_pod(self.connections[connection].client, format_args!("loses a connection"));
                self.sever(connection, if to_a_lead { 1..20 } else { 1..2000 });
            }
            Fault::Eviction | Fault::AdmissionRejection => {
                let pod = self.victim()?;
                self.troubles.reject_next_pod |= fault == Fault::AdmissionRejection;
                self.evict(pod, "EvictionByEvictionAPI");
            }
            Fault::PodDeletion => {
                let (pod, now) = (self.victim()?, self.timestamp());
                self.api.delete_pod(&self.pods[pod].name, now);
            }
            Fault::PodGone => {
                let pod = self.victim()?;
                self.api.pods.remove(&self.pods[pod].name);
            }
            Fault::Suspension => {
                self.api.edit_spec(|spec| spec.suspend = true);
                self.until(50..5000, |world| world.api.edit_spec(|spec| spec.suspend = false));
            }
            Fault::ParallelismEdit => {
                let parallelism = self.pick(&[1, 2, 3])?;
                self.api.edit_spec(|spec| spec.parallelism = parallelism);
            }
            Fault::ImageRebuild => self.troubles.build += 1,
            Fault::ParameterEdit => self.edit_trial()?,
            Fault::TrialDeletion => self.delete_trial()?,
            Fault::Reapplication => {
                let now = self.timestamp();
                self.api.delete_experiment(now);
                self.until(1..3000, Self::apply_experiment);
            }
            Fault::ClusterShutdown | Fault::ClusterLoss => self.replace_cluster(fault == Fault::ClusterShutdown),
            Fault::SlowStore => {
                self.troubles.slow_stores += 1;
                self.until(1000..6000, |world| world.troubles.slow_stores -= 1);
            }
            Fault::LostStoreReplies => self.files.lock().replies_to_lose += 2,
            Fault::StoreOutage => {
                self.files.lock().outages += 1;
                let time = if self.roll(0..4) == 0 { 20_000..25_000 } else { 200..5000 };
                self.until(time, |world| {
                    world.files.lock().outages -= 1;
                    world.ledger.excuse_losses(world.now);
                });
            }
            Fault::RankFailure => {
                let is_training = |at: &_| self.run_at(*at).is_some_and(|run| run.rank.process == Process::Training);
                let ranks = self.pods_in_good_health().flat_map(|pod| self.runners_in(pod)).filter(is_training);
                let rank = self.pick(&ranks.collect::<Vec<_>>())?;
                self.fail_rank(rank);
            }
            Fault::AgentDeath => {
                let pod = self.victim()?;
                for _ in 0..self.pods[pod].shape.slots {
                    self.ledger.note_failure(None, format!("{} was OOMKilled", self.pods[pod].name));
                }
                self.end_agent(pod, 137, "OOMKilled");
            }
            Fault::NodeDeath => {
                let pod = self.victim()?;
                self.silence_node(pod, Node::Dead);
            }
            Fault::Partition => {
                let pod = self.victim()?;
                if self.toss() {
                    self.files.lock().cut_off.insert(pod);
                }
                self.silence_node(pod, Node::Partitioned);
            }
        }
        Some(())
    }

    fn pods_in_good_health(&self) -> impl Iterator<Item = PodId> {
        let is_well = |pod: PodId| self.pods[pod].life == Life::Running && self.pods[pod].node == Node::Up;
        (0..self.pods.len()).filter(move |&pod| is_well(pod) && self.object_of(pod).is_some())
    }

    fn victim(&mut self) -> Option<PodId> {
        let pod = self.pick(&self.pods_in_good_health().collect::<Vec<_>>())?;
        self.note_pod(pod, format_args!("is struck"));
        Some(pod)
    }

    pub fn until(&mut self, time: Range<Millis>, pass: impl FnOnce(&mut Self) + 'static) {
        self.troubles.lasting += 1;
        self.after(time, |world| {
            world.note("FAULT", format_args!("one has passed"));
            world.troubles.lasting -= 1;
            pass(world);
        });
    }

    fn replace_cluster(&mut self, with_warning: bool) {
        self.crash_operator(100..2000);
        self.api.start_afresh();
        for pod in 0..self.pods.len() {
            if with_warning {
                self.stop_pod(pod, self.pods[pod].grace);
            } else {
                self.end_agent(pod, 255, "Unknown");
            }
        }
        self.until(1..3000, Self::apply_experiment);
    }
}
