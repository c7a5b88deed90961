//! What a pod knows of `tracking`, and the variables that lead a program's own calls to its trial's run.

use std::{
    env,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use cultivar_protocol::tracking::{CONFIG_VAR, Config};
use cultivar_storage::{Store, records};
use tokio::{
    sync::OnceCell,
    time::{sleep, timeout},
};

use super::mlflow::Mlflow;

/// Between two tries of a server that has let a trial wait in vain.
const RESPITE: Duration = Duration::from_secs(10);
/// The most that making a run takes.
const REQUESTS_FOR_A_RUN: u32 = 4;
const POLL: Duration = Duration::from_millis(100);

pub struct Tracking {
    name: String,
    store: Store,
    pub mlflow: Option<Arc<Mlflow>>,
    /// Tells this search from an earlier one that had its folder.
    token: OnceCell<String>,
    /// No trial waits for the server until that has answered promptly again.
    is_slow: Arc<AtomicBool>,
}

pub struct Variables {
    pub list: Vec<(&'static str, String)>,
    /// The program starts without its MLflow run.
    pub is_late: bool,
}

impl Tracking {
    pub fn from_environment(store: Option<&Store>, fallback_roots: Option<&Path>) -> Result<Option<Self>> {
        let (Ok(config), Some(store)) = (env::var(CONFIG_VAR), store) else { return Ok(None) };
        let Config { name, mlflow } =
            serde_json::from_str(&config).with_context(|| format!("{CONFIG_VAR} is not valid"))?;
        let mlflow = mlflow.map(|server| Mlflow::new(server, name.clone(), store.clone(), fallback_roots).into());
        Ok(Some(Self { name, store: store.clone(), mlflow, token: OnceCell::new(), is_slow: Arc::default() }))
    }

    pub async fn variables(&self, trial_folder: &str, rank: u32) -> cultivar_storage::Result<Variables> {
        let (folder, trial) = trial_folder.rsplit_once('/').unwrap_or_default();
        let token = self.token.get_or_try_init(|| self.read_token(folder)).await?;
        // W&B lets only one process write to a run.
        let own = if rank == 0 { trial.to_owned() } else { format!("{trial}-rank-{rank}") };
        let id = format!("{token}-{}", &own[own.len().saturating_sub(48)..]);
        let mut list = vec![
            ("WANDB_RUN_ID", id),
            ("WANDB_RESUME", "allow".to_owned()),
            ("WANDB_NAME", own),
            ("WANDB_RUN_GROUP", self.name.clone()),
        ];
        let Some(mlflow) = &self.mlflow else { return Ok(Variables { list, is_late: false }) };
        let id = self.run_id(mlflow, folder, trial, rank).await;
        let is_late = id.is_none();
        list.extend(
            [("MLFLOW_TRACKING_URI", &mlflow.server.uri), ("MLFLOW_EXPERIMENT_NAME", &mlflow.server.experiment)]
                .map(|(name, value)| (name, value.clone())),
        );
        list.extend(id.map(|id| ("MLFLOW_RUN_ID", id)));
        Ok(Variables { list, is_late })
    }

    async fn read_token(&self, folder: &str) -> cultivar_storage::Result<String> {
        let key = format!("{folder}/{}/token", records::TRACKING);
        loop {
            if let Some(token) = self.store.get(&key).await? {
                return Ok(String::from_utf8_lossy(&token).into_owned());
            }
            self.store.put_if(&key, format!("{:08x}", rand::random::<u32>()), None).await?;
        }
    }

    async fn run_id(&self, mlflow: &Arc<Mlflow>, folder: &str, trial: &str, rank: u32) -> Option<String> {
        if let Ok(Some(id)) = mlflow.known_id(folder, Some(trial)).await {
            return Some(id);
        }
        if self.is_slow.load(Ordering::Relaxed) {
            return None;
        }
        let find = async {
            if rank == 0 {
                // It goes on after the wait, so that no run is made and then forgotten.
                let (mlflow, folder, trial) = (mlflow.clone(), folder.to_owned(), trial.to_owned());
                return tokio::spawn(async move { mlflow.id(&folder, Some(&trial), None).await.ok() }).await.ok()?;
            }
            loop {
                sleep(POLL).await;
                if let Ok(Some(id)) = mlflow.known_id(folder, Some(trial)).await {
                    return Some(id);
                }
            }
        };
        let patience = Duration::from_millis(mlflow.server.wait_for_run_ms);
        let outcome = timeout(patience, find).await;
        if outcome.is_err() && !self.is_slow.swap(true, Ordering::Relaxed) && !patience.is_zero() {
            tokio::spawn(await_recovery(mlflow.clone(), patience, self.is_slow.clone()));
        }
        outcome.ok()?
    }
}

async fn await_recovery(mlflow: Arc<Mlflow>, patience: Duration, is_slow: Arc<AtomicBool>) {
    loop {
        sleep(RESPITE).await;
        if let Ok(Ok(())) = timeout(patience / REQUESTS_FOR_A_RUN, mlflow.ping()).await {
            return is_slow.store(false, Ordering::Relaxed);
        }
    }
}
