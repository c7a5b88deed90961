use std::fs;

use serde_json::Value;

use crate::machine::{Machine, Runner};

const RUN: &str = "run --local tour.yaml --code app";
const SPEC: &str = "
    objective: {metric: score, mode: Maximize}
    parameters: [{name: k, grid: [3, 1]}]
    metrics: {stdout: {}}
    failures: {retries: 0}
    parallelism: 1";

fn with_code(spec: &str, script: &str) -> Machine {
    let machine = Machine::new();
    machine.experiment(spec, "command: [sh, train.sh]", "");
    machine.write("app/train.sh", script);
    machine
}

fn digest(machine: &Machine) -> Value {
    let printed = machine.succeeds(&format!("{RUN} --dry-run -o json")).stdout;
    serde_json::from_str::<Value>(&printed).unwrap()["spec"]["code"]["digest"].take()
}

#[test]
fn each_trial_has_a_copy_of_its_own_and_only_what_it_changes_is_stored() {
    let machine = with_code(SPEC, "echo $(($(cat lib/count) + PARAM_k)) > lib/count; echo score=$(cat lib/count)");
    machine.write("app/lib/count", "10");
    machine.succeeds(RUN);

    assert_eq!([machine.column("tour-0", "score"), machine.column("tour-1", "score")], [[13], [11]]);
    let output = "cultivar-results/default/tour/tour-1/worker_0";
    assert_eq!(
        (machine.lines(&format!("{output}/lib/count")), machine.lines("app/lib/count")),
        (vec!["11".into()], vec!["10".into()])
    );
    assert!(!machine.path(output).join("train.sh").exists());
}

#[test]
fn a_copy_of_shipped_files_is_stored_though_it_keeps_their_date() {
    let machine = with_code(SPEC, "cp -pr base model; cp -p base/config other; echo score=1");
    machine.write("app/base/config", "10");
    machine.write("app/other", "7");
    machine.succeeds(RUN);

    let output = "cultivar-results/default/tour/tour-1/worker_0";
    assert_eq!(["model/config", "other"].map(|file| machine.lines(&format!("{output}/{file}"))), [["10"]; 2]);
    assert!(!machine.path(output).join("base").exists());
}

