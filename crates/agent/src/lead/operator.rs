//! The lead's connection to the operator, made again whenever it breaks: orders in, the machine's reports out.

use std::{io, time::Duration};

use cultivar_lead::effects::Input;
use cultivar_protocol::{
    control::{Down, LeadAddress, Report, Up},
    pod::Setup,
};
use tokio::{sync::mpsc, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::links::{
    operator::{self, OperatorReader},
    wire::Writer,
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

pub struct Operator {
    updates: mpsc::UnboundedReceiver<Update>,
    /// One for each connection, so that a report meant for one never arrives on the next.
    reports: Option<mpsc::UnboundedSender<Box<Report>>>,
    _task: AbortOnDropHandle<()>,
}

enum Update {
    Connected(mpsc::UnboundedSender<Box<Report>>),
    Input(Input),
}

impl Operator {
    pub fn connect(setup: Setup, address: LeadAddress) -> Self {
        let (sender, updates) = mpsc::unbounded_channel();
        let task = AbortOnDropHandle::new(tokio::spawn(stay_connected(setup, address, sender)));
        Self { updates, reports: None, _task: task }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Input {
        match self.updates.recv().await.expect("the task runs until it is dropped") {
            Update::Connected(reports) => {
                self.reports = Some(reports);
                Input::OperatorConnected
            }
            Update::Input(input) => input,
        }
    }

    /// A report that finds the connection gone is dropped, and the next connection starts with a fresh one.
    pub fn send(&self, report: Box<Report>) {
        if let Some(reports) = &self.reports {
            let _ = reports.send(report);
        }
    }
}

async fn stay_connected(setup: Setup, address: LeadAddress, updates: mpsc::UnboundedSender<Update>) {
    let mut logged = String::new();
    loop {
        let (reader, writer) = operator::connect(&setup, Some(address.clone())).await;
        let (sender, reports) = mpsc::unbounded_channel();
        let _ = updates.send(Update::Connected(sender));
        let ended = tokio::select! {
            result = receive(reader, &updates) => result,
            result = transmit(writer, reports) => result,
        };
        let cause = ended.map_or_else(|error| error.to_string(), |()| "it closed the connection".to_owned());
        if cause != logged {
            tracing::warn!("lost the operator: {cause}");
            logged = cause;
        }
        let _ = updates.send(Update::Input(Input::OperatorLost));
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn receive(mut reader: OperatorReader, updates: &mpsc::UnboundedSender<Update>) -> io::Result<()> {
    while let Some(message) = reader.next().await? {
        match message {
            Down::Orders(orders) => drop(updates.send(Update::Input(Input::Orders(orders)))),
            Down::Refused(reason) => return Err(io::Error::other(format!("it refused this pod: {reason}"))),
            Down::Lead(_) | Down::Pulse { .. } => {}
        }
    }
    Ok(())
}

async fn transmit(mut writer: Writer<Up>, mut reports: mpsc::UnboundedReceiver<Box<Report>>) -> io::Result<()> {
    while let Some(report) = reports.recv().await {
        writer.send(&Up::Report(report)).await?;
    }
    Ok(())
}
