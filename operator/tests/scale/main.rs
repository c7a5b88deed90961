//! Nothing grows with history: no object, and no cost for each event.

mod placement;
mod rig;

use cultivar_api::{Trial, TrialPhase};
use cultivar_operator::view::TrialExt;
use serde_json::{Value, json};

use self::rig::Rig;

fn parameters(count: usize) -> Value {
    (0..count).map(|index| json!({"name": format!("x{index}"), "float": {"min": 0, "max": 1}})).collect()
}

fn search(samples: u64, parameter_count: usize) -> Rig {
    Rig::new(json!({"parameters": parameters(parameter_count), "search": {"samples": samples}}))
}

/// Counters gain digits, and nothing else may grow.
#[track_caller]
fn assert_same_sizes(short: &Rig, long: &Rig) {
    let (short, long) = (short.api.largest.lock().unwrap(), long.api.largest.lock().unwrap());
    for (kind, size) in &*long {
        assert!(*size < short[kind] + 200 && *size < 64 << 10, "a {kind} grew from {} to {size} bytes", short[kind]);
    }
}

#[test]
fn ten_thousand_trials_cost_each_what_five_hundred_do() {
    let [short, long] = [500, 10_000].map(|samples| {
        let mut rig = search(samples, 20);
        // A straggler must not make every later pass look at those that have overtaken it.
        rig.stalled = |trial| trial == "tour-1";
        while rig.status().trials.is_none_or(|counts| counts.succeeded < samples - 1) {
            rig.step(10);
        }
        rig.stalled = |_| false;
        assert_eq!(rig.finish().trials.unwrap().succeeded, samples);
        // The create and the end, and now and then the Experiment's status.
        assert!(rig.api.writes() < 2 * samples + samples / 20, "{} writes for {samples} trials", rig.api.writes());
        rig
    });
    assert!(long.widest_view <= 8, "a pass looked at {} Trials", long.widest_view);
    assert_same_sizes(&short, &long);

    let score = |trial: &Trial| trial.state().best.as_ref().unwrap().value;
    let best = long.api.memory.trials.all().into_iter().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap();
    assert_eq!(long.status().best.unwrap().trial, best.name());
}

#[test]
fn a_thousand_rounds_leave_objects_as_small_as_a_hundred_do() {
    let [short, long] = [100, 1000].map(|rounds| {
        let (search, stop) = (json!({"samples": 4}), json!({"iterations": rounds}));
        let mut rig =
            Rig::new(json!({"parameters": parameters(2), "search": search, "scheduler": {"pbt": {}}, "stop": stop}));
        rig.finish();
        let clones: u32 = rig.api.memory.trials.all().iter().map(|trial| trial.state().clones).sum();
        assert!(clones >= rounds / 2, "{clones} clones");
        rig
    });
    assert_same_sizes(&short, &long);
}

#[test]
fn nothing_is_written_while_trials_are_quiet_or_once_they_have_ended() {
    let mut rig = search(20, 1);
    rig.stalled = |trial| trial == "tour-7";
    let assert_quiet = |rig: &mut Rig| {
        (0..30).for_each(|_| rig.step(1000));
        let writes = rig.api.writes();
        (0..100).for_each(|_| rig.step(1000));
        assert_eq!(rig.api.writes(), writes);
    };
    assert_quiet(&mut rig);
    assert_eq!(rig.status().trials.map(|counts| (counts.running, counts.succeeded)), Some((1, 19)));
    // It had a head start, as those before it were brief, and has never reported.
    let straggler = rig.api.memory.trials.get("team", "tour-7").unwrap();
    assert!(straggler.metadata.annotations.is_some());
    assert_eq!((straggler.state().phase, straggler.state().attempts), (TrialPhase::Running, 1));

    rig.stalled = |_| false;
    rig.finish();
    assert_quiet(&mut rig);
}

#[test]
fn a_trial_that_ended_long_ago_is_still_seen_to_be_edited_or_deleted() {
    let mut rig = search(30, 1);
    let best = rig.finish().best.unwrap().trial;
    let trials = &rig.api.memory.trials;
    let mut demoted = Trial::clone(&trials.get("team", &best).unwrap());
    demoted.state_mut().best.as_mut().unwrap().value = -1.0;
    rig.api.save(trials, &demoted);
    let gone = if best == "tour-3" { "tour-4" } else { "tour-3" };
    rig.api.delete(trials, &trials.get("team", gone).unwrap());

    let status = rig.finish();
    assert_ne!(status.best.unwrap().trial, best);
    assert_eq!(status.trials.map(|counts| (counts.total, counts.succeeded)), Some((30, 30)));
    assert!(rig.api.memory.trials.get("team", gone).is_some());
}

#[test]
fn the_largest_report_leaves_a_small_status_that_still_has_the_objective() {
    let parameters = json!([{"name": "x0", "value": 0.5}, {"name": "notes", "value": 200}]);
    let mut rig = Rig::new(json!({"parameters": parameters}));
    rig.finish();
    let metrics = rig.api.memory.trials.all()[0].state().metrics.clone();
    assert!(metrics.len() > 1 && metrics["score"] == 0.5, "{metrics:?}");
    assert!(rig.api.largest.lock().unwrap()["Trial"] < 20 << 10);
}

#[test]
fn a_trial_applied_with_oversized_parameters_is_stopped_before_it_starts_and_the_rest_go_on() {
    let mut rig = search(3, 1);
    let metadata = json!({"name": "mine", "namespace": "team", "labels": {"cultivar.dev/experiment": "tour"}});
    let mine = json!({"metadata": metadata, "spec": {"parameters": {"x0": 0.5, "essay": "a".repeat(9000)}}});
    rig.api.save(&rig.api.memory.trials, &serde_json::from_value(mine).unwrap());

    assert_eq!(rig.finish().trials.unwrap().succeeded, 3);
    let status = rig.api.memory.trials.get("team", "mine").unwrap().state().clone();
    assert_eq!((status.phase, status.attempts), (TrialPhase::Stopped, 0));
    assert!(status.message.ends_with("bytes of JSON, and the limit is 8192"), "{}", status.message);
}