#[test]
fn ignored_files_and_keys_stay_behind_and_the_keys_are_named() {
    let machine = with_code(SPEC, "find . -type f ! -name '*.log' > $HERE/shipped; echo score=1");
    let behind =
        ["data/big", "a.tmp", ".git/HEAD", "venv/pyvenv.cfg", "__pycache__/x", ".env", "conf/.env.prod", "tls.key"];
    for name in behind.into_iter().chain([".env.example", "conf/a.yaml", "keep.tmp"]) {
        machine.write(&format!("app/{name}"), "x");
    }
    machine.write("app/.gitignore", "data/\r\n*.tmp\r\n!keep.tmp\r\n");
    machine.write("app/account.json", r#"{"private_key": "-----BEGIN PRIVATE KEY-----"}"#);
    let said = machine.succeeds(RUN).stderr;

    assert_eq!(
        machine.lines("shipped"),
        ["./.env.example", "./.gitignore", "./conf/a.yaml", "./keep.tmp", "./train.sh"]
    );
    assert!(said.contains("as keys or secrets: .env, account.json, conf/.env.prod, tls.key\n"), "{said}");
}

#[test]
fn a_store_is_no_code_even_through_a_link() {
    let machine = with_code(SPEC, "");
    machine.write("far/checkpoint", "1");
    let digest = |flags: &str| {
        let printed = machine.succeeds(&format!("run --local tour.yaml --code . --dry-run -o json{flags}")).stdout;
        serde_json::from_str::<Value>(&printed).unwrap()["spec"]["code"]["digest"].take()
    };
    machine.write(".gitignore", "/far\n/tmp\n");
    let without = digest("");
    for (link, flags) in [("results", " --store results"), ("cultivar-results", "")] {
        std::os::unix::fs::symlink("far", machine.path(link)).unwrap();
        assert_eq!(digest(flags), without, "{link}");
        fs::remove_file(machine.path(link)).unwrap();
    }
}

#[test]
fn too_much_is_refused_with_the_largest_files() {
    let machine = with_code(SPEC, "");
    fs::File::create(machine.path("app/data.bin")).unwrap().set_len(70_000_000).unwrap();
    machine.fails(RUN, "and the limit is 64.00 MB. The largest files are data.bin (70.00 MB), train.sh");
    let noise =
        std::iter::successors(Some(1_u64), |it| Some((it ^ (it >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) + 1));
    machine.write("app/data.bin", noise.take(1_050_000).flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    machine.fails(RUN, "when compressed, and the limit is 8.00 MB. The largest files are data.bin");
}

#[test]
fn a_resume_gets_the_same_code_from_the_store_and_other_code_is_another_revision() {
    let machine = with_code(&SPEC.replace("grid: [3, 1]", "value: 1"), "echo score=7");
    machine.succeeds(RUN);
    let first = digest(&machine);
    machine.write("app/train.sh", "echo score=7");
    assert_eq!(digest(&machine), first);

    let manifest = machine.succeeds(&format!("{RUN} --dry-run")).stdout + "  search: {samples: 2}\n";
    machine.write("again.yaml", manifest);
    machine.write("app/train.sh", "echo score=8");
    assert!(!machine.succeeds("run --local again.yaml").stdout.contains("warning"));
    assert_eq!(machine.column("tour-1", "score"), [7]);
    assert!(machine.succeeds("run --local again.yaml --code app").stdout.contains("results of other code"));
    machine.fails("run --local again.yaml --store elsewhere", "neither in ConfigMaps nor whole in the store");
}

#[test]
fn setup_runs_once_in_a_pod_and_its_failure_is_the_trials() {
    let setup = |script: &str| format!("{SPEC}\n    workers: {{setup: [sh, -c, '{script}']}}");
    let machine =
        with_code(&setup("echo once >> $HERE/setups; mkdir made; echo 5 > made/it"), "echo score=$(cat made/it)");
    assert!(!machine.succeeds(RUN).stderr.contains("Warning"));
    assert_eq!((machine.lines("setups"), machine.column("tour-1", "score")), (vec!["once".into()], vec![5.into()]));

    let machine = with_code(&setup("echo ERROR: No matching distribution found for nothing >&2; exit 1"), "");
    machine.fails(RUN, "workers.setup exited with code 1");
    let message = machine.read("status")["trials"][0]["message"].to_string();
    assert!(message.contains("No matching distribution found for nothing"), "{message}");
}

#[test]
fn the_agent_brings_the_sdk_behind_any_that_python_has() {
    let machine = Machine::new();
    let spec = SPEC.replace("metrics: {stdout: {}}", "workers: {reuse: Process}");
    let python = std::env::var("CULTIVAR_PYTHON").expect("./dev test sets it");
    let venv =
        std::process::Command::new(python).args(["-m", "venv", "--without-pip"]).arg(machine.path("venv")).status();
    assert!(venv.unwrap().success());
    machine.experiment(&spec, &format!("command: [{}, train.py]", machine.path("venv/bin/python").display()), "");
    // The import in the second trial would fail if the first one's folder were the process's.
    let train = "def train(trial):\n  if trial.params['k'] == 1: import lib.late\n  trial.report({'score': 1, 'pid': os.getpid()})";
    machine.write("app/train.py", format!("import os, cultivar, lib\n{train}\ncultivar.run(train)"));
    machine.write("app/lib/__init__.py", "");
    machine.write("app/lib/late.py", "");
    machine.succeeds(RUN);
    assert_eq!(machine.column("tour-0", "pid"), machine.column("tour-1", "pid"));

    let packages =
        fs::read_dir(machine.path("venv/lib")).unwrap().next().unwrap().unwrap().path().join("site-packages");
    fs::write(packages.join("cultivar.py"), "raise SystemExit('the installed one')").unwrap();
    let done = Runner::of(&mut machine.command(&format!("{RUN} --store other"))).wait();
    assert!(done.stdout.contains("the installed one"), "{}", done.stdout);
}
