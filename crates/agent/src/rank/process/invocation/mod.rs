//! Works out a rank's command line, variables and working directory, for `start` to give to a new or a kept process.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use cultivar_protocol::{
    Params,
    gpus::VISIBLE_VAR,
    peer::{Launch, Source},
    pod::{SETUP_VAR, Setup},
    process::{self, Variables},
    substitution::render,
    variables::{PARAM_PREFIX, expand, is_only_a_value},
};
use serde_json::json;

use super::gpus;
use crate::rank::files::layout::RunPaths;

/// What a container runtime uses for an image that sets none.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The agent's to set or to leave unset, whatever the container has.
const RESERVED: [&str; 7] = [
    SETUP_VAR,
    process::RESTORE_DIR_VAR,
    process::RESTORE_IS_INITIAL_VAR,
    process::RANKS_VAR,
    process::REUSE_VAR,
    "RANK",
    "LOCAL_RANK",
];

/// The container as the user's template and image describe it.
pub struct Container {
    pub command: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
    pub working_dir: PathBuf,
    pub bin_dir: PathBuf,
    /// Has the Python package that the agent brings.
    pub python_dir: PathBuf,
    /// The network interface with the pod's address.
    pub interface: Option<String>,
    /// How many cores are the container's own. More threads than that spin against those of the node's other pods.
    pub threads: usize,
    pub gpus: Vec<String>,
}

/// The part of an invocation that a running process can't be given afterwards.
#[derive(Clone, PartialEq, Eq)]
pub struct ProcessSpec {
    /// Empty if there is no program to run.
    pub command: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
}

impl ProcessSpec {
    fn new<'a>(
        container: &Container,
        setup: &Setup,
        launch: &Launch,
        variable: impl Fn(&str) -> Option<&'a str>,
    ) -> Self {
        // An argument or variable that names what the trial lacks, such as an inactive parameter, is left out.
        let fill = |text: &OsString| match text.to_str() {
            Some(text) => expand(text, &launch.params, &variable).map(OsString::from),
            None => Some(text.clone()),
        };
        Self { command: arguments(&container.command, fill), variables: Self::variables(container, setup, fill) }
    }

    fn variables(
        container: &Container,
        setup: &Setup,
        fill: impl Fn(&OsString) -> Option<OsString>,
    ) -> BTreeMap<OsString, OsString> {
        let is_reserved = |name: &OsString| {
            RESERVED.iter().any(|reserved| name == reserved)
                && !setup.own_rank_variables.iter().any(|own| name == &**own)
        };
        let mut variables: BTreeMap<_, _> = (container.variables.iter())
            .filter(|(name, _)| !is_reserved(name))
            .filter_map(|(name, value)| Some((name.clone(), fill(value)?)))
            .collect();

        let mut path = container.bin_dir.as_os_str().to_owned();
        path.extend([OsStr::new(":"), variables.get(OsStr::new("PATH")).map_or(DEFAULT_PATH.as_ref(), AsRef::as_ref)]);
        variables.insert("PATH".into(), path);
        let modules = variables.entry("PYTHONPATH".into()).or_default();
        modules.extend([OsStr::new(if modules.is_empty() { "" } else { ":" }), container.python_dir.as_os_str()]);
        let seats = (setup.shape.slots * setup.shape.ranks_per_pod) as usize;
        let defaults = [
            // Left alone, OpenMP starts a thread for each of the node's cores, Gloo goes by the host name's address,
            // NCCL takes the first interface with an IPv4 address, and Python holds back what it prints to a pipe.
            ("OMP_NUM_THREADS", Some((container.threads / seats).max(1).to_string())),
            ("GLOO_SOCKET_IFNAME", container.interface.clone()),
            // Without the sign it is a prefix, and eth1 would mean eth10 too.
            ("NCCL_SOCKET_IFNAME", container.interface.as_ref().map(|name| format!("={name}"))),
            ("PYTHONUNBUFFERED", Some("1".into())),
            (process::REUSE_VAR, setup.reuse_processes.then(|| "1".into())),
        ];
        for (name, value) in defaults.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            variables.entry(name.into()).or_insert(value.into());
        }
        variables
    }
}

