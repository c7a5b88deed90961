//! `kubectl cultivar validate`, as a user runs it. That it agrees with a real API server is tested in `e2e`.

use std::{
    fs,
    io::{Seek, Write},
    path::Path,
    process::Command,
};

use serde_json::{Value, json};

const TOUR: &str = "\
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: tour
spec:
  objective: {metric: loss, mode: Minimize}
  parameters:
  - {name: optimizer, grid: [sgd, adam, lion]}
  - {name: batch_size, grid: [32, 64, 128]}
  - name: warmup
    expression: 6400 / batch_size
    when: optimizer == 'sgd'
  parallelism: 5
  checkpoints:
    keepBest: 3
  workers:
    replicas: 2
    template:
      spec:
        containers:
        - name: trainer
          image: trainer:1
          command: [train, '--batch=${params.batch_size}']
";

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

fn validate(args: &[&str], input: &str) -> Outcome {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_kubectl-cultivar"))
        .arg("validate")
        .args(args)
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
        .env("KUBECONFIG", "/no/such/file")
        .stdin(stdin)
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap(), stdout, stderr }
}

fn objects(input: &str) -> Vec<Value> {
    let mut findings: Value = serde_json::from_str(&validate(&["-", "-o", "json"], input).stdout).unwrap();
    serde_json::from_value(findings["objects"].take()).unwrap()
}

