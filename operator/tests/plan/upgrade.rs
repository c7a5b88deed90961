//! No agent of 0.1.0 is let into a folder that a later agent has written, and no trial waits for ever for that.

use cultivar_model::{Run, StoredTrial};
use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, at, failed, page, paused, pending, run_of, running, running_on, start, stored, succeeded, waiting,
        worker,
    },
    table::{ORDERS, check, deletes, row, sets},
};

impl Given {
    fn old_group(self) -> Self {
        self.group().link(json!({"version": 1}))
    }

    fn starting_group(self) -> Self {
        let young = json!({"metadata": {"creationTimestamp": at(-1)}});
        self.group().report(Value::Null).container(waiting("PodInitializing")).pod(young)
    }
}

/// It has been with a lead of version 2.
fn newer(status: Value) -> Value {
    status.with(json!({"protocolVersion": 2}))
}

fn starts(trial: u32, group: u32, version: u32) -> Value {
    sets(trial, json!({"phase": "Running", "worker": worker(group), "protocolVersion": version}))
}

fn unsettled() -> Value {
    failed().with(json!({"end": {"unsettled": true}}))
}

#[test]
fn a_trial_goes_to_no_older_agent_than_it_has_had() {
    let packed = || given().spec(json!({"parallelism": 3, "workers": {"trialsPerGroup": 3}}));
    let behind = || packed().trial(running()).trial(newer(paused())).trial(pending()).old_group();
    check(
        "placement::assign",
        [
            row("a new trial may use an old group", given().trial(pending()).old_group(), [starts(0, 0, 1)]),
            row("so may one that only 0.1.0 has run", given().trial(paused()).old_group(), [starts(0, 0, 1)]),
            row("a newer lead is put on record", given().trial(paused()).group(), [starts(0, 0, 2)]),
            row("then an old group won't do", given().trial(newer(paused())).old_group(), []),
            row(
                "the newer group is left for the trial that needs it",
                given().trial(pending()).trial(newer(paused())).group().old_group(),
                [starts(0, 1, 1), starts(1, 0, 2)],
            ),
            row("a shared old group is left to fall idle", behind(), []),
            row("unless a new one is on its way", behind().starting_group(), [starts(2, 0, 1)]),
            row(
                "a deleted Trial's namesake has its folder",
                given().trial(newer(succeeded())).made_again().old_group(),
                [sets(0, json!({"phase": "Pending", "protocolVersion": 2}))],
            ),
        ],
    );
}

#[test]
fn the_version_is_saved_by_every_way_that_a_trial_starts_or_returns() {
    let brief = || succeeded().with(json!({"startTime": at(-1), "end": {"time": at(0), "unsettled": true}}));
    let head_start = json!({"metadata": {"annotations": {"cultivar.dev/first-worker": "*\"protocolVersion\":2*"}}});
    check(
        "population::create_trials",
        [
            row("a head start names it", given().trial(brief()).group(), [head_start]),
            row(
                "on an old group too",
                given().trial(brief()).old_group(),
                [json!({"metadata": {"annotations": {"cultivar.dev/first-worker": "*\"protocolVersion\":1*"}}})],
            ),
        ],
    );
    let record = json!({"orders": {"assignments": [{"record": {"status": {"protocolVersion": 2}}}]}});
    check(ORDERS, [row("trial.json has it from the first", given().head_start(&newer(start())).group(), [record])]);

    let salvaged = json!(StoredTrial::salvaged("tour-0", Run { incarnation: 1, number: 1 }, 7, [].into()));
    let reading = |stored: Value| given().resuming().group().answer(page(&[stored]));
    let restores = |version: Value| json!({"restore": "tour-0", "status": {"protocolVersion": version}});
    check(
        "resume::restore_trials",
        [
            row("a resume keeps it", reading(stored(newer(paused()))), [restores(json!(2))]),
            row("a record of 0.1.0 has none", reading(stored(paused())), [restores(Value::Null)]),
            row(
                "a lost one may have had any",
                reading(salvaged),
                [restores(json!(2)), json!("Warning RecordDamaged*")],
            ),
        ],
    );
    let found = run_of(0).with(json!({"found": stored(paused())}));
    check(
        "progress::record",
        [row(
            "taking over an earlier record doesn't lower it",
            given().trial(newer(running())).group().run(found),
            [json!({"status": {"phase": "Paused", "protocolVersion": 2}}), json!("Normal Recalled*")],
        )],
    );
}

#[test]
fn an_idle_old_group_makes_way_and_a_working_one_stays() {
    let creates = |helper: Value| json!({"createPods": [{"metadata": {"labels": {"cultivar.dev/helper": helper}}}]});
    let (group, helper) = (|| creates(Value::Null), || creates(json!("true")));
    let one_waits = || given().trial(newer(paused()));
    check(
        "groups::scale",
        [
            row("it is replaced", one_waits().trial(running_on(1)).old_group().old_group(), [deletes("g0-0"), group()]),
            row("one is enough for one trial", one_waits().old_group().old_group(), [deletes("g0-0"), group()]),
            row("none while a new one starts", one_waits().old_group().starting_group(), []),
            row("none for a trial that it can take", given().trial(paused()).old_group().old_group(), []),
            row(
                "none that works",
                one_waits().trial(running()).old_group().spec(json!({"workers": {"trialsPerGroup": 2}})),
                [],
            ),
            row(
                "a settlement gets a helper",
                given().trial(running()).trial(newer(unsettled())).old_group(),
                [helper()],
            ),
            row("unless 0.1.0 can do it", given().trial(running()).trial(unsettled()).old_group(), []),
            row(
                "an old helper is replaced",
                given().trial(succeeded()).trial(newer(unsettled())).helper().link(json!({"version": 1})),
                [deletes("g0-0"), helper()],
            ),
        ],
    );
}

#[test]
fn a_trial_is_settled_by_no_older_agent_than_it_has_had() {
    let (settles, rests) = (|| json!({"orders": {"chore": {}}}), || json!({"orders": {"chore": null}}));
    check(
        ORDERS,
        [
            row("0.1.0 settles its own", given().trial(unsettled()).old_group(), [settles()]),
            row("and no other", given().trial(newer(unsettled())).old_group(), [rests()]),
            row(
                "the newest agent is asked",
                given().trial(newer(unsettled())).old_group().group(),
                [rests(), settles()],
            ),
        ],
    );
}
