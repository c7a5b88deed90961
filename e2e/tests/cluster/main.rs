//! The product on a real cluster. Run with `./dev test e2e`.

mod chart;
mod examples;
mod formats;
mod harness;
mod isolation;
mod limits;
mod losses;
mod pbt;
mod plugin;
mod python;
mod refusals;
mod resilience;
mod retention;
mod retries;
mod search;
mod stdout;
mod stores;
mod template;
mod toy;
mod tracking;
mod trainer;
mod truth;
mod tuning;
mod unchanged;
mod workers;
