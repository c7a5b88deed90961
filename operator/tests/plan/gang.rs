//! Groups that have found room for only some of their pods.

use serde_json::json;

use crate::{
    given::given,
    parts::{at, unschedulable},
    table::{Row, deletes, row, shows},
};

pub fn make_way() -> Vec<Row> {
    // Its lead has had a node for that many seconds, and its other pod doesn't exist.
    let half = |seconds: i64| {
        let placed = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": at(-seconds)});
        let pod =
            json!({"metadata": {"annotations": {"cultivar.dev/replicas": "2"}}, "status": {"conditions": [placed]}});
        given().spec(json!({"workers": {"replicas": 2}})).group().pod(pod)
    };
    let over_quota = |seconds| half(seconds).refused("QuotaExceeded");
    let shortage = |reason: &str| shows(json!({"shortage": {"reason": reason, "retryTime": at(20)}}));
    let short = || given().pair().pod(unschedulable());
    let short_of_gpus = |seconds: i64| {
        let limits =
            json!({"spec": {"containers": [{"name": "trainer", "resources": {"limits": {"nvidia.com/gpu": "1"}}}]}});
        short().pod(limits).lead_placed_at(-seconds)
    };
    let queued = json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "main"}}});
    vec![
        row("a whole group", given().pair().senior_group_since(-60), []),
        row("the senior group keeps its pods", short(), []),
        row(
            "another gives them back",
            short().senior_group_since(-15),
            [deletes("g0-0"), deletes("g0-1"), shortage("Unschedulable")],
        ),
        row(
            "and takes pending groups with it",
            short().senior_group_since(-15).group().pod(unschedulable()),
            [deletes("g0-0"), deletes("g0-1"), deletes("g1-0"), shortage("Unschedulable")],
        ),
        row(
            "a group with no pod placed stays for an autoscaler",
            given().group().pod(unschedulable()).senior_group_since(-60),
            [],
        ),
        row("the senior one holds for 20 s", over_quota(20), []),
        row("and no longer", over_quota(21), [deletes("g0-0"), shortage("QuotaExceeded")]),
        row("for GPUs it holds until an autoscaler has looked", short_of_gpus(60), []),
        row("but not for ever", short_of_gpus(61), [deletes("g0-0"), deletes("g0-1"), shortage("Unschedulable")]),
        row("any other for 3 s", over_quota(3).senior_group_since(-15), []),
        row(
            "and no longer than that",
            over_quota(4).senior_group_since(-15),
            [deletes("g0-0"), shortage("QuotaExceeded")],
        ),
        row("Kueue has its own limits", over_quota(60).pod(queued), []),
    ]
}
