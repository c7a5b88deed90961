//! One `cultivar-agent read`, running in one pod, or here for `--store`.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, anyhow, ensure};
use cultivar_protocol::{
    MAX_LINE_BYTES,
    pod::AGENT_PATH,
    reader::{Reply, Request, VERB},
};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, AttachedProcess};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use super::pods;
use crate::cluster::{Cluster, name, refusal_code};

/// A lost node closes no connections. Longer than the agent waits for a silent store, which it can explain.
const SILENCE: Duration = Duration::from_mins(3);
/// Holds all the requests that are sent ahead, so that sending never waits for the reply that we are yet to read.
const BUFFER_BYTES: usize = 256 << 10;

pub struct Answer {
    pub reply: Reply,
    pub bytes: Vec<u8>,
}

enum Process {
    InPod(Box<AttachedProcess>),
    Here(Child),
}

pub struct Session {
    process: Process,
    requests: Box<dyn AsyncWrite + Unpin>,
    replies: BufReader<Box<dyn AsyncRead + Unpin>>,
}

impl Session {
    pub async fn open(cluster: &Cluster, pod: &Pod) -> anyhow::Result<Self> {
        if let Some(store) = cluster.store() {
            return Self::here(store.reader()?.into());
        }
        let params = AttachParams::default()
            .container(pods::agent_container(pod).context("the pod has no agent")?)
            .stdin(true)
            .max_stdin_buf_size(BUFFER_BYTES)
            .max_stdout_buf_size(BUFFER_BYTES)
            .max_stderr_buf_size(BUFFER_BYTES);
        let api = cluster.api::<Pod>();
        let exec = timeout(SILENCE, cluster.call(api.exec(name(pod), [AGENT_PATH, VERB], &params)));
        let mut process = exec.await.context("its node doesn't answer")?.map_err(|error| {
            if is_denied(&error) {
                error.context("reading logs or the store takes the right to exec in pods")
            } else {
                error
            }
        })?;
        let (requests, replies) = process.stdin().zip(process.stdout()).expect("both were asked for");
        Ok(Self {
            process: Process::InPod(process.into()),
            requests: Box::new(requests),
            replies: BufReader::new(Box::new(replies)),
        })
    }

    fn here(mut reader: Command) -> anyhow::Result<Self> {
        let mut child = reader.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Self {
            process: Process::Here(child),
            requests: Box::new(requests),
            replies: BufReader::new(Box::new(replies)),
        })
    }

    pub async fn send(&mut self, request: &Request) -> anyhow::Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        Ok(timeout(SILENCE, self.requests.write_all(&line)).await.context("it has stopped answering")??)
    }

    pub async fn receive(&mut self) -> anyhow::Result<Answer> {
        let (mut line, mut limited) = (Vec::new(), (&mut self.replies).take(MAX_LINE_BYTES as u64));
        timeout(SILENCE, limited.read_until(b'\n', &mut line)).await.context("it has stopped answering")??;
        if line.last() != Some(&b'\n') {
            return Err(self.last_words().await);
        }
        let reply: Reply = serde_json::from_slice(&line).context("its agent's reply can't be read")?;
        let (mut bytes, mut payload) = (Vec::new(), (&mut self.replies).take(reply.payload_length()));
        while payload.limit() > 0 {
            let read = timeout(SILENCE, payload.read_buf(&mut bytes)).await.context("it has stopped answering")??;
            ensure!(read > 0, "the connection was lost");
        }
        Ok(Answer { reply, bytes })
    }

    async fn last_words(&mut self) -> anyhow::Error {
        let mut words = String::new();
        let listen = async {
            match &mut self.process {
                Process::InPod(process) => {
                    process.stderr()?.read_to_string(&mut words).await.ok()?;
                    process.take_status()?.await?.message
                }
                Process::Here(child) => child.stderr.as_mut()?.read_to_string(&mut words).await.ok().and(None),
            }
        };
        let status = timeout(Duration::from_secs(2), listen).await.ok().flatten();
        match words.trim() {
            "" => anyhow!(status.unwrap_or_else(|| "the connection was lost".to_owned())),
            words => anyhow!(words.to_owned()),
        }
    }
}

/// Trying again, or another pod, won't help.
pub fn is_denied(error: &anyhow::Error) -> bool {
    matches!(refusal_code(error), Some(401 | 403))
}
