//! One run of one trial, from reading its folder to leaving it tidy.
//!
//! ```text
//! Surveying → Preparing → Parked → training → Draining → Flushing → Sealing → Collecting → Over
//!  `survey`  `preparation`  └ `iteration` ┘   └─────────────────── `ending` ──────────────────┘
//! ```
//!
//! `stage` says which of these the run is in, and has the state that exists only there. The other parts last for the
//! whole run. `orders` is what the operator asks, and `ranks` what the pods have said. `saves` queues checkpoints and
//! `history` rows, `writer` feeds them to the store, and `collector` deletes. `interrupt` and `abort` bring training to
//! an early end, the first with a last save and the second without.
//!
//! Each part owns its state, and is lent what it needs of the others. Only [`TrialRun`] knows them all: it passes each
//! input to the parts that it concerns, and has them step in a fixed order until none makes progress.

mod abort;
mod advance;
mod barrier;
mod clearance;
mod collector;
mod coordinator;
mod ending;
mod history;
mod interrupt;
mod iteration;
mod orders;
mod origin;
mod pairing;
mod position;
mod preparation;
mod ranks;
mod report_check;
mod resumption;
mod save_policy;
mod saves;
mod stage;
mod stopping;
mod stopwatch;
mod survey;
mod writer;

pub use self::coordinator::{Surroundings, TrialRun};
