//! Reaches the operator that leads, says who calls, and notices when it has frozen. Leads and followers both call it.

use std::{io, time::Duration};

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use cultivar_protocol::{
    control::{Down, Hello, LeadAddress, Up, VERSION},
    pod::Setup,
};
use tokio::{
    net::{TcpStream, lookup_host},
    time::timeout,
};

use super::wire::{self, Reader, Writer};

/// Long enough for one lost DNS query, which the resolver repeats after 5 s.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// The Service picks a replica at random, and only the leader listens.
const CALLS_IN_A_ROW: usize = 8;

/// What the operator says, less its pulse.
pub struct OperatorReader {
    reader: Reader<Down>,
    patience: Duration,
}

impl OperatorReader {
    /// A frozen operator closes nothing and its kernel answers keepalives, so only its silence tells.
    pub async fn next(&mut self) -> io::Result<Option<Down>> {
        loop {
            let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it has fallen silent");
            match timeout(self.patience, self.reader.next()).await.map_err(silent)?? {
                Some(Down::Pulse { next_within_ms }) => self.patience = Duration::from_millis(next_within_ms),
                message => return Ok(message),
            }
        }
    }
}

/// Tries until it has connected and sent `Hello`. Cancel-safe.
///
/// The first try is immediate, so a caller that was refused or cut off pauses before it calls again.
pub async fn connect(setup: &Setup, lead: Option<LeadAddress>) -> (OperatorReader, Writer<Up>) {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1))
        .with_jitter()
        .without_max_times();
    let mut logged = String::new();
    (|| connect_once(setup, lead.clone()))
        .retry(backoff)
        .notify(|error, _| {
            let cause = format!("{error:#}");
            if cause != logged {
                tracing::warn!("cannot reach the operator at {}, still trying: {cause}", setup.operator);
                logged = cause;
            }
        })
        .await
        .expect("the retries never end")
}

async fn connect_once(setup: &Setup, lead: Option<LeadAddress>) -> anyhow::Result<(OperatorReader, Writer<Up>)> {
    let token = tokio::fs::read_to_string(&setup.token_path)
        .await
        .with_context(|| format!("cannot read the token in {}", setup.token_path))?;
    let connect = async { wire::secure(call_leader(&setup.operator).await?, &setup.operator_certificate).await };
    let (reader, mut writer) = timeout(CONNECT_TIMEOUT, connect).await.context("no answer")??;
    writer.send(&Up::Hello(Hello { version: VERSION, token: token.trim().to_owned(), lead })).await?;
    Ok((OperatorReader { reader, patience: Duration::MAX }, writer))
}

async fn call_leader(service: &str) -> io::Result<TcpStream> {
    let addresses: Vec<_> = lookup_host(service).await?.collect();
    for _ in 1..CALLS_IN_A_ROW {
        match TcpStream::connect(&*addresses).await {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {}
            outcome => return outcome,
        }
    }
    TcpStream::connect(&*addresses).await
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;

    use super::*;

    #[tokio::test]
    async fn an_operator_that_misses_its_pulse_is_left_though_the_connection_stands() {
        let (near, far) = duplex(1024);
        let (_, mut operator) = wire::split::<Up, Down>(far);
        let mut reader = OperatorReader { reader: wire::split::<Down, Up>(near).0, patience: Duration::MAX };
        operator.send(&Down::Pulse { next_within_ms: 10 }).await.unwrap();
        operator.send(&Down::Refused("why".into())).await.unwrap();
        assert_eq!(reader.next().await.unwrap(), Some(Down::Refused("why".into())));
        assert_eq!(reader.next().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
