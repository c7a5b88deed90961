//! Priors, and the results of earlier searches.

use cultivar_model::Rating;
use cultivar_tuning::{Algorithm, Confidence, Domain, Earlier, Mode, Observation, Outcome, Params, Prior, Search};
use serde_json::{Value, json};

use crate::{choice, distinct, float, grid, int, params, space};

fn play(search: &Search, loss: impl Fn(&Params) -> f64) -> Vec<Params> {
    let mut trials: Vec<Params> = Vec::new();
    for index in 0..search.total() {
        let observe = |(index, params)| Observation { index, params, outcome: Outcome::Finished(Some(loss(params))) };
        let next = search.suggest_from(1, index, Mode::Minimize, &(0..).zip(&trials).map(observe).collect::<Vec<_>>());
        trials.push(next);
    }
    trials
}

fn prior(parameter: &str, value: Value) -> Vec<Prior> {
    vec![Prior { parameter: parameter.into(), value, confidence: Confidence::High }]
}

fn earlier(values: Value, loss: Option<f64>) -> Earlier {
    Earlier { params: params(values), rating: loss.map(|loss| Rating::plain(Mode::Minimize, loss)) }
}

#[test]
fn a_prior_is_tried_first_after_the_points_and_keeps_its_pull_only_while_it_proves_right() {
    let search = Search::new(space([("x", float(0.0, 1.0))]), 200, &[params(json!({"x": 0.5}))], false).unwrap();
    let search = search.with_priors(prior("x", json!(0.1))).unwrap();
    let near = |optimum: f64| {
        let trials = play(&search, |it| (it["x"].as_f64().unwrap() - optimum).abs());
        assert_eq!(json!(trials[..2]), json!([{"x": 0.5}, {"x": 0.1}]));
        trials[100..].iter().filter(|it| it["x"].as_f64() < Some(0.3)).count()
    };
    let (right, wrong) = (near(0.1), near(0.9));
    assert!(right > 50 && wrong < 40, "{right} and {wrong} of 100, where chance gives 30");
}

#[test]
fn a_prior_must_be_a_value_that_can_be_drawn() {
    let search = || Search::new(space([("x", int(1, 4)), ("g", grid(json!([1, 2])))]), 1, &[], false).unwrap();
    let refusal = |name, value| search().with_priors(prior(name, value)).unwrap_err().to_string();
    assert_eq!(refusal("x", json!(9)), "9 is not a value that the parameter can take");
    assert_eq!(refusal("g", json!(1)), "is only for a parameter that is drawn");
}

#[test]
fn the_five_best_earlier_results_are_tried_first_as_near_as_the_space_allows() {
    let space = space([("lr", Domain::float(0.01, 0.1, true, None).unwrap()), ("kind", choice(json!(["a", "b"])))]);
    let lrs = [0.05, 0.5, 0.05, 0.0, 0.02, 0.03];
    let results = lrs.map(|lr| earlier(json!({"lr": lr, "kind": "a", "gone": 1}), None));
    for algorithm in [Algorithm::Random, Algorithm::Sobol, Algorithm::Tpe, Algorithm::Bayesian, Algorithm::Forest] {
        let search = Search::new(space.clone(), 8, &[], false).unwrap().with_algorithm(algorithm);
        let trials = play(&search.with_earlier(results.to_vec()), |_| 1.0);
        assert_eq!(
            json!([0, 1, 3, 4].map(|i| &trials[i])),
            json!([0.05, 0.1, 0.01, 0.02].map(|lr| json!({"lr": lr, "kind": "a"})))
        );
        assert!(distinct(&trials) == 8 && trials.iter().all(|trial| trial["lr"] != 0.03));
    }
}

#[test]
fn results_of_the_same_task_are_repeated_only_for_the_best_and_when_nothing_else_is_left() {
    let results = [(3, 1.0), (1, 2.0), (9, 3.0), (2, 4.0)].map(|(x, loss)| earlier(json!({"x": x}), Some(loss)));
    let search = Search::new(space([("x", int(1, 8))]), 8, &[], false).unwrap().with_earlier(results.to_vec());
    let trials = play(&search, |_| 5.0);
    let mut repeats: Vec<_> = (0..).zip(&trials).map(|(index, trial)| search.repeated_result(index, trial)).collect();
    repeats[6..].sort_unstable();
    assert_eq!((repeats, distinct(&trials)), (vec![Some(0), None, None, None, None, None, Some(1), Some(3)], 8));
}

#[test]
fn a_model_learns_from_reused_scores_before_its_own_first_trial() {
    let results = (0..40).map(|n| f64::from(n) / 40.0).map(|x| earlier(json!({"x": x}), Some((x - 0.8).abs())));
    let search = Search::new(space([("x", float(0.0, 1.0))]), 6, &[], false).unwrap().with_algorithm(Algorithm::Tpe);
    let distance = |it: &Params| (it["x"].as_f64().unwrap() - 0.8).abs();
    let trials = play(&search.with_earlier(results.collect()), distance);
    assert!(trials.iter().filter(|trial| distance(trial) < 0.05).count() > 3, "{trials:?}");
}
