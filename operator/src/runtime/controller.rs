//! Decides when to run a pass: after any change to an Experiment, its Trials, its pods or its agents.

use std::{convert::Infallible, sync::Arc, time::Duration};

use cultivar_api::{EXPERIMENT_LABEL, Experiment, GROUP_LABEL};
use futures::{StreamExt, channel::mpsc, future};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Resource,
    core::{ObjectMeta, PartialObjectMeta, PartialObjectMetaExt},
    runtime::{
        controller::{Action, Config, Controller},
        reflector, watcher,
    },
};
use tokio::{sync::watch::Sender, task::block_in_place, time::Instant};

use super::{
    Error, Operator,
    cache::ExperimentKey,
    endpoint::Host,
    threads,
    warnings::kubelet_warning,
    watch::{News, Scope, feed},
};
use crate::{pass::WriteError, plan};

/// Back-offs and deadlines are noticed within this time. A pass that finds nothing to do writes nothing.
const TICK: Duration = Duration::from_secs(1);
const AFTER_REFUSAL: Duration = Duration::from_secs(5);
const CONCURRENT_EXPERIMENTS: u16 = 16;

/// What kube's controller schedules: an Experiment's key. The objects themselves are read from the caches.
type Handle = PartialObjectMeta<Experiment>;

/// `serve_agents` is started once the caches are full.
pub async fn run(
    operator: Arc<Operator>,
    woken: mpsc::UnboundedReceiver<ExperimentKey>,
    namespace: Option<&str>,
    serve_agents: impl Future<Output = Result<(), Error>>,
) -> Result<(), Error> {
    let listed = [(); 3].map(|()| Sender::new(false));
    let tell = |kind: usize| {
        let (operator, listed) = (&operator, &listed[kind]);
        move |news| match news {
            News::Changed(key) => operator.wake(&key),
            News::Unreadable(object, error) => {
                let note =
                    format!("the operator can't read this object, and ignores it until it is corrected: {error}");
                operator.events.publish(*object, plan::Event::warning("Unreadable", note));
            }
            News::Listed => {
                listed.send_replace(true);
                let keys = operator.memory.experiments.all().into_iter();
                keys.filter_map(|experiment| operator.memory.experiments.experiment_of(&experiment))
                    .for_each(|key| operator.wake(&key));
            }
        }
    };
    let (scope, everything) = (Scope { client: &operator.client, namespace }, watcher::Config::default);
    let watches = future::join3(
        feed(scope, everything(), &operator.memory.experiments, tell(0)),
        feed(scope, everything().labels(EXPERIMENT_LABEL), &operator.memory.trials, tell(1)),
        feed(scope, everything().labels(GROUP_LABEL), &operator.memory.pods, tell(2)),
    );
    let work = async {
        // A half-filled cache would look like lost pods and missing Trials.
        for kind in &listed {
            let _ = kind.subscribe().wait_for(|listed| *listed).await;
        }
        tokio::select! {
            biased;
            outcome = serve_agents => outcome,
            () = reconcile_all(operator.clone(), woken) => Ok(()),
        }
    };
    tokio::select! {
        _ = watches => Ok(()),
        outcome = work => outcome,
    }
}

async fn reconcile_all(operator: Arc<Operator>, woken: mpsc::UnboundedReceiver<ExperimentKey>) {
    let (store, mut handles) = reflector::store();
    handles.apply_watcher_event(&watcher::Event::InitDone);
    let triggers = woken.filter_map({
        let operator = operator.clone();
        move |key| {
            let (namespace, name) = (Some(key.0.clone()), Some(key.1.clone()));
            let handle: Handle = ObjectMeta { namespace, name, ..ObjectMeta::default() }.into_response_partial();
            if operator.memory.experiments.members(&key).is_empty() {
                handles.apply_watcher_event(&watcher::Event::Delete(handle));
                operator.memory.forget_departed(&key);
                return future::ready(None);
            }
            handles.apply_watcher_event(&watcher::Event::Apply(handle.clone()));
            future::ready(Some(Ok(handle)))
        }
    });
    Controller::for_stream(triggers, store)
        .with_config(Config::default().concurrency(CONCURRENT_EXPERIMENTS))
        .run(reconcile, |_, never: &Infallible, _| match *never {}, operator)
        .for_each(|_| future::ready(()))
        .await;
}

async fn reconcile(handle: Arc<Handle>, operator: Arc<Operator>) -> Result<Action, Infallible> {
    let meta = handle.meta().clone();
    let key = (meta.namespace.unwrap_or_default(), meta.name.unwrap_or_default());
    let obstacle = kubelet_warning(&operator, &key).await;
    let observe = || operator.memory.observe(&key, Timestamp::now(), obstacle);
    let view = if operator.memory.is_compiled(&key) { observe() } else { block_in_place(observe) };
    let Some(mut view) = view else { return Ok(Action::await_change()) };
    let (namespace, name) = &key;
    let started = Instant::now();
    let outcome = threads::run_pass(&*operator, &mut view).await;
    operator.metrics.pass(outcome.as_ref().err(), started.elapsed());
    Ok(match outcome {
        Ok(messages) => {
            operator.memory.deliver(&key, &view, messages);
            if plan::is_at_rest(&view) { Action::await_change() } else { Action::requeue(TICK) }
        }
        Err(WriteError::Stale) => Action::requeue(TICK),
        Err(error) => {
            tracing::warn!(namespace, name, %error, "a pass did not finish");
            Action::requeue(if matches!(error, WriteError::Refused(_)) { AFTER_REFUSAL } else { TICK })
        }
    })
}
