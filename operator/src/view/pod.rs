//! Questions about one worker pod.

use cultivar_api::GROUP_LABEL;
use cultivar_protocol::pod::SETUP_VAR;
use k8s_openapi::{
    api::core::v1::{Container, ContainerState, ContainerStateTerminated, ContainerStatus, Pod, PodCondition},
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;
use serde_json::Value;

use super::{Link, Obstacle};
use crate::worker_pod::{INDEX_LABEL, POD_GROUP_LABEL, QUEUE_LABEL, REPLICAS_ANNOTATION, architecture};

/// Agents call back within seconds, so one that stays away for this long is cut off.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(40);
/// The exit code after SIGKILL.
const KILLED: i32 = 137;

/// Why a pod's agent will do no more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodLoss {
    /// The cluster took the pod away.
    Disrupted(String),
    /// Its container died, which may well happen again.
    Crashed(String),
}

pub trait PodExt {
    fn pod(&self) -> &Pod;

    fn name(&self) -> &str {
        self.pod().metadata.name.as_deref().unwrap_or_default()
    }

    fn id(&self) -> &str {
        self.pod().metadata.uid.as_deref().unwrap_or_default()
    }

    fn group(&self) -> &str {
        self.pod().labels().get(GROUP_LABEL).map_or("", String::as_str)
    }

    fn index(&self) -> Option<u32> {
        self.pod().labels().get(INDEX_LABEL)?.parse().ok()
    }

    /// The container with the agent. A service mesh may have put its own in front.
    fn trainer(&self) -> Option<&Container> {
        let containers = &self.pod().spec.as_ref()?.containers;
        let has_agent =
            |container: &&Container| container.env.iter().flatten().any(|variable| variable.name == SETUP_VAR);
        containers.iter().find(has_agent).or(containers.first())
    }

    fn has_sidecar(&self) -> bool {
        let is_sidecar = |container: &Container| container.restart_policy.is_some();
        self.pod()
            .spec
            .as_ref()
            .is_some_and(|spec| spec.containers.len() > 1 || spec.init_containers.iter().flatten().any(is_sidecar))
    }

    /// What its agent was told. Not as a `Setup`, whose fields are those of the release that made the pod.
    fn setup(&self) -> Option<Value> {
        let mut variables = self.trainer()?.env.iter().flatten();
        serde_json::from_str(variables.rfind(|variable| variable.name == SETUP_VAR)?.value.as_ref()?).ok()
    }

    fn first_rank(&self) -> u64 {
        let ranks_per_pod = self.setup().and_then(|setup| setup["ranksPerPod"].as_u64());
        u64::from(self.index().unwrap_or_default()) * ranks_per_pod.unwrap_or(1)
    }

    /// How many pods its group should have.
    fn replicas(&self) -> u32 {
        self.pod().annotations().get(REPLICAS_ANNOTATION).and_then(|text| text.parse().ok()).unwrap_or(1)
    }

    /// Kubernetes takes them only as whole numbers, and as limits.
    fn gpus(&self) -> u32 {
        let containers = self.pod().spec.iter().flat_map(|spec| &spec.containers);
        let limits = containers.filter_map(|container| container.resources.as_ref()?.limits.as_ref()).flatten();
        let amounts =
            limits.filter(|(name, _)| cultivar_api::is_gpu(name)).filter_map(|(_, amount)| amount.0.parse().ok());
        amounts.fold(0, u32::saturating_add)
    }

    fn age(&self, now: Timestamp) -> SignedDuration {
        self.pod().creation_timestamp().map_or(SignedDuration::ZERO, |created| now.duration_since(created.0))
    }

    fn is_terminating(&self) -> bool {
        self.pod().metadata.deletion_timestamp.is_some()
    }

    fn is_past_its_grace(&self, now: Timestamp) -> bool {
        self.pod().metadata.deletion_timestamp.as_ref().is_some_and(|deadline| now > deadline.0)
    }

    fn phase(&self) -> &str {
        self.pod().status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending")
    }

    fn condition(&self, kind: &str, status: &str) -> Option<&PodCondition> {
        let conditions = self.pod().status.as_ref()?.conditions.as_deref()?;
        conditions.iter().find(|condition| condition.type_ == kind && condition.status == status)
    }

    fn is_gated(&self) -> bool {
        self.condition("PodScheduled", "False").is_some_and(|it| it.reason.as_deref() == Some("SchedulingGated"))
    }

    /// Why no node will take it. A gated pod is in a queue, not stuck.
    fn unschedulable(&self) -> Option<Obstacle> {
        let condition = self.condition("PodScheduled", "False")?;
        let detail = condition.message.as_deref().unwrap_or_default();
        // The scheduler names no rule, and this one isn't in the user's template.
        let required =
            self.pod().spec.as_ref().and_then(architecture::required).filter(|_| detail.contains("affinity/selector"));
        let hint = required.map_or(String::new(), |names| {
            format!(" (it keeps to {} nodes: see the chart's image.architectures)", names.join(" or "))
        });
        let message = format!("pod {}{hint} can't be scheduled: {detail}", self.name());
        (!self.is_gated()).then(|| Obstacle::new("Unschedulable", message))
    }

