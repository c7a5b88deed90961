use cultivar_model::{Criteria, Metrics, Mode, OtherObjective};
use cultivar_protocol::{
    Settings,
    control::{Barrier, Due, Need, Notice},
    peer::Event,
};

use super::sim::{Sim, assignment, scored};

fn small_and_quick(settings: &mut Settings) {
    let others = vec![OtherObjective { metric: "ms".into(), mode: Mode::Minimize }];
    settings.criteria = Criteria { others, constraints: vec!["kb <= 150".into()] };
}

fn report(sim: &mut Sim, score: f64, kb: u32, offers: bool) {
    let metrics =
        Metrics::from([("score".into(), score.into()), ("kb".into(), kb.into()), ("ms".into(), (kb / 10).into())]);
    sim.all(&Event::Reported { metrics, offers, last: false });
    sim.pass(2000);
}

#[test]
fn a_result_that_breaks_a_constraint_is_not_best_is_not_kept_as_such_and_reaches_no_goal() {
    for offers in [true, false] {
        let mut sim = Sim::running(1, |settings| {
            small_and_quick(settings);
            settings.stop.goal = Some(8.0);
        });
        for (score, kb) in [(1.0, 90), (2.0, 100), (9.0, 598), (3.0, 151)] {
            report(&mut sim, score, kb, offers);
        }
        let progress = sim.progress();
        assert_eq!((progress.best.as_ref().map(|best| best.iteration), sim.ending()), (Some(2), None));
        assert_eq!(progress.best_others, [("ms".to_owned(), 10.0)].into());
        assert_eq!(
            progress.assessment.as_ref().map(|it| (it.feasible, it.excess.clone())),
            Some((Some(false), vec![1.0]))
        );
        assert_eq!(sim.saved("a"), if offers { vec![2, 4] } else { vec![] });
    }
}

#[test]
fn a_later_run_judges_the_stored_rows_by_the_constraints_too() {
    let mut sim = Sim::running(1, small_and_quick);
    report(&mut sim, 2.0, 100, false);
    report(&mut sim, 9.0, 598, true);
    sim.crash();
    sim.resume(assignment("a", 2));
    sim.pass(2000);
    assert_eq!(sim.progress().best.as_ref().map(|best| (best.iteration, best.checkpoint)), Some((1, None)));
}

#[test]
fn a_score_without_what_the_constraints_read_is_not_best_and_draws_a_warning() {
    let mut sim = Sim::running(1, small_and_quick);
    sim.train(&[1.0, 2.0]);
    sim.pass(2000);
    assert_eq!((&sim.progress().best, sim.notices(Notice::CRITERIA_MISSING).len()), (&None, 1));
}

#[test]
fn a_checkpoint_that_follows_its_score_has_the_rest_of_that_report_too() {
    let mut sim = Sim::running(1, small_and_quick);
    let metrics = Metrics::from([("score".into(), 2.into()), ("kb".into(), 100.into())]);
    sim.all(&Event::Reported { metrics, offers: false, last: false });
    sim.all(&Event::Reported { metrics: Metrics::new(), offers: true, last: false });
    sim.pass(2000);
    assert!(sim.progress().best.as_ref().is_some_and(|best| best.checkpoint.is_some()), "{:?}", sim.progress());
}

#[test]
fn a_trial_at_a_rung_says_whether_it_could_pause_and_how_long_it_has_run() {
    for offers in [true, false] {
        let mut sim = Sim::new(1, |settings| settings.save.every = 0);
        let barrier = Some(Barrier { number: 1, due: Due::Iteration(1), need: Need::Score });
        sim.assign(cultivar_protocol::control::Assignment { barrier, ..assignment("a", 1) });
        sim.pass(7000);
        sim.all(&scored(1.0, offers));
        sim.pass(5000);
        assert_eq!((sim.progress().can_pause, sim.progress().elapsed_ms), (offers, Some(7000)));
    }
}
