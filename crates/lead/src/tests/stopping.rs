use cultivar_model::{Cause, Ending, Metrics, Plateau, Score, StopRules};
use cultivar_protocol::peer::{Command, Event};

use super::sim::{GRACE, Sim, assignment, id};

const SCORES: [f64; 3] = [1.0, 5.0, 5.5];

/// Each first holds at the last of [`SCORES`], when an iteration takes a second. With a word of its reason.
fn rules() -> [(StopRules, &'static str); 4] {
    let plateau = Plateau { metric: "score".into(), std: 0.3, window: 2, grace: 0, threshold: None };
    [
        (StopRules { when: vec!["score > 5.2".into()], ..StopRules::default() }, "score > 5.2"),
        (StopRules { plateau: Some(plateau), ..StopRules::default() }, "levelled off"),
        (StopRules { goal: Some(5.5), ..StopRules::default() }, "goal"),
        (StopRules { training_ms: Some(3000), ..StopRules::default() }, "trialTime"),
    ]
}

fn train(sim: &mut Sim) {
    for score in SCORES {
        sim.pass(1000);
        sim.train(&[score]);
    }
}

#[track_caller]
fn assert_stopped(sim: &Sim, word: &str) {
    assert!(matches!(sim.ending(), Some(Ending::Stopped { reason }) if reason.contains(word)), "{:?}", sim.status());
    assert_eq!((sim.saved("a"), sim.rows("a")), (vec![3], vec![1, 2, 3]));
}

#[test]
fn each_kind_of_rule_stops_the_trial_with_a_checkpoint() {
    for (stop, word) in rules() {
        let mut sim = Sim::running(2, |settings| (settings.stop, settings.save.every) = (stop, 0));
        train(&mut sim);
        assert_stopped(&sim, word);
    }
}

#[test]
fn a_stopped_trial_starts_no_process_after_a_crash_before_or_after_its_ending_was_stored() {
    for ((stop, word), lingers) in rules().into_iter().flat_map(|rule| [(rule.clone(), true), (rule, false)]) {
        let mut sim = Sim::running(2, |settings| (settings.stop, settings.save.every) = (stop, 0));
        sim.runners[1].stubborn = lingers;
        train(&mut sim);
        assert_eq!(sim.ending().is_none(), lingers);
        sim.crash();
        sim.resume(assignment("a", 2));
        assert_stopped(&sim, word);
        assert_eq!((sim.status().run.number, sim.starts()), (2, 0));
    }
}

#[test]
fn a_trial_that_is_stopped_before_its_objective_was_due_has_not_failed() {
    let mut sim = Sim::running(1, |settings| settings.stop.when = vec!["loss > 100".into()]);
    sim.all(&Event::Reported { metrics: Metrics::from([("loss".into(), 500.into())]), offers: true, last: false });
    assert!(matches!(sim.ending(), Some(Ending::Stopped { .. })), "{:?}", sim.status());
}

#[test]
fn a_trial_scored_by_its_last_result_shows_that_and_not_its_best() {
    for (folder, checkpoint) in [(Some("tour".to_owned()), Some(id(1, 2))), (None, None)] {
        let mut sim = Sim::running(1, |settings| {
            (settings.folder, settings.iterations) = (folder, Some(2));
            settings.objective.as_mut().unwrap().score = Score::Last;
        });
        sim.train(&[9.0, 2.0]);
        let best = sim.progress().best.as_ref().unwrap();
        assert_eq!((best.score, best.iteration, best.checkpoint), (2.0, 2, checkpoint));
    }
}

#[test]
fn a_deadline_interrupts_an_iteration_and_counts_the_runs_before() {
    let mut sim = Sim::running(1, |settings| settings.stop.deadline_ms = Some(5000));
    train(&mut sim);
    sim.crash();
    sim.resume(assignment("a", 2));
    sim.pass(1999);
    assert_eq!(sim.count(&Command::Interrupt), [0]);
    sim.pass(1);
    assert_eq!(sim.count(&Command::Interrupt), [1]);
    sim.all(&Event::Leaving);
    assert!(matches!(sim.ending(), Some(Ending::Stopped { reason }) if reason.contains("trialDeadline of 5s")));
    assert_eq!(sim.saved("a"), [3, 3]);
}

#[test]
fn a_deadline_stops_a_program_that_never_reports() {
    let mut sim = Sim::running(1, |settings| settings.stop.deadline_ms = Some(5000));
    sim.pass(60_000);
    assert!(matches!(sim.ending(), Some(Ending::Stopped { .. })), "{:?}", sim.status());
}

#[test]
fn a_deadline_stops_a_trial_whose_ranks_cut_each_other_off_as_they_exit() {
    let mut sim = Sim::running(2, |settings| settings.stop.deadline_ms = Some(5000));
    sim.train(&[1.0]);
    sim.pass(5000);
    sim.exit(0, None, "");
    sim.exit(1, Some(Cause::exit(1)), "Connection closed by peer");
    sim.pass(200);
    assert!(matches!(sim.ending(), Some(Ending::Stopped { .. })), "{:?}", sim.status());
}

#[test]
fn a_program_that_is_killed_at_its_deadline_is_not_said_to_have_exited() {
    let mut sim = Sim::running(1, |settings| (settings.stop.deadline_ms, settings.save.every) = (Some(5000), 0));
    sim.train(&[1.0]);
    sim.pass(5000 + GRACE);
    assert!(sim.notices("CheckpointSkipped")[0].contains("had to be ended"));
}
