//! A trial as its training process sees it.

use std::{
    env,
    ffi::OsStr,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use cultivar_protocol::{
    Metrics, Params,
    process::{self, Offer, Reply, Request, Verdict},
};
use serde::de::DeserializeOwned;

use crate::{BoxError, Connection, Environment, Error, Metric, environment::WORLD_SIZE_VAR, error, metric, param};

#[derive(Debug)]
pub struct Trial {
    name: String,
    params: Params,
    seed: u64,
    iteration: u64,
    rank: u32,
    world_size: u32,
    environment: Environment,
    restore_dir: Option<PathBuf>,
    restore_seen: AtomicBool,
    output_dir: PathBuf,
    interrupt_file: Option<PathBuf>,
    agent: Option<Connection>,
    told_to_leave: bool,
}

impl Trial {
    pub(crate) fn new(environment: Environment) -> Result<Self, Error> {
        let name = environment.get(process::TRIAL_VAR).map_or("local".into(), OsStr::to_string_lossy);
        Ok(Self {
            name: name.into(),
            params: environment.parse(process::PARAMS_VAR)?.unwrap_or_default(),
            seed: environment.parse(process::SEED_VAR)?.unwrap_or(0),
            iteration: environment.parse(process::ITERATION_VAR)?.unwrap_or(0),
            rank: environment.rank()?.unwrap_or(0),
            world_size: environment.parse(WORLD_SIZE_VAR)?.unwrap_or(1),
            restore_dir: environment.path(process::RESTORE_DIR_VAR),
            restore_seen: AtomicBool::new(false),
            output_dir: environment.path(process::OUTPUT_DIR_VAR).unwrap_or_else(|| ".".into()),
            interrupt_file: environment.path(process::INTERRUPT_FILE_VAR),
            agent: environment.path(process::SOCKET_VAR).map(|socket| Connection::open(&socket)).transpose()?,
            told_to_leave: false,
            environment,
        })
    }

    /// Tells an agent that keeps processes that this trial is over, and waits for another. Enters its working directory.
    pub(crate) fn next(self) -> Result<Option<Self>, Error> {
        let is_kept = self.environment.get(process::REUSE_VAR).is_some_and(|value| value == "1");
        let Some(mut agent) = self.agent.filter(|_| is_kept) else { return Ok(None) };
        // What stayed in the buffer would end up in the next trial's log.
        let _ = io::stdout().flush();
        match agent.ask(&Request::Done) {
            Ok(Reply::Next { variables, working_dir }) => {
                env::set_current_dir(&working_dir).map_err(|source| Error::WorkingDir(working_dir.into(), source))?;
                Self::new(self.environment.for_next_trial(variables)?).map(Some)
            }
            Ok(Reply::Exit) => Ok(None),
            Err(Error::Agent { source, .. })
                if matches!(
                    source.kind(),
                    ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
                ) =>
            {
                Ok(None)
            }
            Ok(other) => Err(agent.unexpected(&other)),
            Err(error) => Err(error),
        }
    }

    /// Whether Cultivar started this process. If not, reports are printed and nothing is saved.
    pub fn is_managed(&self) -> bool {
        self.agent.is_some()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    /// A parameter as any type that JSON can hold. A whole float reads as an integer, and the reverse.
    ///
    /// Dotted names arrive nested: `optimizer.lr` is one value, and `optimizer` all that begin so.
    ///
    /// Apply parameters after loading a checkpoint, or a clone trains with its donor's values.
    pub fn param<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        match param::find(&self.params, name) {
            Some(value) => param::read(name, value),
            None => Err(Error::MissingParam { name: name.to_owned(), known: self.params.keys().cloned().collect() }),
        }
    }

    /// As [`Self::param`], with a default for an absent parameter. One of the wrong type is still an error.
    pub fn param_or<T: DeserializeOwned>(&self, name: &str, default: T) -> Result<T, Error> {
        param::find(&self.params, name).map_or(Ok(default), |value| param::read(name, value))
    }

    /// The same on every rank.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// This process's place among the trial's, from 0.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// How many ranks the trial has.
    pub fn world_size(&self) -> u32 {
        self.world_size
    }

    /// An environment variable as it is for this trial, unless it is unset, empty or not UTF-8.
    ///
    /// Use it in place of [`std::env::var`], which in a reused process still describes the first trial.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name)?.to_str()
    }

    /// This trial's whole environment, for a child process: `command.env_clear().envs(trial.variables())`.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.environment.iter()
    }

    /// Iterations done: those of the restored checkpoint, and one for each report since.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// The checkpoint to go on from. If there is one and this was never called, the first report fails.
    pub fn restore_dir(&self) -> Option<&Path> {
        self.restore_seen.store(true, Ordering::Relaxed);
        self.restore_dir.as_deref()
    }

    /// Whether that checkpoint is the Experiment's `initialCheckpoint`: take its weights, but not its count of epochs.
    pub fn restore_is_initial(&self) -> bool {
        self.restore_dir.is_some() && self.variable(process::RESTORE_IS_INITIAL_VAR) == Some("1")
    }

    /// This rank's own folder, which reaches the store and is back after a restart.
    pub fn output_dir(&self) -> &Path {
        &self.output_dir
    }

    /// Whether the trial should [`Self::save_and_leave`]. Costs one `stat`.
    ///
    /// Ranks may see it on different steps, so they must agree on it through a collective of their own.
    pub fn interrupted(&self) -> bool {
        self.interrupt_file.as_deref().is_some_and(Path::exists)
    }

    /// Ends an iteration. `save` runs only if a checkpoint is wanted, and writes it into the empty folder it is given.
    pub fn report<E: Into<BoxError>>(
        &mut self,
        metrics: impl IntoIterator<Item = (impl Into<String>, impl Into<Metric>)>,
        save: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<(), Error> {
        self.end_iteration(metric::collect(metrics), Some(save), false)
    }

    /// As [`Self::report`], and says that no report will follow, so a checkpoint is wanted whatever the policy says.
    pub fn report_last<E: Into<BoxError>>(
        &mut self,
        metrics: impl IntoIterator<Item = (impl Into<String>, impl Into<Metric>)>,
        save: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<(), Error> {
        self.end_iteration(metric::collect(metrics), Some(save), true)
    }

    /// Ends an iteration and offers no checkpoint.
    pub fn report_metrics(
        &mut self,
        metrics: impl IntoIterator<Item = (impl Into<String>, impl Into<Metric>)>,
    ) -> Result<(), Error> {
        self.end_iteration(metric::collect(metrics), None::<fn(&Path) -> io::Result<()>>, false)
    }

    /// Saves an unscored checkpoint in the middle of an iteration, then returns [`Error::Leave`].
    pub fn save_and_leave<E: Into<BoxError>>(
        &mut self,
        save: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<(), Error> {
        self.check_may_report()?;
        self.converse(&Request::SaveAndLeave { offer: Offer::Lazy }, Some(save))?;
        self.told_to_leave = true;
        Err(Error::Leave)
    }

    /// Turns the training function's result into the message to fail with, if any.
    pub(crate) fn conclude(&self, result: Result<(), impl Into<Box<dyn std::error::Error>>>) -> Result<(), String> {
        let Err(error) = result else { return Ok(()) };
        let message = error::chain(&*error.into());
        // By its text, because a downcast sees neither through a boxed `anyhow::Error` nor through a `String`.
        if self.told_to_leave && message.contains(&Error::Leave.to_string()) { Ok(()) } else { Err(message) }
    }

    fn check_may_report(&self) -> Result<(), Error> {
        match &self.restore_dir {
            Some(dir) if !self.restore_seen.load(Ordering::Relaxed) => Err(Error::RestoreIgnored(dir.clone())),
            _ if self.told_to_leave => Err(Error::Leave),
            _ => Ok(()),
        }
    }

    fn end_iteration<E: Into<BoxError>>(
        &mut self,
        metrics: Metrics,
        save: Option<impl FnOnce(&Path) -> Result<(), E>>,
        last: bool,
    ) -> Result<(), Error> {
        self.check_may_report()?;
        self.iteration += 1;
        if !self.is_managed() {
            let pairs: Vec<_> = metrics.iter().map(|(name, value)| format!("{name}={value}")).collect();
            // A reader that has gone, such as `head`, is no reason to stop training.
            let _ = writeln!(io::stdout(), "iteration {}: {}", self.iteration, pairs.join(" "));
        }
        let offer = save.is_some().then_some(Offer::Lazy);
        self.converse(&Request::Report { metrics, offer, last }, save)
    }

    fn converse<E: Into<BoxError>>(
        &mut self,
        request: &Request,
        save: Option<impl FnOnce(&Path) -> Result<(), E>>,
    ) -> Result<(), Error> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        let (reply, saved) = match (agent.ask(request)?, save) {
            (Reply::Save { dir }, Some(save)) => match save(Path::new(&dir)).map_err(Into::into) {
                Ok(()) => (agent.ask(&Request::Saved), Ok(())),
                Err(cause) => (agent.ask(&Request::SaveFailed { cause: error::chain(&*cause) }), Err(cause)),
            },
            (reply, _) => (Ok(reply), Ok(())),
        };
        self.told_to_leave = matches!(reply, Ok(Reply::Verdict(Verdict::Leave)));
        saved.map_err(Error::Save)?;
        match reply? {
            Reply::Verdict(Verdict::Continue) => Ok(()),
            Reply::Verdict(Verdict::Leave) => Err(Error::Leave),
            other => Err(agent.unexpected(&other)),
        }
    }
}

#[cfg(test)]
mod tests;
