//! What follows a run that broke off.

use cultivar_api::TrialPhase;
use cultivar_model::CauseKind;
use cultivar_operator::view::TrialExt;
use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, at, checkpoint, cloned, ended, exit, failed, numbered, pbt, preempted, reached, released, running,
        saved_clone, template, terminated, unsaved_clone, worker,
    },
    table::{ORDERS, check, event, row, sets, updates},
};

const STAGE: &str = "progress::record";
const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"t.py\", line 3, in <module>\n    f()\n\
                         ValueError: bad lr\nclosing the log\n";

fn failing(failures: u32, ending: Value) -> Given {
    given().trial(running().with(json!({"failures": failures}))).group().run(ended(ending))
}

fn no_retry_on(code: i32) -> Value {
    json!({"failures": {"noRetryExitCodes": [code]}})
}

fn retried(failures: u32, wait: i64) -> [Value; 2] {
    [
        sets(0, json!({"phase": "Pending", "failures": failures, "worker": null, "restart": {"notBefore": at(wait)}})),
        event(&format!("Warning Retrying on tour and tour-0: retry {failures} of *")),
    ]
}

fn gave_up(failures: u32, message: &str) -> [Value; 2] {
    let end = json!({"failedSetup": "$setup", "unsettled": true});
    [
        sets(0, json!({"phase": "Failed", "failures": failures, "message": message, "restart": null, "end": end})),
        event(&format!("Warning Failed on tour and tour-0: {message}")),
    ]
}

#[test]
fn a_failure_spends_a_retry() {
    let patient = |failures| failing(failures, exit(3, "")).spec(json!({"failures": {"retries": 1000}}));
    let crashed = |reason, code| given().trial(running()).group().container(terminated(reason, code));
    let over_limit = json!({"status": {"phase": "Failed", "reason": "Evicted", "message": "usage exceeds the limit"}});
    check(
        STAGE,
        [
            row("the first wait is a second", failing(0, exit(3, "")), retried(1, 1)),
            row("it doubles", failing(1, exit(3, "")), retried(2, 2)),
            row("the last retry", failing(2, exit(3, "")), retried(3, 4)),
            row("the wait stops at a minute", patient(6), retried(7, 60)),
            row("however many failures there were", patient(500), retried(501, 60)),
            row("none is left", failing(3, exit(3, "")), gave_up(4, "rank 0 exited with code 3")),
            row("none was allowed", failing(0, exit(3, "")).spec(json!({"failures": {"retries": 0}})), gave_up(1, "*")),
            row(
                "the Trial's own retries count",
                failing(3, exit(3, "")).trial_spec(json!({"retries": 4})),
                retried(4, 8),
            ),
            row("a repeated report spends no other", failing(0, exit(3, "")).after(STAGE), []),
            row("an agent that dies", crashed("Error", 1), retried(1, 1)),
            row(
                "a container that runs out of memory",
                crashed("OOMKilled", 137).trial_spec(json!({"retries": 0})),
                gave_up(1, "*g0-0 was OOMKilled"),
            ),
            row(
                "a pod over its own limit on disk space",
                given().trial(running()).group().pod(over_limit),
                retried(1, 1),
            ),
        ],
    );
}

