use std::{collections::BTreeSet, time::Duration};

use cultivar_tuning::{
    Domain, Mode, Parameter, Params, Space,
    scheduler::{Due, Explore, Member, Newcomer, Pbt, Population, Span},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{choice, float, grid, int, params, seeded, space};

static NO_PARAMS: Params = Params::new();

pub fn pbt(quantile: f64, resample_probability: f64, factors: &[f64]) -> Population {
    let explore = Explore::Pbt(Pbt { resample_probability, factors: factors.into() });
    Population { interval: Span::Iterations(1), burn_in: None, synchronous: true, quantile, explore }
}

fn members(scores: impl IntoIterator<Item = f64>) -> Vec<Member<'static>> {
    let member =
        |(index, score)| Member { index, score: Some(score), has_checkpoint: true, params: &NO_PARAMS, trail: &[] };
    (0..).zip(scores).map(member).collect()
}

/// Every (loser, donor) that occurs in many rounds.
fn pairs(quantile: f64, mode: Mode, members: &[Member]) -> Vec<(u64, u64)> {
    let rounds =
        (0..50).flat_map(|round| pbt(quantile, 0.0, &[]).plan_round(&Space::default(), mode, 1, round, members));
    rounds.map(|exploit| (exploit.loser, exploit.donor)).collect::<BTreeSet<_>>().into_iter().collect()
}

fn clone_of(pbt: &Population, space: &Space, donor: &Params, round: u64) -> Params {
    let mut members = members([0.0, 1.0]);
    members[1].params = donor;
    pbt.plan_round(space, Mode::Maximize, 1, round, &members).remove(0).params
}

