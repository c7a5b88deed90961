//! Drives the real lead: its machine, and its work in the store.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    task::Poll,
};

use cultivar_agent::lead::store::{place::Place, tasks};
use cultivar_lead::{
    Lead,
    effects::{Effect, Input},
    job::{Answer, Job, Write},
};
use cultivar_protocol::{
    CheckpointId,
    control::{Orders, Report},
    peer::{Command, Event, Seat},
    store_task::StoreTaskReport,
};
use cultivar_storage::checkpoint;
use futures::future::LocalBoxFuture;

use super::{PodId, RunnerId, brief, host, rank::Ring};
use crate::{
    Bug,
    network::{ConnectionId, End, over_the_wire},
    world::{Millis, World, poll},
};

const STORE_RETRY: Range<Millis> = 100..1000;

pub struct Leader {
    machine: Lead,
    wake: Option<Millis>,
    followers: BTreeMap<u32, ConnectionId>,
    /// By slot.
    trials: BTreeMap<u32, OpenTrial>,
    record: Arc<tokio::sync::Mutex<()>>,
}

struct OpenTrial {
    folder: String,
    place: Arc<Place>,
    /// The saves that were ordered, and neither committed nor given up.
    pending_saves: BTreeSet<CheckpointId>,
    /// When a commit last made room in a full queue.
    relieved_at: Option<Millis>,
}

impl Leader {
    pub fn pending_saves(&self, slot: u32) -> usize {
        self.trials.get(&slot).map_or(0, |trial| trial.pending_saves.len())
    }

    pub fn relieved_at(&self, slot: u32) -> Option<Millis> {
        self.trials.get(&slot)?.relieved_at
    }
}

/// Work in the store. That of a trial is cancelled when the trial is closed.
struct Task<T> {
    pod: PodId,
    place: Option<Arc<Place>>,
    future: LocalBoxFuture<'static, T>,
}

impl World {
    pub(super) fn start_leading(&mut self, pod: PodId) {
        self.pods[pod].leader = Some(Leader {
            machine: Lead::new(self.pods[pod].shape, self.pods[pod].grace),
            wake: None,
            followers: BTreeMap::new(),
            trials: BTreeMap::new(),
            record: Arc::default(),
        });
        self.step_lead(pod, Input::Joined { pod: 0, host: host(pod) });
    }

    fn leader(&mut self, pod: PodId) -> &mut Leader {
        self.pods[pod].leader.as_mut().expect("only a running lead takes steps")
    }

    pub(super) fn greet_operator(&mut self, pod: PodId) {
        self.step_lead(pod, Input::OperatorConnected);
    }

    pub(super) fn miss_operator(&mut self, pod: PodId) {
        self.step_lead(pod, Input::OperatorLost);
    }

    pub(super) fn take_orders(&mut self, pod: PodId, mut orders: Box<Orders>) {
        if let Some(bug) = self.bug {
            bug.spoil_orders(&mut orders);
        }
        if self.trace.is_some() {
            self.note_pod(pod, format_args!("<- {}", brief::orders(&orders)));
        }
        self.step_lead(pod, Input::Orders(orders));
    }

    pub(super) fn take_follower(&mut self, pod: PodId, connection: ConnectionId) {
        let follower = self.connections[connection].client;
        let index = self.pods[follower].index;
        let Some(leader) = &mut self.pods[pod].leader else { return };
        if let Some(earlier) = leader.followers.insert(index, connection) {
            self.close(earlier);
        }
        self.step_lead(pod, Input::Joined { pod: index, host: host(follower) });
    }

    fn follower_on(&self, pod: PodId, connection: ConnectionId) -> Option<u32> {
        let index = self.pods[self.connections[connection].client].index;
        (self.pods[pod].leader.as_ref()?.followers.get(&index) == Some(&connection)).then_some(index)
    }

    pub fn lose_follower(&mut self, pod: PodId, connection: ConnectionId) {
        if let Some(index) = self.follower_on(pod, connection) {
            self.note_pod(pod, format_args!("has lost pod {index}"));
            self.leader(pod).followers.remove(&index);
            self.step_lead(pod, Input::Lost { pod: index });
        }
    }

