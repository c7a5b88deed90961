//! Does as the lead says for the ranks of this pod, and says what happened.
//! [`cultivar_protocol::peer`] is the contract.
//!
//! ```text
//! commands ──> seats ──> runner ──> run ──> prepare, then start ──> process ──> output ──> logs
//!                                    │                    └── kept ──┘            │
//!                                    ├──> reports <── the rank's socket           │ printed reports
//!                                    │       │   <── saved, with their files <────┘
//!                                    │       v
//!                                    └──> files ──> store
//! ```
//!
//! | State | Lasts as long as |
//! |---|---|
//! | `Pod` | The pod |
//! | `SeatState`, `LauncherRanks`, `EventSender` | The connection to one lead |
//! | `RunContext`, `RunControl` | One run |

pub mod seats;

mod code;
mod context;
mod control;
mod events;
mod files;
mod kept;
mod launcher_ranks;
mod mutex;
mod output;
mod pod;
mod prepare;
mod process;
mod reports;
mod run;
mod runner;
mod saved;
mod seat_state;
mod start;

pub use self::{
    files::{layout::Layout, leftovers::Leftovers, strays::Strays},
    pod::Pod,
    process::{gpus, invocation::Container, kill_descendants, oom::OomKills, reaper::Reaper},
    runner::StopReason,
};
