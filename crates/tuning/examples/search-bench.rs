//! Serves suggestions to `e2e/bench/search.py`, which holds the test functions. Requests and replies are JSON lines.

use std::{error::Error, io};

use cultivar_tuning::{Algorithm, Domain, Mode, Observation, Outcome, Parameter, Params, Search, Space};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Start { algorithm: String, seed: u64, parameters: Vec<Declaration> },
    Ask {},
    Tell { params: Params, loss: f64 },
}

#[derive(Deserialize)]
struct Declaration {
    name: String,
    kind: Kind,
    when: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Float(f64, f64, bool),
    Int(i64, i64, bool),
    Choice(Vec<Value>),
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut study = None;
    let mut results: Vec<(Params, f64)> = Vec::new();
    for line in io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Request::Start { algorithm, seed, parameters } => {
                study = Some((search(&algorithm, parameters)?, seed));
                results.clear();
            }
            Request::Tell { params, loss } => results.push((params, loss)),
            Request::Ask {} => {
                let (search, seed) = study.as_ref().ok_or("asked before a start")?;
                let history: Vec<_> = (0..)
                    .zip(&results)
                    .map(|(index, (params, loss))| Observation {
                        index,
                        params,
                        outcome: Outcome::Finished(Some(*loss)),
                    })
                    .collect();
                println!("{}", json!(search.suggest_from(*seed, history.len() as u64, Mode::Minimize, &history)));
            }
        }
    }
    Ok(())
}

fn search(algorithm: &str, declarations: Vec<Declaration>) -> Result<Search, Box<dyn Error>> {
    let algorithm = match algorithm {
        "Random" => Algorithm::Random,
        "Sobol" => Algorithm::Sobol,
        "TPE" => Algorithm::Tpe,
        "Bayesian" => Algorithm::Bayesian,
        other => return Err(format!("no algorithm is called {other}").into()),
    };
    let mut parameters = Vec::new();
    for Declaration { name, kind, when } in declarations {
        let domain = match kind {
            Kind::Float(min, max, log) => Domain::float(min, max, log, None),
            Kind::Int(min, max, log) => Domain::int(min, max, log, None),
            Kind::Choice(values) => Domain::choice(values),
        };
        parameters.push(Parameter { when, ..Parameter::new(name, domain?) });
    }
    Ok(Search::new(Space::new(parameters)?, 1_000_000, &[], false)?.with_algorithm(algorithm))
}
