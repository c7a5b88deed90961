//! `status --watch`. A terminal's table is redrawn in place, and a pipe gets a new one for each change.

use std::{collections::HashSet, io, process::ExitCode, time::Duration};

use console::Term;
use cultivar_api::{Experiment, ExperimentPhase, Trial};
use k8s_openapi::jiff::Timestamp;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{Args, ROWS, frame::fit, render};
use crate::{
    cluster::{self, Cluster, News, Watch},
    output::{Format, print},
    terminal::warn,
    verbs::{has_ended, is_over},
};

const REFRESH: Duration = Duration::from_secs(1);

pub async fn run(cluster: &Cluster, args: &Args, experiment: Experiment) -> anyhow::Result<ExitCode> {
    let (mut watch, mut screen, mut ticks) = (Watch::new(cluster, experiment), Screen::new(args), interval(REFRESH));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut has_changed = true;
    loop {
        tokio::select! {
            news = watch.next() => match news? {
                News::Changed => has_changed = true,
                News::Trouble(error) => screen.report(error)?,
            },
            _ = ticks.tick(), if watch.is_listed() => {
                let trials = watch.trials();
                if is_over(&watch.experiment, &trials) {
                    break;
                }
                watch.unreadable().for_each(|warning| screen.warn_once(warning));
                if std::mem::take(&mut has_changed) || screen.is_redrawn {
                    screen.draw(&watch.experiment, &trials, false)?;
                }
            }
        }
    }
    let experiment = watch.experiment;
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

pub struct Screen<'a> {
    args: &'a Args,
    terminal: Term,
    pub is_redrawn: bool,
    last: Option<String>,
    /// How many lines the next frame replaces.
    height: usize,
    trouble: Option<String>,
    told: HashSet<String>,
}

impl<'a> Screen<'a> {
    pub fn new(args: &'a Args) -> Self {
        let terminal = Term::stdout();
        let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        let is_redrawn = terminal.is_term() && !is_dumb && args.output.is_for_people();
        Self { args, terminal, is_redrawn, last: None, height: 0, trouble: None, told: HashSet::new() }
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

    fn warn_once(&mut self, warning: String) {
        if !self.told.contains(&warning) {
            self.interject(|| warn(&warning));
            self.told.insert(warning);
        }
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
    fn report(&mut self, error: anyhow::Error) -> anyhow::Result<()> {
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
