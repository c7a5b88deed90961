//! What the API server accepts and refuses at `kubectl apply`, before the operator sees anything.
//!
//! `kubectl cultivar validate` is given every new Experiment too, and must agree.

use std::{fmt::Write, fs};

use cultivar_e2e::{Backend, Json, Sandbox, merge, run, wait_for, yaml};
use serde_json::{Value, json};

/// Every part of a spec is in use here, so that each case needs to change only one thing.
const TOUR: &str = "
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: tour}
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 1e-4, max: 0.5, log: true}}
  - {name: batch_size, choice: [32, 64, 128]}
  - {name: layers, int: {min: 1, max: 3}, mutable: false}
  - {name: optimizer, grid: [sgd, adam]}
  - {name: model, value: convnet}
  - {name: head, choice: [0.1, null, true, text, [1, null], {width: 8}]}
  - {name: momentum, normal: {mean: 0.9, std: 0.01}, when: optimizer == 'sgd'}
  - {name: warmup, expression: 6400 / batch_size}
  search: {algorithm: Random, samples: 4, seed: 1, points: [{lr: 0.1, head: {width: 8}}]}
  scheduler:
    pbt: {interval: 1}
  parallelism: 4
  stop: {iterations: 10, when: [test_err > 1.5 * train_err]}
  checkpoints: {every: 3, keepBest: 3}
  storage:
    pvc: {claimName: no-such-claim}
  suspend: true
  workers:
    replicas: 2
    template:
      metadata: {labels: {team: vision}, annotations: {example.com/note: kept}}
      spec:
        containers:
        - name: trainer
          image: localhost/cultivar-trainer:dev
          command: [cultivar-trainer]
          resources: {requests: {cpu: 0.5, memory: 1Gi}, limits: {nvidia.com/gpu: 1}}
";

/// The object as the API server would store it, or its refusal.
fn dry_run(sandbox: &Sandbox, manifest: &str) -> Result<Value, String> {
    let args = ["apply", "--dry-run=server", "--warnings-as-errors", "--output=json", "--filename=-"];
    sandbox.try_kubectl(&args, manifest).map(|stored| yaml(&stored))
}

/// The tour with `change` merged into its spec.
fn tour_with(change: &str) -> String {
    let mut manifest = yaml(TOUR);
    merge(&mut manifest["spec"], yaml(change));
    manifest.to_string()
}

/// The fields that `validate` finds errors in, for each manifest.
fn offline_errors(manifests: &[String]) -> Vec<Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, manifests.join("\n")).unwrap();
    let command = r#"kubectl cultivar validate --output=json "$0" || [ $? = 1 ]"#;
    let findings = yaml(&run("sh", &["-c", command, file.path().to_str().unwrap()]));
    assert_eq!(findings["objects"].items().len(), manifests.len());
    let errors = |object: &Value| {
        let errors = object["problems"].items().iter().filter(|problem| problem["severity"] == "error");
        errors.map(|error| error["field"].text().to_owned()).collect()
    };
    findings["objects"].items().iter().map(errors).collect()
}

