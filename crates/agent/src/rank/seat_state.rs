//! What a seat has from one run to the next.

use std::sync::{Arc, Mutex};

use cultivar_protocol::peer::{Event, Seat};

use super::{files::layout::SeatLayout, kept::Kept, launcher_ranks::Crew, mutex::lock, seats::Events};
use crate::pod::Pod;

pub struct Post {
    pub pod: Arc<Pod>,
    pub seat: Seat,
    pub layout: SeatLayout,
    pub crew: Arc<Crew>,
    pub voice: Voice,
    kept: Mutex<Option<Kept>>,
}

impl Post {
    pub fn for_each_seat(pod: &Arc<Pod>, events: Events) -> impl Iterator<Item = Arc<Self>> {
        let setup = &pod.setup;
        let mut crew: Option<Arc<Crew>> = None;
        setup.shape.seats_in(setup.index).map(move |seat| {
            if !setup.external_launcher || seat.rank == setup.shape.ranks_in(setup.index).start {
                crew = None;
            }
            Arc::new(Self {
                pod: pod.clone(),
                seat,
                layout: pod.layout.for_seat(seat),
                crew: crew.get_or_insert_with(|| Arc::new(Crew::headed_by(seat.rank))).clone(),
                voice: Voice { seat, events: events.clone() },
                kept: Mutex::default(),
            })
        })
    }

    pub fn keep(&self, kept: Kept) {
        *lock(&self.kept) = Some(kept);
    }

    pub fn has_kept(&self, is_suitable: impl FnOnce(&Kept) -> bool) -> bool {
        lock(&self.kept).as_ref().is_some_and(is_suitable)
    }

    pub fn take_kept(&self) -> Option<Kept> {
        lock(&self.kept).take()
    }
}

/// Speaks to the lead for one seat.
#[derive(Clone)]
pub struct Voice {
    pub seat: Seat,
    pub events: Events,
}

impl Voice {
    pub fn emit(&self, event: Event) {
        // The runner learns of a lost lead from its commands.
        let _ = self.events.send((self.seat, event));
    }

    pub fn notice(&self, reason: &str, message: &str) {
        self.emit(Event::Notice { reason: reason.into(), message: format!("rank {}: {message}", self.seat.rank) });
    }
}
