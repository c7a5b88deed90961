//! Prometheus metrics. Every label's values are words of this program, so no user can add a series.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Duration,
};

use cultivar_api::{ExperimentPhase, TrialPhase};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::Operator;
use crate::{pass::WriteError, view::TrialExt};

type By<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    passes: By<Counter>,
    pass_seconds: Histogram,
    connections: By<Counter>,
    agents: Gauge,
    leader: Mutex<Weak<Operator>>,
}

/// Counts as a connected agent until it is dropped.
pub struct Connected(Gauge);

impl Drop for Connected {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            passes: By::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 8)),
            connections: By::default(),
            agents: Gauge::default(),
            leader: Mutex::default(),
        }
    }

    fn leader(&self) -> MutexGuard<'_, Weak<Operator>> {
        self.leader.lock().expect("no code panics while it holds the leader")
    }

    /// Counts this operator's objects for as long as it leads.
    pub(super) fn describe(&self, operator: &Arc<Operator>) {
        *self.leader() = Arc::downgrade(operator);
    }

    pub fn pass(&self, failure: Option<&WriteError>, took: Duration) {
        let outcome = match failure {
            None => "done",
            Some(WriteError::Stale) => "stale",
            Some(WriteError::Refused(_)) => "refused",
            Some(WriteError::Unknown(_)) => "failed",
        };
        count(&self.passes, outcome);
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub fn admitted(&self) -> Connected {
        count(&self.connections, "admitted");
        self.agents.inc();
        Connected(self.agents.clone())
    }

    pub fn refused(&self) {
        count(&self.connections, "refused");
    }

    pub fn render(&self) -> String {
        let operator = self.leader().upgrade();
        let mut registry = Registry::with_prefix("cultivar");
        registry.register("leader", "1 on the replica that leads", gauge(operator.iter().count()));
        registry.register("passes", "Passes over an Experiment, by how they ended", self.passes.clone());
        registry.register(
            "pass_duration_seconds",
            "How long passes took, with their writes",
            self.pass_seconds.clone(),
        );
        registry.register("agent_connections", "Calls to the agents' port, by outcome", self.connections.clone());
        registry.register("agents", "Agents that are connected", self.agents.clone());
        if let Some(operator) = operator {
            take_stock(&operator, &mut registry);
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a String takes any text");
        text
    }
}

fn take_stock(operator: &Operator, registry: &mut Registry) {
    let (experiments, trials) = (operator.memory.experiments.all(), operator.memory.trials.all());
    let experiments = {
        use ExperimentPhase::{Failed, Pending, Running, Succeeded, Suspended};
        let phases = experiments.iter().map(|it| it.status.as_ref().and_then(|status| status.phase).unwrap_or(Pending));
        by_phase(&[Pending, Running, Suspended, Succeeded, Failed], &phases)
    };
    let trials = {
        use TrialPhase::{Failed, Paused, Pending, Running, Stopped, Succeeded};
        by_phase(&[Pending, Running, Paused, Succeeded, Stopped, Failed], &trials.iter().map(|it| it.state().phase))
    };
    registry.register("experiments", "Experiments, by phase", experiments);
    registry.register("trials", "Trials, by phase", trials);
    registry.register("pods", "Worker and helper pods", gauge(operator.memory.pods.all().len()));
}

/// A phase that nothing is in shows as 0, so that its series doesn't come and go.
fn by_phase<P: Debug + PartialEq>(all: &[P], phases: &(impl Iterator<Item = P> + Clone)) -> By<Gauge> {
    let family = By::<Gauge>::default();
    for phase in all {
        let number = phases.clone().filter(|other| other == phase).count();
        family.get_or_create(&[("phase", format!("{phase:?}"))]).set(number.try_into().unwrap_or(i64::MAX));
    }
    family
}

fn gauge(number: usize) -> Gauge {
    let gauge = Gauge::default();
    gauge.set(number.try_into().unwrap_or(i64::MAX));
    gauge
}

fn count(family: &By<Counter>, outcome: &'static str) {
    family.get_or_create(&[("outcome", outcome.to_owned())]).inc();
}
