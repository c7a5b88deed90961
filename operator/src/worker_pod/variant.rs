//! Parameters in a template's images and resources, which no running pod can change.

use cultivar_api::ExperimentSpec;
use cultivar_protocol::{Params, substitution::substitute};
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::ResourceExt;

pub const ANNOTATION: &str = "cultivar.dev/variant";

/// The values of those parameters, as JSON, or nothing if there are none. A group runs only trials of its own variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant(Option<String>);

impl Variant {
    pub fn new(names: &[String], mut params: Params) -> Self {
        params.retain(|name, _| names.contains(name));
        Self((!params.is_empty()).then(|| serde_json::to_string(&params).expect("names are strings")))
    }

    pub fn of(pod: &Pod) -> Self {
        Self(pod.annotations().get(ANNOTATION).cloned())
    }

    pub(super) fn annotation(&self) -> Option<(String, String)> {
        Some((ANNOTATION.to_owned(), self.0.clone()?))
    }

    /// A placeholder that has no value stays, for the API server or the kubelet to name in its refusal.
    pub(super) fn fill(&self, pod: &mut PodSpec) {
        let Some(params) = self.0.as_ref().and_then(|json| serde_json::from_str(json).ok()) else { return };
        for text in texts(pod) {
            if let Ok(filled) = substitute(text, &params) {
                *text = filled;
            }
        }
    }
}

/// The parameters that tell one variant from another.
pub fn shaping_parameters(spec: &ExperimentSpec) -> Vec<String> {
    let mut pod = spec.workers.pod_template().ok().and_then(|template| template.spec).unwrap_or_default();
    let texts: Vec<_> = texts(&mut pod).collect();
    let is_used = |name: &&String| texts.iter().any(|text| text.contains(&format!("${{params.{name}}}")));
    spec.parameters.iter().map(|parameter| &parameter.name).filter(is_used).cloned().collect()
}

fn texts(pod: &mut PodSpec) -> impl Iterator<Item = &mut String> {
    pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten()).flat_map(|container| {
        let amounts =
            container.resources.iter_mut().flat_map(|resources| [&mut resources.limits, &mut resources.requests]);
        let amounts = amounts.flatten().flat_map(|amounts| amounts.values_mut()).map(|amount| &mut amount.0);
        container.image.iter_mut().chain(amounts)
    })
}
