//! Where commands enter this layer: gives each seat of this pod a runner, and sorts the lead's commands among them.

use std::{collections::HashMap, sync::Arc};

use cultivar_protocol::peer::{Command, Seat};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::mpsc;

use super::{
    events::Events,
    pod::Pod,
    runner::{self, StopReason},
    seat_state::SeatState,
};

pub type Commands = mpsc::UnboundedReceiver<(Seat, Command)>;

/// Serves one lead. By the time it returns, no process or file of any run is left.
pub async fn run(pod: &Arc<Pod>, mut commands: Commands, events: Events) -> StopReason {
    let (mut inboxes, runners) = (HashMap::new(), FuturesUnordered::new());
    for state in SeatState::for_each_seat(pod, events) {
        let (inbox, commands) = mpsc::unbounded_channel();
        inboxes.insert(state.seat, inbox);
        runners.push(runner::run(state, commands));
    }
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
    let reasons: Vec<StopReason> = tokio::select! {
        reasons = runners.collect() => reasons,
        never = sort => never,
    };
    // The connection may break between two seats' releases.
    reasons.into_iter().find(|reason| matches!(reason, StopReason::Released)).unwrap_or(StopReason::LeadLost)
}
