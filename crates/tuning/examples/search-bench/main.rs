//! Serves the benchmarks in `e2e/bench/tuning`, which hold the tasks. Requests and replies are JSON lines.

mod population;
mod study;

use std::{error::Error, io};

use cultivar_model::Rating;
use cultivar_tuning::Params;
use serde::Deserialize;
use serde_json::json;

use self::{
    population::Round,
    study::{Setup, Study},
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Start(Setup),
    /// Answered with the next trial's parameters.
    Ask {},
    /// A whole trial's result.
    Tell {
        params: Params,
        losses: Vec<f64>,
        excess: Vec<f64>,
    },
    /// Answered with the index of a paused trial to go on with, or else with the next trial's parameters.
    Next {},
    /// The next trial begins with these parameters.
    Begin {
        params: Params,
    },
    /// Answered with whether the trial goes on at once.
    Report {
        trial: usize,
        iteration: u64,
        loss: Option<f64>,
    },
    /// Answered with the parameters of the trials, best first, and with the warning about a rung if one was due.
    Sum {},
    /// Answered with the round's clones.
    Round(Round),
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut current = None;
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        if let Request::Start(setup) = request {
            current = Some(Study::new(setup)?);
            continue;
        }
        let study = current.as_mut().ok_or("a start must come first")?;
        match request {
            Request::Start(_) => {}
            Request::Ask {} => println!("{}", json!(study.suggest())),
            Request::Tell { params, losses, excess } => study.tell(&params, Rating { losses, excess }),
            Request::Next {} => println!("{}", study.promote().map_or_else(|| json!(study.suggest()), Into::into)),
            Request::Begin { params } => study.begin(params),
            Request::Report { trial, iteration, loss } => println!("{}", study.report(trial, iteration, loss)),
            Request::Sum {} => println!("{}", json!([study.ranked(), study.warning])),
            Request::Round(round) => println!("{}", round.play(study)),
        }
    }
    Ok(())
}
