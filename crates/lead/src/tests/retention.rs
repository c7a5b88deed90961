use std::collections::{BTreeMap, BTreeSet};

use cultivar_model::{CheckpointId, CheckpointRef, Ending, Keep, RunState, score};
use cultivar_protocol::peer::Command;
use proptest::{prelude::*, test_runner::RngSeed};

use super::sim::{CONTINUE, Lane, Sim, assignment, checkpoint, id, scored};

fn ended(surplus: bool) -> RunState {
    RunState::Ended { ending: Ending::Completed, surplus }
}

fn completing_with_a_stale_pin() -> Sim {
    let mut sim =
        Sim::running(2, |settings| (settings.keep, settings.iterations) = (Keep { best: 1, latest: 0 }, Some(3)));
    sim.train(&[9.0, 1.0]);
    sim.stall(Lane::Operator);
    sim.train(&[2.0]);
    sim
}

#[test]
fn a_completed_trial_lets_its_latest_go_and_collects_what_stale_pins_kept_before_it_ends() {
    let mut sim = completing_with_a_stale_pin();
    assert_eq!(sim.saved("a"), [1, 2]);
    sim.unstall(Lane::Operator);
    assert!(sim.reports.iter().flat_map(|report| &report.trials).any(|trial| trial.state == RunState::Finishing));
    assert_eq!((sim.saved("a"), &sim.status().state), (vec![1], &ended(false)));
    assert_eq!(sim.named(), [checkpoint("a", 1, 1)].into());
}

#[test]
fn what_a_clone_still_needs_is_reported_as_surplus() {
    let mut sim = completing_with_a_stale_pin();
    sim.pins = vec![checkpoint("a", 1, 2)];
    sim.unstall(Lane::Operator);
    assert_eq!((sim.saved("a"), &sim.status().state), (vec![1, 2], &ended(true)));
}

#[test]
fn each_pod_collects_its_own_rank_and_the_lead_removes_the_ranks_of_a_larger_group() {
    let mut sim = Sim::running(2, |_| {});
    sim.train(&[1.0]);
    sim.store.trial("a").checkpoints.get_mut(&id(1, 1)).unwrap().ranks.insert(7);
    sim.train(&[2.0]);
    assert_eq!(sim.count(&Command::Collect { folders: vec![checkpoint("a", 1, 1).folder("tour")] }), [1, 1]);
    assert_eq!(sim.saved("a"), [2]);
}

#[test]
fn a_refused_deletion_is_announced_once_and_tried_again() {
    let mut sim = Sim::running(1, |settings| settings.iterations = Some(4));
    sim.store.refuses_deletes = true;
    sim.train(&[1.0, 2.0, 3.0]);
    sim.pass(20_000);
    assert_eq!((sim.saved("a"), sim.notices("DeleteFailed").len()), (vec![1, 2, 3], 1));
    sim.store.refuses_deletes = false;
    sim.pass(5000);
    assert_eq!(sim.saved("a"), [3]);

    sim.store.refuses_deletes = true;
    sim.train(&[4.0]);
    assert_eq!(sim.status().state, ended(true));
}

#[test]
fn an_initial_checkpoint_inside_the_trial_is_never_deleted() {
    for path in ["tour/a/checkpoints/001-0001-000001", "./tour//a/checkpoints/001-0001-000001/rank_0/./"] {
        let mut sim = Sim::running(1, |_| {});
        sim.train(&[1.0]);
        sim.crash();
        (sim.orders.settings.initial_checkpoint, sim.orders.settings.iterations) = (Some(path.into()), Some(3));
        sim.resume(assignment("a", 2));
        sim.train(&[2.0, 3.0]);
        assert_eq!((sim.saved("a"), &sim.status().state), (vec![1, 3], &ended(false)));
    }
}

const LANES: [Lane; 7] =
    [Lane::Writes, Lane::Deletes, Lane::Operator, Lane::Runner(0), Lane::Runner(1), Lane::Uploads(0), Lane::Uploads(1)];

