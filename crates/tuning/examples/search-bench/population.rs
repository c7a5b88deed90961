//! One synchronous round of a population, whose members the benchmark trains.

use cultivar_tuning::{
    Mode, Params,
    scheduler::{Explore, Member, Pbt, Population, Span, Step},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::study::Study;

#[derive(Deserialize)]
pub struct Round {
    /// From 1.
    number: u64,
    /// Without them it is PB2. All else has its default.
    factors: Option<Vec<f64>>,
    /// Each member's parameters, and its loss before and after the interval.
    members: Vec<(Params, Option<f64>, Option<f64>)>,
}

impl Round {
    /// Each clone as its loser, its donor and its parameters.
    pub fn play(self, study: &mut Study) -> Value {
        let Self { number, factors, members } = self;
        let explore = factors.map_or(Explore::Pb2, |factors| Explore::Pbt(Pbt { resample_probability: 0.25, factors }));
        let population =
            Population { interval: Span::Iterations(1), burn_in: None, synchronous: true, quantile: 0.25, explore };
        study.trails.resize(members.len(), Vec::new());
        for ((params, score_before, score_after), trail) in members.iter().cloned().zip(&mut study.trails) {
            population.record(
                study.search.space(),
                trail,
                Step { from: number - 1, to: number, score_before, score_after, params },
            );
        }
        let members: Vec<_> = (0..)
            .zip(members.iter().zip(&study.trails))
            .map(|(index, ((params, _, score), trail))| Member {
                index,
                score: *score,
                has_checkpoint: true,
                params,
                trail,
            })
            .collect();
        let clones = population.plan_round(study.search.space(), Mode::Minimize, study.seed, number, &members);
        clones.into_iter().map(|clone| json!([clone.loser, clone.donor, clone.params])).collect()
    }
}
