//! Reads an Experiment's store through one of its pods, which have the claim or the credentials that the user may not.
//!
//! Any running pod will do. If there is none, a [`Lease`] has the operator start one.

mod choice;
mod files;
mod history;
mod lease;
pub mod pods;
mod session;
mod trials;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, bail};
use cultivar_api::Experiment;
use cultivar_protocol::reader::{Reply, Request, TOO_OLD};
use k8s_openapi::api::core::v1::Pod;
use tokio::time::{Instant, sleep};

use self::{choice::Choice, lease::Lease};
pub use self::{
    history::Rows,
    session::{Answer, Session, is_denied},
};
use crate::{
    cluster::{Cluster, name},
    terminal,
};

/// Requests that are sent ahead of their replies.
const WINDOW: usize = 16;
/// Sessions in a row that may break without a single reply.
const ATTEMPTS: u32 = 8;
const POLL: Duration = Duration::from_millis(500);

pub struct Reader<'a> {
    cluster: &'a Cluster,
    experiment: &'a Experiment,
    folder: &'a str,
    /// With its pod.
    session: Option<(Session, Pod)>,
    lease: Option<Lease>,
    choice: Choice,
}

/// No pod's agent knows the request.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the store: {0}")]
struct TooOld(String);

impl<'a> Reader<'a> {
    /// Touches nothing yet.
    pub fn new(cluster: &'a Cluster, experiment: &'a Experiment) -> anyhow::Result<Self> {
        let (name, status) = (name(experiment), experiment.status.as_ref());
        if experiment.spec.storage.is_none() {
            bail!(
                "{name} has no storage, so it keeps no checkpoints, history or logs. \
                 `status` and `best` show what each trial last reported"
            );
        }
        let folder = status.and_then(|status| status.folder.as_deref()).with_context(|| {
            let why = status.map_or("the operator hasn't seen it", |status| &status.message);
            format!("{name} has not opened its folder in the store yet: {why}")
        })?;
        Ok(Self { cluster, experiment, folder, session: None, lease: None, choice: Choice::default() })
    }

    pub fn trial_folder(&self, trial: &str) -> String {
        format!("{}/{trial}", self.folder)
    }

    pub async fn ask(&mut self, request: Request) -> anyhow::Result<Answer> {
        let mut only = None;
        let keep = |_, answer| {
            only = Some(answer);
            Ok(())
        };
        self.ask_all(&[request], keep).await?;
        Ok(only.expect("each request is answered"))
    }