/// As [`assert_refused`], for new Experiments. `validate` must blame only fields that the API server blames.
#[track_caller]
fn assert_refused_alike(sandbox: &Sandbox, manifest: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let manifests: Vec<_> = cases.iter().map(|(input, _)| manifest(input)).collect();
    let mut faults = String::new();
    for (((input, expected), manifest), fields) in cases.iter().zip(&manifests).zip(offline_errors(&manifests)) {
        let refusal = dry_run(sandbox, manifest).err().unwrap_or_else(|| "nothing".to_owned());
        // The API server doesn't say which label it means.
        let is_blamed = |field: &String| refusal.contains(&field.replace(".labels.a", ".labels"));
        if !refusal.contains(expected) {
            writeln!(faults, "{input}\n  should say {expected:?}, but says: {refusal}").unwrap();
        } else if fields.is_empty() || !fields.iter().all(is_blamed) {
            writeln!(faults, "{input}\n  validate blames {fields:?}, but the API server says: {refusal}").unwrap();
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Merges `change` into the spec of the existing Experiment `tour`.
fn edit(sandbox: &Sandbox, change: &str) -> Result<String, String> {
    let patch = format!("--patch={}", json!({"spec": yaml(change)}));
    sandbox.try_kubectl(&["patch", "cexp/tour", "--dry-run=server", "--type=merge", &patch], "")
}

/// Each case is an input and a part of its refusal. All that go wrong are reported together.
#[track_caller]
fn assert_refused<T>(attempt: impl Fn(&str) -> Result<T, String>, cases: &[(&str, &str)]) {
    let mut faults = String::new();
    for (input, expected) in cases {
        match attempt(input) {
            Err(refusal) if refusal.contains(expected) => {}
            Err(refusal) => writeln!(faults, "{input}\n  should say {expected:?}, but says: {refusal}").unwrap(),
            Ok(_) => writeln!(faults, "{input}\n  was accepted").unwrap(),
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn a_full_spec_is_stored_as_written_with_defaults_added() {
    let stored = dry_run(&Sandbox::new("accepted"), TOUR).unwrap();
    let (spec, written) = (&stored["spec"], &yaml(TOUR)["spec"]);
    assert_eq!(spec["parameters"][0]["float"]["min"], 0.0001);
    assert_eq!(spec["parameters"][5]["choice"], written["parameters"][5]["choice"]);
    assert_eq!(spec["search"], written["search"]);
    let mut workers = yaml("{processesPerPod: 1, trialsPerGroup: 1, reuse: Pod, launcher: Agent}");
    merge(&mut workers, written["workers"].clone());
    assert_eq!(spec["workers"], workers);
    assert_eq!(spec["scheduler"]["pbt"]["factors"], json!([1.2, 0.8]));
    assert_eq!(spec["failures"], json!({"retries": 3}));
}

/// A client-side apply drops them before the API server sees them.
#[test]
fn nulls_in_maps_survive_a_server_side_apply() {
    let manifest = TOUR.replace("{width: 8}", "{width: null}").replace("{lr: 0.1,", "{model: null,");
    let args = ["apply", "--server-side", "--dry-run=server", "--output=json", "--filename=-"];
    let stored = yaml(&Sandbox::new("nulls").try_kubectl(&args, &manifest).unwrap());
    assert_eq!(stored["spec"]["search"]["points"], json!([{"model": null, "head": {"width": null}}]));
    assert_eq!(stored["spec"]["parameters"][5]["choice"][5], json!({"width": null}));
}

#[test]
fn applying_the_same_file_again_is_no_edit() {
    let sandbox = Sandbox::new("again");
    let manifest = TOUR.replace("head: {width: 8}}", "head: null}").replace("max: 0.5", "max: 1.0");
    sandbox.apply(&manifest);
    sandbox.apply(&manifest);
    assert_eq!(sandbox.get("cexp/tour")["metadata"]["generation"], 1);
}

#[test]
fn values_at_the_edge_of_what_makes_sense_are_accepted() {
    let sandbox = Sandbox::new("edges");
    let changes = [
        "{search: null, parameters: [{name: a, float: {min: 1.0, max: 1.0}}, {name: b.c, int: {min: -2, max: -2}}]}",
        "{search: null, parameters: [{name: a, value: false}, {name: b, value: {c: []}}, {name: d, choice: [null]}]}",
        "{parallelism: 10000, workers: {processesPerPod: 64, trialsPerGroup: 256, reuse: Process, placement: Pack}}",
        "workers: {reuse: Never, launcher: External, placement: Spread}",
        "{scheduler: null, metrics: {stdout: {}}}",
        "{scheduler: {pbt: null, asha: {}}, metrics: {stdout: {pattern: 'accuracy (.+)'}}}",
        "workers: {template: {spec: {containers: [{name: a, command: [b], resources: {limits: {cpu: '${params.lr}'}}}]}}}",
        "{checkpoints: {every: 0, period: 0s, keepBest: 0, keepLatest: 0}, failures: {retries: 0, maxFailedTrials: 0}}",
        "{failures: {progressTimeout: 1h30m}, artifacts: {maxSize: 1.5Gi}, initialCheckpoint: base/v1..2}",
        "{storage: {path: /a//b/./}, artifacts: {maxSize: 4096}}",
        "scheduler: {pbt: {interval: 1h30m, burnIn: 0, synchronous: false}}",
        "{scheduler: {pbt: null, pb2: {interval: 3, burnIn: 90s}}, search: {algorithm: Bayesian}}",
        "{scheduler: {pbt: null, asha: {gracePeriod: 100}}, stop: null, storage: null, search: {algorithm: TPE}}",
        "{scheduler: {pbt: null, asha: {gracePeriod: 200}}, stop: {iterations: 900}}",
        "{scheduler: {pbt: null, median: {}}, storage: null}",
        "{scheduler: {pbt: null, replay: {checkpoint: a/b}}, parameters: null, search: null, objective: null}",
        "{objective: {goal: 1, score: Last}, stop: {plateau: {threshold: 0}, trialTime: 1ms, experimentTime: 7d}}",
        "{scheduler: null, objective: null, stop: {plateau: {metric: loss, threshold: 0.1, mode: Minimize}}}",
        "{objective: null, parameters: null, search: null, scheduler: null, checkpoints: null, storage: null}",
    ];
    let manifests = changes.map(tour_with);
    for ((change, manifest), errors) in changes.iter().zip(&manifests).zip(offline_errors(&manifests)) {
        assert_eq!((dry_run(&sandbox, manifest).err(), errors), (None, vec![]), "{change}");
    }
}

#[test]
fn a_misspelt_field_is_refused_by_name() {
    let sandbox = Sandbox::new("misspelt");
    assert_refused_alike(
        &sandbox,
        tour_with,
        &[
            ("checkpoints: {keepBests: 3}", r#"unknown field "spec.checkpoints.keepBests""#),
            ("parameters: [{name: a, int: {min: 1, max: 2, lg: true}}]", r#""spec.parameters[0].int.lg""#),
            ("workers: {template: {metadata: {label: {a: b}}}}", r#""spec.workers.template.metadata.label""#),
            (
                "workers: {template: {spec: {containers: [{name: a, command: [b], resources: {limit: {cpu: 1}}}]}}}",
                r#""spec.workers.template.spec.containers[0].resources.limit""#,
            ),
        ],
    );
}

#[test]
fn an_impossible_parameter_is_refused_by_name() {
    let sandbox = Sandbox::new("parameters");
    assert_refused_alike(
        &sandbox,
        |parameter| tour_with(&format!("parameters: [{{name: fine, value: 1}}, {{{parameter}}}]")),
        &[
            ("name: a, float: {min: 2, max: 1.5}", "spec.parameters[1].float.min"),
            ("name: a, float: {min: 0, max: 1, log: true}", "must be above 0 on a log scale"),
            ("name: a, float: {min: 0, max: 1, step: 0}", "spec.parameters[1].float.step"),
            ("name: a, float: {min: 0}", "spec.parameters[1].float.max"),
            ("name: a, int: {min: 2, max: 1}", "spec.parameters[1].int.min"),
            ("name: a, int: {min: 0, max: 8, log: true}", "must be above 0 on a log scale"),
            ("name: a, int: {min: 0, max: 8, step: 0}", "spec.parameters[1].int.step"),
            ("name: a, int: {min: 0.5, max: 8}", "spec.parameters[1].int.min"),
            ("name: a, normal: {mean: 0, std: 0}", "spec.parameters[1].normal.std"),
            ("name: a, expression: ''", "spec.parameters[1].expression"),
            ("name: a, expression: b, normal: {mean: 0, std: 1}", "needs exactly one of"),
            ("name: a, choice: []", "spec.parameters[1].choice"),
            ("name: a, grid: []", "spec.parameters[1].grid"),
            ("name: a", "needs exactly one of"),
            ("name: a, value: null", "needs exactly one of"),
            ("name: a, value: 1, choice: [1]", "needs exactly one of"),
            ("name: a, grid: [1], int: {min: 1, max: 2}", "needs exactly one of"),
            ("name: a=b, value: 1", "spec.parameters[1].name"),
            ("name: fine, value: 2", "spec.parameters[1]: Duplicate value"),
        ],
    );
}

#[test]
fn an_impossible_setting_is_refused_by_name() {
    let sandbox = Sandbox::new("settings");
    assert_refused_alike(
        &sandbox,
        tour_with,
        &[
            ("objective: {mode: highest}", "spec.objective.mode"),
            ("objective: {others: [{metric: ms}]}", "spec.objective.others[0].mode"),
            ("search: {from: [{experiment: a, path: b}]}", "exactly one of experiment and path"),
            ("search: {from: [{path: ../b}]}", "spec.search.from[0].path"),
            ("stop: {gpuHours: 0}", "spec.stop.gpuHours"),
            ("parallelism: 0", "spec.parallelism"),
            ("parallelism: 5000000000", "spec.parallelism"),
            ("search: {samples: 0}", "spec.search.samples"),
            ("search: {seed: -1}", "spec.search.seed"),
            ("stop: {iterations: 0}", "spec.stop.iterations"),
            ("stop: {when: ['']}", "spec.stop.when[0]"),
            ("stop: {trialTime: 0s}", "spec.stop.trialTime"),
            ("stop: {experimentTime: tomorrow}", "spec.stop.experimentTime"),
            ("stop: {plateau: {std: 0}}", "spec.stop.plateau.std"),
            ("stop: {plateau: {window: 1}}", "spec.stop.plateau.window"),
            ("objective: {score: Mean}", "spec.objective.score"),
            ("checkpoints: {keepBest: -1}", "spec.checkpoints.keepBest"),
            ("checkpoints: {maxPending: 0}", "spec.checkpoints.maxPending"),
            ("checkpoints: {period: soon}", "spec.checkpoints.period"),
            ("failures: {progressTimeout: 0s}", "spec.failures.progressTimeout"),
            ("artifacts: {maxSize: 1GB}", "spec.artifacts.maxSize"),
            ("artifacts: {maxSize: -1}", "spec.artifacts.maxSize"),
            ("workers: {replicas: 0}", "spec.workers.replicas"),
            ("workers: {template: {spec: null}}", "spec.workers.template.spec"),
            ("workers: {template: {spec: {containers: []}}}", "needs a command"),
            ("workers: {template: {spec: {containers: [{name: a}, {name: b, command: [c]}]}}}", "needs a command"),
            (
                "workers: {template: {spec: {containers: [{name: a, command: [b], resources: {limits: {memory: 1GB}}}]}}}",
                "resources.limits.memory",
            ),
        ],
    );
}

#[test]
fn an_impossible_scheduler_is_refused_by_name() {
    let sandbox = Sandbox::new("schedulers");
    assert_refused_alike(
        &sandbox,
        |scheduler| tour_with(&format!("{{stop: null, scheduler: {{{scheduler}}}}}")),
        &[
            ("pbt: null", "needs exactly one of"),
            ("asha: {}", "needs exactly one of"),
            ("pbt: {interval: 0}", "spec.scheduler.pbt.interval"),
            ("pbt: {interval: 0s}", "spec.scheduler.pbt.interval"),
            ("pbt: {interval: 1.5}", "spec.scheduler.pbt.interval"),
            ("pbt: {interval: '5'}", "spec.scheduler.pbt.interval"),
            ("pbt: {burnIn: -1}", "spec.scheduler.pbt.burnIn"),
            ("pbt: {quantile: 0.6}", "spec.scheduler.pbt.quantile"),
            ("pbt: {factors: [1.2, 0]}", "spec.scheduler.pbt.factors[1]"),
            ("pbt: null, pb2: {interval: 0}", "spec.scheduler.pb2.interval"),
            ("pbt: null, pb2: {factors: [2]}", r#"unknown field "spec.scheduler.pb2.factors""#),
            ("pbt: null, asha: {reductionFactor: 1}", "spec.scheduler.asha.reductionFactor"),
            ("pbt: null, asha: {brackets: 0}", "spec.scheduler.asha.brackets"),
            ("pbt: null, asha: {gracePeriod: 101}", "must not be above maxIterations"),
            ("pbt: null, median: {minSamples: 0}", "spec.scheduler.median.minSamples"),
            ("pbt: null, replay: {}", "spec.scheduler.replay.checkpoint"),
            ("pbt: null, replay: {checkpoint: ../a}", "spec.scheduler.replay.checkpoint"),
            ("pbt: null, replay: {checkpoint: a}", "replay runs one trial"),
        ],
    );
}

#[test]
fn impossible_workers_and_ways_of_reporting_are_refused_by_name() {
    assert_refused_alike(
        &Sandbox::new("workers"),
        tour_with,
        &[
            ("workers: {processesPerPod: 0}", "spec.workers.processesPerPod"),
            ("workers: {trialsPerGroup: 0}", "spec.workers.trialsPerGroup"),
            ("workers: {reuse: true}", "spec.workers.reuse"),
            ("workers: {launcher: torchrun}", "spec.workers.launcher"),
            ("workers: {placement: pack}", "spec.workers.placement"),
            ("workers: {reuse: Never, trialsPerGroup: 2}", "because reuse Never gives each trial its own pods"),
            ("workers: {reuse: Process, launcher: External}", "can't be Process with launcher External"),
            ("metrics: {stdout: {}}", "needs checkpoints, which metrics.stdout can't offer"),
            ("{metrics: {stdout: {}}, scheduler: {pbt: null, pb2: {}}}", "spec.scheduler.pb2"),
            (
                "{metrics: {stdout: {}}, scheduler: {pbt: null, replay: {checkpoint: a}}, search: null}",
                "needs checkpoints",
            ),
            (
                "{metrics: {stdout: {}}, scheduler: null, workers: {reuse: Process}}",
                "can't be Process with metrics.stdout",
            ),
            ("{metrics: {stdout: {}}, scheduler: null, objective: null}", "needs spec.objective"),
            ("metrics: {step: epoch}", "needs spec.metrics.stdout"),
            ("checkpoints: {files: [last.pt]}", "needs spec.metrics.stdout"),
            ("{metrics: {stdout: {pattern: ''}}, scheduler: null}", "spec.metrics.stdout.pattern"),
        ],
    );
}

#[test]
fn too_much_of_anything_is_refused_by_name() {
    let numbers = |count| (0..count).collect::<Value>();
    let parameters: Value = (0..129).map(|i| json!({"name": format!("p{i}"), "value": 1})).collect();
    let cases = [
        (json!({"parameters": parameters}), "spec.parameters"),
        (json!({"parameters": [{"name": "a".repeat(64), "value": 1}]}), "spec.parameters[0].name"),
        (json!({"parameters": [{"name": "a", "choice": numbers(1025)}]}), "spec.parameters[0].choice"),
        (json!({"parameters": [{"name": "a", "expression": "1".repeat(1025)}]}), "spec.parameters[0].expression"),
        (json!({"search": {"samples": 1_000_001}}), "spec.search.samples"),
        (json!({"search": {"points": vec![json!({}); 257]}}), "spec.search.points"),
        (json!({"stop": {"when": vec!["true"; 17]}}), "spec.stop.when"),
        (json!({"parallelism": 10_001}), "spec.parallelism"),
        (json!({"workers": {"replicas": 4097}}), "spec.workers.replicas"),
        (json!({"workers": {"processesPerPod": 65}}), "spec.workers.processesPerPod"),
        (json!({"workers": {"trialsPerGroup": 257}}), "spec.workers.trialsPerGroup"),
    ]
    .map(|(change, field)| (change.to_string(), field));
    let cases = cases.each_ref().map(|(change, field)| (change.as_str(), *field));
    assert_refused_alike(&Sandbox::new("excess"), tour_with, &cases);
}

#[test]
fn impossible_metadata_is_refused_by_name() {
    let with_metadata = |change: &str| {
        let mut manifest = yaml(TOUR);
        merge(&mut manifest["metadata"], yaml(change));
        manifest.to_string()
    };
    assert_refused_alike(
        &Sandbox::new("metadata"),
        with_metadata,
        &[
            ("name: My_Tour", "metadata.name"),
            ("name: a..b", "metadata.name"),
            (&format!("name: {}", "a".repeat(254)), "metadata.name"),
            ("label: {a: b}", "metadata.label"),
            ("labels: {a: two words}", "metadata.labels"),
            ("labels: {a/b/c: d}", "metadata.labels"),
        ],
    );
}

#[test]
fn an_impossible_location_is_refused_by_name() {
    let sandbox = Sandbox::new("locations");
    assert_refused_alike(
        &sandbox,
        tour_with,
        &[
            ("storage: {pvc: null}", "needs exactly one of pvc and s3"),
            ("storage: {s3: {bucket: runs}}", "needs exactly one of pvc and s3"),
            ("storage: {pvc: null, s3: {bucket: 's3://runs'}}", "spec.storage.s3.bucket"),
            ("storage: {pvc: null, s3: {bucket: runs, endpoint: 'minio:9000'}}", "spec.storage.s3.endpoint"),
            ("storage: {pvc: null, s3: {bucket: runs, caBundle: LS0tLS1CRUdJTg==}}", "spec.storage.s3.caBundle"),
            ("storage: {path: a/../b}", "spec.storage.path"),
            ("storage: {path: /./}", "spec.storage.path"),
            ("storage: {path: ''}", "spec.storage.path"),
            (r#"storage: {path: "a\n"}"#, "spec.storage.path"),
            ("initialCheckpoint: ..", "spec.initialCheckpoint"),
            ("initialCheckpoint: s3://runs/base", "spec.initialCheckpoint"),
        ],
    );
}

#[test]
fn a_feature_is_refused_without_what_it_needs() {
    let sandbox = Sandbox::new("needs");
    assert_refused_alike(
        &sandbox,
        tour_with,
        &[
            ("storage: null", "needs spec.storage"),
            ("objective: null", "needs spec.objective"),
            ("{objective: null, scheduler: null, search: {from: [{experiment: a}]}}", "spec.search.from"),
            (
                "{objective: null, scheduler: null, search: null, parameters: [{name: a, choice: [1], prior: {value: 1}}]}",
                "has a prior",
            ),
            ("{scheduler: {pbt: null, pb2: {}}, storage: null}", "spec.scheduler.pb2"),
            ("{scheduler: {pbt: null, pb2: {}}, objective: null}", "spec.scheduler.pb2"),
            ("{scheduler: {pbt: null, asha: {}}, objective: null}", "spec.scheduler.asha"),
            ("{scheduler: {pbt: null, median: {}}, objective: null}", "spec.scheduler.median"),
            ("{scheduler: {pbt: null, replay: {checkpoint: a}}, search: null, storage: null}", "needs spec.storage"),
            ("{scheduler: null, objective: null, search: {algorithm: TPE}}", "spec.search.algorithm"),
            ("{scheduler: null, objective: null, search: {algorithm: Bayesian}}", "spec.search.algorithm"),
            ("{scheduler: null, objective: null, stop: {plateau: {}}}", "needs a metric"),
            ("stop: {plateau: {metric: loss, threshold: 1}}", "needs a mode"),
            (
                "{scheduler: null, objective: null, checkpoints: {onImprovement: true}}",
                "spec.checkpoints.onImprovement",
            ),
            ("{scheduler: null, objective: null, checkpoints: {keepTrials: 2}}", "spec.checkpoints.keepTrials"),
            ("{scheduler: null, storage: null, initialCheckpoint: base}", "spec.initialCheckpoint"),
        ],
    );
}

#[test]
fn the_search_can_only_be_extended() {
    let sandbox = Sandbox::new("edits");
    sandbox.apply(TOUR);
    assert!(sandbox.get("cexp/tour")["status"]["observedGeneration"].is_i64());
    assert_refused(
        |change| edit(&sandbox, change),
        &[
            ("objective: {mode: Minimize}", "spec.objective"),
            ("objective: {score: Last}", "spec.objective.score"),
            ("objective: {constraints: [kb < 9]}", "spec.objective.constraints"),
            ("objective: {others: [{metric: ms, mode: min}]}", "spec.objective.others"),
            ("scheduler: null", "spec.scheduler"),
            ("scheduler: {pbt: {interval: 1s}}", "spec.scheduler"),
            ("scheduler: {pbt: {interval: 2}}", "spec.scheduler"),
            ("parameters: null", "spec.parameters"),
            ("search: {samples: 3}", "can only be raised"),
            ("search: {seed: null}", "spec.search.seed"),
            ("search: {points: [{lr: 0.2, head: {width: 8}}]}", "spec.search.points"),
            ("search: {points: [{layers: 1, head: {width: 8}}]}", "spec.search.points"),
            ("search: {points: [{lr: 0.1, head: {depth: 8}}]}", "spec.search.points"),
        ],
    );

    let with_parameters = |parameters: &[Value]| edit(&sandbox, &json!({"parameters": parameters}).to_string());
    let declared = yaml(TOUR)["spec"]["parameters"].items().to_vec();
    let replacing = |text: &str| {
        let new = yaml(text);
        with_parameters(
            &declared
                .iter()
                .map(|old| if old["name"] == new["name"] { &new } else { old })
                .cloned()
                .collect::<Vec<_>>(),
        )
    };
    assert_refused(
        replacing,
        &[
            ("{name: lr, float: {min: 1e-4, max: 0.6, log: true}}", "spec.parameters"),
            ("{name: batch_size, choice: [32, 64, 256]}", "spec.parameters"),
            ("{name: batch_size, grid: [32, 64, 128]}", "spec.parameters"),
            ("{name: model, value: mlp}", "spec.parameters"),
        ],
    );
    let reversed: Vec<_> = declared.iter().rev().cloned().collect();
    assert!(with_parameters(&reversed).unwrap_err().contains("spec.parameters"));

    for change in [
        "{search: {samples: 5}, stop: {iterations: 20}, parallelism: 1, suspend: false, checkpoints: {keepBest: 1}}",
        "{objective: {goal: 0.9}, stop: {when: null, plateau: {}, trialTime: 1h, experimentTime: 1d}}",
        "workers: {replicas: 1, template: {spec: {containers: [{name: other, command: [train]}]}}}",
        // The claim doesn't exist, so no folder has been opened.
        "storage: {pvc: {claimName: corrected}, path: elsewhere, resume: Never}",
    ] {
        assert_eq!(edit(&sandbox, change).err(), None, "{change}");
    }
}

#[test]
fn an_opened_folder_cannot_be_moved_but_its_credentials_can_be_replaced() {
    let sandbox = Sandbox::on(Backend::S3, "opened");
    sandbox.start("tour", "{}", "true");
    wait_for("the folder to be opened", || sandbox.get("cexp/tour")["status"]["folder"].is_string());
    assert_refused(
        |change| edit(&sandbox, change),
        &[
            ("storage: null", "spec.storage"),
            ("storage: {s3: null, pvc: {claimName: checkpoints}}", "spec.storage.pvc.claimName"),
            ("storage: {s3: {bucket: other}}", "spec.storage.s3.bucket"),
            ("storage: {s3: {endpoint: null}}", "spec.storage.s3.endpoint"),
            ("storage: {path: elsewhere}", "spec.storage.path"),
            ("storage: {resume: Never}", "spec.storage.resume"),
        ],
    );
    let change = "storage: {reclaim: Delete, s3: {secretName: rotated, caBundle: '-----BEGIN CERTIFICATE-----'}}";
    assert_eq!(edit(&sandbox, change).err(), None);
}

#[test]
fn an_experiment_that_started_without_storage_cannot_gain_it() {
    let sandbox = Sandbox::new("unstored");
    sandbox.start("tour", "storage: null", "true");
    wait_for("the Experiment to start", || sandbox.get("cexp/tour")["status"]["incarnation"].is_u64());
    assert_refused(|change| edit(&sandbox, change), &[("storage: {pvc: {claimName: checkpoints}}", "has started")]);
}
