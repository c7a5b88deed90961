//! The Experiments that there are.

use cultivar_api::Experiment;
use serde_json::{Value, json};

use crate::cluster::{Cluster, name};

pub async fn names(cluster: &Cluster) -> anyhow::Result<Vec<String>> {
    if let Some(store) = cluster.store() {
        store.search_again().await?;
    }
    cluster.experiment_names().await
}

pub async fn summaries(cluster: &Cluster) -> anyhow::Result<Value> {
    let Some(store) = cluster.store() else { return Ok(cluster.list("").await?.iter().map(summary).collect()) };
    let mut summaries = Vec::new();
    for name in store.names() {
        match store.read_afresh(&name).await {
            Ok(found) => summaries.extend(found.map(|((experiment, _), _)| summary(&experiment))),
            Err(error) => summaries.push(json!({"name": name, "message": format!("{error:#}")})),
        }
    }
    Ok(summaries.into())
}

fn summary(experiment: &Experiment) -> Value {
    let status = experiment.status.as_ref();
    json!({
        "name": name(experiment),
        "phase": status.and_then(|status| status.phase),
        "message": status.map(|status| &status.message),
        "metric": experiment.spec.objective.as_ref().map(|objective| &objective.metric),
        "best": status.and_then(|status| Some(status.best.as_ref()?.result.value)),
    })
}
