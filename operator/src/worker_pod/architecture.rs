//! Keeps pods to the nodes that can run the agent's image.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodSpec};

const LABEL: &str = "kubernetes.io/arch";

pub fn require(spec: &mut PodSpec, architectures: &[String]) {
    if architectures.is_empty() {
        return;
    }
    let rule = NodeSelectorRequirement {
        key: LABEL.to_owned(),
        operator: "In".to_owned(),
        values: Some(architectures.to_vec()),
    };
    let nodes = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let terms =
        &mut nodes.required_during_scheduling_ignored_during_execution.get_or_insert_default().node_selector_terms;
    if terms.is_empty() {
        terms.push(NodeSelectorTerm::default());
    }
    // A node need match only one term.
    for term in terms {
        term.match_expressions.get_or_insert_default().push(rule.clone());
    }
}

/// What [`require`] was given, which is each term's last rule.
pub fn required(spec: &PodSpec) -> Option<&[String]> {
    let nodes = spec.affinity.as_ref()?.node_affinity.as_ref()?;
    let term = nodes.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms.first()?;
    term.match_expressions.as_ref()?.last().filter(|rule| rule.key == LABEL && rule.operator == "In")?.values.as_deref()
}
