//! The Experiment's status.

use cultivar_operator::view::Standing;
use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, at, best, checkpoint, failed, paused, pending, run_of, running, succeeded, terminated, unschedulable,
        waiting,
    },
    table::{Row, check, event, row, shows},
};

const STAGE: &str = "summary::summarize";

pub fn summarize() -> Vec<Row> {
    on_the_way().into_iter().chain(endings()).collect()
}

fn training() -> Given {
    given().trial(succeeded()).trial(running()).group()
}

fn on_the_way() -> Vec<Row> {
    let saved = succeeded().with(json!({"best": {"value": 0.2, "checkpoint": checkpoint(1, 1, 1)}}));
    let improved = || training().after(STAGE).trial_status(json!({"best": best(0.9)}));
    vec![
        row(
            "at the start",
            given(),
            [shows(json!({
                "phase": "Pending", "trials": {"total": 2}, "startTime": at(0),
                "conditions": [{"type": "Reconciling"}],
            }))],
        ),
        row(
            "in Kueue's queue",
            given().group().pod(json!({
                "metadata": {"labels": {"kueue.x-k8s.io/queue-name": "gpus", "kueue.x-k8s.io/pod-group-name": "g"}},
                "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]},
            })),
            [shows(json!({
                "message": "waiting for worker pods; waiting in Kueue's queue gpus, *describe workload g*",
                "conditions": [{"type": "Reconciling"}],
            }))],
        ),
        row(
            "while the store is read",
            given().resuming().trial(succeeded()),
            [shows(json!({"phase": "Pending", "message": "reading the store: 1 trial so far"}))],
        ),
        row(
            "in training",
            training(),
            [shows(json!({
                "phase": "Running", "message": "1 of 2 trials finished; best score 0.5 from tour-0",
                "trials": {"total": 2, "running": 1, "succeeded": 1},
                "best": {"trial": "tour-0", "parameters": {"lr": 0.1}},
            }))],
        ),
        row("nothing has changed", training().after(STAGE), []),
        row("progress is written", improved(), [shows(json!({"best": {"trial": "tour-1"}}))]),
        row("but not close on the last write", improved().just_written(), []),
        row(
            "a result with a checkpoint beats any without",
            given().trial(succeeded()).trial(saved).trial(running()),
            [shows(json!({"best": {"trial": "tour-1"}}))],
        ),
        row(
            "an edit doesn't relabel the best",
            improved().edit(json!({"lr": 0.05})),
            [shows(json!({"best": {"value": 0.9, "parameters": {"lr": 0.1}}}))],
        ),
    ]
}

fn endings() -> Vec<Row> {
    let finished = || given().trials(2, &succeeded());
    let suspended = || given().spec(json!({"suspend": true})).trial(paused());
    vec![
        row(
            "at the end",
            finished().just_written(),
            [
                shows(json!({"phase": "Succeeded", "completionTime": at(0), "conditions": [{"type": "Complete"}]})),
                event("Normal Completed on tour: 2 of 2 trials finished*"),
            ],
        ),
        row(
            "one success is enough",
            given().trial(succeeded()).trial(failed()),
            [shows(json!({"phase": "Succeeded"})), event("Normal Completed *1 of them failed*")],
        ),
        row(
            "not before every trial is settled",
            finished().trial_status(json!({"end": {"unsettled": true}})),
            [shows(json!({"phase": "Running"}))],
        ),
        row("an audit is owed once trials run", training(), [shows(json!({"store": {"unaudited": true}}))]),
        row(
            "and the end waits for it",
            finished().status(json!({"store": {"unaudited": true}})),
            [shows(json!({"phase": "Running"}))],
        ),
        row(
            "damage and a store without conditions stay on show",
            finished().status(json!({"store": {"damage": "x is missing", "unfenced": true}})),
            [
                shows(json!({"message": "*; warning: *damaged: x is missing; warning: *ignores conditional writes*"})),
                event("Normal Completed *"),
            ],
        ),
        row(
            "and so does the first of the warnings",
            finished()
                .status(json!({"warnings": [{"reason": "A", "message": "one"}, {"reason": "B", "message": "two"}]})),
            [shows(json!({"message": "*; warning: one (1 more in status.warnings)"})), event("Normal Completed *")],
        ),
        row(
            "waiting for a predecessor to save is no cause for a warning",
            succeeding(),
            [shows(json!({"message": "*deleted Experiment team/other*", "conditions": [{"type": "Reconciling"}]}))],
        ),
        row(
            "more samples after the end",
            finished().after(STAGE).spec(json!({"search": {"samples": 3}})),
            [shows(json!({"phase": "Running", "completionTime": null})), event("Normal Continued on tour: 2 of 3*")],
        ),
        row(
            "a suspension waits for the pods",
            suspended().group(),
            [shows(json!({"phase": "Running", "message": "suspending*"}))],
        ),
        row(
            "and then holds",
            suspended(),
            [shows(json!({"phase": "Suspended"})), event("Normal Suspended on tour: *")],
        ),
        row("a deleted Experiment gets no status", training().deleted(), []),
    ]
}