#[derive(Clone, Debug)]
enum Move {
    Step(usize),
    Report(u8),
    /// The operator picks one of the checkpoints that it knows of for a clone.
    Pin(usize),
    Unpin,
    LoseAcknowledgement,
    RefuseDeletes(bool),
    Wait,
    Crash,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let one = prop_oneof![
        160 => (0..LANES.len()).prop_map(Move::Step),
        30 => (0..6u8).prop_map(Move::Report),
        4 => (0..2usize).prop_map(Move::Pin),
        3 => Just(Move::Unpin),
        3 => Just(Move::LoseAcknowledgement),
        2 => prop::bool::weighted(0.3).prop_map(Move::RefuseDeletes),
        4 => Just(Move::Wait),
        1 => Just(Move::Crash),
    ];
    prop::collection::vec(one, 0..900)
}

struct Play {
    sim: Sim,
    run: u32,
    reported: usize,
}

impl Play {
    fn begin_run(&mut self) {
        (self.run, self.reported) = (self.run + 1, 0);
        for lane in LANES {
            self.sim.stall(lane);
        }
        self.sim.assign(assignment("a", self.run));
    }

    fn play(&mut self, next: &Move) {
        let sim = &mut self.sim;
        match *next {
            Move::Step(lane) => sim.step(LANES[lane]),
            Move::Report(score) if sim.starts() == 1 && sim.count(&CONTINUE)[0] == self.reported => {
                self.reported += 1;
                sim.all(&scored(if score == 0 { f64::NAN } else { score.into() }, true));
            }
            Move::Report(_) => {}
            Move::Pin(index) => sim.pins.extend(sim.named().into_iter().nth(index)),
            Move::Unpin => {
                sim.pins.pop();
                sim.order(|_| {});
            }
            Move::LoseAcknowledgement => sim.lose_acknowledgement(),
            Move::RefuseDeletes(refuses) => sim.store.refuses_deletes = refuses,
            Move::Wait => sim.pass(3000),
            Move::Crash => {
                sim.crash();
                self.begin_run();
            }
        }
    }

    fn committed(&mut self) -> Vec<(CheckpointId, Option<f64>)> {
        let checkpoints = self.sim.store.trial("a").checkpoints.iter();
        checkpoints.filter_map(|(id, found)| Some((*id, score(&found.manifest.as_ref()?.metrics, "score")))).collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn retention_keeps_what_is_needed_at_every_step_and_nothing_else_once_settled(
        best in 0..3u32,
        latest in 0..3u32,
        progress_interval_ms in prop::sample::select(&[0, 5000]),
        moves in moves(),
    ) {
        let sim = Sim::new(2, |settings| {
            (settings.keep, settings.progress_interval_ms) = (Keep { best, latest }, progress_interval_ms);
        });
        let mut play = Play { sim, run: 0, reported: 0 };
        let mut ever = BTreeMap::new();
        play.begin_run();
        for next in &moves {
            play.play(next);
            ever.extend(play.committed());
            let for_resume = ever.keys().next_back().map(|id| CheckpointRef { trial: "a".into(), id: *id });
            for needed in play.sim.named_or_offered().iter().chain(&play.sim.pins).chain(&for_resume) {
                prop_assert!(play.sim.store.is_whole(needed), "{needed:?} is gone");
            }
        }

        play.sim.pins.clear();
        play.sim.store.refuses_deletes = false;
        // One step at a time, so that no commit goes unseen.
        for round in 0..120 {
            play.play(&if round == 60 { Move::Report(3) } else { Move::Wait });
            for lane in LANES {
                play.sim.step(lane);
                ever.extend(play.committed());
            }
        }
        play.sim.order(|_| {});
        for lane in LANES { play.sim.unstall(lane); }

        let mut by_merit: Vec<_> = ever.iter().filter_map(|(id, score)| Some(((*score)?, *id))).collect();
        by_merit.sort_by(|a, b| b.partial_cmp(a).unwrap());
        let expected: BTreeSet<_> = (by_merit.iter().map(|(_, id)| id).take(best as usize))
            .chain(ever.keys().rev().take(latest.max(1) as usize))
            .collect();
        prop_assert_eq!(play.sim.store.trials["a"].checkpoints.keys().collect::<BTreeSet<_>>(), expected);
    }
}
