//! Opening the folder, and bringing back the trials that it holds.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, arrived, checkpoint, completed, ended, exit, failed, page, paused, pbt, released, running, stored,
        succeeded,
    },
    table::{ORDERS, Row, check, event, row, shows, updates},
};

fn opened(incarnation: u32) -> Value {
    json!({"opened": {"folder": "team/tour", "incarnation": incarnation, "seed": 7}})
}

fn reading(trials: &[Value]) -> Given {
    given().resuming().group().answer(page(trials))
}

fn restores(status: Value) -> Value {
    let write = json!({"restore": "tour-0", "metadata": {"ownerReferences": [{"uid": "tour"}]}});
    write.with(Value::from_iter([("status", status)]))
}

fn unreadable() -> Value {
    stored(paused().with(json!({"phase": "Lost"}))).with(json!({"trial": "tour-1"}))
}

pub fn open_folder() -> Vec<Row> {
    let asked = || given().unopened().group();
    let owner = json!({"uid": "rival", "name": "team/other", "installation": "", "created": 0});
    vec![
        row(
            "an empty folder",
            asked().answer(opened(1)),
            [
                shows(json!({
                    "folder": "team/tour", "incarnation": 1, "seed": 7, "storedMetric": "score",
                    "resumingAfter": null,
                })),
                event("Normal Started on tour: 2 trials in the folder team/tour, seed 7"),
            ],
        ),
        row(
            "a used one is read first",
            asked().answer(opened(2)),
            [shows(json!({"incarnation": 2, "seed": 7, "resumingAfter": ""}))],
        ),
        row(
            "a store that ignores conditions",
            asked().answer(opened(2).with(json!({"opened": {"unfenced": true}}))),
            [shows(json!({"store": {"unfenced": true}})), event("Warning StoreUnfenced on tour: *If-Match*")],
        ),
        row(
            "results that had a warning",
            asked()
                .answer(opened(2).with(json!({"opened": {"warnings": [{"reason": "StepUnclear", "message": "m"}]}}))),
            [
                shows(json!({"warnings": [{"reason": "StepUnclear", "message": "m"}]})),
                event("Warning StepUnclear on tour: before the resume: m"),
            ],
        ),
        row(
            "a record that was rebuilt",
            asked().answer(opened(2).with(json!({"opened": {"mended": "x is missing"}}))),
            [shows(json!({"incarnation": 2})), event("Warning StoreDamaged on tour: x is missing, so *rebuilt*")],
        ),
        row(
            "no storage",
            given().unopened().without_storage(),
            [shows(json!({"incarnation": 1, "folder": null})), event("Normal Started on tour: *no storage*")],
        ),
        row("no answer yet", asked(), []),
        row("a refusal", asked().answer(json!({"refused": "parameters differ"})), []),
        row("another's folder", asked().answer(json!({"held": owner})), []),
        row("an answer for another path", asked().answer(opened(1)).spec(json!({"storage": {"path": "other"}})), []),
        row("an answer from pods of an earlier spec", asked().answer(opened(1)).outdated(), []),
        row("an invalid spec", given().unopened().without_storage().spec(json!({"stop": {"when": ["("]}})), []),
        row("already open", given().group(), []),
    ]
}