    /// The Kueue queue that it waits in, and the name of its group's Workload there.
    fn queue(&self) -> Option<(&str, &str)> {
        let labels = self.is_gated().then(|| self.pod().labels())?;
        Some((labels.get(QUEUE_LABEL)?, labels.get(POD_GROUP_LABEL)?))
    }

    /// Init containers first.
    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        let status = self.pod().status.iter();
        status.flat_map(|status| [&status.init_container_statuses, &status.container_statuses]).flatten().flatten()
    }

    /// The container that trains, once the kubelet has said that it started, and so which image it got.
    fn started_trainer(&self) -> Option<&ContainerStatus> {
        let name = &self.trainer()?.name;
        let has_started = |state: &ContainerState| state.running.is_some() || state.terminated.is_some();
        self.containers()
            .find(|container| container.name == *name)
            .filter(|it| it.state.as_ref().is_some_and(has_started))
    }

    /// An agent that is in touch outweighs whatever the API says.
    fn has_lost_its_node(&self, now: Timestamp, link: Option<&Link>) -> bool {
        // Only the node controller makes a pod unready while its containers count as ready.
        let gated = self.pod().spec.as_ref().is_some_and(|spec| spec.readiness_gates.is_some());
        let marked = !gated && self.condition("ContainersReady", "True").is_some();
        // A pod that was unready anyway, say because its node went just after its start, shows no such mark.
        let unreachable = |lost_at| marked || now.duration_since(lost_at) > LONGEST_SILENCE;
        self.condition("Ready", "True").is_none() && link.map_or(marked, |link| link.lost_at.is_some_and(unreachable))
    }

    /// How the agent's container ended, or an init container that kept it from starting.
    fn termination(&self) -> Option<(&str, &ContainerStateTerminated)> {
        let agent = &self.trainer()?.name;
        let ended = self
            .containers()
            .filter_map(|container| Some((container.name.as_str(), container.state.as_ref()?.terminated.as_ref()?)));
        // A sidecar may come and go, so another container counts only once the pod has failed.
        let fatal = |&(name, end): &(&str, &ContainerStateTerminated)| {
            name == agent || (end.exit_code != 0 && self.phase() == "Failed")
        };
        ended.filter(fatal).min_by_key(|&(name, _)| name != agent)
    }

    fn loss(&self, now: Timestamp, link: Option<&Link>) -> Option<PodLoss> {
        let name = self.name();
        let ended = self.termination().is_some() || matches!(self.phase(), "Failed" | "Succeeded");
        if !ended && !self.is_past_its_grace(now) {
            let lost = self.has_lost_its_node(now, link);
            return lost.then(|| PodLoss::Disrupted(format!("the node of pod {name} stopped answering")));
        }
        if let Some(excess) = self.excess() {
            return Some(PodLoss::Crashed(format!("pod {name} was evicted: {excess}")));
        }
        if let Some(cause) = self.disruption() {
            return Some(PodLoss::Disrupted(cause));
        }
        Some(match self.termination() {
            Some((container, end)) if end.exit_code != 0 => {
                // The message is the end of the container's log, which says nothing about a kill.
                let how = match (end.reason.as_deref(), end.exit_code, end.message.as_deref()) {
                    (Some("OOMKilled"), ..) => "was OOMKilled".to_owned(),
                    (_, KILLED, _) => format!("was killed (code {KILLED})"),
                    (_, code, None) => format!("exited with code {code}"),
                    (_, code, Some(words)) => format!("exited with code {code}: {}", words.trim_end()),
                };
                let rank = self.first_rank();
                PodLoss::Crashed(format!("container {container} of rank {rank}'s pod {name} {how}"))
            }
            _ => PodLoss::Disrupted(format!("pod {name} was shut down")),
        })
    }

    /// Which of its own limits on disk space the pod went over, if the kubelet evicted it for that.
    fn excess(&self) -> Option<&str> {
        let status = self.pod().status.as_ref().filter(|status| status.reason.as_deref() == Some("Evicted"))?;
        // Pressure on the node is marked as a disruption, and a refusal to admit the pod speaks of no limit.
        let own_fault =
            |message: &&str| message.contains("limit") && self.condition("DisruptionTarget", "True").is_none();
        status.message.as_deref().filter(own_fault).map(str::trim_end)
    }

    /// What the cluster did to the pod, if it is taking it away.
    fn disruption(&self) -> Option<String> {
        let name = self.name();
        if let Some(target) = self.condition("DisruptionTarget", "True") {
            return Some(format!(
                "pod {name} was disrupted ({})",
                target.reason.as_deref().unwrap_or("no reason given")
            ));
        }
        if let Some(target) = self.condition("TerminationTarget", "True") {
            let why = target.message.as_deref().or(target.reason.as_deref()).unwrap_or("no reason given");
            return Some(format!("pod {name} was stopped by Kueue ({})", why.trim_end_matches('.')));
        }
        // The kubelet gives a reason when it refuses or evicts a pod.
        if let Some(status) = &self.pod().status
            && let Some(reason) = &status.reason
        {
            return Some(format!("pod {name} ended as {reason}: {}", status.message.as_deref().unwrap_or_default()));
        }
        self.is_terminating().then(|| format!("pod {name} was deleted"))
    }
}

