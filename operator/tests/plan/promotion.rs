//! `asha.promote`, through all the stages that it touches.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, best, checkpoint, ended, paused, preempted, run_of, running, stopped},
    table::{ORDERS, Row, check, event, row, sets, shows},
};

pub fn promoting(samples: u32) -> Given {
    let asha = json!({"gracePeriod": 3, "reductionFactor": 2, "promote": true});
    given().spec(json!({"scheduler": {"asha": asha}, "search": {"samples": samples}}))
}

fn held(score: f64) -> Value {
    json!({"scheduler": {"decisions": 0, "held": true, "curve": [{"iteration": 3, "score": score}]}})
}

pub fn parked(score: f64) -> Value {
    paused().with(held(score))
}

pub fn promotes(trial: u32) -> Value {
    sets(trial, json!({"scheduler": {"decisions": 1, "held": null, "last": {"iteration": 3}}}))
}

pub fn drops(trial: u32) -> Value {
    sets(trial, json!({"phase": "Stopped", "scheduler": {"held": true}}))
}

pub fn promote() -> Vec<Row> {
    let two = |samples| promoting(samples).trial(parked(0.1)).trial(parked(0.9));
    let dropped =
        |trial: u32, rank: &str| event(&format!("Normal Stopped on tour-{trial}: *it ranks {rank} at its rung*"));
    let crowd = (0..9).fold(promoting(99).spec(json!({"scheduler": {"asha": {"reductionFactor": 10}}})), |given, n| {
        given.trial(parked(f64::from(n)))
    });
    vec![
        row("one alone waits", promoting(9).trial(parked(0.9)), []),
        row("the better of two goes on", two(9), [promotes(1)]),
        row("not without a free slot", two(9).trials(2, &running()), []),
        row("not while suspended", two(9).spec(json!({"suspend": true})), []),
        row("not before it has left", promoting(9).trial(parked(0.1)).trial(running().with(held(0.9))), []),
        row("with no more to come, the rest stop", two(2), [promotes(1), drops(0), dropped(0, "2 of 2")]),
        row("and one alone goes on", promoting(1).trial(parked(0.1)), [promotes(0)]),
        row("only eight wait at a rung", crowd, [drops(0), dropped(0, "9 of 9")]),
    ]
}

fn arriving(score: f64) -> Value {
    running().with(json!({"scheduler": {"decisions": 0, "entry": {"iteration": 3, "score": score}}}))
}

#[test]
fn a_trial_is_held_unless_it_would_be_promoted_at_once() {
    let is_held = |trial| sets(trial, json!({"stopReason": null, "scheduler": {"held": true, "entry": null}}));
    let unable = json!({"scheduler": {"cannotPause": true}});
    check(
        "pruning::judge",
        [
            row("the first to arrive", promoting(9).trial(arriving(0.9)), [is_held(0)]),
            row("the better of two", promoting(9).trial(parked(0.1)).trial(arriving(0.9)), [promotes(1)]),
            row("the worse", promoting(9).trial(parked(0.9)).trial(arriving(0.1)), [is_held(1)]),
            row("one that can't pause passes", promoting(9).trial(arriving(0.9).with(unable.clone())), [promotes(0)]),
            row(
                "or is stopped",
                promoting(9).trial(parked(0.9)).trial(arriving(0.1).with(unable)),
                [sets(1, json!({"stopReason": "*cutoff*", "scheduler": {"held": null}}))],
            ),
        ],
    );
}

#[test]
fn a_held_trial_leaves_and_then_takes_up_no_slot() {
    let leaving = || promoting(9).trial(running().with(held(0.5))).group();
    check(ORDERS, [row("it is to save", leaving(), [json!({"orders": {"assignments": [{"directive": "Leave"}]}})])]);
    check(
        "progress::record",
        [
            row(
                "it has left",
                leaving().run(ended(json!("left"))),
                [sets(0, json!({"phase": "Paused", "message": "*its rung"}))],
            ),
            row(
                "its pod is lost first",
                leaving().pod(preempted()),
                [sets(0, json!({"phase": "Pending", "scheduler": {"held": null}})), event("Warning Disrupted*")],
            ),
        ],
    );
    let full = || promoting(9).trials(2, &parked(0.5));
    check("placement::assign", [row("it isn't placed", full().group(), [])]);
    let creates = |name| json!({"create": name});
    check("population::create_trials", [row("others are made", full(), [creates("tour-2"), creates("tour-3")])]);
}

#[test]
fn of_the_dropped_trials_only_the_best_keeps_its_checkpoints() {
    let dropped = |trial, score| {
        let saved = checkpoint(trial, 1, 1);
        stopped().with(held(score)).with(
            json!({"stopReason": "x", "checkpoint": saved, "best": best(score).with(json!({"checkpoint": saved}))}),
        )
    };
    let two = || promoting(9).trial(dropped(0, 0.1)).trial(dropped(1, 0.9));
    let discards = sets(0, json!({"checkpoint": null, "end": {"discarded": true}}));
    check(
        "population::discard_losers",
        [
            row("by default", two(), [discards]),
            row("keepTrials says otherwise", two().spec(json!({"checkpoints": {"keepTrials": 2}})), []),
        ],
    );
}

#[test]
fn a_program_that_offers_no_checkpoint_draws_a_warning() {
    let arrives = |can_pause: bool| {
        let run = json!({"state": {"waiting": {"barrier": 1, "iteration": 3, "score": 0.5}}, "progress": {"iteration": 3, "metrics": {}, "canPause": can_pause}});
        promoting(9).trial(running()).group().run(run_of(0).with(run)).after("progress::record")
    };
    let warns = [
        shows(json!({"warnings": [{"reason": "CannotPause"}]})),
        event("Warning CannotPause on tour: tour-0 offered no*"),
    ];
    check("warnings::record", [row("none", arrives(false), warns), row("one", arrives(true), [])]);
}
