//! The product on a real cluster. Run with `./dev test e2e`.

mod chart;
mod examples;
mod pbt;
mod refusals;
mod retention;
mod retries;
mod search;
mod template;
mod toy;
mod trainer;
