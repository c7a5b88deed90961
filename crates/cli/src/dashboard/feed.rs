//! One Experiment's report, kept current for as long as a page asks for it.
//!
//! A page asks every second or so while it can be seen. When none has for a while, the watches end and the reader's lease
//! runs out. What was read stays, and the next look starts from there.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::body::Bytes;
use cultivar_api::{Experiment, Trial};
use jiff::Timestamp;
use serde::Serialize;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{histories, objects, on_its_own_thread, preview, reply::Missing};
use crate::{
    cluster::{Cluster, Name, name},
    insight::{self, Insight},
    report::{Page, Report, TrialHistory},
};

/// Longer than a page ever waits between two requests.
const UNWATCHED: Duration = Duration::from_secs(20);
/// About what a browser takes for each trial, on the same cores.
const DRAWING: Duration = Duration::from_micros(120);
pub const TICK: Duration = Duration::from_millis(250);
/// After work that is done again and again, a rest of so many times its length leaves the machine to the trials.
pub const REST: u32 = 4;

#[derive(Default)]
pub struct Feeds(Mutex<HashMap<String, Arc<Feed>>>);

pub struct Feed {
    pub cluster: Cluster,
    pub name: String,
    state: Mutex<State>,
    attention: Mutex<Attention>,
    /// The objects have been read, or have failed to be.
    is_ready: watch::Sender<bool>,
}

#[derive(Default)]
struct Attention {
    /// Ends the feed's threads.
    running: Option<CancellationToken>,
    /// When a page last asked.
    asked: Option<Instant>,
    /// A page has been given all the Trials since the feed last started.
    is_served: bool,
}

#[derive(Default)]
pub struct State {
    pub report: Option<Report>,
    pub read: histories::Progress,
    /// What the store's records lack.
    warnings: Vec<String>,
    /// Why the objects may be out of date.
    trouble: Option<String>,
    /// The objects are from before the feed last started.
    is_stale: bool,
    /// The objects are only a [preview].
    is_partial: bool,
    insight: Option<Insight>,
    /// Rises with each change to the objects.
    objects_version: u64,
    /// Rises with each change to anything.
    version: u64,
    rendered: Option<Bytes>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Update<'a> {
    version: u64,
    /// Trials whose histories are yet to arrive.
    unread: usize,
    trouble: Option<&'a str>,
    is_stale: bool,
    is_partial: bool,
    is_store: bool,
    ranks: u32,
    page: Page<'a>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics while it holds a feed")
}

impl Feeds {
    /// Reads the objects ahead of the first page. That takes no pod.
    pub fn prepare(&self, cluster: &Cluster, name: &str) -> Arc<Feed> {
        let new = || {
            let (state, attention, is_ready) = Default::default();
            Arc::new(Feed { cluster: cluster.clone(), name: name.to_owned(), state, attention, is_ready })
        };
        let feed = lock(&self.0).entry(name.to_owned()).or_insert_with(new).clone();
        feed.start();
        feed
    }

    pub async fn watch(&self, cluster: &Cluster, name: &str) -> anyhow::Result<Arc<Feed>> {
        name.parse::<Name>().map_err(Missing)?;
        let feed = self.prepare(cluster, name);
        let mut is_ready = feed.is_ready.subscribe();
        loop {
            // A long first reading must not outlast the attention that it is for.
            lock(&feed.attention).asked = Some(Instant::now());
            feed.start();
            if tokio::time::timeout(TICK, is_ready.wait_for(|is_ready| *is_ready)).await.is_ok() {
                return Ok(feed);
            }
        }
    }
}

impl Feed {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn start(self: &Arc<Self>) {
        let mut attention = lock(&self.attention);
        if attention.running.is_some() {
            return;
        }
        let running = attention.running.insert(CancellationToken::new());
        let mut state = self.state();
        state.is_stale = true;
        state.note_change();
        self.is_ready.send_replace(state.report.is_some());
        self.spawn(running, async |feed| objects::follow(&feed).await);
        self.spawn(running, async |feed| histories::follow(&feed).await);
        self.spawn(running, async |feed| feed.analyse().await);
        tokio::spawn(self.clone().stop_when_unwatched());
    }

    fn spawn(self: &Arc<Self>, running: &CancellationToken, work: impl AsyncFnOnce(Arc<Self>) + Send + 'static) {
        let (feed, running) = (self.clone(), running.clone());
        on_its_own_thread(async move || {
            running.run_until_cancelled(Box::pin(work(feed))).await;
        });
    }

    async fn stop_when_unwatched(self: Arc<Self>) {
        sleep(UNWATCHED).await;
        loop {
            sleep(TICK).await;
            let mut attention = lock(&self.attention);
            if attention.asked.is_none_or(|asked| asked.elapsed() > UNWATCHED) {
                std::mem::take(&mut *attention).running.inspect(CancellationToken::cancel);
                return;
            }
        }
    }

    /// Returns once a page has had the Trials, and the time to draw them. What takes a pod, or much time, waits for that.
    pub async fn first_page(&self) {
        while !lock(&self.attention).is_served {
            sleep(TICK / 5).await;
        }
        let trials = self.state().report.as_ref().map_or(0, |report| report.trials.len());
        sleep(DRAWING * u32::try_from(trials).unwrap_or(u32::MAX)).await;
    }

