use cultivar_tuning::{
    Domain, Mode, Params, Space,
    scheduler::{Explore, Member, Population, Step},
};
use serde_json::{Value, json};

use crate::{choice, float, params, pbt::pbt, space};

fn pb2() -> Population {
    Population { explore: Explore::Pb2, ..pbt(0.5, 0.0, &[]) }
}

fn step(round: u64, before: Option<f64>, after: Option<f64>, params: &Params) -> Step {
    Step { from: round, to: round + 1, score_before: before, score_after: after, params: params.clone() }
}

/// The parameters of the clones of a population whose members tried these values, one list for each round.
fn clones(space: &Space, mode: Mode, rounds: &[Vec<Value>], gain: impl Fn(u64, &Params) -> f64) -> Vec<Params> {
    let sign = if mode == Mode::Maximize { 1.0 } else { -1.0 };
    let mut trails = vec![Vec::new(); rounds[0].len()];
    for (round, tried) in (1..).zip(rounds) {
        for (trail, values) in trails.iter_mut().zip(tried) {
            let values = params(values.clone());
            pb2().record(space, trail, step(round, Some(0.0), Some(sign * gain(round, &values)), &values));
        }
    }
    let members: Vec<_> = (0..)
        .zip(&trails)
        .map(|(index, trail)| {
            let last = trail.last().unwrap();
            Member { index, score: last.score_after, has_checkpoint: true, params: &last.params, trail }
        })
        .collect();
    pb2().plan_round(space, mode, 1, 1, &members).into_iter().map(|exploit| exploit.params).collect()
}

/// Values that cover 0 to 1 evenly, and differ from round to round.
fn spread(rounds: u32, members: u32, value: impl Fn(u32, f64) -> Value) -> Vec<Vec<Value>> {
    let tried = |n: u32| value(n, (f64::from(n) * 0.618_034).fract());
    (0..rounds).map(|round| (0..members).map(|member| tried(round * members + member)).collect()).collect()
}

fn number(params: &Params, name: &str) -> f64 {
    params[name].as_f64().unwrap()
}

#[test]
fn a_clone_gets_the_value_that_has_improved_scores_most_on_its_own_scale() {
    let space = space([("lr", Domain::float(1e-6, 1.0, true, None).unwrap())]);
    let tried = spread(6, 3, |_, share| json!({"lr": 10f64.powf(-6.0 * share)}));
    for mode in [Mode::Maximize, Mode::Minimize] {
        let clones = clones(&space, mode, &tried, |_, values| -(number(values, "lr").log10() + 4.0).powi(2));
        assert!((number(&clones[0], "lr").log10() + 4.0).abs() < 0.5, "{clones:?}");
    }
}

#[test]
fn a_clone_gets_the_category_that_has_improved_scores_most() {
    let names = ["sgd", "adam", "lion"];
    let space = space([("optimizer", choice(json!(names))), ("x", float(0.0, 1.0))]);
    let tried = spread(8, 2, |n, share| json!({"optimizer": names[n as usize % 3], "x": share}));
    for best in names {
        let clones = clones(&space, Mode::Maximize, &tried, |_, values| f64::from(values["optimizer"] == best));
        assert_eq!(clones[0]["optimizer"], best);
    }
}

#[test]
fn recent_steps_outweigh_older_ones() {
    let gain = |round, values: &Params| if round <= 7 { number(values, "x") } else { 1.0 - number(values, "x") };
    let clones = clones(&space([("x", float(0.0, 1.0))]), Mode::Maximize, &spread(10, 3, |_, x| json!({"x": x})), gain);
    assert!(number(&clones[0], "x") < 0.25, "{clones:?}");
}

#[test]
fn values_that_diverged_are_avoided() {
    let gain = |_, values: &Params| if number(values, "x") > 0.6 { f64::NAN } else { number(values, "x") };
    let clones = clones(&space([("x", float(0.0, 1.0))]), Mode::Maximize, &spread(8, 3, |_, x| json!({"x": x})), gain);
    assert!((0.3..0.6).contains(&number(&clones[0], "x")), "{clones:?}");
}

#[test]
fn the_clones_of_one_round_are_kept_apart_even_where_one_value_is_plainly_best() {
    let tried = spread(3, 8, |_, x| json!({"x": x}));
    let clones = clones(&space([("x", float(0.0, 1.0))]), Mode::Maximize, &tried, |_, values| number(values, "x"));
    let mut values: Vec<_> = clones.iter().map(|clone| number(clone, "x")).collect();
    values.sort_by(f64::total_cmp);
    assert_eq!(values.len(), 4);
    assert!(values[0] > 0.6 && values.is_sorted_by(|a, b| b - a > 0.049), "{values:?}");
}

#[test]
fn scores_of_any_size_give_values_inside_the_space() {
    let tried = spread(3, 3, |_, x| json!({"x": x}));
    for size in [0.0, f64::MIN_POSITIVE, f64::MAX] {
        let gain = |_, values: &Params| size * (2.0 * number(values, "x") - 1.0);
        let clones = clones(&space([("x", float(0.0, 1.0))]), Mode::Maximize, &tried, gain);
        assert!((0.0..=1.0).contains(&number(&clones[0], "x")), "{size}: {clones:?}");
    }
}

#[test]
fn a_trail_keeps_the_latest_usable_steps_once_each_and_no_constants() {
    let space = space([("x", float(0.0, 1.0)), ("model", Domain::value(json!("mlp")))]);
    let values = params(json!({"x": 0.5, "model": "mlp"}));
    let mut trail = Vec::new();
    pbt(0.5, 0.0, &[]).record(&space, &mut trail, step(1, Some(0.0), Some(1.0), &values));
    pb2().record(&space, &mut trail, step(0, None, Some(1.0), &values));
    assert_eq!(trail, []);
    for round in (1..=40).flat_map(|round| [round, round]) {
        pb2().record(&space, &mut trail, step(round, Some(0.0), Some(f64::NAN), &values));
    }
    let expected: Vec<_> = (25..=40).map(|round| step(round, Some(0.0), None, &params(json!({"x": 0.5})))).collect();
    assert_eq!(trail, expected);
}

#[test]
fn a_trail_of_long_values_is_shorter() {
    let long = "a".repeat(5000);
    let space = space([("prompt", choice(json!([long, "b"])))]);
    let mut trail = Vec::new();
    for round in 1..=9 {
        pb2().record(&space, &mut trail, step(round, Some(0.0), Some(1.0), &params(json!({"prompt": long}))));
    }
    let values = params(json!({"prompt": long}));
    assert_eq!(trail, [7, 8, 9].map(|round| step(round, Some(0.0), Some(1.0), &values)));
}
