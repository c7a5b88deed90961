//! `get`: an Experiment as JSON, for the Python client, which has no kubectl.

use cultivar_api::Experiment;
use kube::{Resource, api::GetParams, core::Request};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Name, refusal_code},
    output::{self, print},
};

#[derive(clap::Args)]
pub struct Args {
    name: Name,
}

/// Prints `null` if there is none.
pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let found = match as_it_is_stored(cluster, &args.name.name).await {
        Err(error) if refusal_code(&error) == Some(404) => None,
        found => Some(found?),
    };
    Ok(print(output::json(&json!(found)))?)
}

/// Our own types would respell `mode: max`, and applying that again would be refused as an edit.
async fn as_it_is_stored(cluster: &Cluster, name: &str) -> anyhow::Result<Value> {
    if cluster.store().is_some() {
        return Ok(json!(cluster.get::<Experiment>(name).await?));
    }
    let request = Request::new(Experiment::url_path(&(), Some(&cluster.namespace))).get(name, &GetParams::default())?;
    cluster.call(cluster.client().request(request)).await
}
