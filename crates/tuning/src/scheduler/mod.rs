//! What steers trials while they run.
//!
//! Every scheduler answers three questions, and remembers nothing between them:
//!
//! ```text
//! next_decision ──> when this trial must ask
//! record        ──> what to keep of its answer, in a record of bounded size that the caller stores
//! judge | plan_round | decide_alone ──> from all the records: whether it stops, or whom it clones
//! ```

mod asha;
mod median;
mod pb2;
mod pbt;
mod population;
mod pruner;
mod standings;

pub use asha::Asha;
pub use median::Median;
pub use pb2::Step;
pub use pbt::Pbt;
pub use population::{Due, Exploit, Explore, Member, Newcomer, Population, Span};
pub use pruner::{Contender, Point, Pruner};
pub use standings::Standings;

#[derive(Clone, Debug, PartialEq)]
pub enum Scheduler {
    Population(Population),
    Pruner(Pruner),
    /// One trial trains from the start on the parameters that led, one after another, to this checkpoint.
    Replay {
        checkpoint: String,
    },
}
