//! Which pods are made and deleted.

use serde_json::{Value, json};

use crate::{
    given::given,
    parts::{Patch, at, failed, pending, preempted, run_of, running, running_on, succeeded, terminated},
    table::{Row, deletes, row},
};

/// Each pod as `<group>-<index>`.
fn creates(pods: &[&str]) -> Value {
    let pod = |end| json!({"metadata": {"name": format!("tour-*-{end}"), "labels": {"cultivar.dev/helper": null}}});
    json!({"createPods": pods.iter().map(pod).collect::<Vec<_>>()})
}

pub fn scale() -> Vec<Row> {
    let single = || given().spec(json!({"parallelism": 1}));
    let finished = || given().trials(2, &succeeded());
    let helper = || [json!({"createPods": [{"metadata": {"labels": {"cultivar.dev/helper": "true"}}}]})];
    let unsettled = || given().trial(succeeded()).trial(failed().with(json!({"end": {"unsettled": true}})));
    let unaudited = || finished().status(json!({"store": {"unaudited": true}}));
    let read_until = |seconds| finished().metadata(json!({"annotations": {"cultivar.dev/read-until": at(seconds)}}));
    let crashed = |age: i64| {
        single()
            .trial(pending())
            .group()
            .container(terminated("Error", 1))
            .pod(json!({"metadata": {"creationTimestamp": at(-age)}}))
    };
    let shortage = json!({"shortage": {"reason": "Unschedulable", "message": "no room", "retryTime": at(5)}});
    vec![
        row("a group for each trial that may run", given().unopened(), [creates(&["0-0"]), creates(&["1-0"])]),
        row("no more than there are trials", given().spec(json!({"search": {"samples": 1}})), [creates(&["0-0"])]),
        row("packed trials share one", given().spec(json!({"workers": {"trialsPerGroup": 2}})), [creates(&["0-0"])]),
        row(
            "larger groups come one after the other",
            given().spec(json!({"workers": {"replicas": 2}})),
            [creates(&["0-0", "0-1", "1-0", "1-1"])],
        ),
        row("there are enough", given().group().group(), []),
        row(
            "the idle one goes when no trial is left for it",
            given().trial(succeeded()).trial(running_on(1)).group().group(),
            [deletes("g0-0")],
        ),
        row("all go at the end", finished().group(), [deletes("g0-0")]),
        row(
            "and at a suspension, though they train",
            given().spec(json!({"suspend": true})).trial(running()).group(),
            [deletes("g0-0")],
        ),
        row(
            "an idle group of an earlier template is replaced",
            single().group().outdated(),
            [deletes("g0-0"), creates(&["0-0"])],
        ),
        row("a busy one is not", single().trial(running()).group().outdated(), []),
        row(
            "a used group under reuse: Never",
            single().spec(json!({"workers": {"reuse": "Never"}})).group().report(json!({"used": true})),
            [deletes("g0-0"), creates(&["0-0"])],
        ),
        row(
            "a group that has lost a pod is replaced whole",
            single().pair().pod(preempted()),
            [deletes("g0-0"), deletes("g0-1"), creates(&["0-0", "0-1"])],
        ),
        row("once its lead has ended the run", single().trial(running()).pair().pod(preempted()).run(run_of(0)), []),
        row("a pod that dies young stays on show", crashed(5), []),
        row("for ten seconds", crashed(10), [deletes("g0-0"), creates(&["0-0"])]),
        row("none is made during a shortage", given().status(shortage), []),
        row("none for an invalid spec", given().spec(json!({"stop": {"when": ["("]}})), []),
        row("a settlement gets a helper", unsettled(), helper()),
        row("unless a worker is still there", unsettled().group(), []),
        row("so is one kept for the closing audit", unaudited().group(), []),
        row(
            "even if it may run no more trials",
            unaudited().spec(json!({"workers": {"reuse": "Never"}})).group().report(json!({"used": true})),
            [],
        ),
        row("but not one that can't be asked", unaudited().group().link(json!({"version": 1})), [deletes("g0-0")]),
        row("a helper takes its place", unaudited(), helper()),
        row("a reader gets one", read_until(30), helper()),
        row("until its time is up", read_until(0).helper(), [deletes("g0-0")]),
    ]
}

pub fn delete_orphans() -> Vec<Row> {
    let agent = json!({"name": "trainer", "env": [{"name": cultivar_protocol::pod::SETUP_VAR, "value": "{}"}]});
    let ownerless = || given().group().pod(json!({"metadata": {"ownerReferences": null}}));
    vec![
        row("a worker with no owner", ownerless().pod(json!({"spec": {"containers": [agent]}})), [deletes("g0-0")]),
        row("somebody's pod that only has the label", ownerless(), []),
    ]
}

#[test]
fn only_an_idle_pod_with_a_sidecar_gets_a_short_grace_period() {
    let grace = |given: crate::given::Given, containers: Value| {
        let pod = json!({"spec": {"containers": containers, "terminationGracePeriodSeconds": 300}});
        let steps = given.spec(json!({"suspend": true})).group().pod(pod).steps("groups::scale");
        let Some(cultivar_operator::plan::Write::DeletePod(pod)) = &steps[0].write else { panic!("no deletion") };
        pod.metadata.deletion_grace_period_seconds
    };
    let two = || json!([{"name": "trainer"}, {"name": "proxy"}]);
    assert_eq!(grace(given(), two()), Some(10));
    assert_eq!([grace(given().trial(running()), two()), grace(given(), json!([{"name": "trainer"}]))], [None; 2]);
}
