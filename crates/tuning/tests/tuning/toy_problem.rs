//! The toy problem of the PBT paper (Jaderberg et al. 2017, figure 2), played in memory.
//!
//! The objective is 1.2 - (t0^2 + t1^2), but each worker trains on 1.2 - (h0 t0^2 + h1 t1^2). They start with
//! h = (1, 0) and (0, 1), so alone each can fix only one coordinate.

use cultivar_tuning::{
    Mode, Params,
    scheduler::{Member, Population},
};
use serde_json::json;

use crate::{float, params, pbt::pbt, space};

#[derive(Clone)]
struct Worker {
    weights: [f64; 2],
    params: Params,
}

impl Worker {
    fn train(&mut self, steps: i32) {
        for (weight, name) in self.weights.iter_mut().zip(["h0", "h1"]) {
            *weight *= (1.0 - 2.0 * 0.05 * self.params[name].as_f64().unwrap()).powi(steps);
        }
    }

    fn score(&self) -> f64 {
        1.2 - self.weights.iter().map(|weight| weight * weight).sum::<f64>()
    }
}

fn best_score(pbt: Option<&Population>, rounds: u64, seed: u64) -> f64 {
    let space = space([("h0", float(0.0, 1.0)), ("h1", float(0.0, 1.0))]);
    let starts = [json!({"h0": 1, "h1": 0}), json!({"h0": 0, "h1": 1})];
    let mut workers = starts.map(|start| Worker { weights: [0.9, 0.9], params: params(start) });
    for round in 0..rounds {
        for worker in &mut workers {
            worker.train(4);
        }
        let members = (0..).zip(&workers);
        let members: Vec<_> = members
            .map(|(index, worker)| Member {
                index,
                score: Some(worker.score()),
                has_checkpoint: true,
                params: &worker.params,
                trail: &[],
            })
            .collect();
        for exploit in pbt.map(|pbt| pbt.plan_round(&space, Mode::Maximize, seed, round, &members)).unwrap_or_default()
        {
            let [loser, donor] = [exploit.loser, exploit.donor].map(|index| usize::try_from(index).unwrap());
            workers[loser] = Worker { weights: workers[donor].weights, params: exploit.params };
        }
    }
    workers[0].score().max(workers[1].score())
}

#[test]
fn without_pbt_the_score_stays_at_0_39() {
    assert!((best_score(None, 50, 1) - 0.39).abs() < 1e-6);
}

#[test]
fn pbt_reaches_the_optimum_for_every_seed() {
    for (resample_probability, rounds) in [(0.5, 25), (0.25, 50)] {
        let pbt = pbt(0.25, resample_probability, &[1.2, 0.8]);
        for seed in 0..300 {
            let score = best_score(Some(&pbt), rounds, seed);
            assert!(score >= 1.19, "seed {seed} with resampling at {resample_probability} reached {score}");
        }
    }
}
