//! The share of the simulation that runs with every change.

use std::sync::Mutex;

use cultivar_simulation::{Bug, Case, Failure, Fault, Moment, Promise, Scenario, first_of};

const SEEDS: u64 = 300;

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
    strike_at_each_write("pbt-in-turns", Fault::LostReply);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..5 {
        let case = Case::from_seed(seed).unwrap();
        assert_eq!(case.trace(), case.trace());
    }
}

fn assert_caught(bug: Bug, promise: Promise) {
    let caught = first_of(0..SEEDS, |seed| {
        let case = Case::from_seed(seed).unwrap();
        let failure = Case { bug: Some(bug), ..case.clone() }.play().err()?;
        (failure.promise == promise).then_some(case)
    });
    let case = caught.unwrap_or_else(|| panic!("no seed shows that {bug:?} breaks {promise:?}"));
    expect_none(case.play().err());
}

#[test]
fn orders_without_holds_are_caught() {
    assert_caught(Bug::HoldsStripped, Promise::WholeCheckpoints);
}

#[test]
fn a_manifest_ahead_of_its_files_is_caught() {
    assert_caught(Bug::StoredTooSoon, Promise::WholeCheckpoints);
}

#[test]
fn a_clone_that_keeps_its_own_weights_is_caught() {
    assert_caught(Bug::CloneOrderDropped, Promise::TrueClones);
}

#[test]
fn keeping_one_checkpoint_too_many_is_caught() {
    assert_caught(Bug::OneTooManyKept, Promise::KeepN);
}

#[test]
fn an_interrupt_that_does_not_save_is_caught() {
    assert_caught(Bug::SigtermKills, Promise::NoSilentLoss);
}

#[test]
fn a_loss_that_is_not_told_of_is_caught() {
    assert_caught(Bug::SetbacksHidden, Promise::NoSilentLoss);
}

#[test]
fn a_peers_echo_shown_as_the_cause_is_caught() {
    assert_caught(Bug::OutputDropped, Promise::FirstCause);
}

#[test]
fn training_that_waits_for_the_operator_is_caught() {
    assert_caught(Bug::VerdictNeedsOperator, Promise::NoNeedlessWait);
}

#[test]
fn a_write_without_its_version_is_caught() {
    // The operator doesn't hear that its write has landed, and decides again from the older object.
    let scenario = Scenario::named("pbt");
    let caught = first_of(0..SEEDS, |seed| {
        let write = 2 + seed % scenario.undisturbed().unwrap().counts.writes;
        let faults = vec![(Moment::Write(write - 1), Fault::StaleCache), (Moment::Write(write), Fault::LostReply)];
        let case = Case { seed, ..Case::new(scenario, faults) };
        Case { bug: Some(Bug::VersionsDropped), ..case.clone() }.play().err().map(|_| case)
    });
    expect_none(caught.expect("no seed shows the bug").play().err());
}
