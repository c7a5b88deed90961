//! Brings MLflow in line with the operator's order, from the store's logs. Nothing else in the pod waits for it.

use std::{collections::HashMap, future::pending, sync::Arc, time::Duration};

use anyhow::Result;
use cultivar_lead::effects::Input;
use cultivar_model::results::json;
use cultivar_protocol::tracking::{Entry, Order, Report, State};
use cultivar_storage::{
    Store,
    history::{Cursor, Log},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::links::mlflow::{
    Mlflow, Refusal, Run,
    batch::{Batch, Mark},
};

/// Between two looks at a running trial, and after a failure.
const PAUSE: Duration = Duration::from_secs(5);
/// A long history is read again no sooner than this many times as long as that took.
const LEISURE: u32 = 10;
/// How long a pod that is leaving waits for the server.
const LAST_WORD: Duration = Duration::from_secs(5);

pub struct Tracker {
    order: watch::Sender<Option<Order>>,
    report: watch::Receiver<Option<Report>>,
    task: Option<(AbortOnDropHandle<()>, Copier)>,
}

impl Tracker {
    pub fn new(mlflow: Option<Arc<Mlflow>>, store: Option<Store>) -> Self {
        let ((order, orders), (reports, report)) = (watch::channel(None), watch::channel(None));
        let task = mlflow.zip(store).map(|(mlflow, store)| {
            let copier = Copier { mlflow, store, sent: HashMap::new(), run_id: None };
            (AbortOnDropHandle::new(tokio::spawn(copier.clone().serve(orders, reports))), copier)
        });
        Self { order, report, task }
    }

    /// The operator takes the order from a pod that leaves. If this one still has it, the Experiment was deleted, or
    /// the operator is away and will have the states put right when it is back.
    pub async fn leave(self) {
        let order = self.order.borrow().clone().filter(|order| order.last.is_none());
        let (Some(order), Some((task, mut copier))) = (order, self.task) else { return };
        drop(task);
        let _ = timeout(LAST_WORD, copier.copy_all(&order)).await;
        if let Ok(Err(error)) = timeout(LAST_WORD, copier.mlflow.pause_all(&order.folder)).await {
            tracing::warn!("{error:#}");
        }
    }

    pub fn follow(&self, order: Option<&Order>) {
        if self.order.borrow().as_ref() != order {
            self.order.send_replace(order.cloned());
        }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Input {
        if self.report.changed().await.is_err() {
            return pending().await;
        }
        Input::Tracked(self.report.borrow_and_update().clone().map(Box::new))
    }
}

#[derive(Clone)]
struct Copier {
    mlflow: Arc<Mlflow>,
    store: Store,
    /// What the server has of each trial in the order, and of the Experiment. For a running one, when to look again.
    sent: HashMap<Option<String>, (Entry, Instant)>,
    run_id: Option<String>,
}

impl Copier {
    async fn serve(mut self, mut orders: watch::Receiver<Option<Order>>, reports: watch::Sender<Option<Report>>) {
        loop {
            let order = orders.borrow_and_update().clone();
            let report = if let Some(order) = &order {
                Some(self.copy_all(order).await)
            } else {
                // Another lead has the work meanwhile.
                self.sent.clear();
                None
            };
            let has_failed = report.as_ref().is_some_and(|report| report.problem.is_some());
            reports.send_if_modified(|known| std::mem::replace(known, report) != *known);
            if has_failed {
                sleep(PAUSE).await;
            } else if let Ok(Err(_)) = timeout(PAUSE, orders.changed()).await {
                return;
            }
        }
    }

    async fn copy_all(&mut self, order: &Order) -> Report {
        let trials = order.trials.iter().map(|entry| (Some(entry.name.clone()), entry));
        // The Experiment's run ends after its trials' runs.
        let own = Some((None, &order.experiment)).filter(|_| order.experiment.end.is_none() || order.last.is_some());
        let (mut earlier, mut problem, mut is_away) = (std::mem::take(&mut self.sent), None, false);
        for (trial, entry) in trials.chain(own) {
            let is_growing = trial.is_some() && entry.state == State::Running;
            let known =
                earlier.remove(&trial).filter(|(sent, due)| sent == entry && !(is_growing && *due <= Instant::now()));
            if let Some(known) = known {
                self.sent.insert(trial, known);
            } else if !is_away {
                let start = Instant::now();
                match self.copy(order, trial.as_deref(), entry).await {
                    Ok(()) => {
                        self.sent.insert(trial, (entry.clone(), start + PAUSE.max(start.elapsed() * LEISURE)));
                    }
                    Err(error) => {
                        is_away = !Refusal::is_about_one_run(&error);
                        problem.get_or_insert(format!("{error:#}"));
                    }
                }
            }
        }
        if order.last.is_some() && problem.is_none() {
            problem = self.mlflow.delete_strays(&order.folder).await.err().map(|error| format!("{error:#}"));
        }
        let has_arrived = |entry: &&Entry| entry.end.is_some() && self.sent.contains_key(&Some(entry.name.clone()));
        Report {
            run_id: self.run_id.clone(),
            ended: order.trials.iter().filter(has_arrived).cloned().collect(),
            last: order.last.clone().filter(|_| problem.is_none()),
            problem,
        }
    }

    async fn copy(&mut self, order: &Order, trial: Option<&str>, entry: &Entry) -> Result<()> {
        if trial.is_none() || self.run_id.is_none() {
            self.run_id = Some(self.mlflow.id(&order.folder, None, order.experiment.start_ms).await?);
        }
        let mut run = self.mlflow.open(&order.folder, trial, entry.start_ms).await?;
        if run.is_deleted {
            return Ok(());
        }
        let mut batch = Batch::default();
        if let Some(trial) = trial {
            let latest = self.copy_rows(&mut run, &format!("{}/{trial}", order.folder), order.mutates).await?;
            let params = entry.end.as_ref().map(|end| &end.params).or(latest.as_ref().filter(|_| !order.mutates));
            if let Some(params) = params {
                batch.params(params, &run.params);
            }
        }
        batch.tag("cultivar.message", entry.end.as_ref().map_or("", |end| &end.message));
        if let Some((end, metric)) = entry.end.as_ref().zip(order.metric.as_ref())
            && let Some(score) = end.score
        {
            // At one step, so that the latest is the one shown if the trial goes on and ends again.
            batch.metric(&format!("score/{metric}"), &score.into(), 0, end.at_ms.unsigned_abs());
        }
        self.mlflow.log(&run, batch).await?;
        self.mlflow.set_state(&run, entry.state, entry.end.as_ref().map(|end| end.at_ms)).await
    }

    /// A page at a time. Gives the last row's parameters.
    async fn copy_rows(
        &self,
        run: &mut Run,
        folder: &str,
        with_params: bool,
    ) -> Result<Option<cultivar_model::Params>> {
        let (mut log, mut cursor) = (Log::open(&self.store, folder).await?, Some(Cursor::default()));
        let (before, mut latest) = (run.logged, None);
        while let Some(at) = cursor {
            let page = log.page(at).await?;
            let (mut batch, mut is_news) = (Batch::default(), false);
            for row in page.lines.split(|byte| *byte == b'\n').filter_map(json::decode) {
                if before.precedes(&row) {
                    batch.row(&row, with_params);
                    (run.logged, is_news) = (Mark { iteration: row.iteration, at_ms: row.at_ms }, true);
                }
                latest = Some(row.params);
            }
            if is_news {
                self.mlflow.log(run, batch).await?;
            }
            cursor = page.next;
        }
        Ok(latest)
    }
}
