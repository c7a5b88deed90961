use std::collections::BTreeSet;

use cultivar_tuning::{Domain, Params, Search, SearchError, Space};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{choice, distinct, float, grid, int, params, seeded, space, trials};

fn search(space: Space, samples: u64, points: Value) -> Search {
    Search::new(space, samples, &serde_json::from_value::<Vec<Params>>(points).unwrap(), false).unwrap()
}

#[test]
fn each_grid_value_gets_every_sample_with_draws_of_its_own() {
    let space = space([("optimizer", grid(json!(["sgd", "adam"]))), ("lr", float(0.0, 1.0))]);
    let trials = trials(&search(space, 3, json!([])), 1);
    let optimizers: Vec<_> = trials.iter().map(|trial| &trial["optimizer"]).collect();
    assert_eq!(optimizers, ["sgd", "adam", "sgd", "adam", "sgd", "adam"]);
    assert_eq!(trials.iter().map(|trial| trial["lr"].to_string()).collect::<BTreeSet<_>>().len(), 6);
}

#[test]
fn a_point_on_the_grid_comes_first_and_is_not_repeated() {
    let space = space([("a", grid(json!([1, 2, 3]))), ("b", grid(json!([0.5, 1.0, 2.0])))]);
    let trials = trials(&search(space, 1, json!([{"a": 2, "b": 1}])), 1);
    assert_eq!(trials[0], params(json!({"a": 2, "b": 1.0})));
    assert_eq!((trials.len(), distinct(&trials)), (9, 9));
}

#[test]
fn a_partial_point_is_one_sample_across_the_grid_with_the_rest_drawn() {
    let space =
        space([("optimizer", grid(json!(["sgd", "adam"]))), ("lr", float(0.0, 1.0)), ("decay", float(2.0, 3.0))]);
    let trials = trials(&search(space, 2, json!([{"lr": 1}])), 1);
    let given: Vec<_> = trials.iter().map(|trial| trial["lr"] == json!(1.0)).collect();
    assert_eq!(given, [true, true, false, false]);
    assert_eq!((&trials[0]["optimizer"], &trials[1]["optimizer"]), (&json!("sgd"), &json!("adam")));
    assert!(trials[0]["decay"].as_f64().unwrap() >= 2.0);
}

#[test]
fn every_point_runs_though_there_are_fewer_samples() {
    let points = json!([{"lr": 0.1}, {"lr": 0.2}, {"lr": 0.3}]);
    assert_eq!(json!(trials(&search(space([("lr", float(0.0, 1.0))]), 1, points.clone()), 1)), points);
}

#[test]
fn a_partial_point_leaves_room_for_a_later_complete_one() {
    let search = search(space([("a", int(1, 2)), ("b", int(1, 2))]), 4, json!([{"a": 1}, {"a": 1, "b": 2}]));
    for seed in 0..20 {
        assert_eq!(search.suggest(seed, 0), params(json!({"a": 1, "b": 1})));
    }
}

#[test]
fn a_bad_point_is_refused_with_its_place_and_parameter() {
    let refusal = |point| {
        let space = space([("lr", float(0.0, 1.0)), ("layers", int(1, 3)), ("act", grid(json!(["relu"])))]);
        Search::new(space, 1, &[Params::new(), params(point)], false).unwrap_err()
    };
    assert_eq!(refusal(json!({"rl": 0.5})), SearchError::UnknownName { point: 1, name: "rl".into() });
    for (name, value) in [("lr", json!(2)), ("lr", json!("0.5")), ("layers", json!(1.5)), ("act", json!("gelu"))] {
        assert_eq!(refusal(json!({name: value})), SearchError::OutsideSpace { point: 1, name: name.into(), value });
    }
}

#[test]
fn a_search_too_large_to_count_or_list_is_refused() {
    let wide = || grid(json!((0..200).collect::<Vec<_>>()));
    let huge = space(["a", "b", "c", "d", "e", "f", "g", "h", "i"].map(|name| (name, wide())));
    assert_eq!(Search::new(huge, 1, &[], false), Err(SearchError::TooManyTrials));
    let open = Search::new(space([("a", wide()), ("b", wide())]), 1, &[Params::new()], false);
    assert_eq!(open, Err(SearchError::TooManyPointTrials { limit: 10_000 }));
}

#[test]
fn a_finite_space_ends_when_it_is_used_up() {
    let space = space([("a", int(1, 3)), ("b", choice(json!([true, null]))), ("c", float(1.0, 1.0))]);
    let trials = trials(&search(space, 10, json!([])), 1);
    assert_eq!((trials.len(), distinct(&trials)), (6, 6));
}

