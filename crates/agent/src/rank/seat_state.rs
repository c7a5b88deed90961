//! What a seat has from one run to the next. Its runner hands it to each run.

use std::sync::{Arc, Mutex};

use cultivar_protocol::peer::Seat;

use super::{
    events::{EventSender, Events},
    files::layout::SeatLayout,
    kept::KeptProcess,
    launcher_ranks::LauncherRanks,
    mutex::lock,
    pod::Pod,
};

pub struct SeatState {
    pub pod: Arc<Pod>,
    pub seat: Seat,
    pub layout: SeatLayout,
    pub launcher_ranks: Arc<LauncherRanks>,
    pub events: EventSender,
    kept: Mutex<Option<KeptProcess>>,
}

impl SeatState {
    pub fn for_each_seat(pod: &Arc<Pod>, events: Events) -> impl Iterator<Item = Arc<Self>> {
        let setup = &pod.setup;
        let mut launcher_ranks: Option<Arc<LauncherRanks>> = None;
        setup.shape.seats_in(setup.index).map(move |seat| {
            if !setup.external_launcher || seat.rank == setup.shape.ranks_in(setup.index).start {
                launcher_ranks = None;
            }
            Arc::new(Self {
                pod: pod.clone(),
                seat,
                layout: pod.layout.for_seat(seat),
                launcher_ranks: launcher_ranks.get_or_insert_with(|| Arc::new(LauncherRanks::new(seat.rank))).clone(),
                events: EventSender { seat, channel: events.clone() },
                kept: Mutex::default(),
            })
        })
    }

    pub fn keep(&self, kept: KeptProcess) {
        *lock(&self.kept) = Some(kept);
    }

    pub fn has_kept(&self, is_suitable: impl FnOnce(&KeptProcess) -> bool) -> bool {
        lock(&self.kept).as_ref().is_some_and(is_suitable)
    }

    pub fn take_kept(&self) -> Option<KeptProcess> {
        lock(&self.kept).take()
    }
}
