//! What steers trials while they run.
//!
//! Every scheduler answers three questions, and remembers nothing between them:
//!
//! ```text
//! next_decision ──> when this trial must ask
//! record        ──> what to keep of its answer, in a record of bounded size that the caller stores
//! judge | plan_round | decide_alone ──> from all the records: whether it stops, or whom it clones
//! ```
//!
//! A [`Contest`] gives a pruner's verdicts by rank: which paused trials are promoted, and who stops where a result is more
//! than one score.

mod asha;
mod field;
mod median;
mod pb2;
mod pbt;
mod population;
mod promotion;
mod pruner;
mod standings;

pub use asha::Asha;
pub use field::{Contest, Entrant, Field, Stance};
pub use median::Median;
pub use pb2::Step;
pub use pbt::Pbt;
pub use population::{Due, Exploit, Explore, Member, Newcomer, Population, Span, rank_members};
pub use promotion::{Fate, MOST_WAITING};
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
