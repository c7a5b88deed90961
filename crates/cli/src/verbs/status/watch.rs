//! `status --watch`. A terminal's table is redrawn in place, and a pipe gets a new one for each change.

use std::{collections::HashMap, io, pin::pin, process::ExitCode, time::Duration};

use anyhow::{anyhow, bail};
use console::Term;
use cultivar_api::{Experiment, ExperimentPhase, Trial, TrialPhase, guard::Guard};
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::{WatchStreamExt, watcher, watcher::Event};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{Args, ROWS, frame::fit, render};
use crate::{
    cluster::{self, Cluster, index_order, name},
    output::{Format, print},
    terminal::warn,
    verbs::{has_ended, state},
};

const REFRESH: Duration = Duration::from_secs(1);

pub async fn run(cluster: &Cluster, args: &Args, mut experiment: Experiment) -> anyhow::Result<ExitCode> {
    let by_name = watcher::Config::default().fields(&format!("metadata.name={}", name(&experiment)));
    let by_label = watcher::Config::default().labels(&cluster::selector(&experiment));
    let mut experiment_events = pin!(watcher(cluster.api::<Experiment>(), by_name).default_backoff());
    let mut trial_events = pin!(watcher(cluster.api::<Guard<Trial>>(), by_label).default_backoff());
    let (mut trials, mut screen, mut ticks) = (Trials::default(), Screen::new(args), interval(REFRESH));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut has_changed, mut is_listed) = (true, true);
    loop {
        tokio::select! {
            Some(event) = experiment_events.next() => match event {
                Ok(Event::Apply(now) | Event::InitApply(now)) if now.metadata.uid == experiment.metadata.uid => {
                    (experiment, has_changed, is_listed) = (now, true, true);
                }
                Ok(Event::Init) => is_listed = false,
                Ok(Event::InitDone) if is_listed => {}
                Ok(_) => bail!("{} was deleted", name(&experiment)),
                Err(error) => screen.report(cluster, error)?,
            },
            Some(event) = trial_events.next() => match event {
                Ok(event) => has_changed |= trials.take(event),
                Err(error) => screen.report(cluster, error)?,
            },
            _ = ticks.tick(), if trials.are_listed => {
                if is_over(&experiment, &trials.of(&experiment)) {
                    break;
                }
                if std::mem::take(&mut has_changed) || screen.is_redrawn {
                    screen.draw(&experiment, &trials.of(&experiment), false)?;
                }
            }
        }
    }
    // The watch of the Trials may lag behind that of the Experiment.
    let trials = cluster.trials(&experiment).await?;
    screen.draw(&experiment, &trials.iter().collect::<Vec<_>>(), true)?;
    Ok(exit_code(&experiment))
}

/// A store tells of no change, so it is read again and again.
pub async fn poll_store(cluster: &Cluster, args: &Args, name: &str) -> anyhow::Result<ExitCode> {
    let (store, mut screen) = (cluster.store().expect("the caller has looked"), Screen::new(args));
    loop {
        let experiment = cluster.get(name).await?;
        let trials = cluster.trials(&experiment).await?;
        screen.draw(&experiment, &trials.iter().collect::<Vec<_>>(), has_ended(&experiment))?;
        if has_ended(&experiment) {
            return Ok(exit_code(&experiment));
        }
        sleep(REFRESH * 5).await;
        store.forget();
    }
}

