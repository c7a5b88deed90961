//! The tuning crate through its public interface.

mod pbt;
mod retention;
mod search;
mod space;
mod toy_problem;

use cultivar_tuning::{Domain, Parameter, Params, Space};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

fn space<const N: usize>(parameters: [(&str, Domain); N]) -> Space {
    Space::new(parameters.map(|(name, domain)| Parameter { name: name.into(), domain, mutable: true }).into()).unwrap()
}

fn float(min: f64, max: f64) -> Domain {
    Domain::float(min, max, false, None).unwrap()
}

fn int(min: i64, max: i64) -> Domain {
    Domain::int(min, max, false, None).unwrap()
}

fn choice(values: Value) -> Domain {
    Domain::choice(serde_json::from_value(values).unwrap()).unwrap()
}

fn grid(values: Value) -> Domain {
    Domain::grid(serde_json::from_value(values).unwrap()).unwrap()
}

fn params(values: Value) -> Params {
    serde_json::from_value(values).unwrap()
}

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
