//! Keeps a feed's curves current. A history is read when its Trial has moved on, the best trials' first.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use cultivar_api::{Experiment, Trial, TrialPhase};
use tokio::time::sleep;

use super::feed::{Feed, REST, TICK};
use crate::{
    cluster::name,
    provenance::{is_settled, state},
    reader::Reader,
    report::{Report, TrialHistory, read_histories},
};

/// Trials that are read together, and then shown.
const BATCH: usize = 500;
const PAUSE: Duration = Duration::from_secs(2);
/// An attempt may have a pod made, so it isn't repeated at once.
const AFTER_FAILURE: Duration = Duration::from_secs(15);
const MOST_WARNINGS: usize = 10;

/// A Trial's name and UID.
pub type Key = (String, Option<String>);

pub fn key(trial: &Trial) -> Key {
    (name(trial).to_owned(), trial.metadata.uid.clone())
}

/// What tells that a trial's history may have changed.
#[derive(PartialEq)]
struct Stamp {
    run: u32,
    iteration: u64,
    phase: TrialPhase,
    is_settled: bool,
}

impl Stamp {
    fn of(trial: &Trial) -> Self {
        let status = state(trial);
        Self { run: status.run, iteration: status.iteration, phase: status.phase, is_settled: is_settled(trial) }
    }
}

struct Read {
    stamp: Stamp,
    at: Instant,
    warnings: Vec<String>,
}

#[derive(Default)]
pub struct Progress {
    read: BTreeMap<Key, Read>,
    /// Of the last attempt, and about no one trial.
    trouble: Vec<String>,
    more: Option<String>,
}

impl Progress {
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.trouble.iter().chain(self.own_warnings().take(MOST_WARNINGS)).chain(&self.more)
    }

    fn own_warnings(&self) -> impl Iterator<Item = &String> {
        self.read.values().flat_map(|read| &read.warnings)
    }

    pub fn unread(&self, report: &Report) -> usize {
        with_history(report).filter(|history| !self.read.contains_key(&key(&history.trial))).count()
    }

    pub fn forget(&mut self, trial: &Key) {
        self.read.remove(trial);
    }

    /// Those never read come first, and then those read longest ago.
    fn due(&self, report: &Report) -> Vec<Trial> {
        let is_due = |history: &TrialHistory, read: &Read| {
            let stamp = Stamp::of(&history.trial);
            // A running trial's rows reach the store some time after its status has told of them.
            let lags = stamp.phase == TrialPhase::Running && history.curves.last_iteration() != stamp.iteration;
            lags || stamp != read.stamp
        };
        let mut due: Vec<_> = with_history(report)
            .map(|history| (history, self.read.get(&key(&history.trial))))
            .filter(|(history, read)| read.is_none_or(|read| is_due(history, read)))
            .map(|(history, read)| (read.map(|read| read.at), &history.trial))
            .collect();
        let mode = report.experiment.spec.objective.as_ref().map(|objective| objective.mode);
        let score = |trial| state(trial).best.as_ref().map(|best| best.value);
        let by_score = |a, b| mode.map_or(std::cmp::Ordering::Equal, |mode| mode.compare(score(b), score(a)));
        due.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| by_score(a.1, b.1)));
        due.into_iter().take(BATCH).map(|(_, trial)| trial.clone()).collect()
    }

    fn take(&mut self, report: &mut Report, histories: Vec<TrialHistory>, mut warnings: Vec<String>) {
        let mut histories: BTreeMap<_, _> = histories.into_iter().map(|it| (key(&it.trial), it)).collect();
        for shown in &mut report.trials {
            let Some((key, new)) = histories.remove_entry(&key(&shown.trial)) else { continue };
            let is_own =
                |warning: &mut String| [':', '/'].iter().any(|end| warning.contains(&format!("{}{end}", key.0)));
            let warnings = warnings.extract_if(.., is_own).collect();
            self.read.insert(key, Read { stamp: Stamp::of(&new.trial), at: Instant::now(), warnings });
            (shown.curves, shown.last_parameters, shown.clones) = (new.curves, new.last_parameters, new.clones);
        }
        let more = self.own_warnings().count().saturating_sub(MOST_WARNINGS);
        self.more = (more > 0).then(|| format!("And {more} more of the kind. `kubectl cultivar export` prints all."));
        self.trouble = warnings;
    }
}

fn with_history(report: &Report) -> impl Iterator<Item = &TrialHistory> {
    let has_storage = report.experiment.spec.storage.is_some();
    report.trials.iter().filter(move |it| has_storage && (state(&it.trial).iteration > 0 || state(&it.trial).run > 1))
}

pub async fn follow(feed: &Feed) {
    feed.first_page().await;
    loop {
        let began = Instant::now();
        let rest = match catch_up(feed).await {
            Ok(false) => TICK + began.elapsed() * REST,
            Ok(true) => PAUSE.max(began.elapsed() * REST).min(AFTER_FAILURE),
            Err(error) => {
                let mut state = feed.state();
                state.read.trouble = vec![format!("The curves are missing or out of date: {error:#}")];
                state.note_change();
                AFTER_FAILURE
            }
        };
        sleep(rest).await;
    }
}

fn due(feed: &Feed) -> Option<(Experiment, Vec<Trial>)> {
    let state = feed.state();
    let report = state.report.as_ref()?;
    Some((report.experiment.clone(), state.read.due(report))).filter(|(_, due)| !due.is_empty())
}

/// Tells whether there was anything to read. The reader, and so its lease, lasts only as long as there is.
async fn catch_up(feed: &Feed) -> anyhow::Result<bool> {
    let Some((experiment, mut trials)) = due(feed) else { return Ok(false) };
    let mut reader = Reader::new(&feed.cluster, &experiment)?;
    loop {
        let is_last = trials.len() < BATCH;
        let (histories, warnings) = read_histories(&mut reader, trials).await?;
        {
            let state = &mut *feed.state();
            if let Some(report) = &mut state.report {
                state.read.take(report, histories, warnings);
            }
            state.note_change();
        }
        match due(feed) {
            Some((now, more)) if !is_last && now.metadata.uid == experiment.metadata.uid => trials = more,
            _ => return Ok(true),
        }
    }
}
