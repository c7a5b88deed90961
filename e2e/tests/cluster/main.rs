//! The product on a real cluster. Run with `./dev test e2e`.

mod chart;
mod examples;
mod pbt;
mod refusals;
mod resilience;
mod retention;
mod retries;
mod search;
mod stores;
mod template;
mod toy;
mod trainer;
mod tuning;