#[test]
fn the_first_line_shows_the_exception() {
    let headline = "rank 0 exited with code 3: ValueError: bad lr";
    let failure = json!({
        "summary": headline, "exception": "ValueError: bad lr", "cause": {"kind": "Exit", "rank": 0, "exitCode": 3},
    });
    let killed =
        json!({"failed": {"cause": "rank 0 was killed by SIGKILL", "reason": {"kind": "Signal", "exitCode": 137}}});
    let long = format!("{}{TRACEBACK}", "epoch\n".repeat(2000));
    check(
        STAGE,
        [
            row(
                "of a retry",
                failing(0, exit(3, TRACEBACK)),
                [
                    sets(
                        0,
                        json!({
                            "message": format!("retry 1 of 3: {headline}\n*"), "failure": failure,
                            "restart": {"cause": headline},
                        }),
                    ),
                    event(&format!("Warning Retrying on tour and tour-0: retry 1 of 3: {headline}\n*")),
                ],
            ),
            row(
                "of a failure, with the output after it",
                failing(3, exit(3, TRACEBACK)),
                gave_up(4, &format!("{headline}\nIts output ends:\nTraceback*closing the log")),
            ),
            row(
                "though the output is cut",
                failing(3, exit(3, &long)),
                gave_up(4, &format!("{headline}\n*closing the log")),
            ),
            row(
                "from an agent that gives only words",
                failing(3, exit(3, TRACEBACK).with(json!({"failed": {"reason": null}}))),
                gave_up(4, &format!("{headline}\n*")),
            ),
            row(
                "or else a program's last words",
                failing(3, exit(3, "start\nno such file\n")),
                gave_up(4, "rank 0 exited with code 3: no such file\n*"),
            ),
            row(
                "but not those of one that was killed",
                failing(3, exit(0, "epoch 3\n").with(killed)),
                gave_up(4, "rank 0 was killed by SIGKILL\nIts output ends:\nepoch 3"),
            ),
        ],
    );
}

#[test]
fn a_listed_exit_code_fails_the_trial_at_once() {
    let segfault =
        json!({"failed": {"cause": "rank 0 was killed by SIGSEGV", "reason": {"kind": "Signal", "signal": "SIGSEGV"}}});
    check(
        STAGE,
        [
            row(
                "a listed code",
                failing(0, exit(2, "")).spec(no_retry_on(2)),
                gave_up(1, "*code 2*failures.noRetryExitCodes*"),
            ),
            row("another code", failing(0, exit(3, "")).spec(no_retry_on(2)), retried(1, 1)),
            row(
                "a signal is 128 plus its number",
                failing(0, exit(139, "").with(segfault)).spec(no_retry_on(139)),
                gave_up(1, "*SIGSEGV*"),
            ),
            row(
                "words are never read back",
                failing(0, exit(2, "").with(json!({"failed": {"reason": null}}))).spec(no_retry_on(2)),
                retried(1, 1),
            ),
            row(
                "the agent's own code is no rank's",
                given().spec(no_retry_on(2)).trial(running()).group().container(terminated("Error", 2)),
                retried(1, 1),
            ),
        ],
    );
}

#[test]
fn only_an_edit_that_is_meant_to_lets_such_a_trial_go_on() {
    let settled =
        |given: Given| given.spec(no_retry_on(2)).after(STAGE).trial_status(json!({"end": {"unsettled": false}}));
    let refused = || settled(failing(0, exit(2, "")));
    let generous = || settled(failing(0, exit(2, "")).trial_spec(json!({"retries": 5})));
    let goes_on = |why: &str| {
        [sets(0, json!({"phase": "Pending", "end": null})), event(&format!("Normal Continued on tour-0: *{why}*"))]
    };
    check(
        "lifecycle::follow_edits",
        [
            row("not the retries that it has left", refused(), []),
            row("not those of its own", generous(), []),
            row("not more retries for every trial", refused().spec(json!({"failures": {"retries": 9}})), []),
            row("not another code in the list", refused().spec(json!({"failures": {"noRetryExitCodes": [2, 3]}})), []),
            row(
                "not more iterations or trials",
                refused().spec(json!({"stop": {"iterations": 20}, "search": {"samples": 9}})),
                [],
            ),
            row("not other parameters", refused().edit(json!({"lr": 0.05})), []),
            row("not fewer retries than it has failures", refused().trial_spec(json!({"retries": 0})), []),
            row("retries of its own", refused().trial_spec(json!({"retries": 1})), goes_on("spec.retries")),
            row("more retries of its own", generous().trial_spec(json!({"retries": 6})), goes_on("spec.retries")),
            row("its code leaving the list", refused().spec(no_retry_on(3)), goes_on("noRetryExitCodes")),
            row(
                "another template",
                refused().spec(json!({"workers": {"template": template("train:2")}})),
                goes_on("template"),
            ),
        ],
    );
}