fn owner() -> Value {
    json!({"held": {"uid": "rival", "name": "team/other", "installation": "", "created": 0}})
}

fn succeeding() -> Given {
    given().unopened().rival(Standing::Leaving).group().answer(owner())
}

#[test]
fn a_failed_experiment_names_the_first_cause() {
    let fails = |reason: &str, message: &str| {
        let conditions = json!([{"type": "Failed", "reason": reason}, {"type": "Stalled"}]);
        [
            shows(json!({"phase": "Failed", "message": message, "conditions": conditions})),
            event("Warning Failed on tour: *"),
        ]
    };
    let many = || given().spec(json!({"search": {"samples": 9}}));
    let strict = || many().spec(json!({"failures": {"maxFailedTrials": 1}}));
    let first = failed().with(json!({"message": "the first", "end": {"time": at(-20)}}));
    let going = || [shows(json!({"phase": "Running"}))];
    check(
        STAGE,
        [
            row("every trial", given().trial(failed()).trial(first), fails("AllTrialsFailed", "*tour-1: the first")),
            row(
                "five, before any got anywhere",
                many().trials(5, &failed()),
                fails("TooManyFailures", "*tour-0: rank 0*"),
            ),
            row("but not four", many().trials(4, &failed()), going()),
            row("nor five, if another has got somewhere", many().trials(5, &failed()).trial(paused()), going()),
            row(
                "more than maxFailedTrials",
                strict().trials(2, &failed()),
                fails("TooManyFailures", "*maxFailedTrials*"),
            ),
            row("but not as many", strict().trial(failed()), going()),
            row("nor before the running trials have saved", strict().trials(2, &failed()).trial(running()), going()),
            row(
                "an invalid spec",
                given().spec(json!({"stop": {"when": ["("]}})),
                fails("InvalidSpec", "spec.stop.when*"),
            ),
            row(
                "a different Experiment's folder",
                given().unopened().group().answer(json!({"refused": "parameters differ"})),
                fails("FolderConflict", "parameters differ"),
            ),
            row(
                "a folder that was taken over, which nothing is settled in",
                given()
                    .trial(failed().with(json!({"end": {"unsettled": true}})))
                    .status(json!({"store": {"displacedBy": "team/other"}})),
                fails("FolderLost", "*team/other has taken over the folder team/tour*storage.path*"),
            ),
            row(
                "a live Experiment's folder",
                given().unopened().rival(Standing::Exists).group().answer(owner()),
                fails("FolderConflict", "*team/other*"),
            ),
        ],
    );
}

#[test]
fn a_stuck_experiment_says_why() {
    let stuck = |reason: &str, words: &str| {
        let conditions = json!([{"type": "Stuck", "reason": reason}, {"type": "Reconciling"}]);
        [
            shows(json!({"message": format!("*{words}*"), "conditions": conditions})),
            event(&format!("Warning {reason} on tour: *{words}*")),
        ]
    };
    let pod = || given().trial(pending()).group();
    let terms = json!([{"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]}]);
    let misplaced = json!({
        "spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}},
        "status": {"conditions": [{
            "type": "PodScheduled", "status": "False", "message": "2 node(s) didn't match Pod's node affinity/selector",
        }]},
    });
    let held_up = given().trial(running()).group().run(run_of(0).with(json!({"problem": "the volume is full"})));
    check(
        STAGE,
        [
            row("an image", pod().container(waiting("ErrImagePull")), stuck("ImagePull", "train:1")),
            row("no node", pod().pod(unschedulable()), stuck("Unschedulable", "Insufficient cpu")),
            row(
                "none of the images' architecture",
                pod().pod(misplaced),
                stuck("Unschedulable", "keeps to amd64 nodes"),
            ),
            row("a dead container", pod().container(terminated("Error", 1)), stuck("PodFailed", "exited with code 1")),
            row("a quota", given().refused("QuotaExceeded"), stuck("QuotaExceeded", "says no")),
            row(
                "the store",
                given().unopened().group().answer(json!({"failed": "timed out"})),
                stuck("StoreUnavailable", "timed out"),
            ),
            row(
                "a predecessor that does not go",
                succeeding().status(json!({"startTime": at(-400)})),
                stuck("FolderInUse", "team/other"),
            ),
            row(
                "an owner on another cluster",
                given().unopened().group().answer(owner().with(json!({"held": {"installation": "there"}}))),
                stuck("FolderInUse", "team/other"),
            ),
            row(
                "an older Experiment",
                given().unopened().rival(Standing::Ahead("team/elder".to_owned())).group(),
                stuck("FolderReserved", "team/elder*choose another storage.path"),
            ),
            row("a trial", held_up, stuck("TrialWaiting", "tour-0: the volume is full")),
            row(
                "once",
                pod().container(waiting("ErrImagePull")).after(STAGE).container(waiting("ImagePullBackOff")),
                [],
            ),
        ],
    );
}