    pub(super) fn hear_follower(&mut self, connection: ConnectionId, seat: Seat, event: Event) {
        let pod = self.connections[connection].server.expect("a follower's connection leads to a pod");
        if self.follower_on(pod, connection).is_some() {
            self.take_event(pod, seat, event);
        }
    }

    pub(super) fn take_event(&mut self, pod: PodId, seat: Seat, mut event: Event) {
        if let (Some(Bug::OutputDropped), Event::Exited(exit)) = (self.bug, &mut event) {
            exit.output.clear();
        }
        self.note_pod(pod, format_args!("<- slot {}, rank {}: {event:?}", seat.slot, seat.rank));
        self.step_lead(pod, Input::Event { seat, event });
    }

    fn step_lead(&mut self, pod: PodId, input: Input) {
        let Some(leader) = &mut self.pods[pod].leader else { return };
        let effects = leader.machine.step(self.now, input);
        if let Some(time) = effects.wake.filter(|time| leader.wake != Some(*time)) {
            self.at(time, move |world| {
                if world.pods[pod].leader.as_ref().is_some_and(|leader| leader.wake == Some(time)) {
                    world.step_lead(pod, Input::Woken);
                }
            });
        }
        self.leader(pod).wake = effects.wake;
        for effect in effects.list {
            self.carry_out(pod, effect);
        }
    }

    fn carry_out(&mut self, pod: PodId, effect: Effect) {
        let now = jiff::Timestamp::from_millisecond(self.now.cast_signed()).expect("a run lasts minutes");
        match effect {
            Effect::Command { seat, command } => self.command(pod, seat, command),
            Effect::StartRanks { slot, warm } => {
                // The port is how the ranks find each other here too.
                let master_port = u16::try_from(self.rings.len()).expect("a run has few starts");
                let size = self.pods[pod].shape.world_size();
                self.rings.push(Ring::new(size as usize));
                (0..size).for_each(|rank| self.command(pod, Seat { slot, rank }, Command::Start { master_port, warm }));
            }
            Effect::Report(report) => self.report(pod, &report),
            Effect::Store { slot, job } => self.begin_job(pod, slot, job),
            Effect::StoreTask { task, settings } => {
                let (store, record) = (self.files.mounted_by(pod), self.leader(pod).record.clone());
                let future = Box::pin(async move {
                    let outcome = tasks::carry_out(&store, &record, &task, &settings, now).await;
                    Box::new(StoreTaskReport { chore: *task, outcome })
                });
                self.work(Task { pod, place: None, future }, move |world, report| {
                    world.step_lead(pod, Input::StoreTaskDone(report));
                });
            }
            Effect::Heartbeat { folder, owner } => {
                let Ok(guard) = self.leader(pod).record.clone().try_lock_owned() else { return };
                let store = self.files.mounted_by(pod);
                let future =
                    Box::pin(async move { (tasks::refresh_heartbeat(&store, &folder, &owner, now).await, guard) });
                self.work(Task { pod, place: None, future }, move |world, (beat, guard)| {
                    drop(guard);
                    if let Ok(is_owner) = beat {
                        world.step_lead(pod, Input::HeartbeatDone { is_owner });
                    }
                });
            }
        }
    }

    fn report(&mut self, pod: PodId, report: &Report) {
        let mut report = over_the_wire(report);
        if let Some(bug) = self.bug {
            bug.spoil_report(&mut report, &self.api);
        }
        if self.trace.is_some() {
            self.note_pod(pod, format_args!("-> {}", brief::report(&report)));
        }
        if let Some(connection) = self.pods[pod].to_operator {
            self.send(connection, End::Server, move |world| world.receive_report(connection, report));
        }
    }

    fn command(&mut self, pod: PodId, seat: Seat, command: Command) {
        match &command {
            Command::Save { id } => _ = self.open_trial(pod, seat.slot).pending_saves.insert(*id),
            Command::Discard { id } => _ = self.open_trial(pod, seat.slot).pending_saves.remove(id),
            Command::Verdict(_) if self.bug == Some(Bug::VerdictNeedsOperator) && self.operator.is_none() => {
                return self.in_agent(pod, 500..501, move |world| world.command(pod, seat, command));
            }
            _ => {}
        }
        let index = self.pods[pod].shape.pod_of(seat.rank);
        if index == 0 {
            self.in_agent(pod, 0..1, move |world| world.obey(RunnerId { pod, seat }, command));
        } else if let Some(&connection) = self.leader(pod).followers.get(&index) {
            let follower = self.connections[connection].client;
            self.send(connection, End::Client, move |world| {
                if world.pods[follower].to_lead == Some(connection) {
                    world.obey(RunnerId { pod: follower, seat }, command);
                }
            });
        }
    }

