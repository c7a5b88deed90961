//! Does as the lead says for the ranks of this pod.

pub mod seats;

mod files;
mod kept;
mod launcher_ranks;
mod mutex;
mod output;
mod prepare;
mod process;
mod reports;
mod run;
mod runner;
mod seat_state;
mod start;

pub use self::{
    files::layout::Layout,
    process::{invocation::Container, oom::OomKills, reaper::Reaper},
    runner::StopReason,
};
