//! What every searcher must do, and then what sets each apart.

use std::collections::BTreeSet;

use cultivar_tuning::{Algorithm, Domain, History, Mode, Observation, Outcome, Parameter, Params, Search, Space};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{choice, distinct, float, grid, int, params, seeded, space, when};

const ALL: [Algorithm; 5] =
    [Algorithm::Random, Algorithm::Sobol, Algorithm::Tpe, Algorithm::Bayesian, Algorithm::Forest];
const ADAPTIVE: [Algorithm; 3] = [Algorithm::Tpe, Algorithm::Bayesian, Algorithm::Forest];

/// A search played in memory, as the operator would.
struct Study {
    search: Search,
    seed: u64,
    mode: Mode,
    trials: Vec<Params>,
    outcomes: Vec<Outcome>,
}

impl Study {
    fn new(algorithm: Algorithm, space: Space, samples: u64, seed: u64) -> Self {
        Self::of(Search::new(space, samples, &[], false).unwrap().with_algorithm(algorithm), seed)
    }

    fn of(search: Search, seed: u64) -> Self {
        Self { search, seed, mode: Mode::Minimize, trials: Vec::new(), outcomes: Vec::new() }
    }

    fn history(&self) -> Vec<Observation<'_>> {
        let trials = (0..).zip(&self.trials).zip(&self.outcomes);
        trials.map(|((index, params), &outcome)| Observation { index, params, outcome }).collect()
    }

    fn next(&self) -> Params {
        self.search.suggest_from(self.seed, self.trials.len() as u64, self.mode, &self.history())
    }

    fn record(&mut self, params: Params, outcome: Outcome) {
        self.trials.push(params);
        self.outcomes.push(outcome);
    }

    fn run(&mut self, count: u64, mut outcome: impl FnMut(&Params) -> Outcome) {
        for _ in 0..count {
            let params = self.next();
            let outcome = outcome(&params);
            self.record(params, outcome);
        }
    }

    fn finish(mut self, outcome: impl FnMut(&Params) -> Outcome) -> Vec<Params> {
        self.run(self.search.total() - self.trials.len() as u64, outcome);
        self.trials
    }
}

fn number(params: &Params, name: &str) -> f64 {
    params[name].as_f64().unwrap()
}

fn scored(loss: impl Fn(&Params) -> f64) -> impl Fn(&Params) -> Outcome {
    move |params| Outcome::Finished(Some(loss(params)))
}

fn plane() -> Space {
    space([("x", float(0.0, 1.0)), ("y", float(0.0, 1.0))])
}

fn bowl(params: &Params) -> f64 {
    (number(params, "x") - 0.3).hypot(number(params, "y") - 0.7)
}