    fn open_trial(&mut self, pod: PodId, slot: u32) -> &mut OpenTrial {
        self.leader(pod).trials.get_mut(&slot).expect("a run opens its folder first")
    }

    fn begin_job(&mut self, pod: PodId, slot: u32, job: Job) {
        match job {
            Job::Open(trial) => {
                let folder = format!("{}/{}", trial.experiment, trial.trial);
                let is_open =
                    self.leader(pod).trials.iter().any(|(other, open)| *other == slot || open.folder == folder);
                assert!(!is_open, "slot {slot} opens {folder}, and one of them is in use");
                self.note_opening(&trial.trial, trial.run, &folder);
                let place = Arc::new(Place::new(self.files.mounted_by(pod), trial));
                self.leader(pod)
                    .trials
                    .insert(slot, OpenTrial { folder, place, pending_saves: BTreeSet::new(), relieved_at: None });
            }
            Job::Close => drop(self.leader(pod).trials.remove(&slot)),
            Job::Write(write) => self.try_write(pod, slot, Arc::new(*write)),
            Job::Delete(delete) => {
                let place = self.open_trial(pod, slot).place.clone();
                let task = Task {
                    pod,
                    place: Some(place.clone()),
                    future: Box::pin(async move { place.try_delete(delete).await }),
                };
                self.work(task, move |world, answer| world.step_lead(pod, Input::Store { slot, answer }));
            }
        }
    }

    fn try_write(&mut self, pod: PodId, slot: u32, write: Arc<Write>) {
        let (place, attempt) = (self.open_trial(pod, slot).place.clone(), write.clone());
        let future = Box::pin({
            let place = place.clone();
            async move { place.try_write(&attempt).await }
        });
        self.work(Task { pod, place: Some(place.clone()), future }, move |world, result| match result {
            Ok(mut answers) => {
                let answer = answers.pop().expect("a write is answered");
                let is_false_alarm = !answers.is_empty() || matches!(answer, Answer::Mended(_) | Answer::Incomplete(_));
                world.check_no_damage(is_false_alarm, || format!("{answers:?} {answer:?}"));
                if let Write::Commit { id, .. } = &*write {
                    let (now, most) = (world.now, world.scenario.spec.checkpoints.max_pending as usize);
                    let trial = world.open_trial(pod, slot);
                    if trial.pending_saves.len() >= most {
                        trial.relieved_at = Some(now);
                    }
                    trial.pending_saves.remove(id);
                    if matches!(answer, Answer::Fenced(_)) {
                        let folder = checkpoint::folder(&world.open_trial(pod, slot).folder, *id);
                        world.check_fenced(&folder);
                    }
                }

                world.step_lead(pod, Input::Store { slot, answer });
            }
            Err(error) => {
                world.step_lead(pod, Input::Store { slot, answer: Answer::Trouble(error.to_string()) });
                world.after(STORE_RETRY, move |world| {
                    if world.is_wanted(pod, Some(&place)) {
                        world.try_write(pod, slot, write);
                    }
                });
            }
        });
    }

    fn is_wanted(&self, pod: PodId, place: Option<&Arc<Place>>) -> bool {
        let Some(leader) = &self.pods[pod].leader else { return false };
        place.is_none_or(|place| leader.trials.values().any(|open| Arc::ptr_eq(&open.place, place)))
    }

    fn work<T: 'static>(&mut self, mut task: Task<T>, done: impl FnOnce(&mut Self, T) + 'static) {
        self.after(self.store_delay(), move |world| {
            if world.is_wanted(task.pod, task.place.as_ref()) {
                match poll(task.future.as_mut()) {
                    Poll::Ready(result) => done(world, result),
                    Poll::Pending => world.work(task, done),
                }
            }
        });
    }
}
