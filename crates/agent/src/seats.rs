//! Gives each seat of this pod a runner, and sorts the lead's commands among them.

use std::{collections::HashMap, sync::Arc};

use cultivar_protocol::peer::{Command, Event, Seat};
use futures::future::join_all;
use tokio::sync::mpsc;

use crate::{
    pod::Pod,
    runner::{self, Parting},
};

pub type Commands = mpsc::UnboundedReceiver<(Seat, Command)>;
pub type Events = mpsc::UnboundedSender<(Seat, Event)>;

/// Serves one lead. By the time it returns, no process or file of any run is left.
pub async fn run(pod: &Arc<Pod>, mut commands: Commands, events: Events) -> Parting {
    let (mut inboxes, mut runners) = (HashMap::new(), Vec::new());
    for seat in pod.setup.shape.seats_in(pod.setup.index) {
        let (inbox, commands) = mpsc::unbounded_channel();
        inboxes.insert(seat, inbox);
        runners.push(serve(pod, seat, commands, events.clone()));
    }
    drop(events);
    let sort = async move {
        while let Some((seat, command)) = commands.recv().await {
            if let Some(inbox) = inboxes.get(&seat) {
                // A seat that has been released needs no more.
                let _ = inbox.send(command);
            }
        }
        drop(inboxes);
        std::future::pending().await
    };
    let partings: Vec<Parting> = tokio::select! {
        partings = join_all(runners) => partings,
        never = sort => never,
    };
    // The connection may break between two seats' releases.
    partings.into_iter().find(|parting| matches!(parting, Parting::Released)).unwrap_or(Parting::LeadLost)
}

async fn serve(pod: &Arc<Pod>, seat: Seat, commands: mpsc::UnboundedReceiver<Command>, events: Events) -> Parting {
    let (sender, mut own) = mpsc::unbounded_channel();
    let label = async {
        while let Some(event) = own.recv().await {
            // The runner learns of a lost lead from its commands.
            let _ = events.send((seat, event));
        }
    };
    tokio::join!(runner::run(pod, seat, commands, sender), label).0
}
