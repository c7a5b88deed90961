//! Works out a rank's command line, variables and working directory.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use cultivar_protocol::{peer::Launch, pod::SETUP_VAR, process};
use serde_json::json;

use super::{
    layout::RunPaths,
    substitution::{render, substitute},
};

/// What a container runtime uses for an image that sets none.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The container as the user's template and image describe it.
pub struct Container {
    pub command: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
    pub working_dir: PathBuf,
    /// The template chose `working_dir`, so ranks start there.
    pub keep_working_dir: bool,
    pub bin_dir: PathBuf,
    /// The network interface with the pod's address.
    pub interface: Option<String>,
    /// How many cores are the container's own. More threads than that spin against those of the node's other pods.
    pub threads: usize,
}

#[derive(Clone)]
pub struct Invocation {
    /// Empty if there is no program to run.
    pub command: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
    pub working_dir: PathBuf,
}

impl Invocation {
    pub fn new(container: &Container, launch: &Launch, paths: &RunPaths, rank: u32, master_port: u16) -> Self {
        // An argument or variable that names an inactive parameter is left out.
        let fill = |text: &OsString| match text.to_str() {
            Some(text) => substitute(text, &launch.params).ok().map(OsString::from),
            None => Some(text.clone()),
        };
        let command: Vec<_> = container.command.iter().map(fill).collect();
        // Without its program, the first argument must not run in its place.
        let command =
            if matches!(command[..], [None, ..]) { Vec::new() } else { command.into_iter().flatten().collect() };
        let mut variables: BTreeMap<_, _> = (container.variables.iter())
            .filter(|(name, _)| *name != SETUP_VAR && *name != process::RESTORE_DIR_VAR)
            .filter_map(|(name, value)| Some((name.clone(), fill(value)?)))
            .collect();

        let working_dir = if container.keep_working_dir { &container.working_dir } else { &paths.output }.clone();
        let mut path = container.bin_dir.as_os_str().to_owned();
        path.extend([OsStr::new(":"), variables.get(OsStr::new("PATH")).map_or(DEFAULT_PATH.as_ref(), AsRef::as_ref)]);
        variables.extend([("PATH".into(), path), ("PWD".into(), working_dir.clone().into())]);
        // Left alone, OpenMP starts a thread for each of the node's cores, and Gloo goes by the host name's address.
        variables.entry("OMP_NUM_THREADS".into()).or_insert_with(|| container.threads.to_string().into());
        if let Some(interface) = &container.interface {
            variables.entry("GLOO_SOCKET_IFNAME".into()).or_insert_with(|| interface.into());
        }
        let texts = trial_variables(launch).chain(rank_variables(launch, rank, master_port));
        variables.extend(texts.map(|(name, value)| (name.into(), value.into())));
        variables.extend(path_variables(launch, paths).map(|(name, path)| (name.into(), path.into())));
        Self { command, variables, working_dir }
    }
}

fn trial_variables(launch: &Launch) -> impl Iterator<Item = (String, String)> {
    let trial = [
        (process::TRIAL_VAR, launch.trial.clone()),
        (process::PARAMS_VAR, json!(cultivar_tuning::nest(&launch.params)).to_string()),
        (process::SEED_VAR, launch.seed.to_string()),
        (process::ITERATION_VAR, launch.iteration.to_string()),
    ];
    let params = launch.params.iter().map(|(name, value)| (format!("PARAM_{name}"), render(value).into_owned()));
    params.chain(trial.map(|(name, value)| (name.to_owned(), value)))
}

fn rank_variables(launch: &Launch, rank: u32, master_port: u16) -> impl Iterator<Item = (String, String)> {
    let hosts: Vec<_> = launch.hosts.iter().map(ToString::to_string).collect();
    let variables = [
        (process::HOSTS_VAR, hosts.join(",")),
        ("RANK", rank.to_string()),
        ("WORLD_SIZE", hosts.len().to_string()),
        ("LOCAL_RANK", "0".to_owned()),
        ("LOCAL_WORLD_SIZE", "1".to_owned()),
        ("MASTER_ADDR", hosts.first().cloned().unwrap_or_default()),
        ("MASTER_PORT", master_port.to_string()),
    ];
    variables.into_iter().map(|(name, value)| (name.to_owned(), value))
}