/// A value that is left out takes its flag with it, or that would take the next argument for its value.
fn arguments(written: &[OsString], fill: impl Fn(&OsString) -> Option<OsString>) -> Vec<OsString> {
    let is_flag = |text: &OsString| {
        let name = text.to_str().and_then(|text| text.strip_prefix('-')).map(|name| name.trim_start_matches('-'));
        name.is_some_and(|name| name.starts_with(char::is_alphabetic) && !name.contains(['=', ' ']))
    };
    let is_value = |text: &&OsString| text.to_str().is_some_and(is_only_a_value);
    // Without its program, the first argument must not run in its place.
    if written.first().and_then(&fill).is_none() {
        return Vec::new();
    }
    let is_orphan = |at: usize| {
        let value = written.get(at + 1).filter(is_value);
        at > 0 && is_flag(&written[at]) && value.is_some_and(|value| fill(value).is_none())
    };
    (0..written.len()).filter(|at| !is_orphan(*at)).filter_map(|at| fill(&written[at])).collect()
}

pub struct Invocation {
    pub spec: ProcessSpec,
    /// Laid over the spec's variables, for this run only.
    own: BTreeMap<String, String>,
    /// The same, but a kept process goes on with those of its first run, since its launcher does.
    launcher: BTreeMap<String, String>,
    pub working_dir: PathBuf,
}

impl Invocation {
    /// `ranks` has the paths of each rank that the process stands for.
    pub fn new(
        container: &Container,
        setup: &Setup,
        launch: &Launch,
        slot: u32,
        ranks: &BTreeMap<u32, RunPaths>,
        master_port: u16,
    ) -> Self {
        let (&rank, paths) = ranks.first_key_value().expect("the caller has registered");
        let working_dir = if setup.keep_working_dir { &container.working_dir } else { &paths.output }.clone();
        let mut own: BTreeMap<_, _> = trial_variables(launch).chain(path_variables(launch, paths)).collect();
        own.insert("PWD".into(), working_dir.to_string_lossy().into());
        let group = group_variables(setup, launch, master_port);
        let mut launcher = BTreeMap::new();
        if setup.external_launcher {
            let by_rank = ranks.iter().map(|(rank, paths)| (rank, path_variables(launch, paths).collect()));
            own.insert(process::RANKS_VAR.into(), json!(by_rank.collect::<BTreeMap<_, BTreeMap<_, _>>>()).to_string());
            launcher.extend(group.chain(launcher_variables(setup, launch, master_port)));
        } else {
            let local_rank = rank % setup.shape.ranks_per_pod;
            own.extend(group.chain(named([("RANK", rank.to_string()), ("LOCAL_RANK", local_rank.to_string())])));
            // A template that has a rank of its own says that no launcher has started the process.
            let elastic = elastic_variables(setup, launch, rank).filter(|_| setup.own_rank_variables.is_empty());
            own.extend(elastic.filter(|(name, _)| !container.variables.contains_key(OsStr::new(name))));
            own.retain(|name, _| !setup.own_rank_variables.contains(name));
        }
        let inherited =
            |name: &str| container.variables.get(OsStr::new(name))?.to_str().filter(|_| !RESERVED.contains(&name));
        let variable =
            |name: &str| own.get(name).or(launcher.get(name)).map(String::as_str).or_else(|| inherited(name));
        let mut spec = ProcessSpec::new(container, setup, launch, variable);
        // In the spec, because CUDA reads it once in a process.
        let [slot, slots, ranks] = [slot, setup.shape.slots, setup.shape.ranks_per_pod].map(|count| count as usize);
        let share = gpus::share(&container.gpus, slot, slots, ranks);
        spec.variables.extend(share.map(|share| (VISIBLE_VAR.into(), share.into())));
        Self { spec, own, launcher, working_dir }
    }

    /// `workers.setup` has the container's variables, and none of a trial's.
    pub fn of_setup(container: &Container, setup: &Setup, folder: &Path) -> Self {
        let fill = |text: &OsString| match text.to_str() {
            Some(text) => expand(text, &Params::new(), |_| None).map(OsString::from),
            None => Some(text.clone()),
        };
        let command = setup.setup_command.iter().map(OsString::from).collect();
        let spec = ProcessSpec { command, variables: ProcessSpec::variables(container, setup, fill) };
        let own = named([("PWD", folder.to_string_lossy().into())]).collect();
        Self { spec, own, launcher: BTreeMap::new(), working_dir: folder.to_owned() }
    }

    /// For this run only, and unless the container sets them.
    pub fn add_defaults<'a>(&mut self, defaults: impl Iterator<Item = &'a (&'static str, String)>) {
        let unset = defaults.filter(|(name, _)| !self.spec.variables.contains_key(OsStr::new(name)));
        self.own.extend(unset.map(|(name, value)| ((*name).to_owned(), value.clone())));
    }

