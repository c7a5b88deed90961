//! `logs`: one rank's output for one trial, from the pod that has the trial or else from the store.

mod printer;
mod splice;

use std::time::Duration;

use anyhow::{Context, bail};
use cultivar_api::{Experiment, Trial};
use cultivar_protocol::reader::{Reply, Request, Stream};
use k8s_openapi::api::core::v1::Pod;
use tokio::time::sleep;

use self::printer::Printer;
use super::state;
use crate::{
    cluster::{Cluster, Kind, Name, Scope, name},
    output::words::count,
    reader::{Answer, Reader, Session, is_denied, pods, unexpected},
    terminal::{plain, say, warn},
};

const POLL: Duration = Duration::from_millis(500);
/// A follower outlasts this many polls in a row that fail, as when the API server restarts.
const PATIENCE: u32 = 120;

#[derive(clap::Args)]
pub struct Args {
    /// The Trial
    trial: Name,
    /// The rank whose output is shown
    #[arg(long, value_name = "N", default_value_t = 0)]
    rank: u32,
    /// Go on printing, through retries and moves, until the trial ends
    #[arg(short, long)]
    follow: bool,
    /// Begin with this many of each stream's last lines. -1 is all
    #[arg(long, value_name = "LINES", default_value_t = -1, allow_negative_numbers = true)]
    tail: i64,
    /// Show only this stream
    #[arg(long)]
    stream: Option<OneStream>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OneStream {
    Stdout,
    Stderr,
}

struct Follower<'a> {
    cluster: &'a Cluster,
    experiment: &'a Experiment,
    args: &'a Args,
    printer: Printer,
    /// With the UID of its group's first pod.
    session: Option<(Session, String)>,
    /// The trial's run, and whether it had ended, when the store was last read.
    store_read_at: Option<(u32, bool)>,
    has_found_log: bool,
    /// Why the pod couldn't be read at the last try.
    trouble: Option<anyhow::Error>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    if args.follow && cluster.store().is_some() {
        bail!("--follow needs a pod. With --store, run `logs` again: a running trial's is stored every ten seconds");
    }
    let Scope { experiment, trial } = cluster.scope(Some(&args.trial), Kind::Trial).await?;
    let trial = trial
        .with_context(|| format!("{0} is an Experiment: name one of its Trials, such as {0}-0", args.trial.name))?;
    let streams: &[_] = match args.stream {
        Some(OneStream::Stdout) => &[Stream::Stdout],
        Some(OneStream::Stderr) => &[Stream::Stderr],
        None => &[Stream::Stdout, Stream::Stderr],
    };
    let ranks = experiment.spec.workers.replicas * experiment.spec.workers.processes_per_pod;
    let no_such_rank = format!("there is no rank {}: {} has {}", args.rank, name(&trial), count(ranks, "rank"));
    // The trial may have had more ranks under an earlier spec, but none of those will write again.
    if args.rank >= ranks && (args.follow || experiment.spec.storage.is_none()) {
        bail!(no_such_rank);
    }
    let printer = Printer::new(streams, experiment.spec.storage.is_some(), args.tail.try_into().ok());
    let (experiment, session, store_read_at, trouble) = (&experiment, None, None, None);
    let mut follower =
        Follower { cluster, experiment, args, printer, session, store_read_at, has_found_log: false, trouble };
    let trial = Box::pin(follower.show(trial)).await?;
    if follower.has_found_log {
        return Ok(());
    }
    let (trial, status) = (name(&trial), state(&trial));
    match follower.trouble {
        _ if args.rank >= ranks => bail!(no_such_rank),
        Some(trouble) => return Err(trouble),
        None if status.attempts == 0 && status.phase.has_ended() => {
            say(format_args!("{trial} never ran: {}", plain(&status.message)));
        }
        None if status.attempts == 0 => say(format_args!("{trial} has not started.")),
        None if experiment.spec.storage.is_none() && status.worker.is_none() => bail!(
            "{} has no storage, so {trial}'s output went with its run. While its pod lasts, `kubectl logs` has it among \
             other trials'",
            name(experiment)
        ),
        None => say(format_args!("Rank {} of {trial} has no output.", args.rank)),
    }
    Ok(())
}

