//! A run's parameters are fixed, so an edit takes another run or is undone.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, arrived, at, checkpoint, cloned, ended, failed, numbered, paused, pbt, pending, released, running,
        saved_clone, start, stopped, succeeded, unsaved_clone, worker,
    },
    table::{Row, check, event, row, sets, updates},
};

const STAGE: &str = "parameters::follow_edits";

fn lowered(status: Value) -> Given {
    given().trial(status).edit(json!({"lr": 0.05}))
}

fn taken_up(iteration: u64, run: u32) -> [Value; 2] {
    [
        sets(0, json!({"parameters": {"lr": 0.05}, "edit": {"iteration": iteration, "run": run}})),
        event(&format!(
            "Normal Edited on tour and tour-0: edited at iteration {iteration}: lr * -> 0.05; *checkpoint*"
        )),
    ]
}

fn undone(why: &str) -> [Value; 2] {
    [
        updates(0, json!({"spec": {"parameters": {"lr": 0.1, "rl": null}}})),
        event(&format!("Warning EditUndone on tour and tour-0: *{why}*")),
    ]
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

pub fn follow_edits() -> Vec<Row> {
    let with_result = || paused().with(json!({"best": {"value": 0.5, "iteration": 3, "parameters": {"lr": 0.1}}}));
    vec![
        row("no edit", given().trial(running()).trial(paused()).trial(succeeded()), []),
        row("a running trial keeps its values until it has left", lowered(running()), []),
        row("a paused trial takes the edit up", lowered(paused()), taken_up(3, 1)),
        row("an edit is taken up once", lowered(paused()).after(STAGE), []),
        row(
            "a trial in its back-off takes it up",
            lowered(paused().with(json!({"phase": "Pending", "restart": {"cause": "x", "notBefore": at(5)}}))),
            taken_up(3, 1),
        ),
        row(
            "an earlier result keeps the values that made it",
            lowered(with_result()),
            [
                sets(0, json!({"parameters": {"lr": 0.05}, "best": {"parameters": {"lr": 0.1}}})),
                event("Normal Edited *"),
            ],
        ),
        row(
            "without storage it says that the trial starts over",
            lowered(paused()).without_storage(),
            [sets(0, json!({"parameters": {"lr": 0.05}})), event("Normal Edited *from the start*")],
        ),
        row("a queued trial takes it up", lowered(pending().with(json!({"parameters": {"lr": 0.1}}))), taken_up(0, 0)),
        row("text for a number", given().trial(paused()).edit(json!({"lr": "1e-3"})), undone("lr must be a number")),
        row("a trial with no status has nothing to take up", lowered(Value::Null), []),
        row("nothing is taken up while the store is being read", lowered(paused()).resuming(), []),
        row("a head start counts as running", given().head_start(&start()).edit(json!({"lr": 0.05})), []),
        row(
            "a head start's own values come back after a bad edit",
            given().head_start(&start()).edit(json!({"rl": 1})),
            undone("no parameter named \"rl\""),
        ),
        row(
            "an unknown name undoes the whole edit",
            lowered(paused()).edit(json!({"rl": 1})),
            undone("no parameter named \"rl\""),
        ),
        row(
            "a bad edit to a running trial is undone at once",
            lowered(running()).edit(json!({"rl": 1})),
            undone("\"rl\""),
        ),
        row(
            "a value that is too large",
            given().trial(paused()).edit(json!({"lr": "x".repeat(8 << 10)})),
            undone("the limit is 8192"),
        ),
        row(
            "a value that is too deep",
            given().trial(paused()).edit(json!({"lr": nested(33)})),
            undone("lr is nested more than 32 deep"),
        ),
        row(
            "a value at the limit of depth",
            with_expression(paused()).edit(json!({"steps": nested(32)})),
            [sets(0, json!({"parameters": {"steps": nested(32)}})), event("Normal Edited *")],
        ),
        row(
            "1 is no edit to 1.0",
            given().trial(paused().with(json!({"parameters": {"lr": 1.0}}))).edit(json!({"lr": 1})),
            [],
        ),
        row(
            "1.0 is no edit to 1",
            given().trial(succeeded().with(json!({"parameters": {"lr": 1}}))).edit(json!({"lr": 1.0})),
            [],
        ),
        row("an edit to 1 is not written back as 1.0", given().trial(running()).edit(json!({"lr": 1})), []),
        row(
            "a removed key comes back, and that is no edit",
            given().trial(paused()).edit(json!({"lr": null})),
            [updates(0, json!({"spec": {"parameters": {"lr": 0.1}}, "status": null}))],
        ),
    ]
}

#[test]
fn an_ended_trial_keeps_its_values_unless_it_goes_on() {
    let revived = |given: Given| given.after("lifecycle::follow_edits");
    let longer = || json!({"stop": {"iterations": 20}});
    check(
        STAGE,
        [
            row("succeeded", lowered(succeeded()), undone("the trial has ended*lr 0.1 -> 0.05")),
            row("failed", lowered(failed()), undone("the trial has ended")),
            row("stopped", lowered(stopped()).trial_spec(json!({"stop": true})), undone("the trial has ended")),
            row("undone only once", lowered(succeeded()).after(STAGE), []),
            row("the edit waits for a settlement", lowered(failed().with(json!({"end": {"unsettled": true}}))), []),
            row("with more retries", revived(lowered(failed()).trial_spec(json!({"retries": 4}))), taken_up(0, 4)),
            row("with spec.stop cleared", revived(lowered(stopped())), taken_up(3, 1)),
            row("with a higher limit", revived(lowered(succeeded()).spec(longer())), taken_up(10, 1)),
            row(
                "with a higher limit, from 0.1.0",
                revived(lowered(released(succeeded())).spec(longer())),
                taken_up(10, 1),
            ),
            row(
                "a bad edit is undone though it goes on",
                revived(lowered(stopped()).edit(json!({"rl": 1}))),
                undone("\"rl\""),
            ),
        ],
    );
}

#[test]
fn an_edit_waits_for_the_scheduler() {
    let at_barrier = || lowered(paused().with(arrived(0, 0.9))).spec(pbt()).trial(paused().with(arrived(1, 0.1)));
    let clone = |status: Value| {
        given().spec(pbt()).trial(status.with(json!({"phase": "Paused", "worker": null}))).trial_spec(cloned())
    };
    let offering = json!({"scheduler": {"decisions": 1, "last": {"iteration": 3, "checkpoint": checkpoint(0, 1, 1)}}});
    check(
        STAGE,
        [
            row("a frozen score belongs to the old values", at_barrier(), []),
            row("it is taken up after the round", at_barrier().after("cloning::release"), taken_up(3, 1)),
            row("a clone that is only written is no edit", clone(paused().with(arrived(0, 0.1))), []),
            row("a clone with no checkpoint of its own", clone(unsaved_clone()).edit(json!({"lr": 0.05})), []),
            row("a clone that has saved", clone(saved_clone()).edit(json!({"lr": 0.05})), taken_up(4, 2)),
            row(
                "a checkpoint of the old values is no longer offered to clones",
                lowered(paused().with(offering)).spec(pbt()),
                [
                    sets(0, json!({"scheduler": {"last": {"iteration": 3, "checkpoint": null}}})),
                    event("Normal Edited *"),
                ],
            ),
        ],
    );
}

/// A trial whose `steps` is computed from its `batch`.
fn with_expression(status: Value) -> Given {
    let values = json!({"lr": 0.1, "batch": 64, "steps": 100});
    let space = json!([
        {"name": "lr", "float": {"min": 0.001, "max": 1}},
        {"name": "batch", "choice": [16, 32, 64]},
        {"name": "steps", "expression": "6400 / batch"},
    ]);
    given().spec(json!({"parameters": space})).trial(status.with(json!({"parameters": values}))).edit(values)
}

fn with_momentum() -> Given {
    let values = json!({"lr": 0.1, "opt": "sgd", "momentum": 0.123});
    let space = json!([
        {"name": "lr", "value": 0.1},
        {"name": "opt", "choice": ["sgd", "adam"]},
        {"name": "momentum", "float": {"min": 0, "max": 1}, "when": "opt == 'sgd'"},
    ]);
    given().spec(json!({"parameters": space})).trial(paused().with(json!({"parameters": values}))).edit(values)
}

#[test]
fn an_edit_is_completed_from_the_space() {
    let both = |values: Value| updates(0, json!({"spec": {"parameters": values}, "status": {"parameters": values}}));
    let halved = |status| with_expression(status).edit(json!({"batch": 32}));
    check(
        STAGE,
        [
            row(
                "an expression is computed again",
                halved(paused()),
                [
                    both(json!({"lr": 0.1, "batch": 32, "steps": 200})),
                    event("Normal Edited *batch 64 -> 32, steps 100 -> 200;*"),
                ],
            ),
            row("on a running trial the spec stays as typed, for a second edit", halved(running()), []),
            row(
                "a computed value that is removed is computed again",
                halved(paused()).edit(json!({"steps": null})),
                [both(json!({"batch": 32, "steps": 200})), event("Normal Edited *")],
            ),
            row(
                "a value that was set by hand outlasts the next edit",
                halved(paused()).edit(json!({"steps": 7})).after(STAGE).edit(json!({"lr": 0.05})),
                [sets(0, json!({"parameters": {"lr": 0.05, "steps": 7}})), event("Normal Edited *")],
            ),
            row(
                "a parameter that the edit makes inactive goes",
                with_momentum().edit(json!({"opt": "adam"})),
                [both(json!({"opt": "adam", "momentum": null})), event("Normal Edited *momentum 0.123 -> unset*")],
            ),
            row(
                "an active one that is removed keeps its value",
                with_momentum().edit(json!({"momentum": null})),
                [updates(0, json!({"spec": {"parameters": {"momentum": 0.123}}, "status": null}))],
            ),
            row(
                "a value that is given for an expression stands",
                halved(paused()).edit(json!({"steps": 7})),
                [sets(0, json!({"parameters": {"batch": 32, "steps": 7}})), event("Normal Edited *")],
            ),
            row(
                "a key that the edit leaves out keeps its value",
                halved(paused()).edit(json!({"lr": null})),
                [
                    both(json!({"lr": 0.1, "batch": 32, "steps": 200})),
                    event("Normal Edited *: batch 64 -> 32, steps 100 -> 200;*"),
                ],
            ),
        ],
    );
}

#[test]
fn a_trial_of_the_first_release_has_its_values_noted() {
    let noted = || [sets(0, json!({"parameters": {"lr": 0.1}, "edit": null}))];
    check(
        STAGE,
        [
            row("running", given().trial(released(running())), noted()),
            row("paused", given().trial(released(paused())), noted()),
            row("with a head start", given().head_start(&worker(0)), noted()),
            row(
                "between a clone and its release",
                given().spec(pbt()).trial(released(running().with(arrived(0, 0.1)))).trial_spec(cloned()),
                noted(),
            ),
            row(
                "so a later edit is seen",
                given().trial(released(paused())).after(STAGE).edit(json!({"lr": 0.05})),
                taken_up(3, 1),
            ),
            row("an ended one costs no write", given().trial(released(succeeded())).trial(released(failed())), []),
            row(
                "an edit to an ended one is undone by its best result",
                lowered(released(succeeded())),
                undone("the trial has ended"),
            ),
            row(
                "an ended clone's best result may be of earlier values",
                given()
                    .spec(pbt())
                    .trial(released(succeeded().with(json!({"scheduler": {"decisions": 3}}))))
                    .trial_spec(cloned()),
                [],
            ),
        ],
    );
}

#[test]
fn an_edit_that_a_scheduler_replaces_is_told() {
    let told = || event("Warning EditUndone on tour and tour-0: *the edit was lr * -> 0.05*");
    let round = lowered(running().with(arrived(0, 0.1))).spec(pbt()).trial(paused().with(arrived(1, 0.9)));
    check(
        "cloning::write_clones",
        [row("by a clone", round, [updates(0, json!({"status": null})), event("Normal Cloned *"), told()])],
    );

    let unusable = ended(json!({"cloneUnusable": {"cause": "gone"}})).with(numbered(2));
    let clone = given().spec(pbt()).trial(unsaved_clone()).trial_spec(cloned()).edit(json!({"lr": 0.05}));
    let back = updates(0, json!({"spec": {"parameters": {"lr": 0.1}}, "status": {"parameters": {"lr": 0.1}}}));
    check(
        "progress::record",
        [row("by giving one up", clone.group().run(unusable), [back, told(), event("Warning CloneAbandoned *")])],
    );
}
