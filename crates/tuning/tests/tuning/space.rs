use std::collections::BTreeSet;

use cultivar_tuning::{Algorithm, Domain, DomainError, Parameter, Search, Space};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{choice, float, int, params, seeded, space, trials};

/// Every value of a small domain, as printed.
fn printed(domain: Result<Domain, DomainError>) -> BTreeSet<String> {
    let search = Search::new(space([("x", domain.unwrap())]), 100, &[], false).unwrap();
    (0..search.total()).map(|index| search.suggest(1, index)["x"].to_string()).collect()
}

fn set(texts: &str) -> BTreeSet<String> {
    texts.split(' ').map(String::from).collect()
}

#[test]
fn impossible_domains_are_refused() {
    assert_eq!(Domain::float(2.0, 1.0, false, None), Err(DomainError::Reversed));
    assert_eq!(Domain::float(0.0, 1.0, true, None), Err(DomainError::LogOfNonPositive));
    assert_eq!(Domain::float(0.0, 1.0, false, Some(0.0)), Err(DomainError::NonPositiveStep));
    assert_eq!(Domain::float(0.0, 1.0, false, Some(1e-300)), Err(DomainError::StepTooSmall));
    assert_eq!(Domain::float(0.0, f64::INFINITY, false, None), Err(DomainError::NotFinite));
    assert_eq!(Domain::int(2, 1, false, None), Err(DomainError::Reversed));
    assert_eq!(Domain::int(0, 8, true, None), Err(DomainError::LogOfNonPositive));
    assert_eq!(Domain::int(0, 8, false, Some(-1)), Err(DomainError::NonPositiveStep));
    assert_eq!(Domain::int(i64::MIN, i64::MAX, false, None), Err(DomainError::IntegerTooLarge));
    assert_eq!(Domain::normal(0.0, 0.0, None), Err(DomainError::NonPositiveStd));
    assert_eq!(Domain::normal(0.0, 1.0, Some(-1.0)), Err(DomainError::NonPositiveStep));
    assert_eq!(Domain::normal(0.0, f64::MAX, None), Err(DomainError::NotFinite));
    assert_eq!(Domain::choice(vec![]), Err(DomainError::Empty));
    assert_eq!(Domain::grid(vec![json!(1), json!(1.0)]), Err(DomainError::Repeated(json!(1.0))));
}

#[test]
fn a_name_declared_twice_is_named() {
    let lr = Parameter::new("lr", float(0.0, 1.0));
    assert_eq!(Space::new(vec![lr.clone(), lr]).unwrap_err().to_string(), r#"parameter "lr" is declared twice"#);
}

#[test]
fn equal_bounds_are_a_constant() {
    assert_eq!(printed(Domain::float(1.0, 1.0, true, None)), set("1.0"));
    assert_eq!(printed(Domain::float(0.00025, 0.00025, false, Some(0.1))), set("0.00025"));
    assert_eq!(printed(Domain::int(7, 7, true, Some(3))), set("7"));
}

#[test]
fn steps_include_both_ends_and_print_cleanly() {
    assert_eq!(printed(Domain::float(0.1, 0.7, false, Some(0.1))), set("0.1 0.2 0.3 0.4 0.5 0.6 0.7"));
    assert_eq!(printed(Domain::float(-0.9, 0.3, false, Some(0.3))), set("-0.9 -0.6 -0.3 0.0 0.3"));
    assert_eq!(printed(Domain::int(16, 64, true, Some(16))), set("16 32 48 64"));
}

#[test]
fn steps_stop_short_of_a_bound_that_is_between_them() {
    assert_eq!(printed(Domain::float(0.0, 1.0, false, Some(0.35))), set("0.0 0.35 0.7"));
    assert_eq!(printed(Domain::int(-3, 4, false, Some(4))), set("-3 1"));
}

#[test]
fn normal_draws_have_the_declared_mean_and_deviation() {
    for step in [None, Some(0.25)] {
        let space = space([("x", Domain::normal(3.0, 2.0, step).unwrap()), ("other", float(0.0, 1.0))]);
        for algorithm in [Algorithm::Random, Algorithm::Sobol] {
            let search = Search::new(space.clone(), 4000, &[], false).unwrap().with_algorithm(algorithm);
            let draws: Vec<_> = trials(&search, 1).iter().map(|trial| trial["x"].as_f64().unwrap()).collect();
            let mean = draws.iter().sum::<f64>() / 4000.0;
            let std = (draws.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 4000.0).sqrt();
            assert!((mean - 3.0).abs() < 0.08 && (std - 2.0).abs() < 0.08, "{mean} {std}");
        }
    }
}

#[test]
fn a_normal_with_a_step_takes_its_multiples_within_four_deviations() {
    assert_eq!(printed(Domain::normal(0.12, 0.05, Some(0.1))), set("-0.1 0.0 0.1 0.2 0.3"));
    assert_eq!(printed(Domain::normal(12.0, 0.1, Some(5.0))), set("10.0"));
}

#[test]
fn types_come_back_from_the_declaration() {
    let space = space([
        ("decay", float(0.0, 1.0)),
        ("stepped", Domain::float(0.0, 4.0, false, Some(0.5)).unwrap()),
        ("layers", int(1, 8)),
        ("scale", choice(json!([0.1, 1.0, null]))),
        ("shape", choice(json!([{"widths": [2.0]}, "1"]))),
    ]);
    let stored = json!({"decay": 1, "stepped": 2, "layers": 3.0, "scale": 1, "shape": {"widths": [2]}, "other": 5});
    let typed =
        json!({"decay": 1.0, "stepped": 2.0, "layers": 3, "scale": 1.0, "shape": {"widths": [2.0]}, "other": 5});
    assert_eq!(space.normalize(&params(stored)), params(typed));
}

#[test]
fn normalizing_changes_no_value_from_outside_the_space() {
    let space = space([("lr", float(0.0, 1.0)), ("layers", int(1, 8)), ("act", choice(json!(["relu"])))]);
    let chosen = params(json!({"lr": "auto", "layers": 20.5, "act": "gelu"}));
    assert_eq!(space.normalize(&chosen), chosen);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_drawn_float_is_in_range_and_is_accepted_as_a_point(
        min in 1e-9..1e3f64,
        span in prop_oneof![Just(0.0), 1e-6..1e6f64],
        step in prop::option::of(1e-4..10.0f64),
        log: bool,
        seed: u64,
    ) {
        let space = space([("x", Domain::float(min, min + span, log, step).unwrap())]);
        let drawn = Search::new(space.clone(), 1, &[], false).unwrap().suggest(seed, 0);
        prop_assert!(drawn["x"].is_f64());
        prop_assert!(Value::as_f64(&drawn["x"]).is_some_and(|x| min <= x && x <= min + span));
        let replay = Search::new(space, 1, std::slice::from_ref(&drawn), false).unwrap();
        prop_assert_eq!(replay.suggest(0, 0), drawn);
    }
}