#[test]
fn a_population_is_filled_after_the_space_is_used_up() {
    let trials = trials(&Search::new(space([("a", int(1, 3))]), 8, &[], true).unwrap(), 1);
    assert_eq!((trials.len(), distinct(&trials[..3]), distinct(&trials[3..6])), (8, 3, 3));
}

#[test]
fn with_nothing_to_draw_samples_are_repeats() {
    assert_eq!(trials(&search(Space::default(), 3, json!([])), 1), vec![Params::new(); 3]);
    let fixed = space([("model", Domain::value(json!("mlp"))), ("a", grid(json!([1, 2])))]);
    let trials = trials(&search(fixed, 3, json!([{"a": 2}])), 1);
    assert_eq!(trials.iter().map(|trial| &trial["a"]).collect::<Vec<_>>(), [2, 1, 1, 2, 1, 2]);
}

#[test]
fn a_log_scale_gives_each_decade_the_same_share() {
    let floats = Domain::float(1.0, 1e6, true, None).unwrap();
    let ints = Domain::int(1, 999_999, true, None).unwrap();
    for domain in [floats, ints] {
        let search = search(space([("x", domain)]), 3, json!([]));
        let draws: Vec<_> = (0..400).flat_map(|seed| trials(&search, seed)).map(|t| t["x"].as_f64().unwrap()).collect();
        for decade in 0..6 {
            let count = draws.iter().filter(|x| (10f64.powi(decade)..10f64.powi(decade + 1)).contains(*x)).count();
            assert!((150..250).contains(&count), "{count} of 1200 in decade {decade}");
        }
    }
}

#[test]
fn choices_are_equally_likely_beside_a_continuous_parameter() {
    let trials = trials(&search(space([("x", float(0.0, 1.0)), ("c", choice(json!([0, 1, 2])))]), 1500, json!([])), 1);
    for value in 0..3 {
        let count = trials.iter().filter(|trial| trial["c"] == value).count();
        assert!((430..570).contains(&count), "{count} of 1500 are {value}");
    }
}

#[test]
fn a_late_trial_of_a_vast_space_needs_none_of_the_earlier_ones() {
    let vast = || int(0, 1_000_000_000_000_000);
    let search = search(space([("a", vast()), ("b", vast()), ("c", vast())]), 1_000_000_000, json!([{"a": 1}]));
    assert_ne!(search.suggest(1, 999_999_999), search.suggest(1, 999_999_998));
}

/// A stored Experiment is resumed by drawing its remaining trials, perhaps with a later release.
#[test]
fn a_seed_gives_the_draws_that_it_always_gave() {
    let mixed = search(space([("x", float(0.0, 1.0)), ("n", int(1, 100))]), 2, json!([]));
    let finite = search(space([("n", int(1, 100))]), 3, json!([]));
    let drawn = json!([trials(&mixed, 1), trials(&finite, 1), cultivar_tuning::trial_seed(1, 0)]);
    assert_eq!(
        drawn.to_string(),
        r#"[[{"n":33,"x":0.23552759232624054},{"n":57,"x":0.393853167233728}],[{"n":84},{"n":1},{"n":61}],552165071]"#
    );
    assert_ne!(trials(&mixed, 1), trials(&mixed, 2));
    assert_ne!(trials(&finite, 1), trials(&finite, 2));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn points_and_draws_never_meet_and_raising_samples_only_appends(
        points in prop::collection::btree_set((0..3, 1..=5, 0..3), 0..8),
        samples in 1..20u64,
        log: bool,
        seed: u64,
    ) {
        let n = Domain::int(1, 5, log, None).unwrap();
        let space = space([("g", grid(json!([0, 1, 2]))), ("n", n), ("c", choice(json!([0, 1, 2])))]);
        let points: Vec<_> = points.iter().map(|(g, n, c)| params(json!({"g": g, "n": n, "c": c}))).collect();
        let all = trials(&search(space.clone(), 1000, json!(points)), seed);
        prop_assert_eq!((all.len(), distinct(&all)), (45, 45));

        let some = trials(&search(space, samples, json!(points)), seed);
        prop_assert!(some.starts_with(&points) && all.starts_with(&some));
        for g in 0..3 {
            let in_cell = |trials: &[Params]| trials.iter().filter(|trial| trial["g"] == g).count() as u64;
            prop_assert_eq!(in_cell(&some), samples.min(15).max(in_cell(&points)));
        }
    }
}
