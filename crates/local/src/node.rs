//! Stands in for the scheduler and the kubelet: starts an agent for each pod, and ends it when the pod is deleted.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Child, Stdio},
};

use cultivar_operator::view::PodExt;
use k8s_openapi::{
    api::core::v1::{Container, Pod},
    jiff::Timestamp,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, getsid},
};
use serde_json::{Value, json};

use crate::{
    container::{self, Surroundings},
    gpus,
    objects::Objects,
    workspace::{Workspace, random_id},
};

const LOG: &str = "agent.log";
const LAST_WORDS: u64 = 2048;

/// Those of the pods that start together, by command, arguments and working directory. A program may be large.
type Digests = HashMap<(Option<Vec<String>>, Option<Vec<String>>, Option<String>), String>;

pub struct Node {
    /// By pod UID.
    agents: HashMap<String, Agent>,
    started: u64,
    workspace: Workspace,
    plugin: PathBuf,
    store: Option<PathBuf>,
    gpus: Vec<String>,
    /// For each pod.
    cores: usize,
}

struct Agent {
    child: Child,
    home: PathBuf,
    gpus: Vec<usize>,
    is_terminating: bool,
}

impl Node {
    pub fn new(workspace: Workspace, plugin: PathBuf, store: Option<PathBuf>, gpus: Vec<String>, cores: usize) -> Self {
        Self { agents: HashMap::new(), started: 0, workspace, plugin, store, gpus, cores }
    }

    /// Tells whether any pod has changed.
    pub fn sync(&mut self, objects: &Objects) -> bool {
        let (mut has_changed, mut digests) = (false, Digests::new());
        for pod in objects.memory.pods.members(&objects.key) {
            let status = match self.agents.get_mut(pod.id()) {
                Some(agent) => agent.watch(&pod, objects).inspect(|_| drop(self.agents.remove(pod.id()))),
                None if pod.phase() == "Pending" && !pod.is_terminating() => {
                    Some(self.start(&pod, objects, &mut digests))
                }
                None => None,
            };
            let status = status.map(|status| serde_json::from_value(status).expect("it is a pod's status"));
            if status.is_some() && status != pod.status {
                objects.memory.pods.written(objects.stamped(Pod { status, ..Pod::clone(&pod) }));
                has_changed = true;
            } else if pod.is_terminating() && !self.agents.contains_key(pod.id()) {
                objects.memory.pods.deleted(&*pod);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Gives the pod's status.
    fn start(&mut self, pod: &Pod, objects: &Objects, digests: &mut Digests) -> Value {
        let users = |gpu| self.agents.values().filter(|agent| agent.gpus.contains(&gpu)).count();
        let users: Vec<_> = (0..self.gpus.len()).map(users).collect();
        let (asked, workers) = (container::asked_gpus(trainer(pod)), &objects.experiment().spec.workers);
        let Some(gpus) = gpus::choose(&users, asked, (workers.processes_per_pod * workers.trials_per_group) as usize)
        else {
            let message = format!("it needs {asked} of this machine's {} GPUs to itself", self.gpus.len());
            let condition =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
            return json!({"phase": "Pending", "conditions": [condition]});
        };
        self.started += 1;
        let (home, token) = (self.workspace.pods.join(self.started.to_string()), random_id());
        objects.tokens.lock().expect("nothing panics while it holds them").insert(token.clone(), pod.id().to_owned());
        match self.spawn(pod, &home, &token, &gpus) {
            Ok(child) => {
                self.agents.insert(pod.id().to_owned(), Agent { child, home, gpus, is_terminating: false });
                let Container { command, args, working_dir, .. } = trainer(pod).clone();
                let digest = digests.entry((command, args, working_dir));
                status(
                    pod,
                    "Running",
                    &json!({"running": {}}),
                    digest.or_insert_with(|| container::digest(trainer(pod))),
                )
            }
            Err(error) => ended(pod, 128, &format!("cannot start the agent: {error:#}")),
        }
    }

    fn spawn(&self, pod: &Pod, home: &Path, token: &str, gpus: &[usize]) -> anyhow::Result<Child> {
        let around =
            Surroundings { home, plugin: &self.plugin, store: self.store.as_deref(), token, cores: self.cores };
        let mut command = container::command(trainer(pod), &around)?;
        let has_own = command.get_envs().any(|(name, _)| name == gpus::VISIBLE_VAR);
        if !gpus.is_empty() && !has_own {
            command.env(gpus::VISIBLE_VAR, gpus.iter().map(|gpu| &*self.gpus[*gpu]).collect::<Vec<_>>().join(","));
        }
        // With the lock as its input, the agent holds it for as long as it lives.
        command.stdin(self.workspace.lock.try_clone()?).stdout(Stdio::null()).stderr(File::create(home.join(LOG))?);
        Ok(command.spawn()?)
    }
}

impl Agent {
    /// Gives the pod's last status, once the agent has gone.
    fn watch(&mut self, pod: &Pod, objects: &Objects) -> Option<Value> {
        let Some(exit) = self.child.try_wait().ok()? else {
            if pod.is_past_its_grace(Timestamp::now()) {
                let _ = self.child.kill();
            } else if pod.is_terminating() && !std::mem::replace(&mut self.is_terminating, true) {
                let _ = kill(self.pid(), Signal::SIGTERM);
            }
            return None;
        };
        // A pass takes it that a pod which has ended has been heard to the end.
        if objects.memory.links.of(&objects.key).get(pod.id()).is_some_and(|link| link.lost_at.is_none()) {
            return None;
        }
        let code = exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap_or(1);
        Some(ended(pod, code, &last_words(&self.home.join(LOG)).unwrap_or_default()))
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Agent {
    /// An agent that is killed leaves its ranks, which are in its session. While they are, no process gets its id.
    fn drop(&mut self) {
        let _ = self.child.kill();
        if !self.child.wait().is_ok_and(|exit| exit.success()) {
            let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
            let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw);
            for pid in pids.filter(|pid| getsid(Some(*pid)) == Ok(self.pid())) {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
        let _ = fs::remove_dir_all(&self.home);
    }
}

fn trainer(pod: &Pod) -> &Container {
    &pod.spec.as_ref().expect("the operator has built it").containers[0]
}

fn ended(pod: &Pod, code: i32, message: &str) -> Value {
    let state = json!({"terminated": {"exitCode": code, "message": message}});
    let digest = pod.started_trainer().map_or_else(|| container::digest(trainer(pod)), |known| known.image_id.clone());
    status(pod, if code == 0 { "Succeeded" } else { "Failed" }, &state, &digest)
}

fn status(pod: &Pod, phase: &str, state: &Value, digest: &str) -> Value {
    let (container, is_ready) = (trainer(pod), phase == "Running");

    let ready = if is_ready { "True" } else { "False" };
    json!({
        "phase": phase, "podIP": "127.0.0.1",
        "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": ready}],
        "containerStatuses": [{
            "name": container.name, "image": container.image.as_deref().unwrap_or_default(), "imageID": digest,
            "ready": is_ready, "restartCount": 0, "state": state,
        }],
    })
}

fn last_words(log: &Path) -> std::io::Result<String> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LAST_WORDS)))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