/// Every value that one move can lead to, as printed.
fn moves(domain: Domain, from: impl Into<Value>) -> String {
    let (space, donor) = (space([("x", domain)]), Params::from([("x".to_owned(), from.into())]));
    let clones = (0..40).map(|round| clone_of(&pbt(0.5, 0.0, &[1.2, 0.8]), &space, &donor, round)["x"].to_string());
    clones.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_quantile_rounds_up_to_at_most_half_the_population() {
    let sizes = [(0.25, 0, 0), (0.25, 1, 0), (0.25, 2, 1), (0.25, 4, 1), (0.25, 5, 2), (0.25, 16, 4), (0.5, 5, 2)];
    for (quantile, population, losers) in sizes.into_iter().chain([(0.28, 25, 7), (1e-12, 4, 1)]) {
        let members = members((0..population).map(f64::from));
        let exploits = pbt(quantile, 0.0, &[]).plan_round(&Space::default(), Mode::Maximize, 1, 1, &members);
        assert_eq!(exploits.len(), losers, "{quantile} of {population}");
    }
}

#[test]
fn each_of_the_worst_clones_any_of_the_best() {
    let members = members([3.0, 0.0, 5.0, 1.0, 4.0, 2.0]);
    assert_eq!(pairs(0.25, Mode::Maximize, &members), [(1, 2), (1, 4), (3, 2), (3, 4)]);
    assert_eq!(pairs(0.25, Mode::Minimize, &members), [(2, 1), (2, 3), (4, 1), (4, 3)]);
}

#[test]
fn a_member_without_a_checkpoint_does_not_donate() {
    let mut members = members([1.0, 2.0, 3.0, 4.0]);
    members[3].has_checkpoint = false;
    assert_eq!(pairs(0.25, Mode::Maximize, &members), [(0, 2)]);
    members[1].has_checkpoint = false;
    members[2].has_checkpoint = false;
    assert_eq!(pairs(0.25, Mode::Maximize, &members), []);
}

#[test]
fn members_without_a_finite_score_are_all_replaced_and_never_donate() {
    let members = members([f64::NAN, 1.0, 3.0, f64::INFINITY, f64::NEG_INFINITY, 2.0]);
    assert_eq!(pairs(0.1, Mode::Maximize, &members), [(0, 2), (3, 2), (4, 2)]);
    assert_eq!(pairs(0.1, Mode::Minimize, &members), [(0, 1), (3, 1), (4, 1)]);
}

#[test]
fn nobody_is_cloned_when_no_score_is_finite() {
    assert_eq!(pairs(0.5, Mode::Maximize, &members([f64::NAN, f64::INFINITY, f64::NAN])), []);
}

#[test]
fn an_equal_score_is_not_overwritten() {
    assert_eq!(pairs(0.5, Mode::Maximize, &members([1.0, 1.0, 1.0, 2.0])), [(0, 3), (1, 3), (2, 3)]);
}

#[test]
fn a_wholly_level_population_still_explores() {
    assert_eq!(pairs(0.25, Mode::Maximize, &members([1.0; 2])), [(0, 1), (1, 0)]);
}

#[test]
fn floats_move_by_a_factor_within_their_bounds() {
    assert_eq!(moves(float(0.0, 1.0), 0.1), "0.08 0.12");
    assert_eq!(moves(float(0.09, 0.11), 0.1), "0.09 0.11");
    assert_eq!(moves(float(-1.0, 1.0), -0.5), "-0.4 -0.6");
}

#[test]
fn a_whole_float_that_lost_its_point_still_moves_as_a_float() {
    assert_eq!(moves(float(0.0, 2.0), 1), "0.8 1.2");
}

#[test]
fn zero_is_not_stuck() {
    assert_eq!(moves(float(0.0, 1.0), 0), "0.0 0.2");
    assert_eq!(moves(float(-1.0, 1.0), 0), "-0.4 0.4");
    assert_eq!(moves(int(-5, 5), 0), "-1 1");
}

#[test]
fn stepped_values_move_by_at_least_a_step_and_land_on_one() {
    assert_eq!(moves(int(1, 64), 1), "1 2");
    assert_eq!(moves(int(1, 64), 2), "1 3");
    assert_eq!(moves(int(1, 64), 32), "26 38");
    assert_eq!(moves(int(-64, 0), -32), "-26 -38");
    assert_eq!(moves(Domain::int(16, 256, false, Some(16)).unwrap(), 32), "16 48");
    assert_eq!(moves(Domain::float(0.0, 1.0, false, Some(0.1)).unwrap(), 0.2), "0.1 0.3");
}

#[test]
fn integers_stay_integers_in_range_and_rise_unless_at_the_bound() {
    let space = space([("x", int(1, 64))]);
    for start in [1, 2, 3, 32] {
        let mut donor = params(json!({"x": start}));
        for round in 0..2500 {
            let before = donor["x"].as_i64().unwrap();
            let raised = clone_of(&pbt(0.5, 0.0, &[1.2]), &space, &donor, round)["x"].as_i64().unwrap();
            assert!((before < raised && raised <= 64) || (before, raised) == (64, 64), "{before} rose to {raised}");
            donor = clone_of(&pbt(0.5, 0.0, &[1.2, 0.8]), &space, &donor, start * 2500 + round);
            assert!(donor["x"].as_i64().is_some_and(|x| (1..=64).contains(&x)), "{before} became {}", donor["x"]);
        }
    }
}

#[test]
fn choices_move_to_a_neighbour_as_it_was_declared() {
    let mixed = || choice(json!([0.1, 1.0, null, "x"]));
    assert_eq!(moves(mixed(), 1), "0.1 null");
    assert_eq!(moves(mixed(), Value::Null), r#""x" 1.0"#);
    assert_eq!(moves(mixed(), 0.1), "0.1 1.0");
}

#[test]
fn a_value_from_outside_the_space_is_brought_back_in() {
    assert_eq!(moves(choice(json!([1, 2, 3])), 9), "1 2 3");
    assert_eq!(moves(int(1, 2), "many"), "1 2");
    assert_eq!(moves(float(0.0, 1.0), 50), "1.0");
}

#[test]
fn resampling_happens_as_often_as_asked() {
    let (space, donor) = (space([("x", float(0.0, 1.0))]), params(json!({"x": 0.5})));
    let resampled =
        (0..1000).filter(|round| clone_of(&pbt(0.5, 0.25, &[1.0]), &space, &donor, *round) != donor).count();
    assert!((200..300).contains(&resampled), "{resampled} of 1000");
}

#[test]
fn what_is_not_mutable_is_the_donors() {
    let parameter = |name: &str, domain, mutable| Parameter { mutable, ..Parameter::new(name, domain) };
    let space = Space::new(vec![
        parameter("width", float(1.0, 512.0), false),
        parameter("optimizer", grid(json!(["sgd", "adam"])), true),
        parameter("model", Domain::value(json!("mlp")), true),
    ]);
    let donor = params(json!({"width": 64, "optimizer": "adam", "model": "mlp", "note": "by hand"}));
    let expected = params(json!({"width": 64.0, "optimizer": "adam", "model": "mlp", "note": "by hand"}));
    let space = space.unwrap();
    for round in 0..20 {
        assert_eq!(clone_of(&pbt(0.5, 0.5, &[2.0]), &space, &donor, round), expected);
    }
}

#[test]
fn an_expression_can_be_immutable_only_if_all_that_it_is_computed_from_is() {
    let space = |mutable| {
        Space::new(vec![
            Parameter { mutable: false, ..Parameter::new("hidden", Domain::expression("2 * double").unwrap()) },
            Parameter::new("double", Domain::expression("2 * width").unwrap()),
            Parameter { mutable, ..Parameter::new("width", int(1, 512)) },
        ])
    };
    assert!(space(false).is_ok());
    let refusal = space(true).unwrap_err().to_string();
    assert!(refusal.starts_with(r#"parameter "hidden" is not mutable, but is computed from "double""#), "{refusal}");
}

#[test]
fn a_constant_that_a_donor_overrides_is_cloned_as_the_donor_has_it() {
    assert_eq!(moves(Domain::value(json!("mlp")), "convnet"), r#""convnet""#);
}

#[test]
fn each_decision_is_counted_from_the_last_and_the_first_waits_for_the_burn_in() {
    let minutes = |count| Duration::from_mins(count);
    let (iterations, time) = (Span::Iterations, |count| Span::Time(minutes(count)));
    for (interval, burn_in, first, after_seven) in [
        (iterations(3), None, Due::Iteration(3), Due::Iteration(10)),
        (iterations(3), Some(iterations(7)), Due::Iteration(7), Due::Iteration(10)),
        (iterations(3), Some(iterations(2)), Due::Iteration(3), Due::Iteration(10)),
        (iterations(3), Some(time(5)), Due::After(minutes(5)), Due::Iteration(10)),
        (iterations(3), Some(time(0)), Due::Iteration(3), Due::Iteration(10)),
        (time(2), Some(time(5)), Due::After(minutes(5)), Due::After(minutes(2))),
        (time(2), Some(time(1)), Due::After(minutes(2)), Due::After(minutes(2))),
        (time(2), Some(iterations(7)), Due::Iteration(7), Due::After(minutes(2))),
    ] {
        let population = Population { interval, burn_in, ..pbt(0.25, 0.0, &[]) };
        assert_eq!([population.next_decision(0, 0), population.next_decision(1, 7)], [first, after_seven]);
    }
}

fn donor_alone(index: u64, members: &[Member]) -> Option<u64> {
    let exploit = pbt(0.25, 0.0, &[]).decide_alone(&Space::default(), Mode::Maximize, 1, 1, index, members)?;
    assert_eq!(exploit.loser, index);
    Some(exploit.donor)
}

#[test]
fn alone_a_member_clones_only_if_it_is_among_the_worst() {
    let members = members([2.0, 1.0, 4.0, 3.0]);
    assert_eq!([0, 1, 2, 3].map(|index| donor_alone(index, &members)), [None, Some(2), None, None]);
    assert_eq!(donor_alone(0, &members[..1]), None);
}

#[test]
fn alone_another_members_old_divergence_shields_nobody() {
    let members = members([f64::NAN, 1.0, 4.0, 3.0]);
    assert_eq!([0, 1].map(|index| donor_alone(index, &members)), [Some(2), Some(2)]);
}

fn population() -> impl Strategy<Value = Vec<Member<'static>>> {
    let score = prop::option::weighted(0.9, prop_oneof![5 => (0..5).prop_map(f64::from), 1 => Just(f64::NAN)]);
    let member =
        |(index, (score, has_checkpoint))| Member { index, score, has_checkpoint, params: &NO_PARAMS, trail: &[] };
    let members = prop::collection::vec((score, prop::bool::weighted(0.8)), 0..12);
    members.prop_map(move |members| (0..).zip(members).map(member).collect::<Vec<_>>()).prop_shuffle()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_order_gives_the_same_sound_plan(mut members in population(), quantile in 0.01..=0.5, seed: u64) {
        let space = space([("x", float(0.0, 1.0))]);
        let pbt = pbt(quantile, 0.25, &[1.2]);
        let plan = |members: &[Member]| pbt.plan_round(&space, Mode::Minimize, seed, 3, members);
        let exploits = plan(&members);
        members.sort_by_key(|member| member.index);
        prop_assert_eq!(&exploits, &plan(&members));

        let member = |index| members.iter().find(|member| member.index == index).unwrap();
        for exploit in &exploits {
            let (loser, donor) = (member(exploit.loser), member(exploit.donor));
            let is_level = members.iter().all(|member| member.score == donor.score);
            prop_assert!(donor.has_checkpoint && donor.score.is_some_and(f64::is_finite));
            prop_assert!(is_level || Mode::Minimize.compare(donor.score, loser.score).is_gt());
            prop_assert!(exploits.iter().all(|other| other.loser != donor.index));
        }
    }
}

#[test]
fn newcomers_clone_the_best_and_change_nothing_for_the_members() {
    let (space, donor) = (space([("x", float(0.0, 1.0))]), params(json!({"x": 0.5})));
    let members: Vec<_> =
        members([3.0, 0.0, 5.0, 1.0, 4.0, 2.0]).into_iter().map(|it| Member { params: &donor, ..it }).collect();
    let newcomers = [7, 6].map(|index| Newcomer { index, chosen: None });
    for explore in [pbt(0.25, 0.0, &[0.5]).explore, Explore::Pb2] {
        let population = Population { explore, ..pbt(0.25, 0.0, &[]) };
        for round in 1..20 {
            let mut clones = population.plan_round_with(&space, Mode::Maximize, 1, round, &members, &newcomers);
            let joined = clones.split_off(2);
            assert_eq!(clones, population.plan_round(&space, Mode::Maximize, 1, round, &members));
            assert_eq!(joined.iter().map(|clone| clone.loser).collect::<Vec<_>>(), [6, 7]);
            assert!(joined.iter().all(|clone| [2, 4].contains(&clone.donor) && clone.params != donor), "{joined:?}");
        }
    }
}

#[test]
fn a_newcomer_keeps_the_mutable_values_that_a_person_chose_and_needs_a_donor_with_a_score() {
    let space = Space::new(vec![
        Parameter::new("lr", float(0.0, 1.0)),
        Parameter { mutable: false, ..Parameter::new("width", int(1, 9)) },
        Parameter::new("both", Domain::expression("lr * width").unwrap()),
    ])
    .unwrap();
    let donor = params(json!({"lr": 0.5, "width": 2, "both": 1}));
    let chosen = params(json!({"lr": 0.25, "width": 8, "both": 2}));
    let plan = |score| {
        let lone = Member { params: &donor, ..members([score])[0] };
        let newcomer = Newcomer { index: 1, chosen: Some(&chosen) };
        pbt(0.25, 0.0, &[]).plan_round_with(&space, Mode::Maximize, 1, 2, &[lone], &[newcomer])
    };
    assert_eq!(plan(1.0)[0].params, params(json!({"lr": 0.25, "width": 2, "both": 0.5})));
    assert_eq!(plan(f64::NAN), []);
}