pub fn restore_trials() -> Vec<Row> {
    let after = |report: Value| stored(running()).with(json!({"report": report}));
    let terminated = || ended(json!({"disrupted": {"cause": "its pod was terminated"}}));
    let lost = running().with(json!({"checkpoint": checkpoint(0, 1, 1)}));
    let edited = stored(paused()).with(json!({"record": {"spec": {"parameters": {"lr": 0.05}}}}));
    let finished = || reading(&[stored(succeeded())]);
    let taken_over = || updates(0, json!({"spec": {"parameters": {"lr": 0.1}}, "status": {"phase": "Succeeded"}}));
    vec![
        row(
            "an ended trial stays ended",
            finished(),
            [restores(json!({"phase": "Succeeded", "best": {"value": 0.5}}))],
        ),
        row(
            "so does a failed one",
            reading(&[stored(failed())]),
            [restores(json!({"phase": "Failed", "failures": 4}))],
        ),
        row(
            "the last run's report is taken in",
            reading(&[after(completed())]),
            [restores(json!({"phase": "Succeeded", "checkpoint": checkpoint(0, 1, 1), "end": {"unsettled": true}}))],
        ),
        row(
            "one that had left goes on",
            reading(&[after(ended(json!("left")))]),
            [restores(json!({"phase": "Paused", "worker": null}))],
        ),
        row(
            "so does one whose pods were told to go, with no warning",
            reading(&[after(terminated().with(json!({"progress": {"iteration": 3, "metrics": {}}})))]),
            [restores(json!({"phase": "Paused", "failures": 0, "restart": {"cause": "its pod was terminated"}}))],
        ),
        row(
            "if it had yet to start, it has lost nothing",
            reading(&[after(terminated())]),
            [restores(json!({"phase": "Paused", "restart": null}))],
        ),
        row(
            "a failure that the cluster never heard of is counted",
            reading(&[after(ended(exit(3, "")))]),
            [restores(json!({"phase": "Paused", "failures": 1})), event("Warning *code 3*")],
        ),
        row(
            "a run that never ended names no checkpoint",
            reading(&[stored(lost)]),
            [
                restores(json!({"phase": "Paused", "checkpoint": null, "worker": null, "failures": 0, "cutOff": true})),
                event("Warning Disrupted on tour and tour-0: *lost without a save*"),
            ],
        ),
        row(
            "a damaged record",
            reading(&[stored(paused()).with(json!({"record": {"salvaged": true}}))]),
            [restores(json!({"phase": "Paused"})), event("Warning RecordDamaged on tour and tour-0: *")],
        ),
        row(
            "a waiting edit stays one",
            reading(&[edited]),
            [restores(json!({"parameters": {"lr": 0.1}})).with(json!({"spec": {"parameters": {"lr": 0.05}}}))],
        ),
        row(
            "a member arrives at its barrier again",
            reading(&[stored(paused().with(arrived(0, 0.5)))]).spec(pbt()),
            [restores(json!({"scheduler": {"entry": null}}))],
        ),
        row(
            "a Trial that lacks only its status",
            finished().trial(Value::Null).edit(json!({"lr": 0.7})),
            [taken_over()],
        ),
        row(
            "one that a person applied again",
            finished().trial(Value::Null).edit(json!({"lr": 0.7})).trial_metadata(json!({"ownerReferences": null})),
            [taken_over().with(json!({"metadata": {"ownerReferences": [{"uid": "tour"}]}}))],
        ),
        row("one that is already back", finished().trial(succeeded()), []),
        row("a page with a record that can't be read", reading(&[stored(succeeded()), unreadable()]), []),
        row("no page yet", given().resuming().group(), []),
    ]
}

#[test]
fn a_record_of_the_first_release_gets_the_revision_that_its_setup_shows() {
    let record = |setup: &str| {
        stored(released(running()).with(json!({"worker": {"setup": setup}}))).with(json!({"report": completed()}))
    };
    let of = |template: &str| {
        let revision = json!({"template": template, "digest": null});
        [restores(json!({"phase": "Succeeded", "revisions": [revision], "best": {"revision": revision}}))]
    };
    check(
        "resume::restore_trials",
        [
            row("the same setup", reading(&[record("$setup")]), of("$template")),
            row("another", reading(&[record("761b0b")]), of("761b0b")),
        ],
    );
    let resumed = |setup| {
        let given = reading(&[record(setup)]);
        given.after("resume::restore_trials").after("resume::turn_page")
    };
    check(
        "summary::summarize",
        [
            row("the same setup draws no warning", resumed("$setup"), [shows(json!({"otherRevisions": null}))]),
            row(
                "another does",
                resumed("761b0b"),
                [
                    shows(json!({"otherRevisions": [{"template": "761b0b"}]})),
                    event("Warning RevisionChanged on tour: *761b0b*"),
                ],
            ),
        ],
    );
}

pub fn turn_page() -> Vec<Row> {
    let more = page(&[stored(succeeded())]).with(json!({"trials": {"next": "tour-0"}}));
    let first = || given().resuming().group().answer(more.clone());
    vec![
        row("another follows", first(), [shows(json!({"resumingAfter": "tour-0"}))]),
        row("a page is turned once", first().after("resume::turn_page"), []),
        row(
            "the last",
            reading(&[]).trial(succeeded()).trial(paused()).trial(paused()),
            [
                shows(json!({"resumingAfter": null, "store": {"unaudited": true, "audit": {"after": ""}}})),
                event("Normal Resumed on tour: found 1 finished trial and 2 unfinished in the folder team/tour"),
            ],
        ),
        row("a record that can't be read", reading(&[unreadable()]), []),
        row("a store that fails", given().resuming().group().answer(json!({"failed": "timed out"})), []),
    ]
}

pub fn record_correction() -> Vec<Row> {
    let corrected = || given().spec(json!({"objective": {"metric": "loss"}})).group();
    let old_agent = corrected().link(json!({"version": 1}));
    for (given, incarnation) in [(corrected(), json!(1)), (old_agent.clone(), Value::Null)] {
        let claim = json!({"orders": {"chore": {"open": {"incarnation": incarnation}}}});
        check(ORDERS, [row("a correction takes nothing from a successor", given, [claim])]);
    }
    let noted = || [shows(json!({"storedMetric": "loss"}))];
    vec![
        row("the folder has the new metric", corrected().answer(opened(1)), noted()),
        row("the folder is another's by now", corrected().answer(json!({"refused": "taken over"})), noted()),
        row("an agent of version 1 is asked what it can repeat", old_agent.answer(opened(1)), noted()),
        row("no answer yet", corrected(), []),
        row("a store that fails", corrected().answer(json!({"failed": "timed out"})), []),
        row("nothing was corrected", given().group(), []),
    ]
}
