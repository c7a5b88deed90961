use std::{os::unix::ffi::OsStringExt, path::Path};

use cultivar_protocol::peer::Seat;
use serde_json::Value;

use super::*;
use crate::rank::files::layout::Layout;

fn container(command: &[&str], variables: &[(&str, &str)]) -> Container {
    Container {
        command: command.iter().map(Into::into).collect(),
        variables: variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        working_dir: "/app".into(),
        bin_dir: "/home/bin".into(),
        python_dir: "/home/python".into(),
        interface: Some("eth0".into()),
        threads: 2,
        gpus: Vec::new(),
    }
}

fn changed<T: serde::de::DeserializeOwned>(mut object: Value, changes: &Value) -> T {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(object).unwrap()
}

fn invoke(container: &Container) -> Invocation {
    invoke_with(container, &json!({}), &json!({}))
}

fn invoke_with(container: &Container, setup: &Value, launch: &Value) -> Invocation {
    let plain = json!({
        "operator": "", "index": 0, "replicas": 1, "ranksPerPod": 1, "slots": 1, "reuseProcesses": false,
        "externalLauncher": false, "home": "/home", "tokenPath": "", "keepWorkingDir": false, "graceSeconds": 1,
        "operatorCertificate": "",
    });
    let setup: Setup = changed(plain, setup);
    let plain = json!({
        "trial": "tour-1", "run": {"incarnation": 1, "number": 1},
        "params": {"lr": 0.5}, "seed": 7, "iteration": 0, "restore": "Own", "reports": true,
        "artifacts": {"include": [], "exclude": [], "maxBytes": 0}, "hosts": ["10.0.0.1"],
    });
    let launch: Launch = changed(plain, launch);
    let ranks = [(0, Layout::new(Path::new("/home"), None).for_seat(Seat::default()).next_run("tour-1"))].into();
    Invocation::new(container, &setup, &launch, 0, &ranks, 29500)
}

fn variable<'a>(invocation: &'a Invocation, name: &str) -> Option<&'a str> {
    invocation.variables().filter(|(found, _)| *found == name).last()?.1.to_str()
}

#[test]
fn the_containers_cores_are_divided_among_the_seats() {
    let container = Container { threads: 13, ..container(&["train"], &[]) };
    for (slots, ranks, threads) in [(1, 1, "13"), (3, 2, "2"), (16, 1, "1")] {
        let invocation = invoke_with(&container, &json!({"slots": slots, "ranksPerPod": ranks}), &json!({}));
        assert_eq!(variable(&invocation, "OMP_NUM_THREADS"), Some(threads));
    }
}

#[test]
fn a_kept_process_loses_what_only_its_last_trial_had() {
    let container = container(&["train"], &[("PARAM_decay", "the image's")]);
    let first = json!({"params": {"decay": 1, "beta": 2}, "source": {"initial": "base"}});
    let changes = invoke(&container).changes_since(&invoke_with(&container, &json!({}), &first));
    let found =
        ["PARAM_lr", "PARAM_decay", "PARAM_beta", process::RESTORE_DIR_VAR].map(|name| changes[name].as_deref());
    assert_eq!(found, [Some("0.5"), Some("the image's"), None, None]);
}

#[test]
fn only_the_run_that_restores_the_initial_checkpoint_is_told_that_it_does() {
    let name = process::RESTORE_IS_INITIAL_VAR;
    let container = container(&["train"], &[(name, "1")]);
    let [initial, own, scratch] = [json!({"initial": "base"}), json!({"checkpoint": "own"}), json!(null)]
        .map(|source| invoke_with(&container, &json!({}), &json!({"source": source})));
    assert_eq!([&initial, &own, &scratch].map(|run| variable(run, name)), [Some("1"), None, None]);
    assert_eq!(own.changes_since(&initial)[name], None);
}

#[test]
fn the_users_own_threads_and_interface_stand() {
    let settings = |variables| {
        let invocation = invoke(&container(&["train"], variables));
        ["OMP_NUM_THREADS", "GLOO_SOCKET_IFNAME", "PATH"].map(|name| variable(&invocation, name).unwrap().to_owned())
    };
    assert_eq!(settings(&[]), ["2", "eth0", &format!("/home/bin:{DEFAULT_PATH}")]);
    let own = [("OMP_NUM_THREADS", "8"), ("GLOO_SOCKET_IFNAME", "ib0"), ("PATH", "/opt/bin")];
    assert_eq!(settings(&own), ["8", "ib0", "/home/bin:/opt/bin"]);
}

#[test]
fn nccl_is_told_the_pods_interface_and_no_other_unless_the_user_has_chosen() {
    for (variables, expected) in [(&[][..], "=eth0"), (&[("NCCL_SOCKET_IFNAME", "^docker")], "^docker")] {
        assert_eq!(variable(&invoke(&container(&["train"], variables)), "NCCL_SOCKET_IFNAME"), Some(expected));
    }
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
    assert_eq!(invocation.spec.command, ["train", "--lr=0.5"]);
    assert_eq!([variable(&invocation, "DECAY"), variable(&invocation, "LR")], [None, Some("0.5")]);
    assert!(invoke(&container(&["${params.program}", "train"], &[])).spec.command.is_empty());
}

#[test]
fn bytes_that_are_not_text_pass_through() {
    let mut container = container(&["train"], &[]);
    container.command.push(OsString::from_vec(vec![0xff]));
    assert_eq!(invoke(&container).spec.command, container.command);
}

#[test]
fn a_rank_starts_in_its_output_folder_unless_the_template_chose() {
    let container = container(&["train"], &[]);
    assert!(invoke(&container).working_dir.ends_with("tour-1/worker_0"));
    assert_eq!(invoke_with(&container, &json!({"keepWorkingDir": true}), &json!({})).working_dir, Path::new("/app"));
}

#[test]
fn a_value_that_is_left_out_takes_its_flag_and_no_other() {
    let command = "train --beta ${params.beta} -r $(CULTIVAR_RESTORE_DIR) --fast b=${params.beta} --lr ${params.lr} -- ${params.x}";
    let invocation = invoke(&container(&command.split(' ').collect::<Vec<_>>(), &[]));
    assert_eq!(invocation.spec.command, ["train", "--fast", "--lr", "0.5", "--"]);
}

#[test]
fn the_trials_variables_are_expanded_in_arguments_and_variables() {
    let container =
        container(&["train", "$(MASTER_ADDR):$(MASTER_PORT)/$(RANK)"], &[("RUN", "$(CULTIVAR_TRIAL)-$(PARAM_lr)")]);
    let invocation = invoke(&container);
    assert_eq!(invocation.spec.command, ["train", "10.0.0.1:29500/0"]);
    assert_eq!(variable(&invocation, "RUN"), Some("tour-1-0.5"));
}

#[test]
fn a_rank_seems_started_by_torchrun_unless_the_template_has_a_rank_of_its_own() {
    let container = container(&["train"], &[("RANK", "-1"), ("LOCAL_RANK", "7")]);
    let seen = |setup| {
        let invocation = invoke_with(&container, &setup, &json!({}));
        json!(["RANK", "LOCAL_RANK", "TORCHELASTIC_RUN_ID"].map(|name| variable(&invocation, name)))
    };
    assert_eq!(seen(json!({})), json!(["0", "0", "tour-1"]));
    assert_eq!(seen(json!({"ownRankVariables": ["RANK"]})), json!(["-1", "0", null]));
}