/// Each case replaces some text of the tour, and must draw exactly one problem: `line: severity: field: message`.
#[track_caller]
fn assert_problems(cases: &[(&str, &str, &str)]) {
    let documents: Vec<_> = cases.iter().map(|(old, new, _)| TOUR.replacen(old, new, 1) + "---\n").collect();
    let (mut lines_before, mut faults) = (0, Vec::new());
    let objects = objects(&documents.concat());
    assert_eq!(objects.len(), cases.len());
    for ((object, document), (_, new, expected)) in objects.iter().zip(&documents).zip(cases) {
        let describe = |problem: &Value| {
            let texts = ["severity", "field", "message"].into_iter().filter_map(|key| problem[key].as_str());
            format!("{}: {}", problem["line"].as_u64().unwrap() - lines_before, texts.collect::<Vec<_>>().join(": "))
        };
        let found: Vec<_> = object["problems"].as_array().unwrap().iter().map(describe).collect();
        let result = if expected.contains(": error: ") { "invalid" } else { "valid" };
        if found.len() != 1 || !found[0].starts_with(expected) || object["result"] != result {
            faults.push(format!("{new}\n  expected {expected}\n  found {found:?}"));
        }
        lines_before += document.lines().count() as u64;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_valid_experiment_shows_its_trials_pods_and_first_configurations() {
    let outcome = validate(&["-f", "-", "--samples=4"], &format!("apiVersion: v1\nkind: Secret\n---\n{TOUR}"));
    let expected = "\
<stdin>:1: Secret is not Cultivar's, and was not checked
<stdin>:4: Experiment tour is valid
  9 trials of 2 ranks, 5 at a time
  10 pods in 5 worker groups
  The first trials:
    optimizer   batch_size   warmup
    sgd         32           200
    sgd         64           100
    sgd         128          50
    adam        32           <none>
";
    assert_eq!((outcome.code, &*outcome.stdout, &*outcome.stderr), (0, expected, ""));
}

#[test]
fn pods_are_counted_by_group() {
    let with = |field| TOUR.replace("replicas: 2", &format!("replicas: 2\n    {field}"));
    let fields = ["trialsPerGroup: 2", "trialsPerGroup: 16", "reuse: Never", "processesPerPod: 4"];
    let counts = |object: &Value| json!(["groups", "pods", "podsInAll", "ranksPerTrial"].map(|key| &object[key]));
    let counts: Value = objects(&fields.map(with).join("---\n")).iter().map(counts).collect();
    assert_eq!(counts, json!([[3, 6, 6, 2], [1, 2, 2, 2], [5, 10, 18, 2], [5, 10, 10, 8]]));
}

#[test]
fn a_misspelling_is_placed_and_corrected() {
    assert_problems(&[
        ("keepBest", "keepBests", "15: error: spec.checkpoints.keepBests: unknown field; did you mean keepBest?"),
        ("keepBest", "keep_best", "15: error: spec.checkpoints.keep_best: unknown field; did you mean keepBest?"),
        ("  keepBest", "keepBest", "15: error: spec.keepBest: unknown field; did you mean spec.checkpoints.keepBest?"),
        ("parallelism", "num_samples", "13: error: spec.num_samples: unknown field; did you mean spec.search.samples?"),
        (
            "mode:",
            "goodness: 1, mode:",
            "6: error: spec.objective.goodness: unknown field; the fields here are constraints, goal, ",
        ),
        ("metric:", "metrc:", "6: error: spec.objective.metrc: unknown field; did you mean metric?"),
        (
            "image",
            "imgae",
            "22: error: spec.workers.template.spec.containers[0].imgae: unknown field; did you mean image?",
        ),
        (
            "Minimize",
            "minimise",
            r#"6: error: spec.objective.mode: must be one of Maximize, Minimize, not "minimise"; did you mean Minimize?"#,
        ),
        (
            "/ batch_size",
            "/ batchsize",
            r#"10: error: spec.parameters[warmup]: reads "batchsize", which is not a parameter; did you mean batch_size?"#,
        ),
        (
            "params.batch_size",
            "params.batch",
            "23: error: spec.workers.template.spec.containers[0].command[1]: ${params.batch} names no parameter; did you mean batch_size?",
        ),
        (
            "kind: Experiment",
            "kind: experiment",
            r#"2: error: kind: must be Experiment or Trial, not "experiment"; did you mean Experiment?"#,
        ),
        ("v1alpha1", "v1", r#"1: error: apiVersion: must be cultivar.dev/v1alpha1, not "cultivar.dev/v1""#),
        ("cultivar.dev", "cultivra.dev", "1: error: apiVersion: must be cultivar.dev/v1alpha1"),
        ("apiVersion", "apiversion", "1: error: apiVersion: is required; is apiversion meant for it?"),
    ]);
}

#[test]
fn a_bad_value_is_placed_and_explained() {
    assert_problems(&[
        (
            "name: optimizer",
            "name: y",
            "8: error: spec.parameters[0].name: must be text, but kubectl reads y as true; put it in quotes",
        ),
        (
            "parallelism: 5",
            "parallelism: '5'",
            r#"13: error: spec.parallelism: must be a whole number, not the text "5"; leave out the quotes"#,
        ),
        ("parallelism: 5", "parallelism: 0", "13: error: spec.parallelism: must be at least 1, not 0"),
        ("name: warmup", "name: optimizer", r#"10: error: spec.parameters[2]: "optimizer" is declared twice"#),
        ("name: tour", "name: My_Tour", r#"4: error: metadata.name: "My_Tour" may hold only a-z"#),
        ("name: tour", "labels: {}", "3: error: metadata.name: is required"),
        ("grid: [32, 64, 128]", "int: {min: 2, max: 1}", "9: error: spec.parameters[1].int.min: must not be above max"),
        ("keepBest: 3", "period: 5 min", "15: error: spec.checkpoints.period: must be a duration"),
        ("parallelism: 5", "scheduler: {pbt: {}}", "13: error: spec.scheduler.pbt: needs spec.storage"),
        ("6400 /", "6400 *\n\n      *", "11: error: spec.parameters[warmup].expression: syntax error"),
        (
            "[train, '--batch=${params.batch_size}']",
            "\n          - sh\n          - |\n            train\n            ${params.size}",
            "26: error: spec.workers.template.spec.containers[0].command[1]: ${params.size} names no parameter",
        ),
        ("    keepBest", "\tkeepBest", "15: error: not YAML: found character that cannot start any token"),
        ("lion", &format!("{}{}", "[".repeat(70), "]".repeat(70)), "1: error: the operator ignores what is nested"),
        ("keepBest: 3", "keepBest: .inf", "15: error: .inf can't be sent as JSON"),
    ]);
}

#[test]
fn exit_codes_and_ways_to_resume_are_checked() {
    let codes = |list| format!("failures: {{noRetryExitCodes: {list}}}");
    let resume = |way| format!("storage: {{pvc: {{claimName: c}}, resume: {way}}}");
    let found = objects(&format!("{TOUR}  {}\n  {}\n", codes("[1, 255]"), resume("IfUnchanged")));
    assert_eq!((&found[0]["result"], &found[0]["problems"]), (&json!("valid"), &json!([])));
    let old = "parallelism: 5";
    assert_problems(&[
        (old, &codes("[2, 0]"), "13: error: spec.failures.noRetryExitCodes[1]: must be at least 1, not 0"),
        (old, &codes("[256]"), "13: error: spec.failures.noRetryExitCodes[0]: must be at most 255, not 256"),
        (old, &codes("2"), "13: error: spec.failures.noRetryExitCodes: must be a list"),
        (
            old,
            &resume("IfUnchaged"),
            r#"13: error: spec.storage.resume: must be one of Auto, Never, Required, IfUnchanged, not "IfUnchaged"; did you mean IfUnchanged?"#,
        ),
    ]);
}

#[test]
fn what_kubectl_would_silently_read_another_way_draws_a_warning() {
    assert_problems(&[
        ("lion", "no", "8: warning: spec.parameters[0].grid[2]: kubectl reads no as false; put it in quotes"),
        ("128", "0120", "9: warning: spec.parameters[1].grid[2]: kubectl reads 0120 as 80"),
        ("lion", "{a: null}", "8: warning: spec.parameters[0].grid[2].a: kubectl apply drops a null"),
        ("lion", "{on: 1}", "8: warning: kubectl reads the key on as true"),
        ("keepBest: 3", "keepBest: 3\n    keepBest: 4", "16: warning: keepBest replaces the keepBest of line"),
        ("sgd, adam, lion", "&a sgd, &a adam, [*a]", "8: warning: &a is defined again"),
        ("keepBest: 3", "keepBest:", "15: warning: spec.checkpoints.keepBest: has no value, so it gets its default, 1"),
        ("keepBest: 3", "keepBets:", "15: warning: spec.checkpoints.keepBets: unknown field; did you mean keepBest?"),
        ("image: trainer:1", "tty: false", "21: warning: spec.workers.template.spec.containers[0].image: is missing"),
        (
            "replicas: 2",
            "reuse: Process",
            "23: warning: spec.workers.template.spec.containers[0].command: has a parameter",
        ),
    ]);
}

#[test]
fn what_people_type_from_other_tools_is_accepted_or_shown_its_form() {
    let aliases = TOUR.replace("Minimize", "min").replace("parallelism: 5", "search: {algorithm: tpe}");
    assert_eq!(objects(&aliases)[0]["problems"], json!([]));
    let (old, grid) = ("parallelism: 5", "grid: [32, 64, 128]");
    assert_problems(&[
        (
            old,
            "stop: {experimentTime: 3600}",
            "13: error: spec.stop.experimentTime: must be a duration with its unit; for 3600 seconds, write 1h",
        ),
        (old, "scheduler: asha", "13: error: spec.scheduler: must be a map; write scheduler: {asha: {}}"),
        (
            old,
            "scheduler: {asha: }",
            "13: error: spec.scheduler: asha has no value, so kubectl drops it; write asha: {}",
        ),
        (grid, "int: {low: 1, max: 2}", "9: error: spec.parameters[1].int.low: unknown field; did you mean min?"),
        (grid, "loguniform: [1, 2]", "9: error: spec.parameters[1].loguniform: unknown field; write it as float: {min"),
        (grid, "grid: [1.5], type: Int", "9: error: spec.parameters[batch_size].type: is Int, but 1.5 is not a whole"),
        (grid, "int: {min: 1, max: 2}, type: Int", "9: error: spec.parameters[1].type: is only for a choice"),
        (old, "metrics: {step: epoch}", "13: error: spec.metrics.step: needs spec.metrics.stdout"),
    ]);
    let fenced = validate(&["-"], &format!("Like this:\n```yaml\n{TOUR}```\n"));
    assert!(fenced.stderr.starts_with("<stdin>:2: error: this is a Markdown fence"), "{}", fenced.stderr);
}

#[test]
fn what_would_run_and_give_a_wrong_answer_draws_a_warning() {
    let command = "23: warning: spec.workers.template.spec.containers[0].command";
    let (value, grid) = ("${params.batch_size}", "32, 64, 128");
    let left = |written: &str, instead| {
        format!("{command}[1]: {written} is not filled in, so the program gets it as it stands; write {instead}")
    };
    assert_problems(&[
        (value, "{{batch_size}}", &left("{{batch_size}}", value)),
        (value, "${batch_size}", &left("${batch_size}", value)),
        (value, "${param.batch_size}", &left("${param.batch_size}", value)),
        (value, "${trialParameters.size}", &left("${trialParameters.size}", "${params.<name>}")),
        (value, "${trialSpec.Name}", &left("${trialSpec.Name}", "$(CULTIVAR_TRIAL)")),
        (value, "$(PARAM_size)", &format!("{command}[1]: $(PARAM_size) names no parameter")),
        ("[train,", "[python train.py,", &format!("{command}[0]: is taken whole as the program's name")),
        ("[train,", "[torchrun,", &format!("{command}: is a launcher")),
        ("lion", "None", "8: warning: spec.parameters[optimizer].grid: has the text \"None\""),
        ("lion", "'1e-4'", "8: warning: spec.parameters[optimizer].grid: has the text \"1e-4\""),
        (grid, "0.5, 1.0", "9: warning: spec.parameters[batch_size].grid: gives the program the integer 1"),
        (
            "grid: [sgd, adam, lion]",
            "value: sgd}\n  - {name: a, value: {lr: {float: {min: 0, max: 1}}}",
            "9: warning: spec.parameters[a].value: is a constant, so the float in it is not searched; give that a parameter of its own, named a.lr",
        ),
        (
            "parallelism: 5",
            "scheduler: {asha: {gracePeriod: 5}}\n  stop: {iterations: 5}",
            "13: warning: spec.scheduler: will never act",
        ),
    ]);
    let harmless =
        [("lion", "'3.10'"), ("128]", "0.5], type: Float"), (value, "x; batch_size=1; ${batch_size} ${HOME} $(date)")];
    for (old, new) in harmless {
        assert_eq!(objects(&TOUR.replace(old, new))[0]["problems"], json!([]), "{new}");
    }
}

#[test]
fn an_accelerate_launch_that_would_not_join_its_pods_draws_a_warning() {
    let example = include_str!("../../../examples/accelerate/launch.yaml");
    let problems = |file: &str| objects(file)[0]["problems"].to_string();
    assert_eq!(problems(example), "[]");
    for flag in ["--multi_gpu", "--num_machines", "--machine_rank", "--main_process_ip"] {
        assert!(problems(&example.replace(flag, "--other")).contains("will wait for each other"), "{flag}");
    }
    assert!(problems(&example.replace("--main_process_port", "--cpu")).contains("will wait for each other"));
}

#[test]
fn lists_and_trials_are_checked_and_katibs_experiments_are_left_alone() {
    let input = "\
apiVersion: v1
kind: List
items:
- {apiVersion: kubeflow.org/v1beta1, kind: Experiment}
- {apiVersion: cultivar.dev/v1alpha1, kind: Trial, metadata: {name: a, uid: b}, spec: {parameters: {x: 1}}, status: {}}
- {apiVersion: cultivar.dev/v1alpha1, kind: Trial, metadata: {name: a}, spec: {parameter: {x: 1}}}
";
    let results: Value = objects(input).iter().map(|object| json!([object["line"], object["result"]])).collect();
    assert_eq!(results, json!([[4, "skipped"], [5, "valid"], [6, "invalid"]]));
}

#[test]
fn every_file_is_reported_on_and_any_fault_fails_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("bad.yaml"), TOUR.replace("  keepBest: 3", "  \"\\e[2J\": 3")).unwrap();
    fs::write(path("empty.yaml"), "# nothing\n").unwrap();
    fs::write(path("placed.yaml"), TOUR.replace("name: tour", "{name: tour, namespace: a}")).unwrap();

    let files = ["bad.yaml", "empty.yaml", "missing.yaml", "placed.yaml"].map(path);
    let outcome = validate(&[&["-n", "b", "-"], &files.each_ref().map(String::as_str)[..]].concat(), TOUR);
    assert_eq!(outcome.code, 1);
    assert!(outcome.stdout.starts_with("<stdin>:1: Experiment tour is valid"));
    let expected = [
        r"bad.yaml:15: error: spec.checkpoints.\u{1b}[2J: unknown field",
        "empty.yaml: error: there is no object in it",
        "missing.yaml: error: it can't be read: No such file",
        "placed.yaml:4: error: metadata.namespace: is a, but --namespace is b",
    ];
    assert_eq!(outcome.stderr.lines().count(), expected.len(), "{}", outcome.stderr);
    for (line, expected) in outcome.stderr.lines().zip(expected) {
        assert!(line.starts_with(&path(expected)), "{line}");
    }
    assert_eq!(validate(&[], "").code, 2);
}