#[test]
fn an_upgrade_reruns_no_failed_trial() {
    let experiment = json!({
        "storage": {"pvc": null, "s3": {
            "bucket": "b", "endpoint": "http://minio.default.svc:9000", "region": "r", "secretName": "minio",
            "pathStyle": true, "caBundle": "-----BEGIN CERTIFICATE-----",
        }},
        "checkpoints": {"stagingVolume": "scratch"},
        "workers": {
            "replicas": 2, "processesPerPod": 3, "trialsPerGroup": 4, "launcher": "External", "placement": "Pack",
            "template": {"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}], "containers": [
                {"name": "t", "image": "none:é", "command": ["train"], "resources": {"limits": {"cpu": 0.5}}},
            ]}},
        },
    });
    // What 0.1.0 wrote for that spec.
    let status = released(failed()).with(json!({"end": {"failedSetup": "50d44c"}}));
    let upgraded = || given().spec(experiment.clone()).trial(status.clone());
    let goes_on =
        |failures: u32| [sets(0, json!({"phase": "Pending", "failures": failures})), event("Normal Continued *")];
    check(
        "lifecycle::follow_edits",
        [
            row("it stays failed", upgraded(), []),
            row("also with a list of exit codes", upgraded().spec(no_retry_on(2)), []),
            row("more retries still let it go on", upgraded().trial_spec(json!({"retries": 4})), goes_on(4)),
            row("and so does another metric", upgraded().spec(json!({"objective": {"metric": "loss"}})), goes_on(0)),
        ],
    );
}

fn disrupted() -> Value {
    ended(json!({"disrupted": {"cause": "a pod was terminated"}}))
}

/// Gives a running trial the pods and reports of one way to lose its run.
type Disruption = fn(Given) -> Given;

