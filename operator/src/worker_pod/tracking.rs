//! Tells the agent of `tracking`, and gives it and the program the server's credentials.

use cultivar_api::{Experiment, Mlflow};
use cultivar_protocol::tracking::{CONFIG_VAR, CREDENTIALS_DIR, Config, PASSWORD_VAR, Server, TOKEN_VAR, USERNAME_VAR};
use k8s_openapi::api::core::v1::{
    EnvVar, EnvVarSource, KeyToPath, PodSpec, SecretKeySelector, SecretVolumeSource, Volume,
};
use kube::ResourceExt;

use super::{add_variables, mount, volume};

const WAIT_FOR_RUN_MS: u64 = 1000;

pub fn config(experiment: &Experiment) -> Option<EnvVar> {
    let name = experiment.name_any();
    let server = |mlflow: &Mlflow| Server {
        uri: mlflow.uri.trim_end_matches('/').to_owned(),
        experiment: mlflow.experiment.clone().unwrap_or(name.clone()),
        destination: mlflow.destination(),
        wait_for_run_ms: (mlflow.wait_for_run.as_ref())
            .map_or(WAIT_FOR_RUN_MS, |span| span.duration().as_millis().try_into().unwrap_or(u64::MAX)),
    };
    let config = Config { mlflow: experiment.spec.tracking.as_ref()?.mlflow.as_ref().map(server), name };
    let text = serde_json::to_string(&config).expect("it has only string keys");
    // The kubelet would expand `$(NAME)`.
    Some(EnvVar { name: CONFIG_VAR.to_owned(), value: Some(text.replace('$', "$$")), value_from: None })
}

/// Each is optional, so that a missing Secret holds up no training. The server's refusal is then shown.
pub fn add_credentials(spec: &mut PodSpec, experiment: &Experiment) {
    let Some(secret) = experiment.spec.mlflow().and_then(|mlflow| mlflow.secret_name.as_ref()) else { return };
    let keys = [TOKEN_VAR, USERNAME_VAR, PASSWORD_VAR];
    let mut given = spec.containers.iter().take(1).flat_map(|container| container.env.iter().flatten());
    // A variable never changes, so a helper that retries for a day would never learn of a corrected password.
    if !given.any(|variable| keys.contains(&&*variable.name)) {
        let item = |key: &str| KeyToPath { key: key.to_owned(), path: key.to_owned(), ..KeyToPath::default() };
        let (secret_name, items) = (Some(secret.clone()), Some(keys.map(item).into()));
        let source = SecretVolumeSource { secret_name, items, optional: Some(true), ..SecretVolumeSource::default() };
        mount(spec, CREDENTIALS_DIR, Volume { secret: Some(source), ..volume("cultivar-mlflow") });
    }
    let variable = |key: &str| {
        let source = SecretKeySelector { name: secret.clone(), key: key.to_owned(), optional: Some(true) };
        let value_from = Some(EnvVarSource { secret_key_ref: Some(source), ..EnvVarSource::default() });
        EnvVar { name: key.to_owned(), value: None, value_from }
    };
    add_variables(spec, keys.map(variable));
}
