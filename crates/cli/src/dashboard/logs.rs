//! The end of one rank's log, from the pod that has the trial or else from the store.

use cultivar_api::{Experiment, Trial};
use cultivar_protocol::reader::{Reply, Request, Stream};
use k8s_openapi::api::core::v1::Pod;

use super::reply::Missing;
use crate::{
    cluster::{Cluster, name},
    provenance::state,
    reader::{Answer, Reader, Session, is_denied, pods, unexpected},
    terminal::plain_log,
};

/// A browser lays out this much without a pause.
const TAIL_BYTES: usize = 256 << 10;

pub async fn tail(
    cluster: &Cluster,
    experiment: &Experiment,
    trial: &Trial,
    rank: u32,
    stream: Stream,
) -> anyhow::Result<String> {
    if state(trial).attempts == 0 {
        return Err(Missing(format!("{} has not run.", name(trial))).into());
    }
    let has_storage = experiment.spec.storage.is_some();
    let bytes = match from_pod(cluster, experiment, trial, rank, stream).await {
        Ok(Some(bytes)) => bytes,
        Err(error) if is_denied(&error) || !has_storage => return Err(error),
        Ok(None) if !has_storage => return Err(Missing("Without storage, a log goes with its run.".into()).into()),
        // Pods go all the time, and the store has a copy.
        Ok(None) | Err(_) => {
            let mut reader = Reader::new(cluster, experiment)?;
            let key = format!("{}/worker_{rank}/{}", reader.trial_folder(name(trial)), stream.file_name());
            match reader.ask(Request::File { key, range: None }).await? {
                Answer { reply: Reply::File { .. } | Reply::Missing, bytes } => bytes,
                other => return Err(unexpected(other.reply)),
            }
        }
    };
    Ok(shown(&bytes))
}

async fn from_pod(
    cluster: &Cluster,
    experiment: &Experiment,
    trial: &Trial,
    rank: u32,
    stream: Stream,
) -> anyhow::Result<Option<Vec<u8>>> {
    let Some(worker) = &state(trial).worker else { return Ok(None) };
    let all: Vec<Pod> = cluster.children(experiment).await?;
    let Some(pod) = pods::running_rank(&all, &worker.group, rank) else {
        return Ok(None);
    };
    let mut session = Session::open(cluster, pod).await?;
    session.send(&Request::Log { trial: name(trial).to_owned(), rank, stream, cursor: None }).await?;
    match session.receive().await? {
        Answer { reply: Reply::Log { .. }, bytes } => Ok(Some(bytes)),
        Answer { reply: Reply::Missing, .. } => Ok(None),
        other => Err(unexpected(other.reply)),
    }
}

/// As a terminal would leave it: of a progress bar, only the last state.
fn shown(bytes: &[u8]) -> String {
    let text = plain_log(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
    let mut lines: Vec<_> =
        text.split('\n').map(|line| line.rsplit('\r').find(|it| !it.is_empty()).unwrap_or("")).collect();
    if bytes.len() > TAIL_BYTES {
        let torn = usize::from(lines.len() > 2);
        lines.splice(..torn, ["[cultivar: this is the last 256 KiB. `kubectl cultivar logs` prints all]"]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_progress_bar_keeps_its_last_state_and_a_long_log_its_end() {
        assert_eq!(shown(b"\x1b[32ma\x1b[0m\r\n10%\r20%\r\nb\n"), "a\n20%\nb\n");
        let long = shown(format!("{}end\n", "a whole line\n".repeat(TAIL_BYTES)).as_bytes());
        assert!(long.starts_with("[cultivar: this is the last") && long.ends_with("a whole line\nend\n"));
        assert_eq!(long.lines().nth(1), Some("a whole line"));
    }
}