impl Follower<'_> {
    /// Returns the Trial as it was last seen.
    async fn show(&mut self, mut trial: Trial) -> anyhow::Result<Trial> {
        let mut failures = 0;
        loop {
            let status = state(&trial);
            let is_last = !self.args.follow || (status.phase.has_ended() && !super::will_go_on(&trial));
            let is_live = self.read_pod(&trial).await?;
            // A trial that has a worker is about to get its stored log back, which a follower can wait for.
            let is_stored = status.attempts > 0 && self.experiment.spec.storage.is_some();
            let moment = Some((status.run, status.phase.has_ended()));
            if is_stored && self.store_read_at != moment && (status.worker.is_none() || (is_last && !is_live)) {
                self.read_store(name(&trial)).await?;
                self.store_read_at = moment;
            }
            if is_last {
                (0..self.printer.logs.len()).try_for_each(|index| self.printer.finish_live(index))?;
                return Ok(trial);
            }
            let has_no_past = status.attempts == 0 || (status.run <= 1 && self.session.is_some());
            if self.has_found_log || has_no_past {
                self.printer.catch_up();
            }
            sleep(POLL).await;
            match self.cluster.get(name(&trial)).await {
                Ok(now) => (trial, failures) = (now, 0),
                Err(error)
                    if failures == PATIENCE || crate::cluster::refusal_code(&error).is_some_and(|code| code < 500) =>
                {
                    return Err(error);
                }
                Err(_) => failures += 1,
            }
        }
    }

    /// Prints what is new in the pod, and tells whether the log is there.
    async fn read_pod(&mut self, trial: &Trial) -> anyhow::Result<bool> {
        let worker = state(trial).worker.as_ref();
        // Also after the trial has left, because the session still holds the last lines.
        let is_live = self.poll(name(trial)).await?;
        if self.session.as_ref().map(|(_, group)| group) == worker.map(|worker| &worker.lead_uid) {
            return Ok(is_live);
        }
        self.session = None;
        let Some(worker) = worker else { return Ok(false) };
        let open = async {
            let pods: Vec<Pod> = self.cluster.children(self.experiment).await?;
            let Some(pod) = pods::running_rank(&pods, &worker.group, self.args.rank) else { return Ok(None) };
            Session::open(self.cluster, pod)
                .await
                .map(Some)
                .with_context(|| format!("cannot read the log in the pod {}", name(pod)))
        };
        match open.await {
            Ok(session) => self.session = session.map(|session| (session, worker.lead_uid.clone())),
            Err(error) if is_denied(&error) => return Err(error),
            Err(error) => self.note_trouble(error),
        }
        self.poll(name(trial)).await
    }

    async fn poll(&mut self, trial: &str) -> anyhow::Result<bool> {
        let mut is_live = false;
        for index in 0..self.printer.logs.len() {
            let Some((session, _)) = &mut self.session else { break };
            let log = &self.printer.logs[index];
            let request = Request::Log {
                trial: trial.to_owned(),
                rank: self.args.rank,
                stream: log.stream,
                cursor: log.cursor.clone(),
            };
            // If sending fails, so will receiving, which can tell why.
            let _ = session.send(&request).await;
            match session.receive().await {
                Ok(Answer { reply: Reply::Log { from, .. }, bytes }) => {
                    (is_live, self.has_found_log, self.trouble) = (true, true, None);
                    self.printer.take_live(index, from, &bytes)?;
                }
                Ok(Answer { reply: Reply::Missing, .. }) => {
                    self.trouble = None;
                    self.printer.finish_live(index)?;
                }
                Ok(other) => return Err(unexpected(other.reply)),
                // Pods go all the time, and the store or the next pod has the rest.
                Err(error) => {
                    (self.session, self.trouble) = (None, Some(error.context("cannot read the log in the pod")));
                }
            }
        }
        Ok(is_live)
    }

    fn note_trouble(&mut self, error: anyhow::Error) {
        if self.args.follow && self.trouble.is_none() {
            warn(format_args!("{error:#}"));
        }
        self.trouble = Some(error);
    }

    async fn read_store(&mut self, trial: &str) -> anyhow::Result<()> {
        // The Experiment may have opened its folder only since we began to follow.
        let experiment = self.cluster.get(name(self.experiment)).await?;
        let mut reader = Reader::new(self.cluster, &experiment)?;
        let folder = format!("{}/worker_{}", reader.trial_folder(trial), self.args.rank);
        let request = |stream: Stream| Request::File { key: format!("{folder}/{}", stream.file_name()), range: None };
        let requests: Vec<_> = self.printer.logs.iter().map(|log| request(log.stream)).collect();
        let take = |index, answer: Answer| match answer.reply {
            Reply::File { .. } => {
                self.has_found_log = true;
                Ok(self.printer.take_copy(index, &answer.bytes)?)
            }
            Reply::Missing => Ok(()),
            other => Err(unexpected(other)),
        };
        reader.ask_all(&requests, take).await?;
        self.trouble = self.trouble.take().filter(|_| !self.args.follow);
        Ok(())
    }
}