    /// Where a name comes twice, the later counts.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let fixed = self.spec.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        fixed.chain(self.own.iter().chain(&self.launcher).map(|(name, value)| (name.as_ref(), value.as_ref())))
    }

    /// What turns the environment of `earlier`, which has the same spec, into this one's.
    pub fn changes_since(&self, earlier: &Self) -> Variables {
        let underneath = |name: &str| Some(self.spec.variables.get(OsStr::new(name))?.to_string_lossy().into());
        let undone = earlier.own.keys().map(|name| (name.clone(), underneath(name)));
        let mut changes: Variables = undone.collect();
        changes.extend(self.own.iter().map(|(name, value)| (name.clone(), Some(value.clone()))));
        changes
    }
}

fn named<const N: usize>(variables: [(&'static str, String); N]) -> impl Iterator<Item = (String, String)> {
    variables.into_iter().map(|(name, value)| (name.to_owned(), value))
}

fn trial_variables(launch: &Launch) -> impl Iterator<Item = (String, String)> {
    let hosts: Vec<_> = launch.hosts.iter().map(ToString::to_string).collect();
    let params =
        launch.params.iter().map(|(name, value)| (format!("{PARAM_PREFIX}{name}"), render(value).into_owned()));
    let is_initial = matches!(launch.source, Some(Source::Initial(_)));
    params.chain(is_initial.then(|| (process::RESTORE_IS_INITIAL_VAR.to_owned(), "1".to_owned()))).chain(named([
        (process::TRIAL_VAR, launch.trial.clone()),
        (process::PARAMS_VAR, json!(cultivar_tuning::nest(&launch.params)).to_string()),
        (process::SEED_VAR, launch.seed.to_string()),
        (process::ITERATION_VAR, launch.iteration.to_string()),
        (process::HOSTS_VAR, hosts.join(",")),
    ]))
}

fn group_variables(setup: &Setup, launch: &Launch, master_port: u16) -> impl Iterator<Item = (String, String)> {
    named([
        ("WORLD_SIZE", setup.shape.world_size().to_string()),
        ("LOCAL_WORLD_SIZE", setup.shape.ranks_per_pod.to_string()),
        ("GROUP_RANK", setup.index.to_string()),
        ("MASTER_ADDR", master_address(launch)),
        ("MASTER_PORT", master_port.to_string()),
    ])
}

/// The rest of what torchrun gives a rank. By these, Lightning knows that it must not start ranks of its own.
fn elastic_variables(setup: &Setup, launch: &Launch, rank: u32) -> impl Iterator<Item = (String, String)> {
    named([
        ("ROLE_NAME", "default".to_owned()),
        ("ROLE_RANK", rank.to_string()),
        ("ROLE_WORLD_SIZE", setup.shape.world_size().to_string()),
        ("GROUP_WORLD_SIZE", setup.shape.replicas.to_string()),
        ("TORCHELASTIC_RUN_ID", launch.trial.clone()),
        ("TORCHELASTIC_RESTART_COUNT", "0".to_owned()),
        ("TORCHELASTIC_MAX_RESTARTS", "0".to_owned()),
        ("TORCHELASTIC_USE_AGENT_STORE", "False".to_owned()),
    ])
}

/// Torchrun takes these for its flags.
fn launcher_variables(setup: &Setup, launch: &Launch, master_port: u16) -> impl Iterator<Item = (String, String)> {
    named([
        ("PET_NNODES", setup.shape.replicas.to_string()),
        ("PET_NPROC_PER_NODE", setup.shape.ranks_per_pod.to_string()),
        ("PET_NODE_RANK", setup.index.to_string()),
        ("PET_MASTER_ADDR", master_address(launch)),
        ("PET_MASTER_PORT", master_port.to_string()),
    ])
}

fn master_address(launch: &Launch) -> String {
    launch.hosts.first().map(ToString::to_string).unwrap_or_default()
}

fn path_variables(launch: &Launch, paths: &RunPaths) -> impl Iterator<Item = (String, String)> {
    let always = [
        (process::OUTPUT_DIR_VAR, &paths.output),
        (process::SOCKET_VAR, &paths.socket),
        (process::INTERRUPT_FILE_VAR, &paths.interrupt_file),
    ];
    let all = always.into_iter().chain(launch.source.is_some().then_some((process::RESTORE_DIR_VAR, &paths.restore)));
    all.map(|(name, path)| (name.to_owned(), path.to_string_lossy().into()))
}

#[cfg(test)]
mod tests;
