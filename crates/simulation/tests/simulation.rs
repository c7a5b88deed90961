//! The share of the simulation that runs with every change.

use std::sync::Mutex;

use cultivar_simulation::{Bug, Case, Failure, Fault, Moment, Promise, Scenario, first_of};

const SEEDS: u64 = 200;

fn expect_none(failure: Option<Failure>) {
    if let Some(failure) = failure {
        panic!("{failure:?}");
    }
}

#[test]
fn every_promise_holds_under_seeded_faults_of_every_kind() {
    let struck = Mutex::new(Vec::new());
    expect_none(first_of(0..SEEDS, |seed| {
        let outcome = Case::from_seed(seed).and_then(|case| case.play());
        outcome.map(|outcome| struck.lock().unwrap().extend(outcome.struck)).err()
    }));
    let struck = struck.into_inner().unwrap();
    for fault in Fault::ALL {
        assert!(struck.contains(&fault), "{fault:?} never found anything to strike");
    }
}

fn strike_at_each_write(scenario: &str, fault: Fault) {
    let scenario = Scenario::named(scenario);
    expect_none(first_of(1..scenario.undisturbed().unwrap().counts.writes + 1, |write| {
        let outcome = Case::new(scenario, vec![(Moment::Write(write), fault)]).play();
        outcome.map(|outcome| assert_eq!(outcome.struck, [fault])).err()
    }));
}

#[test]
fn a_search_is_the_same_whichever_write_the_operator_dies_after() {
    strike_at_each_write("one-by-one", Fault::OperatorCrash);
}

#[test]
fn each_clone_is_made_once_whichever_write_the_operator_dies_after() {
    strike_at_each_write("pbt", Fault::OperatorCrash);
}

#[test]
fn each_clone_is_made_once_whichever_reply_is_lost() {
    strike_at_each_write("pbt", Fault::LostReply);
}

#[test]
fn a_late_member_joins_as_a_clone_whichever_write_the_operator_dies_after() {
    // It is added during the second round, and so need train for neither that nor the first.
    for (name, most) in [("pbt-gaining-a-member", 30 - 4), ("pb2-gaining-a-member-in-turns", 15 - 2)] {
        let scenario = Scenario::named(name);
        expect_none(first_of(1..scenario.undisturbed().unwrap().counts.writes + 1, |write| {
            let outcome = Case::new(scenario, vec![(Moment::Write(write), Fault::OperatorCrash)]).play();
            outcome.map(|it| assert!(it.counts.iterations <= most, "{name}, write {write}: {:?}", it.counts)).err()
        }));
    }
}

#[test]
fn deleting_an_experiment_and_applying_it_again_draws_no_warning_whenever_it_is_done() {
    for scenario in ["one-by-one", "pbt"].map(Scenario::named) {
        let usual = scenario.undisturbed().unwrap();
        let found = first_of(1..usual.counts.writes + 1, |write| {
            let case = Case::new(scenario, vec![(Moment::Write(write), Fault::Reapplication)]);
            let warnings = &case.play().unwrap().warnings - &usual.warnings;
            (!warnings.is_empty()).then(|| format!("{}\n{warnings:?} after write {write}", case.trace().join("\n")))
        });
        assert!(found.is_none(), "{}", found.unwrap_or_default());
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..3 {
        let case = Case::from_seed(seed).unwrap();
        assert_eq!(case.trace(), case.trace());
    }
}

fn assert_caught(bug: Bug, scenario: &str, promise: Promise) {
    let caught = first_of(0..SEEDS, |seed| {
        let case = Case::drawn(Scenario::named(scenario), seed).unwrap();
        let failure = Case { bug: Some(bug), ..case.clone() }.play().err()?;
        (failure.promise == promise).then_some(case)
    });
    let case = caught.unwrap_or_else(|| panic!("no seed shows that {bug:?} breaks {promise:?}"));
    expect_none(case.play().err());
}

#[test]
fn orders_without_pins_are_caught() {
    assert_caught(Bug::PinsStripped, "keep-one", Promise::WholeCheckpoints);
}

#[test]
fn a_manifest_ahead_of_its_files_is_caught() {
    assert_caught(Bug::StoredTooSoon, "keep-one", Promise::WholeCheckpoints);
}

#[test]
fn a_clone_that_keeps_its_own_weights_is_caught() {
    assert_caught(Bug::CloneOrderDropped, "pbt", Promise::TrueClones);
}

#[test]
fn keeping_one_checkpoint_too_many_is_caught() {
    assert_caught(Bug::OneTooManyKept, "keep-one", Promise::KeepN);
}

#[test]
fn an_interrupt_that_does_not_save_is_caught() {
    assert_caught(Bug::SigtermKills, "no-retries", Promise::NoSilentLoss);
}

#[test]
fn a_loss_that_is_not_told_of_is_caught() {
    assert_caught(Bug::SetbacksHidden, "keep-best", Promise::NoSilentLoss);
}

#[test]
fn a_peers_echo_shown_as_the_cause_is_caught() {
    assert_caught(Bug::OutputDropped, "flaky-and-mute", Promise::FirstCause);
}

#[test]
fn training_that_waits_for_the_operator_is_caught() {
    assert_caught(Bug::VerdictNeedsOperator, "keep-one", Promise::NoNeedlessWait);
}

#[test]
fn a_write_without_its_version_is_caught() {
    let scenario = Scenario::named("keep-one");
    let caught = first_of(1..scenario.undisturbed().unwrap().counts.writes + 1, |write| {
        let case = Case::new(scenario, vec![(Moment::Write(write), Fault::LateWrite)]);
        Case { bug: Some(Bug::VersionsDropped), ..case.clone() }.play().err().map(|_| case)
    });
    expect_none(caught.expect("no late write shows the bug").play().err());
}

#[test]
fn a_trial_that_is_made_again_with_other_parameters_is_caught() {
    let scenario = Scenario::named("one-by-one");
    let caught = first_of(1..scenario.undisturbed().unwrap().counts.writes + 1, |write| {
        let case = Case { seed: write, ..Case::new(scenario, vec![(Moment::Write(write), Fault::TrialDeletion)]) };
        let failure = Case { bug: Some(Bug::OriginDropped), ..case.clone() }.play().err()?;
        (failure.promise == Promise::TrueResults).then_some(case)
    });
    expect_none(caught.expect("no deletion shows the bug").play().err());
}

#[test]
fn a_score_beside_other_parameters_is_caught() {
    assert_caught(Bug::BestRelabelled, "keep-best", Promise::TrueResults);
}

#[test]
fn an_edit_or_a_deletion_costs_no_iteration_whichever_write_it_follows() {
    let scenario = Scenario::named("keep-best");
    let usual = scenario.undisturbed().unwrap().counts;
    for fault in [Fault::ParameterEdit, Fault::TrialDeletion] {
        expect_none(first_of(1..usual.writes + 1, |write| {
            let outcome = Case { seed: write, ..Case::new(scenario, vec![(Moment::Write(write), fault)]) }.play();
            outcome.map(|outcome| assert_eq!(outcome.counts.iterations, usual.iterations, "{fault:?} at {write}")).err()
        }));
    }
}