impl PodExt for Pod {
    fn pod(&self) -> &Pod {
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(ready: &str, containers_ready: &str) -> Pod {
        let conditions =
            json!([{"type": "Ready", "status": ready}, {"type": "ContainersReady", "status": containers_ready}]);
        serde_json::from_value(json!({"metadata": {"name": "p"}, "status": {"conditions": conditions}})).unwrap()
    }

    /// `silent`: for how many seconds the agent has been away, if it is.
    fn is_lost(pod: &Pod, silent: Option<i64>) -> bool {
        let now = Timestamp::from_second(1000).unwrap();
        let lost_at = silent.map(|seconds| now - SignedDuration::from_secs(seconds));
        pod.loss(now, Some(&Link { version: 1, lost_at, lead: None, report: None, reported_at: now, recorded: 0 }))
            .is_some()
    }

    #[test]
    fn a_node_is_lost_only_when_both_the_api_and_the_agents_absence_say_so() {
        assert!(is_lost(&pod("False", "True"), Some(0)));
        assert!(!is_lost(&pod("False", "True"), None));
        assert!(!is_lost(&pod("True", "True"), Some(600)));
    }

    #[test]
    fn a_node_that_went_before_its_pod_was_ever_ready_is_lost_after_a_long_silence() {
        assert!(!is_lost(&pod("False", "False"), Some(40)));
        assert!(is_lost(&pod("False", "False"), Some(41)));
    }

    #[test]
    fn a_pod_that_outgrows_its_own_disk_limit_has_crashed_and_one_that_the_node_sheds_has_not() {
        let loss = |message: &str, conditions: Value| {
            let status = json!({"phase": "Failed", "reason": "Evicted", "message": message, "conditions": conditions});
            serde_json::from_value::<Pod>(json!({"status": status})).unwrap().loss(Timestamp::UNIX_EPOCH, None).unwrap()
        };
        let (over, marked) = (
            "usage exceeds the total limit of containers 1Mi",
            json!([{"type": "DisruptionTarget", "status": "True"}]),
        );
        assert!(matches!(loss(over, json!([])), PodLoss::Crashed(cause) if cause.ends_with(over)));
        assert!(matches!(loss(over, marked), PodLoss::Disrupted(_)));
        assert!(matches!(loss("The node had condition: [DiskPressure].", json!([])), PodLoss::Disrupted(_)));
    }

    #[test]
    fn a_crashed_pod_is_named_by_its_first_rank() {
        let container = json!({"name": "trainer", "env": [{"name": SETUP_VAR, "value": r#"{"ranksPerPod": 4}"#}]});
        let ended = json!({"name": "trainer", "state": {"terminated": {"exitCode": 1}}});
        let pod = json!({
            "metadata": {"name": "p", "labels": {INDEX_LABEL: "2"}},
            "spec": {"containers": [container]}, "status": {"containerStatuses": [ended]},
        });
        let loss = serde_json::from_value::<Pod>(pod).unwrap().loss(Timestamp::UNIX_EPOCH, None);
        assert_eq!(loss, Some(PodLoss::Crashed("container trainer of rank 8's pod p exited with code 1".to_owned())));
    }

    #[test]
    fn an_injected_proxy_is_not_taken_for_the_trainer() {
        let containers = json!([{"name": "proxy"}, {"name": "trainer", "env": [{"name": SETUP_VAR, "value": "{}"}]}]);
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let statuses = json!([{"name": "proxy", "state": {"running": {}}}, {"name": "trainer", "state": killed}]);
        let status = json!({"phase": "Running", "containerStatuses": statuses});
        let pod = json!({"metadata": {"name": "p"}, "spec": {"containers": containers}, "status": status});
        let pod = serde_json::from_value::<Pod>(pod).unwrap();
        let cause = "container trainer of rank 0's pod p was OOMKilled";
        assert_eq!(pod.loss(Timestamp::UNIX_EPOCH, None), Some(PodLoss::Crashed(cause.to_owned())));
        assert!(pod.setup().is_some() && pod.started_trainer().is_some_and(|it| it.name == "trainer"));
    }

    #[test]
    fn a_preemption_by_kueue_is_named() {
        let mark = json!({"type": "TerminationTarget", "status": "True", "message": "Preempted for another."});
        let pod = json!({"metadata": {"name": "p"}, "status": {"conditions": [mark]}});
        let cause = serde_json::from_value::<Pod>(pod).unwrap().disruption();
        assert_eq!(cause.as_deref(), Some("pod p was stopped by Kueue (Preempted for another)"));
    }

    #[test]
    fn a_pod_that_is_still_starting_is_not_lost() {
        assert_eq!(pod("False", "False").loss(Timestamp::UNIX_EPOCH, None), None);
    }
}
