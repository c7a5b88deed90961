//! `stop.totalIterations`, `stop.gpuHours` and `status.usage`. A whole trial takes ten iterations.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, page, pbt, pending, reached, running, stored, succeeded, time},
    promotion::{drops, parked, promotes, promoting},
    table::{check, event, row, sets, shows},
};

fn within(iterations: u32) -> Given {
    given().spec(json!({"search": {"samples": 99}, "stop": {"totalIterations": iterations}}))
}

fn creates(trial: u32) -> Value {
    json!({"create": format!("tour-{trial}")})
}

fn usage(seconds: f64) -> Value {
    json!({"usage": {"podSeconds": seconds, "gpuSeconds": seconds}})
}

/// A minute of two GPUs ago.
fn holding() -> Value {
    usage(100.0).with(
        json!({"usage": {"holding": {"since": time(-60).strftime("%FT%T.000000Z").to_string(), "pods": 1, "gpus": 2}}}),
    )
}

fn with_gpus() -> Value {
    json!({"spec": {"containers": [{"name": "trainer", "image": "train:1", "resources": {"limits": {"nvidia.com/gpu": "2"}}}]}})
}

#[test]
fn no_trial_starts_that_the_budget_could_not_finish() {
    let hour = |spent| {
        let spec = json!({"search": {"samples": 99}, "stop": {"gpuHours": 1}});
        given().spec(spec).status(usage(spent)).trial(succeeded().with(usage(1000.0)))
    };
    let brief = succeeded().with(json!({"iteration": 2, "end": {"atLimit": false}}));
    check(
        "population::create_trials",
        [
            row("room for two", within(20), [creates(0), creates(1)]),
            row("room for one", within(19), [creates(0)]),
            row("the first starts in any case", within(5), [creates(0)]),
            row("one that is under way needs the rest", within(19).trial(running()), []),
            row("a program that ends by itself needs less", within(6).trial(brief), [creates(1), creates(2)]),
            row("GPU time, at the cost so far", hour(2500.0), [creates(1)]),
            row("too little of it", hour(2700.0), []),
        ],
    );
}

#[test]
fn the_last_of_a_budget_finishes_the_best_paused_trial() {
    let left = |iterations: u32| {
        promoting(99).spec(json!({"stop": {"totalIterations": iterations + 13}})).trial(succeeded()).trial(parked(0.5))
    };
    check(
        "promotion::promote",
        [
            row("a new trial fits", left(10), []),
            row("only the rest of this one does", left(7), [promotes(1)]),
            row(
                "not even that",
                left(6),
                [drops(1), event("Normal Stopped on tour-1: *totalIterations leaves too little*")],
            ),
        ],
    );
}

#[test]
fn whatever_still_runs_is_stopped_when_a_budget_is_spent() {
    let stops = |trial, why: &str| sets(trial, json!({"stopReason": why}));
    let gpus = |hours: f64| given().spec(json!({"stop": {"gpuHours": hours}})).status(holding()).trial(pending());
    let spent = "stop.totalIterations is spent";
    check(
        "lifecycle::stop_all_if_done",
        [
            row("a population", within(6).spec(pbt()).trials(2, &running()), [stops(0, spent), stops(1, spent)]),
            row("not before", within(7).spec(pbt()).trials(2, &running()), []),
            row("the time since the last count is included", gpus(0.06), [stops(0, "stop.gpuHours is spent")]),
            row("and no more", gpus(0.062), []),
        ],
    );
}

#[test]
fn status_counts_what_pods_hold_and_says_why_the_search_has_ended() {
    let counted = json!({"usage": {"podSeconds": 160.0, "gpuSeconds": 220.0, "holding": null}});
    let ends =
        shows(json!({"phase": "Succeeded", "trials": {"total": 1}, "message": "*leaves too little for another trial"}));
    let begins = json!({"usage": {"podSeconds": 0.0, "holding": {"pods": 1, "gpus": 2}}});
    check(
        "summary::summarize",
        [
            row("a worker counts and a helper doesn't", given().group().pod(with_gpus()).helper(), [shows(begins)]),
            row("they have gone", given().status(holding()), [shows(counted)]),
            row("the end", within(19).without_storage().trial(succeeded()), [ends, event("Normal Completed*")]),
        ],
    );
}

#[test]
fn a_trial_is_charged_its_share_once_and_a_resume_inherits_that() {
    let meter = json!({"worker": {"meter": {"pods": 2, "gpus": 4, "slots": 4, "run": 1, "countedMs": 2000}}});
    let report = reached(4).with(json!({"progress": {"elapsedMs": 5000}}));
    let charged = sets(0, json!({"usage": {"podSeconds": 2.5, "gpuSeconds": 4.0}}));
    let reporting = given().trial(running().with(meter).with(usage(1.0))).group().run(report);
    check(
        "progress::record",
        [
            row("three more seconds", reporting.clone(), [charged]),
            row("again", reporting.after("progress::record"), []),
        ],
    );
    let found = given()
        .resuming()
        .group()
        .answer(page(&[stored(succeeded().with(usage(7.0)))]))
        .after("resume::restore_trials");
    check("resume::turn_page", [row("a resume", found, [shows(usage(7.0)), event("Normal Resumed*")])]);
}

#[test]
fn a_raised_limit_continues_only_the_best_trials_that_can_reach_it() {
    let raised = |stop: Value| {
        let better = succeeded().with(json!({"best": {"value": 0.9}}));
        given().spec(json!({"stop": {"iterations": 20}})).spec(json!({"stop": stop})).trial(succeeded()).trial(better)
    };
    let budget = |iterations: u32| raised(json!({"totalIterations": iterations}));
    let goes_on = [sets(1, json!({"phase": "Pending"})), event("Normal Continued on tour-1*")];
    check(
        "lifecycle::follow_edits",
        [
            row("enough for one", budget(39), goes_on),
            row("and the other doesn't follow", budget(39).after("lifecycle::follow_edits"), []),
            row("for none", budget(29), []),
            row("the goal is reached", raised(json!({})).spec(json!({"objective": {"goal": 0.9}})), []),
        ],
    );
    let says =
        shows(json!({"phase": "Succeeded", "message": "*; 2 trials did not go on to the raised stop.iterations"}));
    check("summary::summarize", [row("it is told", budget(29).without_storage(), [says, event("Normal Completed*")])]);
}

#[test]
fn a_trial_that_is_paused_when_the_search_ends_early_keeps_its_checkpoint() {
    let ended = (promoting(9).spec(json!({"objective": {"goal": 0.5}})).trial(succeeded()).trials(3, &parked(0.4)))
        .after("lifecycle::stop_all_if_done")
        .after("lifecycle::follow_edits");
    assert_eq!(ended.view().counts().stopped, 3);
    check("population::discard_losers", [row("the goal", ended, [])]);
}

#[test]
fn a_budget_below_ashas_own_limit_is_doubted() {
    let spec = json!({"scheduler": {"asha": {}}, "stop": {"iterations": null}});
    let doubt = event("Warning DoubtfulSpec on tour: spec.stop.totalIterations: *no trial will reach 100");
    check("warnings::record", [row("80 of 100", within(80).spec(spec), [shows(json!({})), doubt])]);
}