/// An arbitrary score that depends on every parameter.
fn scrambled(params: &Params) -> f64 {
    json!(params).to_string().bytes().fold(0.0, |sum, byte| (sum * 31.0 + f64::from(byte)) % 101.0)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn every_kind() -> Space {
    let parameters = vec![
        when("optimizer == 'sgd'", "momentum", float(0.0, 0.99)),
        Parameter::new("optimizer", choice(json!(["sgd", "adam"]))),
        Parameter::new("lr", Domain::float(1e-5, 1.0, true, None).unwrap()),
        Parameter::new("batch", Domain::int(16, 64, true, Some(16)).unwrap()),
        Parameter::new("bias", Domain::normal(1.0, 0.5, None).unwrap()),
        Parameter::new("warmup", Domain::expression("1920 / batch").unwrap()),
        Parameter::new("data", grid(json!(["a", "b"]))),
        Parameter::new("model", Domain::value(json!({"depth": 2}))),
    ];
    Space::new(parameters).unwrap()
}

#[test]
fn every_suggestion_lies_in_the_space_whatever_the_outcomes() {
    let scores = [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 0.0, 1e-300, 1.0, 1.0, -3.0].map(Some);
    let odd = [Outcome::Running, Outcome::Failed, Outcome::Stopped(None), Outcome::Finished(None)];
    for algorithm in ALL {
        let mut outcomes = scores.map(Outcome::Finished).into_iter().chain(odd).cycle();
        let trials = Study::new(algorithm, every_kind(), 18, 1).finish(|_| outcomes.next().unwrap());
        assert_eq!((trials.len(), distinct(&trials)), (36, 36), "{algorithm:?}");
        for (trial, data) in trials.iter().zip(["a", "b"].iter().cycle()) {
            // A point is checked against the space, and its conditions and derived values are worked out afresh.
            let replay = Search::new(every_kind(), 1, std::slice::from_ref(trial), false).unwrap();
            assert_eq!(&replay.suggest(0, 0), trial, "{algorithm:?}");
            assert_eq!(trial["data"], *data);
        }
    }
}

#[test]
fn a_suggestion_depends_on_the_seed_but_not_on_how_the_history_was_stored() {
    let space = || space([("x", float(0.0, 1.0)), ("n", Domain::float(1.0, 9.0, false, Some(1.0)).unwrap())]);
    for algorithm in ALL {
        let mut study = Study::new(algorithm, space(), 20, 1);
        study.run(14, scored(scrambled));
        let expected = study.next();

        for trial in &mut study.trials {
            *trial = serde_json::from_str(&json!(trial).to_string().replace(".0,", ",")).unwrap();
            assert!(trial["n"].is_i64());
        }
        let reversed: Vec<_> = study.history().into_iter().rev().collect();
        assert_eq!(study.search.suggest_from(1, 14, Mode::Minimize, &reversed), expected, "{algorithm:?}");
        assert_ne!(study.search.suggest_from(2, 14, Mode::Minimize, &reversed), expected, "{algorithm:?}");
    }
}

#[test]
fn six_points_are_tried_once_each_though_ten_samples_are_asked_for() {
    for algorithm in ALL {
        for outcome in [Outcome::Running, Outcome::Failed, Outcome::Stopped(None), Outcome::Finished(Some(1.0))] {
            let space = space([("a", int(1, 3)), ("b", choice(json!(["x", "y"])))]);
            let trials = Study::new(algorithm, space, 10, 1).finish(|_| outcome);
            assert_eq!((trials.len(), distinct(&trials)), (6, 6), "{algorithm:?} {outcome:?}");
        }
    }
}

#[test]
fn trials_that_were_stopped_early_or_are_still_running_are_not_offered_again() {
    for algorithm in ALL {
        let mut study = Study::new(algorithm, space([("a", int(1, 6)), ("b", int(1, 6))]), 100, 1);
        study.run(12, scored(|p| number(p, "a") + number(p, "b")));
        study.run(3, |_| Outcome::Stopped(None));
        study.run(2, |_| Outcome::Stopped(Some(0.0)));
        study.run(8, |_| Outcome::Running);
        assert_eq!(distinct(&study.trials), 25, "{algorithm:?}");
        let trials = study.finish(scored(scrambled));
        assert_eq!((trials.len(), distinct(&trials)), (36, 36), "{algorithm:?}");
    }
}

#[test]
fn the_one_point_of_a_branch_is_not_repeated_beside_a_continuous_branch() {
    for algorithm in ALL {
        let optimizer = Parameter::new("optimizer", choice(json!(["sgd", "adam"])));
        let space = Space::new(vec![optimizer, when("optimizer == 'sgd'", "momentum", float(0.0, 1.0))]).unwrap();
        let trials = Study::new(algorithm, space, 20, 1).finish(scored(|p| f64::from(p["optimizer"] == "sgd")));
        assert_eq!((trials.len(), distinct(&trials)), (20, 20), "{algorithm:?}");
        assert!(trials.contains(&params(json!({"optimizer": "adam"}))));
    }
}

#[test]
fn points_come_first_and_raising_samples_only_appends() {
    let points = [params(json!({"x": 0.5, "y": 0.25})), params(json!({"y": 1.0}))];
    for algorithm in ALL {
        let trials = |samples| {
            let search = Search::new(plane(), samples, &points, false).unwrap().with_algorithm(algorithm);
            Study::of(search, 1).finish(scored(bowl))
        };
        let (fewer, more) = (trials(12), trials(14));
        assert_eq!((&fewer[0], &fewer[1]["y"]), (&points[0], &json!(1.0)));
        assert!(more.starts_with(&fewer), "{algorithm:?}");
    }
}

#[test]
fn any_searcher_fills_a_population_before_there_are_results() {
    for algorithm in ALL {
        let search = Search::new(space([("a", int(1, 5))]), 12, &[], true).unwrap().with_algorithm(algorithm);
        let members: Vec<_> = (0..search.total()).map(|index| search.suggest(1, index)).collect();
        assert_eq!((members.len(), distinct(&members[..5]), distinct(&members[5..10])), (12, 5, 5), "{algorithm:?}");
        assert_eq!(Study::of(search, 1).finish(|_| Outcome::Running), members, "{algorithm:?}");
    }
}

#[test]
fn with_nothing_to_draw_every_searcher_repeats() {
    for algorithm in ALL {
        let trials = Study::new(algorithm, space([("g", grid(json!([1, 2])))]), 8, 1).finish(scored(scrambled));
        assert_eq!((trials.len(), distinct(&trials)), (16, 2), "{algorithm:?}");
    }
}

#[test]
fn trials_from_outside_the_space_do_no_harm() {
    for algorithm in ALL {
        let mut study = Study::new(algorithm, every_kind(), 20, 1);
        for foreign in [json!({}), json!({"lr": -5, "batch": 1e300}), json!({"lr": "auto", "optimizer": 7, "z": 1})] {
            (0..4).for_each(|_| study.record(params(foreign.clone()), Outcome::Finished(Some(0.0))));
        }
        let next = study.next();
        assert_eq!(Search::new(every_kind(), 1, std::slice::from_ref(&next), false).unwrap().suggest(0, 0), next);
    }
}

#[test]
fn only_adaptive_searchers_look_at_results() {
    for algorithm in ALL {
        let mut study = Study::new(algorithm, plane(), 20, 1);
        study.run(11, scored(bowl));
        let is_plain = |index: u8| study.trials[usize::from(index)] == study.search.suggest(1, index.into());
        assert!((0..10).all(is_plain), "{algorithm:?}");
        assert_eq!([!is_plain(10), study.search.is_adaptive()], [ADAPTIVE.contains(&algorithm); 2]);
    }
}

#[test]
fn sobol_puts_one_of_sixteen_trials_in_each_square_and_each_strip() {
    for seed in 0..10 {
        for space in [plane(), space([("x", int(0, 63)), ("y", int(0, 63))])] {
            let trials = Study::new(Algorithm::Sobol, space, 16, seed).finish(|_| Outcome::Running);
            let width = if trials[0]["x"].is_i64() { 64.0 } else { 1.0 };
            for parts in [[4.0, 4.0], [16.0, 1.0], [1.0, 16.0]] {
                let part = |trial, name, count: f64| (number(trial, name) / width * count).floor().to_bits();
                let hit: BTreeSet<_> =
                    trials.iter().map(|t| (part(t, "x", parts[0]), part(t, "y", parts[1]))).collect();
                assert_eq!(hit.len(), 16);
            }
        }
    }
}

#[test]
fn sobol_goes_on_without_repeats_past_the_ends_of_its_sequence() {
    let search = |space| Search::new(space, 1_000_000, &[], false).unwrap().with_algorithm(Algorithm::Sobol);
    let continuous = search(plane());
    assert_eq!(distinct(&[0, 65_535, 65_536, 131_072].map(|index| continuous.suggest(1, index))), 4);
    let finite = search(space([("n", Domain::int(1, 700, true, None).unwrap())]));
    assert_eq!(distinct(&(0..700).map(|index| finite.suggest(1, index)).collect::<Vec<_>>()), 700);
}

/// The last 15 of 40 trials, under each of three seeds.
fn late(algorithm: Algorithm, space: &Space, outcome: impl Fn(&Params) -> Outcome) -> Vec<Params> {
    let study = |seed| {
        let mut study = Study::new(algorithm, space.clone(), 100, seed);
        study.run(40, &outcome);
        study.trials.split_off(25)
    };
    (0..3).flat_map(study).collect()
}

#[test]
fn adaptive_searchers_close_in_on_the_optimum_from_finished_or_stopped_trials() {
    let random = median(late(Algorithm::Random, &plane(), scored(bowl)).iter().map(bowl));
    for algorithm in ADAPTIVE {
        for ending in [Outcome::Finished, Outcome::Stopped] {
            let distance = median(late(algorithm, &plane(), |p| ending(Some(bowl(p)))).iter().map(bowl));
            assert!(distance < random / 2.0, "{algorithm:?}: {distance} against {random}");
        }
    }
}

#[test]
fn maximizing_a_score_is_minimizing_its_negative() {
    for algorithm in ADAPTIVE {
        let study = || Study::new(algorithm, plane(), 14, 1);
        let maximized = Study { mode: Mode::Maximize, ..study() }.finish(scored(|p| -bowl(p)));
        assert_eq!(maximized, study().finish(scored(bowl)));
    }
}

#[test]
fn adaptive_searchers_find_the_better_branch_and_tune_within_it() {
    let switch = Parameter::new("kind", choice(json!(["a", "b", "c"])));
    let parameters = vec![switch, when("kind == 'b'", "x", int(0, 100)), when("kind != 'b'", "y", float(0.0, 1.0))];
    let space = Space::new(parameters).unwrap();
    let loss = |p: &Params| if p["kind"] == "b" { (number(p, "x") - 70.0).abs() / 100.0 } else { 1.0 + number(p, "y") };
    for algorithm in ADAPTIVE {
        let typical = median(late(algorithm, &space, scored(loss)).iter().map(loss));
        assert!(typical < 0.2, "{algorithm:?}: {typical}");
    }
}

#[test]
fn adaptive_searchers_tune_each_grid_value_for_itself() {
    let space = space([("g", grid(json!([0.2, 0.8]))), ("x", float(0.0, 1.0))]);
    let miss = |p: &Params| (number(p, "x") - number(p, "g")).abs();
    for algorithm in ADAPTIVE {
        let typical = median(late(algorithm, &space, scored(miss)).iter().map(miss));
        assert!(typical < 0.15, "{algorithm:?}: {typical}");
    }
}

#[test]
fn adaptive_searchers_learn_to_avoid_failures() {
    // The scores lead straight into the half that fails.
    let fails = |p: &Params| number(p, "x") > 0.5;
    for algorithm in ADAPTIVE {
        let failures = |bad: Outcome| {
            let outcome = |p: &Params| if fails(p) { bad } else { Outcome::Finished(Some(-number(p, "x"))) };
            late(algorithm, &plane(), outcome).iter().filter(|p| fails(p)).count()
        };
        let (told, untold) = (failures(Outcome::Failed), failures(Outcome::Stopped(None)));
        assert!(told < untold, "{algorithm:?}: {told} against {untold}");
    }
}

#[test]
fn trials_asked_for_at_once_keep_their_distance() {
    for algorithm in ADAPTIVE {
        let typical_gap = |pending: Outcome| {
            let gaps = |seed| {
                let mut study = Study::new(algorithm, plane(), 100, seed);
                study.run(10, scored(bowl));
                study.run(8, |_| pending);
                let batch: Vec<_> = study.trials[10..].iter().map(|p| (number(p, "x"), number(p, "y"))).collect();
                let gap = |i: usize, j: usize| (batch[i].0 - batch[j].0).hypot(batch[i].1 - batch[j].1);
                (1..8).map(|i| (0..i).map(|j| gap(i, j)).fold(f64::MAX, f64::min)).collect::<Vec<_>>()
            };
            median((0..5).flat_map(gaps))
        };
        let (told, untold) = (typical_gap(Outcome::Running), typical_gap(Outcome::Stopped(None)));
        assert!(told > 1.2 * untold, "{algorithm:?}: {told} against {untold}");
    }
}

#[test]
fn the_best_trials_of_a_long_history_are_not_forgotten() {
    for algorithm in ADAPTIVE {
        let mut study = Study::new(algorithm, plane(), 10_000, 1);
        let mut earlier: Vec<_> = (0..5000).map(|index| study.search.suggest(2, index)).collect();
        earlier.sort_by(|a, b| bowl(a).total_cmp(&bowl(b)));
        // The best are the oldest, and the rest come in no order.
        earlier[100..].sort_by_key(|p| number(p, "x").to_bits().reverse_bits());
        for params in earlier {
            let outcome = scored(bowl)(&params);
            study.record(params, outcome);
        }
        assert!(bowl(&study.next()) < 0.1, "{algorithm:?}");
    }
}

#[test]
fn a_summed_up_history_gives_the_same_suggestion_in_any_order_and_at_any_length() {
    let odd = [Outcome::Running, Outcome::Failed, Outcome::Stopped(None)];
    for (algorithm, length) in ADAPTIVE.into_iter().flat_map(|it| [5, 300, 700, 3000].map(|length| (it, length))) {
        let mut study = Study::new(algorithm, every_kind(), 10_000, 1);
        for index in 0..length {
            let params = study.search.suggest(2, index);
            let outcome = odd.get(study.trials.len() % 40).copied().unwrap_or_else(|| scored(scrambled)(&params));
            study.record(params, outcome);
        }
        let is_current = |trial: &Observation| trial.outcome == Outcome::Running || trial.index % 100 == 7;
        let (others, mut rest): (Vec<_>, Vec<_>) = study.history().into_iter().partition(is_current);
        rest.sort_by_key(|trial| trial.index.reverse_bits());
        let mut ended = History::default();
        for trial in rest {
            ended.add(&study.search, Mode::Minimize, trial);
        }
        let suggested = study.search.suggest_after(1, length, Mode::Minimize, &ended, &others);
        assert_eq!(suggested, study.next(), "{algorithm:?} after {length}");
    }
}

#[test]
fn no_point_of_a_long_summed_up_history_is_tried_again() {
    let search = Search::new(space([("a", int(1, 50)), ("b", int(1, 50))]), 2500, &[], false).unwrap();
    let (mut trials, search) = (crate::trials(&search, 1), search.with_algorithm(Algorithm::Tpe));
    let (last, mut ended) = (trials.pop().unwrap(), History::default());
    for (index, params) in (0..).zip(&trials) {
        ended.add(&search, Mode::Minimize, Observation { index, params, outcome: scored(scrambled)(params) });
    }
    assert_eq!(search.suggest_after(1, 2499, Mode::Minimize, &ended, &[]), last);
}

/// Parameter `i` has `len` values, and may be active only for the first value of an earlier one.
fn random_space(shapes: &[(usize, bool, Option<prop::sample::Index>)]) -> (Space, Vec<Params>) {
    let mut parameters = Vec::<Parameter>::new();
    let mut points = vec![Params::new()];
    let mut grids = BTreeSet::new();
    for (i, &(len, wants_grid, parent)) in shapes.iter().enumerate() {
        let parent = parent.filter(|_| i > 0).map(|parent| format!("p{}", parent.index(i)));
        let (name, values) = (format!("p{i}"), (0..len).map(Value::from).collect::<Vec<_>>());
        let is_grid = wants_grid && parent.as_ref().is_none_or(|parent| grids.contains(parent));
        grids.extend(is_grid.then(|| name.clone()));
        let extend = |point: Params| -> Vec<Params> {
            if parent.as_ref().is_some_and(|parent| point.get(parent) != Some(&json!(0))) {
                return vec![point];
            }
            values
                .iter()
                .map(|value| point.clone().into_iter().chain([(name.clone(), value.clone())]).collect())
                .collect()
        };
        points = points.into_iter().flat_map(extend).collect();
        let domain = if is_grid { grid(json!(values)) } else { choice(json!(values)) };
        parameters
            .push(Parameter { when: parent.map(|parent| format!("{parent} == 0")), ..Parameter::new(name, domain) });
    }
    parameters.push(Parameter::new("last", int(0, 1)));
    parameters.reverse();
    let with_last =
        |last| points.iter().cloned().map(move |point| point.into_iter().chain(params(json!({"last": last}))));
    (Space::new(parameters).unwrap(), (0..2).flat_map(with_last).map(Iterator::collect).collect())
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_finite_conditional_space_is_tried_whole_and_once(
        shapes in prop::collection::vec((1..=3usize, any::<bool>(), prop::option::weighted(0.8, any::<prop::sample::Index>())), 1..5),
        chosen in prop::collection::vec(any::<prop::sample::Index>(), 0..4),
        algorithm in prop::sample::select(&ALL[..]),
        samples in 1..6u64,
        seed: u64,
    ) {
        let (space, every_point) = random_space(&shapes);
        let chosen: BTreeSet<_> = chosen.iter().map(|index| index.index(every_point.len())).collect();
        let points: Vec<_> = chosen.iter().map(|&i| every_point[i].clone()).collect();
        let search = |samples| Search::new(space.clone(), samples, &points, false).unwrap().with_algorithm(algorithm);

        let all = Study::of(search(1000), seed).finish(scored(scrambled));
        prop_assert_eq!(all.len(), every_point.len());
        prop_assert!(every_point.iter().all(|point| all.contains(point)));
        let some = Study::of(search(samples), seed).finish(scored(scrambled));
        prop_assert!(some.starts_with(&points) && all.starts_with(&some));
    }
}

#[test]
fn tpe_finds_the_best_branch_though_it_looks_poor_until_it_is_tuned() {
    let deep = |name| when("kind == 'deep'", name, float(0.0, 1.0));
    let space = Space::new(vec![
        Parameter::new("kind", choice(json!(["flat", "deep"]))),
        when("kind == 'flat'", "z", float(0.0, 1.0)),
        deep("x"),
        deep("y"),
    ]);
    let loss = |p: &Params| if p["kind"] == "deep" { 10.0 * bowl(p) } else { 0.6 + number(p, "z") / 10.0 };
    let found = |algorithm| {
        let finds = |seed: &u64| {
            Study::new(algorithm, space.clone().unwrap(), 100, *seed).finish(scored(loss)).iter().any(|p| loss(p) < 0.6)
        };
        (0..20).filter(finds).count()
    };
    assert!(
        found(Algorithm::Tpe) > found(Algorithm::Random),
        "{} against {}",
        found(Algorithm::Tpe),
        found(Algorithm::Random)
    );
}

#[test]
fn a_trial_beyond_a_range_does_not_pass_for_its_end() {
    for (algorithm, seed) in ADAPTIVE.into_iter().flat_map(|algorithm| (0..4).map(move |seed| (algorithm, seed))) {
        let search = Search::new(space([("layers", int(1, 4))]), 4, &[], false).unwrap().with_algorithm(algorithm);
        let trials = [8, 1, 2, 3].map(|layers| params(json!({"layers": layers})));
        let seen = [100, 0, 1, 2].into_iter().zip(&trials);
        let seen: Vec<_> =
            seen.map(|(index, params)| Observation { index, params, outcome: Outcome::Running }).collect();
        let mut ended = History::default();
        for trial in &seen {
            ended.add(&search, Mode::Minimize, *trial);
        }
        assert_eq!(search.suggest_from(seed, 3, Mode::Minimize, &seen)["layers"], 4);
        assert_eq!(search.suggest_after(seed, 3, Mode::Minimize, &ended, &[])["layers"], 4);
    }
}
