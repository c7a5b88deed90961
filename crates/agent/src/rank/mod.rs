//! Does as the lead says for the ranks of this pod.

pub mod seats;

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
mod seat_state;
mod start;

pub use self::{
    files::layout::Layout,
    pod::Pod,
    process::{invocation::Container, oom::OomKills, reaper::Reaper},
    runner::StopReason,
};