    async fn analyse(&self) {
        self.first_page().await;
        let mut analysed = None;
        loop {
            let began = Instant::now();
            let objects = {
                let state = self.state();
                let is_new = analysed.replace(state.objects_version) != Some(state.objects_version);
                let trials = |report: &Report| report.trials.iter().map(|it| it.trial.clone()).collect::<Vec<_>>();
                state.report.as_ref().filter(|_| is_new).map(|report| (report.experiment.clone(), trials(report)))
            };
            if let Some((experiment, trials)) = objects {
                let insight = insight::of(&experiment, &trials.iter().collect::<Vec<_>>());
                let mut state = self.state();
                state.insight = Some(insight);
                state.note_change();
            }
            sleep(TICK + began.elapsed() * REST).await;
        }
    }

    pub fn preview(&self, experiment: Experiment, trials: Vec<Trial>) {
        let warnings = vec![preview::warning(trials.len())];
        self.state().take_objects(experiment, trials, warnings, true);
        self.is_ready.send_replace(true);
    }

    pub fn show(&self, experiment: Experiment, trials: Vec<Trial>, warnings: Vec<String>) {
        self.state().take_objects(experiment, trials, warnings, false);
        if !lock(&self.attention).is_served {
            // The first page finds its answer made. Any error is told when it asks.
            let _ = self.render(None);
        }
        self.is_ready.send_replace(true);
    }

    /// The page keeps what it has, and says why that is old.
    pub fn fail(&self, trouble: String) {
        let mut state = self.state();
        if state.trouble.as_ref() != Some(&trouble) {
            state.trouble = Some(trouble);
            state.note_change();
        }
        self.is_ready.send_replace(true);
    }

    /// Nothing if the page has the `known` version already.
    pub fn page(&self, known: Option<u64>) -> anyhow::Result<Option<Bytes>> {
        let is_whole = !self.state().is_partial;
        let page = self.render(known)?;
        lock(&self.attention).is_served |= is_whole;
        Ok(page)
    }

    fn render(&self, known: Option<u64>) -> anyhow::Result<Option<Bytes>> {
        let state = &mut *self.state();
        if known == Some(state.version) {
            return Ok(None);
        }
        if state.rendered.is_none() {
            let absence = state.absence();
            let report = state.report.as_mut().ok_or(absence)?;
            report.made_at = Timestamp::now();
            report.warnings = state.warnings.iter().chain(state.read.warnings()).cloned().collect();
            let workers = &report.experiment.spec.workers;
            let update = Update {
                version: state.version,
                unread: state.read.unread(report),
                trouble: state.trouble.as_deref(),
                is_stale: state.is_stale,
                is_partial: state.is_partial,
                is_store: self.cluster.store().is_some(),
                ranks: workers.replicas * workers.processes_per_pod,
                page: Page::new(report, state.insight.as_ref()),
            };
            state.rendered = Some(serde_json::to_vec(&update)?.into());
        }
        Ok(state.rendered.clone())
    }

    pub fn objects(&self, trial: &str) -> Result<(Experiment, Trial), Missing> {
        let state = self.state();
        let report = state.report.as_ref().ok_or_else(|| state.absence())?;
        let found = report.trials.iter().find(|history| name(&history.trial) == trial);
        let found = found.ok_or_else(|| {
            let yet = if state.is_partial { " among those read so far" } else { "" };
            Missing(format!("{} has no Trial {trial:?}{yet}", self.name))
        })?;
        Ok((report.experiment.clone(), found.trial.clone()))
    }
}

impl State {
    pub fn note_change(&mut self) {
        (self.version, self.rendered) = (self.version + 1, None);
    }

    fn absence(&self) -> Missing {
        Missing(self.trouble.clone().unwrap_or_default())
    }

    fn take_objects(&mut self, experiment: Experiment, trials: Vec<Trial>, warnings: Vec<String>, is_partial: bool) {
        self.is_partial = is_partial;
        let is_same = |report: &Report| {
            (&report.experiment.spec, &report.experiment.status) == (&experiment.spec, &experiment.status)
                && report.trials.iter().map(|history| &history.trial).eq(&trials)
        };
        if self.trouble.take().is_some() | std::mem::take(&mut self.is_stale) {
            self.note_change();
        }
        if self.warnings == warnings && self.report.as_ref().is_some_and(is_same) {
            return;
        }
        // A namesake's histories are not this one's.
        let before = self.report.take().filter(|report| report.experiment.metadata.uid == experiment.metadata.uid);
        if before.is_none() {
            (self.read, self.insight) = Default::default();
        }
        let before = before.into_iter().flat_map(|report| report.trials);
        let mut before: HashMap<_, _> = before.map(|history| (histories::key(&history.trial), history)).collect();
        let history = |trial| match before.remove(&histories::key(&trial)) {
            Some(history) => TrialHistory { trial, ..history },
            None => TrialHistory::bare(trial),
        };
        let trials = trials.into_iter().map(history).collect();
        for gone in before.keys() {
            self.read.forget(gone);
        }
        self.report = Some(Report { experiment, trials, warnings: Vec::new(), made_at: Timestamp::now() });
        (self.warnings, self.objects_version) = (warnings, self.objects_version + 1);
        self.note_change();
    }
}