fn path_variables<'a>(launch: &Launch, paths: &'a RunPaths) -> impl Iterator<Item = (&'static str, &'a PathBuf)> {
    let always = [
        (process::OUTPUT_DIR_VAR, &paths.output),
        (process::SOCKET_VAR, &paths.socket),
        (process::INTERRUPT_FILE_VAR, &paths.interrupt_file),
    ];
    always.into_iter().chain(launch.source.is_some().then_some((process::RESTORE_DIR_VAR, &paths.restore)))
}

#[cfg(test)]
mod tests {
    use std::{os::unix::ffi::OsStringExt, path::Path};

    use super::*;
    use crate::runner::layout::Layout;

    fn container(command: &[&str], variables: &[(&str, &str)]) -> Container {
        Container {
            command: command.iter().map(Into::into).collect(),
            variables: variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            working_dir: "/app".into(),
            keep_working_dir: false,
            bin_dir: "/home/bin".into(),
            interface: Some("eth0".into()),
            threads: 2,
        }
    }

    fn invoke(container: &Container) -> Invocation {
        let launch = json!({
            "trial": "tour-1", "run": {"incarnation": 1, "number": 1},
            "params": {"lr": 0.5}, "seed": 7, "iteration": 0, "restore": "Own", "reports": true,
            "artifacts": {"include": [], "exclude": [], "maxBytes": 0}, "hosts": ["10.0.0.1"],
        });
        let paths = Layout::new(Path::new("/home"), None).next_run("tour-1", 0);
        Invocation::new(container, &serde_json::from_value(launch).unwrap(), &paths, 0, 29500)
    }

    fn variable<'a>(invocation: &'a Invocation, name: &str) -> Option<&'a str> {
        invocation.variables.get(OsStr::new(name))?.to_str()
    }

    #[test]
    fn the_users_own_threads_and_interface_stand() {
        let settings = |variables| {
            let invocation = invoke(&container(&["train"], variables));
            ["OMP_NUM_THREADS", "GLOO_SOCKET_IFNAME", "PATH"]
                .map(|name| variable(&invocation, name).unwrap().to_owned())
        };
        assert_eq!(settings(&[]), ["2", "eth0", &format!("/home/bin:{DEFAULT_PATH}")]);
        let own = [("OMP_NUM_THREADS", "8"), ("GLOO_SOCKET_IFNAME", "ib0"), ("PATH", "/opt/bin")];
        assert_eq!(settings(&own), ["8", "ib0", "/home/bin:/opt/bin"]);
    }

    #[test]
    fn inherited_variables_cannot_pose_as_the_trials() {
        let inherited = [("RANK", "9"), (process::RESTORE_DIR_VAR, "/old"), (SETUP_VAR, "{}")];
        let invocation = invoke(&container(&["train"], &inherited));
        assert_eq!(inherited.map(|(name, _)| variable(&invocation, name)), [Some("0"), None, None]);
    }

    #[test]
    fn whatever_names_an_absent_parameter_is_left_out() {
        let command = ["train", "--beta=${params.beta}", "--lr=${params.lr}"];
        let invocation = invoke(&container(&command, &[("DECAY", "${params.decay}"), ("LR", "${params.lr}")]));
        assert_eq!(invocation.command, ["train", "--lr=0.5"]);
        assert_eq!([variable(&invocation, "DECAY"), variable(&invocation, "LR")], [None, Some("0.5")]);
        assert!(invoke(&container(&["${params.program}", "train"], &[])).command.is_empty());
    }

    #[test]
    fn bytes_that_are_not_text_pass_through() {
        let mut container = container(&["train"], &[]);
        container.command.push(OsString::from_vec(vec![0xff]));
        assert_eq!(invoke(&container).command, container.command);
    }

    #[test]
    fn a_rank_starts_in_its_output_folder_unless_the_template_chose() {
        let mut container = container(&["train"], &[]);
        assert!(invoke(&container).working_dir.ends_with("tour-1/worker_0"));
        container.keep_working_dir = true;
        assert_eq!(invoke(&container).working_dir, Path::new("/app"));
    }
}