fn exit_code(experiment: &Experiment) -> ExitCode {
    let has_failed = experiment.status.as_ref().is_some_and(|status| status.phase == Some(ExperimentPhase::Failed));
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Just after `retry` or `resume` of a Trial, the Experiment's status still tells of the earlier end.
pub fn is_over(experiment: &Experiment, trials: &[&Trial]) -> bool {
    let will_go_on = |trial: &&Trial| {
        let status = state(trial);
        let overruled = status.end.as_ref().and_then(|end| end.no_retry?.retries);
        let has_retries = trial.spec.retries.is_some_and(|it| status.failures <= it && Some(it) != overruled);
        let may_go_on = status.phase == TrialPhase::Stopped || (status.phase == TrialPhase::Failed && has_retries);
        may_go_on && !trial.spec.stop && status.stop_reason.is_none()
    };
    let ended = trials.iter().filter(|trial| state(trial).phase.has_ended()).count() as u64;
    let counts = experiment.status.as_ref().and_then(|status| status.trials).unwrap_or_default();
    has_ended(experiment)
        && ended >= counts.succeeded + counts.stopped + counts.failed
        && !trials.iter().any(will_go_on)
}

#[derive(Default)]
struct Trials {
    by_name: HashMap<String, Trial>,
    /// A list that is still coming in.
    next: HashMap<String, Trial>,
    are_listed: bool,
}

impl Trials {
    /// Tells whether there may be something new to show.
    fn take(&mut self, event: Event<Guard<Trial>>) -> bool {
        let shows = !matches!(event, Event::Init | Event::InitApply(_));
        let entry = |trial| cluster::readable(trial).map(|trial: Trial| (name(&trial).to_owned(), trial));
        match event {
            Event::Init => self.next.clear(),
            Event::InitApply(trial) => self.next.extend(entry(trial)),
            Event::InitDone => (self.by_name, self.are_listed) = (std::mem::take(&mut self.next), true),
            Event::Apply(trial) => self.by_name.extend(entry(trial)),
            Event::Delete(trial) => drop(self.by_name.remove(name(&trial))),
        }
        shows
    }

    fn of(&self, experiment: &Experiment) -> Vec<&Trial> {
        let mut trials: Vec<_> = self.by_name.values().filter(|trial| cluster::is_child(*trial, experiment)).collect();
        trials.sort_by_cached_key(|trial| index_order(name(*trial)));
        trials
    }
}

pub struct Screen<'a> {
    args: &'a Args,
    terminal: Term,
    pub is_redrawn: bool,
    last: Option<String>,
    /// How many lines the next frame replaces.
    height: usize,
    trouble: Option<String>,
}

impl<'a> Screen<'a> {
    pub fn new(args: &'a Args) -> Self {
        let terminal = Term::stdout();
        let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        let is_redrawn = terminal.is_term() && !is_dumb && args.output.is_for_people();
        Self { args, terminal, is_redrawn, last: None, height: 0, trouble: None }
    }

    pub fn draw(&mut self, experiment: &Experiment, trials: &[&Trial], is_last: bool) -> anyhow::Result<()> {
        let (height, width) = self.terminal.size();
        let render = |rows| render(self.args, experiment, trials, Timestamp::now(), rows);
        let fits = self.is_redrawn && !is_last;
        let frame = if fits { fit(render, trials, (height.into(), width.into()))? } else { render(ROWS)? };
        if self.last.as_ref() != Some(&frame) {
            self.show(&frame)?;
            (self.height, self.last) = (frame.lines().count(), Some(frame));
        }
        Ok(())
    }

    /// For what is written to the terminal between two frames. It takes the place of the last.
    pub fn interject(&mut self, write: impl FnOnce()) {
        if self.is_redrawn && self.height > 0 {
            let _ = print(format!("\x1b[{}F\x1b[J", self.height));
            (self.height, self.last) = (0, None);
        }
        write();
    }

    fn show(&self, frame: &str) -> io::Result<()> {
        match self.args.output.format {
            _ if self.last.is_none() => print(frame),
            // Up, and clear from there: in one write with the frame, so that nothing flickers.
            _ if self.is_redrawn && self.height > 0 => print(format!("\x1b[{}F\x1b[J{frame}", self.height)),
            Some(Format::Yaml) => print(format!("---\n{frame}")),
            Some(Format::Json) => print(frame),
            Some(Format::Csv) if !self.args.output.no_headers => print(format!("\n{frame}")),
            _ if self.args.output.no_headers => print(frame),
            _ => print(format!("\n{frame}")),
        }
    }

    /// The watcher tries again by itself, which is no use without the right to watch.
    fn report(&mut self, cluster: &Cluster, error: watcher::Error) -> anyhow::Result<()> {
        let error = match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => cluster.explain(error),
            watcher::Error::WatchError(status) if status.code == 410 => return Ok(()),
            watcher::Error::WatchError(status) => cluster::Refusal(status).into(),
            other @ watcher::Error::NoResourceVersion => anyhow!(other),
        };
        if matches!(cluster::refusal_code(&error), Some(401 | 403)) {
            return Err(error);
        }
        let trouble = format!("{error:#}; trying again");
        if self.trouble.as_ref() != Some(&trouble) {
            warn(&trouble);
            (self.trouble, self.height) = (Some(trouble), 0);
        }
        Ok(())
    }
}