    /// Hands `take` each request's index and answer, once and in order, however many pods that takes.
    pub async fn ask_all(
        &mut self,
        requests: &[Request],
        mut take: impl FnMut(usize, Answer) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut answered, mut attempts) = (0, 0);
        while answered < requests.len() {
            // Taken out, so that an early return drops the replies that are still on their way.
            let (opened, pod) = if let Some((session, pod)) = self.session.take() {
                (Ok(session), pod)
            } else {
                let pod = self.wait_for_pod().await?;
                (Session::open(self.cluster, &pod).await, pod)
            };
            let before = answered;
            let error = match opened {
                Ok(mut session) => match exchange(&mut session, requests, &mut answered, &mut take).await {
                    Ok(None) => {
                        self.session = Some((session, pod));
                        break;
                    }
                    Ok(Some(error)) => error,
                    Err(error) if error.is::<TooOld>() && self.has_newer_agent_than(&pod).await? => continue,
                    Err(error) => return Err(error),
                },
                Err(error) if is_denied(&error) => return Err(error),
                Err(error) => error,
            };
            attempts = if answered > before { 0 } else { attempts + 1 };
            if attempts == ATTEMPTS {
                let way = pod.metadata.name.map(|pod| format!(" through the pod {pod}")).unwrap_or_default();
                return Err(error.context(format!("cannot read the store{way}")));
            }
            self.choice.note_break(&pod);
            sleep(POLL * attempts).await;
        }
        Ok(())
    }

    /// Whether another pod is worth asking, now that this one's agent has proved too old.
    async fn has_newer_agent_than(&mut self, pod: &Pod) -> anyhow::Result<bool> {
        self.choice.note_too_old(pod);
        let pods: Vec<Pod> = self.cluster.children(self.experiment).await?;
        // Where all have gone meanwhile, the operator starts one with its own release's agent.
        Ok(self.choice.best(&pods).is_none_or(|best| !self.choice.is_too_old(best)))
    }

    async fn wait_for_pod(&mut self) -> anyhow::Result<Pod> {
        if self.cluster.store().is_some() {
            return Ok(Pod::default());
        }
        let (start, mut announced) = (Instant::now(), None);
        loop {
            let mut pods: Vec<Pod> = self.cluster.children(self.experiment).await?;
            pods.retain(|pod| !pods::is_leaving(pod));
            if let Some(pod) = self.choice.best(&pods) {
                if self.lease.is_none() && pods::is_helper(pod) {
                    // Somebody else's lease may end at any time. Without the right to renew it, we take our chances.
                    self.lease = Lease::take(self.cluster, self.experiment).await.ok();
                }
                return Ok(pod.clone());
            }
            if self.lease.is_none() {
                let lease = Lease::take(self.cluster, self.experiment).await;
                self.lease =
                    Some(lease.context("no pod is running to read the store through, and asking for one failed")?);
                if io::stderr().is_terminal() {
                    terminal::say("Waiting for a pod to read the store through...");
                }
            }
            let obstacles: Vec<_> = pods.iter().filter_map(pods::obstacle).collect();
            let is_hopeless = !pods.is_empty() && obstacles.iter().filter(|it| it.is_hopeless).count() == pods.len();
            let obstacle = obstacles.into_iter().next().map(|obstacle| obstacle.message);
            if is_hopeless || start.elapsed() > self.cluster.pod_running_timeout {
                bail!("cannot read the store: {}", obstacle.unwrap_or_else(|| self.why_no_pod(pods.first())));
            }
            if let Some(message) = obstacle.filter(|message| announced.as_ref() != Some(message)) {
                terminal::say(format_args!("Still waiting: {message}"));
                announced = Some(message);
            }
            sleep(POLL).await;
        }
    }

    fn why_no_pod(&self, pod: Option<&Pod>) -> String {
        let (limit, namespace) =
            (humantime::format_duration(self.cluster.pod_running_timeout), &self.cluster.namespace);
        match pod.map(name) {
            Some(pod) => {
                format!("its pod didn't start within {limit}: see `kubectl describe -n {namespace} pod {pod}`")
            }
            None => format!(
                "no pod was made within {limit}. Is the operator running? See also `kubectl describe -n {namespace} cexp {}`",
                name(self.experiment)
            ),
        }
    }
}

/// Gives the reason if the session broke. An error is one that another session wouldn't mend.
async fn exchange(
    session: &mut Session,
    requests: &[Request],
    answered: &mut usize,
    take: &mut impl FnMut(usize, Answer) -> anyhow::Result<()>,
) -> anyhow::Result<Option<anyhow::Error>> {
    let mut sent = *answered;
    while *answered < requests.len() {
        // If sending fails, so will receiving, which can tell why.
        while sent < requests.len().min(*answered + WINDOW) && session.send(&requests[sent]).await.is_ok() {
            sent += 1;
        }
        match session.receive().await {
            Ok(Answer { reply: Reply::Failed(cause), .. }) if cause.starts_with(TOO_OLD) => bail!(TooOld(cause)),
            Ok(Answer { reply: Reply::Failed(cause), .. }) => bail!("cannot read the store: {cause}"),
            Ok(answer) => take(*answered, answer)?,
            Err(error) => return Ok(Some(error)),
        }
        *answered += 1;
    }
    Ok(None)
}

/// For a reply that the caller can't go on with.
pub fn unexpected(reply: Reply) -> anyhow::Error {
    match reply {
        Reply::Damaged(cause) | Reply::Failed(cause) => anyhow::anyhow!(cause),
        _ => anyhow::anyhow!("the pod's agent gave a reply that doesn't fit the request"),
    }
}
