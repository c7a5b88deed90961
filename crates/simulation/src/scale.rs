//! Nothing grows with history: no object, and no cost for each event.

use cultivar_api::{Trial, TrialPhase, TrialStatus};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    rig::{spec, start},
    world::World,
};

fn search(samples: u64, parameters: usize) -> World {
    start(json!({"spec": spec(samples, parameters, 1)}))
}

impl World {
    fn trial_status(&self, name: &str) -> TrialStatus {
        self.api.trials.get(name).and_then(|trial| trial.status.clone()).unwrap_or_default()
    }
}

/// Counters gain digits, and nothing else may grow.
#[track_caller]
fn assert_same_sizes(short: &World, long: &World) {
    for (kind, size) in &long.ledger.largest {
        let before = short.ledger.largest[kind];
        assert!(*size < before + 200, "a {kind} grew from {before} to {size} bytes");
    }
}

#[test]
fn ten_thousand_trials_cost_each_what_five_hundred_do() {
    let [short, long] = [500, 10_000].map(|samples| {
        let mut world = search(samples, 20);
        // A straggler must not make every later pass look at those that have overtaken it.
        world.troubles.stalled = Some("tour-1".to_owned());
        world.reach(|world| world.succeeded() == samples - 1);
        world.troubles.stalled = None;
        world.succeed();
        assert_eq!(world.succeeded(), samples);
        world
    });
    // The create and the end, and now and then the Experiment's status. Starting and ending cost both runs the same.
    let (writes, trials) = (long.counts.writes - short.counts.writes, long.succeeded() - short.succeeded());
    assert!(writes < 2 * trials + trials / 20, "{writes} more writes for {trials} more trials");
    assert!(long.counts.widest_view <= 8, "a pass looked at {} Trials", long.counts.widest_view);
    assert_same_sizes(&short, &long);

    let scores = long.api.trials.all().map(|trial| trial.status.as_ref().unwrap().best.as_ref().unwrap().value);
    assert_eq!(long.status().best.as_ref().map(|best| best.result.value), scores.max_by(f64::total_cmp));
}

#[test]
fn promotion_keeps_few_trials_in_view_and_few_checkpoints_however_many_have_paused() {
    let mut spec = spec(400, 2, 9);
    spec["scheduler"] = json!({"asha": {"reductionFactor": 3, "promote": true}});
    let mut world = start(json!({"spec": spec, "expect": {"decisionsAt": [1, 3]}}));
    let saved = |world: &World| {
        let has_checkpoint = |it: &TrialStatus| it.checkpoint.is_some() && it.phase != TrialPhase::Succeeded;
        world.api.trials.all().filter(|trial| trial.status.as_ref().is_some_and(has_checkpoint)).count()
    };
    world.reach(|world| world.counts.trial_creates == 390);
    assert!(saved(&world) <= 30, "{} unfinished trials have checkpoints", saved(&world));
    world.succeed();
    let counts = world.status().trials.unwrap();
    assert_eq!((counts.paused, counts.succeeded + counts.stopped, saved(&world)), (0, 400, 1));
    assert!(world.counts.widest_view <= 50, "a pass looked at {} Trials", world.counts.widest_view);
}

#[test]
fn a_thousand_rounds_leave_objects_as_small_as_a_hundred_do() {
    let [short, long] = [100, 1000].map(|rounds| {
        let mut spec = spec(4, 2, rounds);
        spec["scheduler"] = json!({"pbt": {}});
        let mut world = start(json!({"spec": spec, "expect": {"decisionsAt": (1..rounds).collect::<Vec<_>>()}}));
        world.succeed();
        assert!(world.counts.clones >= rounds / 2, "{} clones", world.counts.clones);
        world
    });
    assert_same_sizes(&short, &long);
}

#[test]
fn nothing_is_written_while_trials_are_quiet_or_once_they_have_ended() {
    let [mut world, mut undisturbed] = [search(200, 1), search(20, 1)];
    undisturbed.succeed();
    let has_head_start = |world: &World, name: &str| !world.api.trials.get(name).unwrap().annotations().is_empty();
    let name = (0..20).map(|index| format!("tour-{index}")).find(|name| has_head_start(&undisturbed, name)).unwrap();
    world.troubles.stalled = Some(name.clone());
    let assert_quiet = |world: &mut World| {
        world.pass_time(30_000);
        let writes = world.counts.writes;
        world.pass_time(100_000);
        assert_eq!(world.counts.writes, writes);
    };
    assert_quiet(&mut world);
    assert_eq!(world.status().trials.map(|counts| (counts.running, counts.succeeded)), Some((1, 199)));
    // It had a head start, as those before it were brief, and has never reported.
    assert!(has_head_start(&world, &name));
    let straggler = world.trial_status(&name);
    assert_eq!((straggler.phase, straggler.attempts), (TrialPhase::Running, 1));

    world.troubles.stalled = None;
    world.succeed();
    assert_quiet(&mut world);
}

#[test]
fn a_trial_that_ended_long_ago_is_still_seen_to_be_edited_or_deleted() {
    let mut world = search(30, 1);
    world.succeed();
    let best = world.status().best.clone().unwrap().trial;
    let [gone, edited] =
        if matches!(&*best, "tour-3" | "tour-4") { ["tour-5", "tour-6"] } else { ["tour-3", "tour-4"] };
    let parameters =
        |world: &World| [gone, edited].map(|name| world.api.trials.get(name).unwrap().spec.parameters.clone());
    let before = parameters(&world);

    world.api.trials.edit(&best, |trial| trial.status.as_mut().unwrap().best = None);
    world.api.trials.edit(edited, |trial| _ = trial.spec.parameters.insert("x0".into(), json!(7)));
    world.api.trials.remove(gone);
    world.troubles.deleted.insert(gone.to_owned());
    world.succeed();

    assert_ne!(world.status().best.clone().unwrap().trial, best);
    assert_eq!(world.status().trials.map(|counts| (counts.total, counts.succeeded)), Some((30, 30)));
    assert_eq!((parameters(&world), world.counts.iterations), (before, 30));
}

#[test]
fn the_largest_report_leaves_a_small_status_that_still_has_the_objective() {
    let mut world =
        start(json!({"spec": spec(1, 1, 1), "program": {"notes": 200}, "expect": {"objectBytes": 20 << 10}}));
    world.succeed();
    let TrialStatus { metrics, best, .. } = world.trial_status("tour-0");
    assert!(metrics.len() > 1 && metrics["score"].as_f64() == best.map(|best| best.value), "{metrics:?}");
}

#[test]
fn a_trial_applied_with_oversized_parameters_is_stopped_before_it_starts_and_the_rest_go_on() {
    let mut world = start(json!({"spec": spec(3, 1, 1), "expect": {"objectBytes": 20 << 10}}));
    let metadata = json!({"name": "mine", "namespace": "lab", "labels": {"cultivar.dev/experiment": "tour"}});
    let mine = json!({"metadata": metadata, "spec": {"parameters": {"x0": 0.5, "essay": "a".repeat(9000)}}});
    world.api.trials.create(serde_json::from_value::<Trial>(mine).unwrap(), world.timestamp()).unwrap();
    world.reach(|world| world.succeeded() == 3 && world.trial_status("mine").end.is_some());
    let status = world.trial_status("mine");
    assert_eq!((status.phase, status.attempts), (TrialPhase::Stopped, 0));
    assert!(status.message.ends_with("bytes of JSON, and the limit is 8192"), "{}", status.message);
}
