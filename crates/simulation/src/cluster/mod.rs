//! Kubernetes as far as Cultivar depends on it, and the operator running against that.

pub mod api;
pub mod kubelet;
pub mod operator;

mod client;
mod scheduler;

use std::mem;

use cultivar_operator::view::owner_uid;
use kube::{Resource, ResourceExt};

use self::operator::Watch;
use crate::world::World;

impl World {
    /// Shows each new change to the promises, the watches, the kubelets and the garbage collector.
    pub fn spread_api_changes(&mut self) {
        for change in mem::take(&mut self.api.experiments.changes) {
            self.check_experiment_change(&change);
            if change.deleted {
                self.after(5..1500, Self::collect_garbage);
            }
            self.feed(Watch::Experiments, |memory| &memory.experiments, change);
        }
        for change in mem::take(&mut self.api.trials.changes) {
            self.check_trial_change(&change);
            self.notice_orphan(&*change.object);
            self.feed(Watch::Trials, |memory| &memory.trials, change);
        }
        for change in mem::take(&mut self.api.pods.changes) {
            self.tell_kubelet(&change);
            self.notice_orphan(&*change.object);
            self.feed(Watch::Pods, |memory| &memory.pods, change);
        }
    }

    /// One that a person applied has no owner to lose.
    pub fn is_orphan(&self, child: &impl Resource) -> bool {
        let experiment = self.api.experiment().and_then(|experiment| experiment.metadata.uid.as_deref());
        owner_uid(child).is_some_and(|owner| Some(owner) != experiment)
    }

    fn notice_orphan(&mut self, child: &impl Resource) {
        if self.is_orphan(child) {
            self.after(5..1500, Self::collect_garbage);
        }
    }

    fn collect_garbage(&mut self) {
        let trials = self.api.trials.all().filter(|trial| self.is_orphan(&***trial));
        for name in trials.map(|trial| trial.name_any()).collect::<Vec<_>>() {
            self.api.trials.remove(&name);
        }
        let pods = self.api.pods.all().filter(|pod| self.is_orphan(&***pod));
        for name in pods.map(|pod| pod.name_any()).collect::<Vec<_>>() {
            self.api.delete_pod(&name, self.timestamp());
        }
    }
}
