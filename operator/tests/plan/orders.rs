//! What the agents are told.

use cultivar_operator::view::Standing;
use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, arrived, checkpoint, cloned, ended, paused, pbt, pending, released, run_of, running, running_on,
        saved_clone, start, unsaved_clone, worker,
    },
    table::{ORDERS, check, row},
};

fn tells(orders: Value) -> Value {
    Value::from_iter([("orders", orders)])
}

fn assigns(assignment: Value) -> [Value; 1] {
    [tells(Value::from_iter([("assignments", vec![assignment])]))]
}

fn directs(directives: &[&str]) -> Value {
    tells(json!({"assignments": directives.iter().map(|it| json!({"directive": it})).collect::<Vec<_>>()}))
}

#[test]
fn each_lead_hears_of_its_own_trials() {
    let lead = json!({"address": "192.0.2.1:7000", "key": "key", "certificate": "pem"});
    let retry = running().with(json!({"restart": {"cause": "rank 0 exited with code 3"}}));
    let saved = running().with(json!({"checkpoint": checkpoint(0, 1, 2)}));
    let behind = || given().unopened().rival(Standing::Ahead("team/elder".to_owned()));
    let unexplained = ended(json!({"disrupted": {"cause": "a follower went"}}));
    check(
        ORDERS,
        [
            row(
                "one lead keeps the heartbeat",
                given().trial(running_on(1)).group().group(),
                [
                    json!({"to": "g0-0", "orders": {"acknowledged": 1, "assignments": [], "heartbeat": "tour"}}),
                    json!({"to": "g1-0", "orders": {"assignments": [{"trial": "tour-0"}], "heartbeat": null}}),
                ],
            ),
            row(
                "a follower is told where its lead listens",
                given().pair().link(json!({"lead": lead})),
                [json!({"to": "g0-1", "lead": lead}), json!({"to": "g0-0", "orders": {}})],
            ),
            row("none before the first report", given().trial(running()).group().report(Value::Null), []),
            row(
                "none for a disruption that the API has yet to explain",
                given().trial(running()).pair().run(unexplained),
                [],
            ),
            row(
                "a retry knows how far it had got",
                given().trial(retry).group(),
                assigns(json!({"reached": 3, "restartCause": "*code 3"})),
            ),
            row(
                "a checkpoint that the status names is pinned",
                given().trial(saved).group(),
                [tells(json!({"holds": [{"trial": "tour-0", "id": "001-0001-000002"}]}))],
            ),
            row(
                "so is a clone's source, at its donor's lead",
                clone(unsaved_clone()).trial(running_on(1)).group(),
                [tells(json!({"holds": []})), tells(json!({"holds": [{"trial": "tour-1", "id": "001-0001-000001"}]}))],
            ),
            row("the folder is not opened ahead of an older rival", behind().group(), [tells(json!({"chore": null}))]),
            row(
                "but the next one is, where that will do",
                behind().spec(json!({"storage": {"resume": "Never"}})).group(),
                [tells(json!({"chore": {"open": {"resume": "Never", "reserved": true}}}))],
            ),
            row(
                "unless the agent would not know",
                behind().spec(json!({"storage": {"resume": "Never"}})).group().link(json!({"version": 1})),
                [tells(json!({"chore": null}))],
            ),
            row(
                "a record says whose trial it is",
                given().trial(running()).group(),
                assigns(json!({"record": {"experiment": {"owner": {"uid": "tour"}, "seed": 1, "identity": "*"}}})),
            ),
        ],
    );
}

#[test]
fn an_assignment_has_the_values_of_its_run() {
    let lowered = |given: Given| given.edit(json!({"lr": 0.05})).group();
    let with = |lr: f64, directive: &str| assigns(json!({"params": {"lr": lr}, "directive": directive}));
    let whole = || given().trial(running().with(json!({"parameters": {"lr": 1}})));
    let next_run = lowered(given().trial(paused())).after("parameters::follow_edits").after("placement::assign");
    check(
        ORDERS,
        [
            row("no edit", given().trial(running()).group(), with(0.1, "Continue")),
            row("an edit makes the run leave", lowered(given().trial(running())), with(0.1, "Leave")),
            row(
                "also from a barrier",
                lowered(given().spec(pbt()).trial(running().with(arrived(0, 0.5)))),
                with(0.1, "Leave"),
            ),
            row("and from a head start", lowered(given().head_start(&start())), with(0.1, "Leave")),
            row("a head start of 0.1.0", given().head_start(&worker(0)).group(), with(0.1, "Continue")),
            row("a status of 0.1.0", given().trial(released(running())).group(), with(0.1, "Continue")),
            row(
                "an edit that is undone costs no restart",
                given().trial(running()).edit(json!({"rl": 1})).group().after("parameters::follow_edits"),
                with(0.1, "Continue"),
            ),
            row(
                "nor does a removed key",
                given().trial(running()).edit(json!({"lr": null})).group().after("parameters::follow_edits"),
                with(0.1, "Continue"),
            ),
            row("a whole float stays a float", whole().edit(json!({"lr": 1.0})).group(), with(1.0, "Continue")),
            row(
                "the next run has the edit, and its record",
                next_run,
                assigns(json!({
                    "run": {"number": 2}, "params": {"lr": 0.05}, "directive": "Continue",
                    "record": {"status": {"edit": {"iteration": 3, "run": 1}}},
                })),
            ),
            row(
                "a first run has an edit that came before it",
                lowered(given().trial(pending())).after("placement::assign"),
                with(0.05, "Continue"),
            ),
        ],
    );
}

