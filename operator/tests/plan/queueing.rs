//! In a long search of brief trials, each slot has its next trial ready.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, at, reached, run_of, running, start, succeeded, terminated},
    table::{ORDERS, check, event, row, sets, shows},
};

/// Its one group has just ended `tour-15`.
fn search() -> Given {
    let brief = succeeded().with(json!({"startTime": at(0), "end": {"time": at(0), "unsettled": true}}));
    given().spec(json!({"search": {"samples": 100}, "parallelism": 1})).trials(15, &succeeded()).trial(brief).group()
}

/// `tour-0` has the slot, and `tour-1` has been queued for this long.
fn queued_for(seconds: i64) -> Given {
    let made = json!({"creationTimestamp": at(-seconds)});
    given().spec(json!({"parallelism": 1})).trial(running()).head_start(&start()).trial_metadata(made).group()
}

fn gives(index: u32) -> Value {
    json!({"create": format!("tour-{index}"), "metadata": {"annotations": {"cultivar.dev/first-worker": "*g0-0*"}}})
}

#[test]
fn the_next_trial_is_made_early_where_no_result_bears_on_it() {
    let mut rows = vec![
        row("one to run and one to follow", search(), [gives(16), gives(17)]),
        row("one behind a trial that has just begun", search().head_start(&start()), [gives(17)]),
        row("and no more", search().head_start(&start()).head_start(&start()), []),
        row("none behind one that takes longer", search().trial(running()), []),
        row("none beyond parallelism", search().spec(json!({"workers": {"trialsPerGroup": 2}})), [gives(16)]),
        row("none on an agent of 0.1.0", search().link(json!({"version": 1})), [gives(16)]),
        row("none near the start", search().trial_status(json!({"phase": "Failed"})), [gives(16)]),
    ];
    for (name, spec) in [
        ("none near the end", json!({"search": {"samples": 18}})),
        ("none under a searcher that learns", json!({"search": {"algorithm": "TPE"}})),
        ("none under a scheduler", json!({"scheduler": {"asha": {}}})),
        ("none before a goal", json!({"objective": {"goal": 9}})),
        ("none before a limit on failures", json!({"failures": {"maxFailedTrials": 3}})),
        ("none in pods that are not reused", json!({"workers": {"reuse": "Never"}})),
    ] {
        rows.push(row(name, search().spec(spec), [gives(16)]));
    }
    check("population::create_trials", rows);
}

#[test]
fn a_queued_trial_is_pending_and_costs_no_write_until_it_trains() {
    let started = || given().head_start(&start()).group();
    let spared = || json!({"failures": 0, "phase": "Pending"});
    check(
        "progress::record",
        [
            row("while it waits", queued_for(9), []),
            row("when it has only started", started().run(run_of(0)), []),
            row("when it has trained", started().run(reached(1)), [sets(0, json!({"iteration": 1}))]),
            row(
                "a crash that may be either's spends no retry",
                queued_for(0).container(terminated("OOMKilled", 137)),
                [sets(0, spared()), sets(1, spared()), event("Warning Disrupted*"), event("Warning Disrupted*")],
            ),
        ],
    );
    check(
        "summary::summarize",
        [row("it is counted so", queued_for(0), [shows(json!({"trials": {"running": 1, "pending": 1}}))])],
    );
}

#[test]
fn a_trial_that_is_queued_behind_a_straggler_is_taken_back() {
    let directs =
        |second: &str| [json!({"orders": {"assignments": [{"directive": "Continue"}, {"directive": second}]}})];
    check(
        ORDERS,
        [
            row("not at once", queued_for(9).run(run_of(0)), directs("Continue")),
            row("after ten seconds", queued_for(10).run(run_of(0)), directs("Leave")),
        ],
    );
}
