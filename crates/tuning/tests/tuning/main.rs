//! The tuning crate through its public interface.

mod conditions;
mod criteria;
mod expression;
mod guidance;
mod limits;
mod pb2;
mod pbt;
mod promotion;
mod pruners;
mod retention;
mod schedulers;
mod search;
mod searchers;
mod space;
mod stopping;
mod toy_problem;

use std::collections::BTreeSet;

use cultivar_tuning::{Domain, Parameter, Params, Search, Space};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn space<const N: usize>(parameters: [(&str, Domain); N]) -> Space {
    Space::new(parameters.map(|(name, domain)| Parameter::new(name, domain)).into()).unwrap()
}

fn when(condition: &str, name: &str, domain: Domain) -> Parameter {
    Parameter { when: Some(condition.into()), ..Parameter::new(name, domain) }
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

fn trials(search: &Search, seed: u64) -> Vec<Params> {
    (0..search.total()).map(|index| search.suggest(seed, index)).collect()
}

fn distinct(trials: &[Params]) -> usize {
    trials.iter().map(|trial| json!(trial).to_string()).collect::<BTreeSet<_>>().len()
}

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
