//! Reaches the operator and says who calls.

use std::time::Duration;

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use cultivar_protocol::{
    control::{Down, Hello, LeadAddress, Up},
    pod::Setup,
};
use tokio::{net::TcpStream, time::timeout};

use crate::wire::{self, Reader, Writer};

/// Long enough for one lost DNS query, which the resolver repeats after 5 s.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);

/// Tries until it has connected and sent `Hello`. Cancel-safe.
///
/// The first try is immediate, so a caller that was refused or cut off pauses before it calls again.
pub async fn connect(setup: &Setup, lead: Option<LeadAddress>) -> (Reader<Down>, Writer<Up>) {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1))
        .with_jitter()
        .without_max_times();
    let mut logged = String::new();
    (|| greet(setup, lead.clone()))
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

async fn greet(setup: &Setup, lead: Option<LeadAddress>) -> anyhow::Result<(Reader<Down>, Writer<Up>)> {
    let token = tokio::fs::read_to_string(&setup.token_path)
        .await
        .with_context(|| format!("cannot read the token in {}", setup.token_path))?;
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(&setup.operator)).await.context("no answer")??;
    wire::tune(&stream);
    let (reader, mut writer) = wire::split(stream);
    writer.send(&Up::Hello(Hello { token: token.trim().to_owned(), lead })).await?;
    Ok((reader, writer))
}
