//! The way from any part of a seat to the lead.

use cultivar_protocol::peer::{Event, Seat};
use tokio::sync::mpsc;

pub type Events = mpsc::UnboundedSender<(Seat, Event)>;

/// Sends one seat's events to the lead.
#[derive(Clone)]
pub struct EventSender {
    pub seat: Seat,
    pub channel: Events,
}

impl EventSender {
    pub fn emit(&self, event: Event) {
        // The runner learns of a lost lead from its commands.
        let _ = self.channel.send((self.seat, event));
    }

    pub fn notice(&self, reason: &str, message: &str) {
        self.emit(Event::Notice { reason: reason.into(), message: format!("rank {}: {message}", self.seat.rank) });
    }
}
