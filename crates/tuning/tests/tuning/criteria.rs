//! Further objectives and constraints: what a report says of them, and what searchers and schedulers make of that.

use cultivar_model::{Criteria, Objective, OtherObjective, Rating, Score};
use cultivar_tuning::{
    Algorithm, History, Mode, Observation, Outcome, Params, Rated, Search,
    assessor::{Assessor, Measured},
    scheduler::{Explore, Member, Population, Span, rank_members},
};
use serde_json::{Value, json};

use crate::{float, params, space};

fn assess(constraint: &str, metrics: Value) -> (Option<bool>, Vec<f64>, Option<f64>, Option<String>) {
    let others = vec![OtherObjective { metric: "ms".into(), mode: Mode::Minimize }];
    let assessor = Assessor::compile(&Criteria { others, constraints: vec![constraint.into()] }).unwrap();
    let objective = Objective { metric: "f1".into(), mode: Mode::Maximize, score: Score::Best };
    let report = Measured { iteration: 3, params: &params(json!({"depth": 2})), metrics: &params(metrics) };
    let assessment = assessor.assess(&objective, report).unwrap();
    (assessment.feasible, assessment.excess, assessor.feasible_score(&objective, report), assessor.gap(report))
}

#[test]
fn a_constraint_says_how_far_it_is_broken() {
    for (constraint, excess) in [
        ("kb <= 150", 50.0),
        ("250 > kb", -50.0),
        ("kb <= 200", 0.0),
        ("kb < 200", f64::MIN_POSITIVE),
        ("kb / params.depth >= 130 && iteration < 10", 30.0),
        ("kb < 100 || ms < 9", -4.0),
        ("params.depth == 3", 1.0),
        ("!(kb > 300)", -1.0),
        ("loss < 1", 1.0),
    ] {
        let feasible = excess <= 0.0;
        let found = assess(constraint, json!({"f1": 0.5, "kb": 200, "ms": 5, "loss": "NaN"}));
        assert_eq!(found, (Some(feasible), vec![excess], feasible.then_some(0.5), None), "{constraint}");
    }
}

#[test]
fn a_result_that_lacks_what_a_constraint_reads_has_no_score_and_says_why() {
    let (feasible, _, score, gap) = assess("size < 1", json!({"f1": 0.5, "ms": 5}));
    assert_eq!((feasible, score), (None, None));
    assert!(gap.unwrap().contains("size has no value"));
    let (_, _, score, gap) = assess("true", json!({"f1": 0.5}));
    assert_eq!(score, Some(0.5));
    assert!(gap.unwrap().contains("\"ms\" has no number"));
}

/// The last ten of 32 trials on the unit square.
fn late(algorithm: Algorithm, seed: u64, rate: impl Fn(f64, f64) -> Rating) -> Vec<[f64; 2]> {
    let space = space([("x", float(0.0, 1.0)), ("y", float(0.0, 1.0))]);
    let search = Search::new(space, 32, &[], false).unwrap().with_algorithm(algorithm);
    let mut history = History::default();
    let mut trial = |index| {
        let params = search.suggest_rated(seed, index, Mode::Minimize, &history, &[]);
        let [x, y] = ["x", "y"].map(|name| params[name].as_f64().unwrap());
        let trial = Observation { index, params: &params, outcome: Outcome::Finished(Some(rate(x, y).losses[0])) };
        history.add_rated(&search, Mode::Minimize, Rated { trial, rating: Some(rate(x, y)) });
        [x, y]
    };
    (0..32).map(&mut trial).collect::<Vec<_>>().split_off(22)
}

const LEARNERS: [Algorithm; 3] = [Algorithm::Tpe, Algorithm::Bayesian, Algorithm::Forest];

#[test]
fn every_searcher_that_learns_keeps_to_the_feasible_side_though_the_score_is_better_beyond() {
    for algorithm in LEARNERS {
        let rate = |x: f64, _| Rating { losses: vec![x], excess: vec![0.7 - x] };
        let near =
            (0..3).flat_map(|seed| late(algorithm, seed, rate)).filter(|[x, _]| (0.65..0.85).contains(x)).count();
        assert!(near >= 15, "{algorithm:?}: {near} of 30, where chance gives 6");
    }
}

#[test]
fn every_searcher_that_learns_closes_in_on_the_whole_front() {
    for algorithm in LEARNERS {
        let rate = |x: f64, y: f64| Rating { losses: vec![x + y, 1.0 - x + y], excess: Vec::new() };
        let on_front: Vec<_> = (0..3).flat_map(|seed| late(algorithm, seed, rate)).filter(|[_, y]| *y < 0.2).collect();
        let left = on_front.iter().filter(|[x, _]| *x < 0.5).count();
        assert!(on_front.len() >= 15 && left >= 3 && on_front.len() - left >= 3, "{algorithm:?}: {on_front:?}");
    }
}

#[test]
fn a_member_that_breaks_a_constraint_loses_and_never_donates_whatever_its_score() {
    let population = Population {
        interval: Span::Iterations(1),
        burn_in: None,
        synchronous: true,
        quantile: 0.5,
        explore: Explore::Pb2,
    };
    let (space, values): (_, Params) = (space([("x", float(0.0, 1.0))]), params(json!({"x": 0.5})));
    for mode in [Mode::Maximize, Mode::Minimize] {
        let round = |excess: [f64; 2]| {
            let member = |index| Member { index, score: None, has_checkpoint: true, params: &values, trail: &[] };
            let mut members = [0, 1].map(member);
            let ratings = [0, 1].map(|i| Some(Rating { losses: vec![[1.0, 9.0][i]], excess: vec![excess[i]] }));
            rank_members(mode, &mut members, &ratings);
            population.plan_round(&space, mode, 1, 1, &members).pop().map(|clone| clone.donor)
        };
        assert_eq!([round([0.0, 0.0]), round([1.0, 0.0]), round([1.0, 2.0])], [Some(0), Some(1), None]);
    }
}