fn clone(status: Value) -> Given {
    given().spec(pbt()).trial(status).trial_spec(cloned()).group()
}

#[test]
fn a_clone_goes_on_record_with_the_values_that_it_began_with() {
    let lineage = json!({"parameters": {"lr": 0.6}, "previousParameters": {"lr": 0.1}, "donorParameters": {"lr": 0.5}});
    let order = json!({"source": {"trial": "tour-1"}, "since": {"number": 2}});
    let edited = |status| clone(status).edit(json!({"lr": 0.05}));
    let left = saved_clone().with(json!({"phase": "Paused", "worker": null}));
    let taken_up = edited(left).after("parameters::follow_edits").after("placement::assign");
    check(
        ORDERS,
        [
            row(
                "one that is only written is not ordered",
                clone(running().with(arrived(0, 0.1))),
                assigns(json!({"params": {"lr": 0.1}, "clone": null, "lineage": null, "directive": "Continue"})),
            ),
            row(
                "one that has yet to save",
                clone(unsaved_clone()),
                assigns(json!({"params": {"lr": 0.6}, "clone": order, "lineage": lineage})),
            ),
            row(
                "an edit lets it save first",
                edited(unsaved_clone()),
                assigns(json!({"params": {"lr": 0.6}, "lineage": lineage, "directive": "Continue"})),
            ),
            row(
                "and then makes it leave",
                edited(saved_clone()),
                assigns(json!({"params": {"lr": 0.6}, "clone": null, "lineage": lineage, "directive": "Leave"})),
            ),
            row(
                "the run after the edit leaves the record alone",
                taken_up,
                assigns(json!({"params": {"lr": 0.05}, "lineage": null})),
            ),
            row(
                "an edit from before the clone hides nothing",
                clone(unsaved_clone().with(json!({"edit": {"iteration": 1, "run": 0}}))),
                assigns(json!({"lineage": lineage})),
            ),
        ],
    );
}

#[test]
fn a_trial_leaves_when_it_must_make_way() {
    let saved = |trial| running_on(trial).with(json!({"checkpoint": checkpoint(trial, 1, 1)}));
    let narrowed = |last| given().spec(json!({"parallelism": 1})).trial(saved(0)).trial(last).group().group();
    let twice = || given().trial(running()).trial(running()).group();
    let at_barrier = || given().spec(pbt()).trial(running().with(arrived(0, 0.5))).group();
    check(
        ORDERS,
        [
            row(
                "a slot that was given out twice stays with the trial that has started",
                twice().run(run_of(1)),
                [directs(&["Leave", "Continue"])],
            ),
            row("whichever that is", twice().run(run_of(0)), [directs(&["Continue", "Leave"])]),
            row("or with one of them, if neither has", twice(), [directs(&["Continue", "Leave"])]),
            row(
                "two slots hold both",
                twice().spec(json!({"workers": {"trialsPerGroup": 2}})),
                [directs(&["Continue", "Continue"])],
            ),
            row("spec.stop", given().trial(running()).trial_spec(json!({"stop": true})).group(), [directs(&["Leave"])]),
            row("a suspension", given().spec(json!({"suspend": true})).trial(running()).group(), [directs(&["Leave"])]),
            row("less parallelism", narrowed(saved(1)), [directs(&["Continue"]), directs(&["Leave"])]),
            row(
                "but not before its first checkpoint",
                narrowed(running_on(1)),
                [directs(&["Continue"]), directs(&["Continue"])],
            ),
            row(
                "a member at the barrier yields to one with no group",
                at_barrier().trial(pending()),
                [directs(&["Leave"])],
            ),
            row(
                "but not to one that waits there too",
                at_barrier().trial(paused().with(arrived(1, 0.5))),
                [directs(&["Continue"])],
            ),
            row(
                "another template disturbs no run",
                given().trial(running()).group().outdated(),
                [directs(&["Continue"])],
            ),
        ],
    );
}