fn disruptions() -> [(&'static str, Disruption); 7] {
    [
        ("deleted pods", |given| given),
        ("a preemption", |given| given.group().pod(preempted())),
        ("a preempted follower", |given| given.pair().pod(preempted()).run(disrupted())),
        ("a follower lost before the start", |given| given.pair().pod(preempted())),
        ("a lost node", |given| {
            let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
            given.group().pod(unready).link(json!({"lostAt": at(-60)}))
        }),
        ("an agent that exits with 0", |given| given.group().container(terminated("Completed", 0))),
        ("one that only the lead tells of", |given| given.group().run(disrupted()).link(json!({"reportedAt": at(-9)}))),
    ]
}

#[test]
fn a_disruption_spends_no_retry() {
    let status =
        json!({"phase": "Pending", "failures": 0, "restart": {"notBefore": null}, "stall": {"disruptions": 1}});
    let spared = || [sets(0, status.clone()), event("Warning Disrupted on tour and tour-0: *no retry is spent")];
    check(STAGE, disruptions().map(|(name, disrupt)| row(name, disrupt(given().trial(running())), spared())));
}

/// Starts the trial again after each disruption, and counts them until it has failed.
fn disruptions_until_failure(name: &str, mut given: Given) -> u32 {
    for count in 1..=200 {
        given = given.after(STAGE);
        let view = given.view();
        let status = view.trial("tour-0").expect("it was given").state();
        if status.phase == TrialPhase::Failed {
            let kind = status.failure.as_ref().and_then(|failure| Some(failure.cause.as_ref()?.kind));
            assert_eq!(kind, Some(CauseKind::NoProgress), "{name}");
            return count;
        }
        assert_eq!(status.phase, TrialPhase::Pending, "{name}");
        given = given.trial_status(json!({"phase": "Running", "worker": worker(0)}));
    }
    panic!("{name} restarts the trial for ever");
}

#[test]
fn every_kind_of_disruption_ends_in_failure_if_the_trial_gets_no_further() {
    let saving = running().with(json!({"checkpoint": checkpoint(0, 1, 1)}));
    for (name, disrupt) in disruptions() {
        // Ten are free, three spend the retries, and one more ends it.
        assert_eq!(disruptions_until_failure(name, disrupt(given().trial(running()))), 14, "{name}");
        let with_saves = disruptions_until_failure(name, disrupt(given().trial(saving.clone())));
        assert!((14..=104).contains(&with_saves), "{name}, with a save in each run: {with_saves}");
    }
}

#[test]
fn progress_resets_the_count_of_disruptions() {
    let stalled = || given().trial(running().with(json!({"stall": {"iteration": 5, "disruptions": 10}})));
    let after = |iteration| {
        stalled().group().pod(preempted()).run(disrupted().with(json!({"progress": reached(iteration)["progress"]})))
    };
    check(
        STAGE,
        [
            row("a further iteration", stalled().group().run(reached(6)), [sets(0, json!({"stall": null}))]),
            row(
                "catching up is no progress",
                stalled().group().run(reached(5)),
                [sets(0, json!({"stall": {"disruptions": 10}}))],
            ),
            row(
                "progress in the report of the disruption",
                after(6),
                [
                    sets(0, json!({"failures": 0, "stall": {"iteration": 6, "disruptions": 1}})),
                    event("Warning Disrupted *"),
                ],
            ),
            row(
                "the eleventh without any",
                after(5),
                [
                    sets(0, json!({"failures": 1})),
                    event("Warning Retrying *disrupted 11 times*iteration 5: *PreemptionByScheduler*"),
                ],
            ),
            row(
                "a suspension is not counted",
                stalled().spec(json!({"suspend": true})).group().pod(preempted()).run(disrupted()),
                [sets(0, json!({"phase": "Paused", "failures": 0, "stall": {"disruptions": 10}}))],
            ),
        ],
    );
}

fn clone_that(status: Value, ending: Value) -> Given {
    given().spec(pbt()).trial(status).trial_spec(cloned()).group().run(ended(ending).with(numbered(2)))
}

#[test]
fn a_clone_that_cannot_start_goes_back_without_spending_a_retry() {
    let on_load = || exit(3, TRACEBACK).with(json!({"failed": {"loadingClone": true}}));
    let again = || unsaved_clone().with(json!({"scheduler": {"unsavedClone": {"failedOnce": true}}}));
    let abandoned = |why: &str| {
        let spec = json!({"parameters": {"lr": 0.1}, "clone": {"abandoned": why}});
        let status = json!({
            "phase": "Pending", "failures": 0, "iteration": 3, "parameters": {"lr": 0.1},
            "scheduler": {"unsavedClone": null},
        });
        [
            updates(0, json!({"spec": spec, "status": status})),
            event(&format!(
                "Warning CloneAbandoned on tour and tour-0: *losing the donor's lead of 1 iteration: {why}"
            )),
        ]
    };
    let unusable = || clone_that(unsaved_clone(), json!({"cloneUnusable": {"cause": "the checkpoint is gone"}}));
    check(
        STAGE,
        [
            row(
                "one failure may be chance",
                clone_that(unsaved_clone(), on_load()),
                [
                    sets(
                        0,
                        json!({"phase": "Pending", "failures": 0, "scheduler": {"unsavedClone": {"failedOnce": true}}}),
                    ),
                    event("Warning Retrying *donor's checkpoint again*ValueError: bad lr*"),
                ],
            ),
            row(
                "a second is not",
                clone_that(again(), on_load()),
                abandoned("*twice*mutable: false*ValueError: bad lr*"),
            ),
            row(
                "a listed exit code gets no second try",
                clone_that(unsaved_clone(), on_load()).spec(no_retry_on(3)),
                abandoned("*code 3*"),
            ),
            row("the donor's checkpoint is gone", unusable(), abandoned("the checkpoint is gone")),
            row("a failure after its first report is its own", clone_that(again(), exit(3, "")), retried(1, 1)),
            row("so is one after its first save", clone_that(saved_clone(), on_load()), retried(1, 1)),
        ],
    );
    let assignment =
        json!({"params": {"lr": 0.1}, "clone": null, "lineage": {"parameters": {"lr": 0.1}, "abandoned": "*gone"}});
    check(
        ORDERS,
        [row(
            "its next run is its own again",
            unusable().after(STAGE).after("placement::assign"),
            [json!({"orders": {"assignments": [assignment]}})],
        )],
    );
}
