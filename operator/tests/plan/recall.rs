//! A Trial whose first run finds that the folder already holds a trial of its name.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, checkpoint, completed, ended, failed, paused, released, run_of, running, start, stored, succeeded},
    table::{check, event, row, sets, updates},
};

const STAGE: &str = "progress::record";

fn report_of(stored: Value) -> Value {
    ended(json!("left")).with(Value::from_iter([("found", stored)]))
}

/// The new Trial was made with another `lr` than the stored one.
fn finds(stored: Value) -> Given {
    let status = running().with(json!({"iteration": 0, "parameters": {"lr": 0.7}, "origin": "tour-0"}));
    given().trial(status).edit(json!({"lr": 0.7})).group().run(report_of(stored))
}

fn becomes(status: Value) -> Value {
    updates(0, json!({"spec": {"parameters": {"lr": 0.1}}})).with(Value::from_iter([("status", status)]))
}

fn recalled() -> Value {
    event("Normal Recalled on tour and tour-0: *lr 0.7 -> 0.1")
}

fn salvaged() -> Value {
    let parameters = [("lr".to_owned(), json!(0.1))].into();
    json!(cultivar_model::StoredTrial::salvaged(
        "tour-0",
        cultivar_model::Run { incarnation: 1, number: 5 },
        7,
        parameters
    ))
}

fn namesake() -> Value {
    run_of(0).with(json!({"uid": "deleted"}))
}

#[test]
fn it_becomes_the_stored_trial() {
    let result = || json!({"phase": "Succeeded", "iteration": 10, "best": {"value": 0.5, "parameters": {"lr": 0.1}}});
    let lost = running().with(json!({"run": 3, "checkpoint": checkpoint(0, 3, 1), "origin": "deleted"}));
    let own_spec = json!({"stop": true, "retries": 7});
    check(
        STAGE,
        [
            row("that had ended", finds(stored(succeeded())), [becomes(result()), recalled()]),
            row(
                "whose last run had ended it",
                finds(stored(running()).with(json!({"report": completed()}))),
                [becomes(result()), recalled()],
            ),
            row(
                "that had saved and left",
                finds(stored(running()).with(json!({"report": ended(json!("left"))}))),
                [
                    becomes(json!({
                        "phase": "Paused", "iteration": 3, "parameters": {"lr": 0.1}, "worker": null,
                        "restart": null,
                    })),
                    recalled(),
                ],
            ),
            row(
                "whose run never ended",
                finds(stored(lost)),
                [
                    becomes(
                        json!({"phase": "Paused", "run": 3, "checkpoint": null, "worker": null, "origin": "deleted"}),
                    ),
                    recalled(),
                    event("Warning Disrupted on tour and tour-0: *lost without a save*"),
                ],
            ),
            row("that had failed", finds(stored(failed())), [becomes(json!({"failures": 0, "run": 4})), recalled()]),
            row(
                "that was pieced together",
                finds(salvaged()),
                [
                    becomes(json!({"phase": "Paused", "iteration": 7, "run": 5})),
                    recalled(),
                    event("Warning RecordDamaged on tour and tour-0: *"),
                ],
            ),
            row(
                "that 0.1.0 wrote",
                finds(stored(released(running())).with(json!({"report": completed()}))),
                [becomes(result()), recalled()],
            ),
            row(
                "from a head start",
                given().head_start(&start()).edit(json!({"lr": 0.7})).group().run(report_of(stored(succeeded()))),
                [becomes(result()), event("Normal Recalled *")],
            ),
            row(
                "but keeps its own stop and retries",
                finds(stored(paused())).trial_spec(own_spec.clone()),
                [updates(0, json!({"spec": own_spec})), recalled()],
            ),
            row(
                "and uses no run's number twice",
                finds(stored(paused().with(json!({"run": 0})))),
                [becomes(json!({"run": 1})), recalled()],
            ),
            row("once", finds(stored(paused())).after(STAGE), []),
            row(
                "not from a record that can't be read",
                finds(stored(paused().with(json!({"phase": "Lost"})))),
                [
                    sets(0, json!({"phase": "Pending", "failures": 1, "failure": {"cause": {"kind": "Store"}}})),
                    event("Warning Retrying on tour and tour-0: *tour-0/trial.json*can't be read*"),
                ],
            ),
            row(
                "not while its deleted namesake is still saving",
                finds(stored(running())).group().run(namesake()),
                [sets(
                    0,
                    json!({
                        "phase": "Pending", "failures": 0, "worker": null, "message": "waiting for a deleted Trial*",
                    }),
                )],
            ),
        ],
    );
}

#[test]
fn then_it_goes_on_as_that_trial_would() {
    let after = |stored| finds(stored).after(STAGE);
    let refused = failed().with(json!({"failures": 1, "end": {"noRetry": {}}}));
    let goes_on = || [sets(0, json!({"phase": "Pending", "failures": 0})), event("Normal Continued *")];
    check(
        "lifecycle::follow_edits",
        [
            row("a finished one stays finished", after(stored(succeeded())), []),
            row("a failed one gets another try", after(stored(failed())), goes_on()),
            row(
                "whatever its exit code",
                after(stored(refused)).spec(json!({"failures": {"noRetryExitCodes": [3]}})),
                goes_on(),
            ),
        ],
    );
    check(
        "parameters::follow_edits",
        [
            row("the values that it was made with are no edit", after(stored(paused())), []),
            row("nor on one that has ended", after(stored(succeeded())), []),
        ],
    );
    let waiting = |run| finds(stored(running())).group().run(namesake()).after(STAGE).report(json!({"trials": [run]}));
    check(
        "placement::assign",
        [
            row(
                "with the stored values",
                after(salvaged()),
                [sets(0, json!({"phase": "Running", "run": 6, "parameters": {"lr": 0.1}}))],
            ),
            row("not before its namesake has saved", waiting(namesake()), []),
            row(
                "but as soon as it has",
                waiting(ended(json!("left")).with(json!({"uid": "deleted"}))),
                [sets(0, json!({"phase": "Running", "run": 2}))],
            ),
        ],
    );
}
