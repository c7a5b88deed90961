//! Which pod to read through, given how the others have served.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::pods::{is_helper, is_leaving, is_running};

/// After so many broken sessions, an old agent that answers is better than a new one that doesn't.
const TOLERATED_BREAKS: u32 = 2;

#[derive(Default)]
pub struct Choice {
    /// How many sessions have broken, by the pod's UID.
    breaks: HashMap<Option<String>, u32>,
    /// Agents that didn't know a request.
    too_old: HashSet<Vec<String>>,
}

impl Choice {
    pub fn note_break(&mut self, pod: &Pod) {
        *self.breaks.entry(pod.uid()).or_default() += 1;
    }

    pub fn note_too_old(&mut self, pod: &Pod) {
        self.too_old.insert(agent(pod));
    }

    pub fn is_too_old(&self, pod: &Pod) -> bool {
        self.too_old.contains(&agent(pod))
    }

    pub fn best<'a>(&self, pods: &'a [Pod]) -> Option<&'a Pod> {
        pods.iter().filter(|pod| is_running(pod) && !is_leaving(pod)).min_by_key(|pod| {
            let breaks = self.breaks.get(&pod.uid()).copied().unwrap_or(0);
            (breaks > TOLERATED_BREAKS, self.is_too_old(pod), breaks, !is_helper(pod))
        })
    }
}

/// An init container brings the agent, so one pod answers for all that ran the same images.
fn agent(pod: &Pod) -> Vec<String> {
    let containers = pod.status.iter().flat_map(|status| status.init_container_statuses.iter().flatten());
    let images: Vec<_> = containers.map(|container| container.image_id.clone()).collect();
    if images.is_empty() || images.iter().any(String::is_empty) { pod.uid().into_iter().collect() } else { images }
}

#[cfg(test)]
mod tests {
    use cultivar_protocol::pod::SETUP_VAR;
    use serde_json::json;

    use super::*;

    fn pod(uid: &str, agent_image: &str) -> Pod {
        let status = |name, image| json!([{"name": name, "state": {"running": {}}, "image": "", "imageID": image, "ready": true, "restartCount": 0}]);
        serde_json::from_value(json!({
            "metadata": {"uid": uid},
            "spec": {"containers": [{"name": "trainer", "env": [{"name": SETUP_VAR, "value": "{}"}]}]},
            "status": {"containerStatuses": status("trainer", ""), "initContainerStatuses": status("agent", agent_image)},
        }))
        .unwrap()
    }

    #[test]
    fn one_old_agent_rules_out_its_like_until_the_new_one_proves_unreachable() {
        let (pods, mut choice) = ([pod("a", "old"), pod("b", "old"), pod("c", "new")], Choice::default());
        assert_eq!(choice.best(&pods), Some(&pods[0]));
        choice.note_too_old(&pods[0]);
        for _ in 0..=TOLERATED_BREAKS {
            assert_eq!(choice.best(&pods), Some(&pods[2]));
            choice.note_break(&pods[2]);
        }
        assert_eq!(choice.best(&pods), Some(&pods[0]));
    }

    #[test]
    fn pods_whose_images_are_unknown_are_each_asked() {
        let (pods, mut choice) = ([pod("a", ""), pod("b", "")], Choice::default());
        choice.note_too_old(&pods[0]);
        assert_eq!(choice.best(&pods), Some(&pods[1]));
    }
}
