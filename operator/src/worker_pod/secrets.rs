//! Shows the agent the Secrets that the training container is given, so that it can mask them in a program's output.
//!
//! The operator can't read them, and the agent can't tell which of its variables and files came from one.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_protocol::pod::SECRETS_DIR;
use k8s_openapi::api::core::v1::{KeyToPath, PodSpec, SecretVolumeSource, Volume};

use super::{mount, volume};

/// A Secret's name, and the keys that are used, unless all are.
type Use = (String, Option<Vec<String>>);

/// Mounts nothing that the container can't already see.
pub fn mount_for_masking(spec: &mut PodSpec) {
    let mut secrets: BTreeMap<String, Option<BTreeSet<String>>> = BTreeMap::new();
    for (name, keys) in uses(spec) {
        match (secrets.entry(name).or_insert_with(|| Some(BTreeSet::new())), keys) {
            (Some(known), Some(keys)) => known.extend(keys),
            (known, _) => *known = None,
        }
    }
    for (number, (name, keys)) in secrets.into_iter().enumerate() {
        let item = |key: String| KeyToPath { path: key.clone(), key, ..KeyToPath::default() };
        let secret = SecretVolumeSource {
            secret_name: Some(name),
            items: keys.map(|keys| keys.into_iter().map(item).collect()),
            // Whether a missing one stops the pod is the template's to say.
            optional: Some(true),
            ..SecretVolumeSource::default()
        };
        let volume = Volume { secret: Some(secret), ..volume(&format!("cultivar-secret-{number}")) };
        mount(spec, &format!("{SECRETS_DIR}/{number}"), volume);
    }
}

fn uses(spec: &PodSpec) -> Vec<Use> {
    let Some(container) = spec.containers.first() else { return Vec::new() };
    let keys = |items: &Option<Vec<KeyToPath>>| {
        let items = items.as_ref().filter(|items| !items.is_empty())?;
        Some(items.iter().map(|item| item.key.clone()).collect())
    };
    let variables = container.env.iter().flatten().filter_map(|variable| variable.value_from.as_ref());
    let mut uses: Vec<Use> = variables
        .filter_map(|source| source.secret_key_ref.as_ref())
        .map(|secret| (secret.name.clone(), Some(vec![secret.key.clone()])))
        .collect();
    let imports = container.env_from.iter().flatten().filter_map(|source| source.secret_ref.as_ref());
    uses.extend(imports.map(|secret| (secret.name.clone(), None)));
    let is_mounted = |volume: &&Volume| container.volume_mounts.iter().flatten().any(|mount| mount.name == volume.name);
    for volume in spec.volumes.iter().flatten().filter(is_mounted) {
        uses.extend(volume.secret.iter().filter_map(|secret| Some((secret.secret_name.clone()?, keys(&secret.items)))));
        let sources = volume.projected.iter().flat_map(|projected| projected.sources.iter().flatten());
        let projected = sources.filter_map(|source| source.secret.as_ref());
        uses.extend(projected.map(|secret| (secret.name.clone(), keys(&secret.items))));
    }
    uses
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_agent_sees_the_keys_that_the_container_is_given_and_no_others() {
        let key = |name, key| json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}});
        let mut spec: PodSpec = serde_json::from_value(json!({
            "containers": [{
                "name": "trainer",
                "env": [key("one", "b"), key("one", "a"), key("whole", "a")],
                "envFrom": [{"secretRef": {"name": "whole"}}],
                "volumeMounts": [{"name": "file", "mountPath": "/f"}, {"name": "mixed", "mountPath": "/m"}],
            }],
            "volumes": [
                {"name": "file", "secret": {"secretName": "one", "items": [{"key": "c", "path": "x"}]}},
                {"name": "mixed", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
                {"name": "sidecar", "secret": {"secretName": "not-the-trainers"}},
            ],
        }))
        .unwrap();
        mount_for_masking(&mut spec);
        let added: Vec<_> = spec.volumes.unwrap().into_iter().skip(3).map(|volume| volume.secret).collect();
        let items = ["a", "b", "c"].map(|key| json!({"key": key, "path": key}));
        let expected = json!([
            {"secretName": "one", "optional": true, "items": items},
            {"secretName": "projected", "optional": true},
            {"secretName": "whole", "optional": true},
        ]);
        assert_eq!(json!(added), expected);
    }
}
