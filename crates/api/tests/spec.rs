//! An Experiment's spec as the operator reads it.

use std::time::Duration;

use cultivar_api::{Experiment, ExperimentSpec};
use cultivar_tuning::{
    Mode,
    scheduler::{Asha, Explore, Pbt, Population, Pruner, Scheduler, Span},
    stopping::Plateau,
};
use serde_json::{Value, json};

/// A spec with these fields, and a template unless they have one.
fn spec(mut fields: Value) -> ExperimentSpec {
    if fields["workers"].is_null() {
        fields["workers"] = workers(json!({"name": "trainer", "command": ["train"]}));
    }
    serde_json::from_value(fields).unwrap()
}

fn workers(trainer: Value) -> Value {
    let containers = Value::from(vec![trainer]);
    json!({"template": {"spec": {"containers": containers, "volumes": [{"name": "scratch", "emptyDir": {}}]}}})
}

fn fault(fields: Value) -> String {
    spec(fields).validate().unwrap_err().to_string()
}

#[test]
fn a_template_alone_is_one_trial_with_the_documented_defaults() {
    let spec = spec(json!({}));
    assert_eq!(spec.validate(), Ok(()));
    assert_eq!((spec.search().unwrap().total(), spec.scheduler()), (1, None));
    assert_eq!((spec.parallelism, spec.workers.replicas, spec.failures.retries), (4, 1, 3));
    let checkpoints = &spec.checkpoints;
    assert_eq!((checkpoints.every(), checkpoints.period()), (1, Duration::from_mins(30)));
    assert_eq!((checkpoints.keep_best, checkpoints.keep_latest, checkpoints.max_pending), (1, 1, 2));
    assert_eq!(spec.artifacts.max_bytes(), 1 << 30);
}

#[test]
fn saving_on_improvement_turns_the_default_count_off() {
    assert_eq!(spec(json!({"checkpoints": {"onImprovement": true}})).checkpoints.every(), 0);
    assert_eq!(spec(json!({"checkpoints": {"onImprovement": true, "every": 5}})).checkpoints.every(), 5);
}

#[test]
fn pbt_has_rays_defaults_and_fills_its_population() {
    let parameters = json!([{"name": "width", "choice": [32, null]}]);
    let spec = spec(json!({"parameters": parameters, "search": {"samples": 5}, "scheduler": {"pbt": {}}}));
    let explore = Explore::Pbt(Pbt { resample_probability: 0.25, factors: vec![1.2, 0.8] });
    let expected =
        Population { interval: Span::Iterations(1), burn_in: None, synchronous: true, quantile: 0.25, explore };
    assert_eq!(spec.scheduler(), Some(Scheduler::Population(expected)));
    assert_eq!(spec.search().unwrap().total(), 5);
}

#[test]
fn a_populations_interval_and_burn_in_are_iterations_or_durations() {
    for kind in ["pbt", "pb2"] {
        let spec = spec(json!({"scheduler": {kind: {"interval": "90s", "burnIn": 7, "synchronous": false}}}));
        let Some(Scheduler::Population(population)) = spec.scheduler() else { panic!("{kind} has no population") };
        assert_eq!(population.interval, Span::Time(Duration::from_secs(90)));
        assert_eq!((population.burn_in, population.synchronous), (Some(Span::Iterations(7)), false));
        assert_eq!((population.explore == Explore::Pb2, spec.has_population()), (kind == "pb2", true));
    }
}

#[test]
fn asha_has_rays_defaults_and_sets_the_iteration_limit_unless_stop_does() {
    let parameters = json!([{"name": "width", "choice": [32, 64]}]);
    for (iterations, max_iterations) in [(None, 100), (Some(300), 300)] {
        let (search, stop) = (json!({"samples": 5}), json!({"iterations": iterations}));
        let spec = spec(json!({"parameters": parameters, "search": search, "scheduler": {"asha": {}}, "stop": stop}));
        let expected = Asha { grace: 1, reduction_factor: 4, brackets: 1, max_iterations };
        assert_eq!(spec.scheduler(), Some(Scheduler::Pruner(Pruner::Asha(expected))));
        assert_eq!((spec.iteration_limit(), spec.search().unwrap().total()), (Some(max_iterations), 2));
    }
    assert_eq!(spec(json!({"scheduler": {"median": {}}})).iteration_limit(), None);
}

#[test]
fn a_scheduler_is_exactly_one_of_its_kinds() {
    for scheduler in [json!({}), json!({"asha": {}, "median": {}})] {
        assert!(fault(json!({"scheduler": scheduler})).starts_with("spec.scheduler: needs exactly one of"));
    }
}

#[test]
fn a_replay_is_one_trial_from_a_folder_inside_the_store() {
    let replay = |checkpoint| json!({"replay": {"checkpoint": checkpoint}});
    let spec = spec(json!({"scheduler": replay("/a//b/./")}));
    assert_eq!((spec.validate(), spec.scheduler()), (Ok(()), Some(Scheduler::Replay { checkpoint: "a/b".into() })));
    assert!(fault(json!({"scheduler": replay("../a")})).starts_with("spec.scheduler.replay.checkpoint: "));
    let grid = json!({"scheduler": replay("a"), "parameters": [{"name": "x", "grid": [1, 2]}]});
    assert!(fault(grid).starts_with("spec.scheduler.replay: runs one trial, but the search has 2"));
}

#[test]
fn a_bad_stop_rule_is_named() {
    let fault =
        |rule| fault(json!({"parameters": [{"name": "lr", "value": 1}], "stop": {"when": ["params.lr > 1", rule]}}));
    assert!(fault("loss >").starts_with("spec.stop.when[1]: syntax error at column 7"));
    assert_eq!(fault("params.rl > 1"), r#"spec.stop.when[1]: no parameter is named "rl""#);
}

#[test]
fn a_plateau_takes_from_the_objective_only_what_applies() {
    let with = |plateau| json!({"objective": {"metric": "loss", "mode": "Minimize"}, "stop": {"plateau": plateau}});
    let threshold = Some((0.5, Mode::Minimize));
    let expected = Plateau { metric: "loss".into(), std: 0.01, window: 4, grace: 4, threshold };
    assert_eq!(spec(with(json!({"threshold": 0.5}))).plateau(), Some(expected));
    assert!(fault(with(json!({"metric": "acc", "threshold": 0.5}))).starts_with("spec.stop.plateau.threshold: needs"));
    assert!(fault(json!({"stop": {"plateau": {}}})).starts_with("spec.stop.plateau: needs a metric"));
}

#[test]
fn a_goal_is_reached_by_a_finite_score_that_is_at_least_as_good() {
    let objective =
        |goal| spec(json!({"objective": {"metric": "a", "mode": "Minimize", "goal": goal}})).objective.unwrap();
    let reached = [0.5, 1.0, 1.5, f64::NEG_INFINITY].map(|score| objective(Some(1)).is_reached_by(score));
    assert_eq!(reached, [true, true, false, false]);
    assert!(!objective(None).is_reached_by(0.0));
}

#[test]
fn a_float_with_whole_bounds_is_still_a_float() {
    let search = spec(json!({"parameters": [{"name": "lr", "float": {"min": 1, "max": 1}}]})).search().unwrap();
    assert_eq!(search.suggest(1, 0)["lr"].to_string(), "1.0");
}

#[test]
fn an_endpoint_implies_path_style() {
    let path_style = |s3| spec(json!({"storage": {"s3": s3}})).storage.unwrap().s3.unwrap().path_style();
    assert!(!path_style(json!({"bucket": "runs"})));
    assert!(path_style(json!({"bucket": "runs", "endpoint": "http://minio:9000"})));
    assert!(!path_style(json!({"bucket": "runs", "endpoint": "http://minio:9000", "pathStyle": false})));
}

#[test]
fn each_folder_has_one_spelling() {
    let folder = |storage: Value| {
        let mut experiment = Experiment::new("tour", spec(json!({"storage": storage})));
        experiment.metadata.namespace = Some("team".into());
        experiment.folder()
    };
    assert_eq!(folder(Value::Null), None);
    assert_eq!(folder(json!({"pvc": {"claimName": "runs"}})).unwrap(), "team/tour");
    assert_eq!(folder(json!({"pvc": {"claimName": "runs"}, "path": "/a//b/./"})).unwrap(), "a/b");
    assert_eq!(spec(json!({"initialCheckpoint": "./base/v1..2/"})).initial_checkpoint().unwrap(), "base/v1..2");
}

#[test]
fn a_folder_must_lie_inside_the_store() {
    for path in ["", "/./", "a/../.."] {
        assert!(fault(json!({"storage": {"path": path}})).starts_with("spec.storage.path: "), "{path}");
        assert!(fault(json!({"initialCheckpoint": path})).starts_with("spec.initialCheckpoint: "), "{path}");
    }
}

#[test]
fn a_bad_parameter_is_named() {
    let fault = |parameter| fault(json!({"parameters": [parameter]}));
    assert_eq!(fault(json!({"name": "act", "grid": ["a", "a"]})), r#"spec.parameters[act].grid: "a" is listed twice"#);
    assert_eq!(
        fault(json!({"name": "lr", "float": {"min": 0, "max": 1, "log": true}})),
        "spec.parameters[lr].float: min must be above 0 on a log scale"
    );
    assert!(
        fault(json!({"name": "lr", "value": 1, "choice": [1]})).starts_with("spec.parameters[lr]: needs exactly one")
    );
}

#[test]
fn a_bad_point_is_named() {
    let parameters = json!([{"name": "lr", "float": {"min": 0, "max": 1}}]);
    let fault = |point| fault(json!({"parameters": parameters, "search": {"points": [{"lr": 1}, point]}}));
    assert_eq!(fault(json!({"rl": 0.1})), r#"spec.search.points[1]: no parameter is named "rl""#);
    assert_eq!(fault(json!({"lr": 2})), r#"spec.search.points[1]: 2 is not a value that parameter "lr" can take"#);
}

#[test]
fn a_placeholder_must_name_a_parameter() {
    let check = |field: &str, value| {
        let mut trainer = json!({"name": "trainer", "command": ["train"]});
        trainer[field] = value;
        let spec = spec(json!({"parameters": [{"name": "model.lr", "value": 1}], "workers": workers(trainer)}));
        spec.validate().map_err(|error| error.to_string())
    };
    assert_eq!(check("args", json!(["--lr=${params.model.lr}", "${HOME}", "${params.unclosed"])), Ok(()));
    for (field, value, place) in [
        ("command", json!(["train", "${params.model.lr},${params.rl}"]), "command[1]"),
        ("args", json!(["${params.rl}"]), "args[0]"),
        ("env", json!([{"name": "LR", "value": "${params.rl}"}]), "env[LR].value"),
    ] {
        let expected = format!("spec.workers.template.spec.containers[0].{place}: ${{params.rl}} names no parameter");
        assert_eq!(check(field, value), Err(expected));
    }
}

#[test]
fn a_bad_glob_is_named() {
    let fault = fault(json!({"artifacts": {"include": ["*.png"], "exclude": ["a/**", "[a-"]}}));
    assert!(fault.starts_with("spec.artifacts.exclude[1]: is not a glob: unclosed character class"), "{fault}");
}

#[test]
fn the_staging_volume_must_be_in_the_template() {
    assert_eq!(spec(json!({"checkpoints": {"stagingVolume": "scratch"}})).validate(), Ok(()));
    assert_eq!(
        fault(json!({"checkpoints": {"stagingVolume": "ssd"}})),
        r#"spec.checkpoints.stagingVolume: the pod template has no volume named "ssd""#
    );
}

#[test]
fn resources_may_be_plain_numbers() {
    let trainer = json!({"name": "trainer", "command": ["train"], "resources": {"limits": {"cpu": 0.5}}});
    let template = spec(json!({"workers": workers(trainer)})).workers.pod_template().unwrap();
    assert_eq!(json!(template)["spec"]["containers"][0]["resources"]["limits"]["cpu"], "0.5");
}

#[test]
fn a_template_that_is_no_pod_leaves_the_spec_readable_and_names_the_field() {
    let trainer = json!({"name": "trainer", "command": ["train"], "resources": {"limits": {"cpu": [1]}}});
    let message = fault(json!({"workers": workers(trainer)}));
    assert!(message.starts_with("spec.workers.template.spec.containers[0].resources.limits.cpu: "), "{message}");
    assert!(fault(json!({"workers": workers(json!({"name": "trainer"}))})).contains("needs a command"));
}

#[test]
fn a_placeholder_stands_only_where_it_will_be_filled() {
    let parameters = json!([
        {"name": "gpus", "choice": [1, 2]},
        {"name": "big", "value": 8, "when": "gpus > 1"},
        {"name": "twice", "expression": "2 * big"},
        {"name": "memory", "expression": "has(params.big) ? big : 1"},
    ]);
    let check = |second: Value| {
        let trainer = json!({"name": "trainer", "command": ["train", "${params.big}"], "image": "a:${params.gpus}"});
        let template = json!({"spec": {"containers": [trainer, second]}});
        let spec = spec(json!({"parameters": parameters, "workers": {"template": template}}));
        spec.validate().map_err(|error| error.to_string().replace("spec.workers.template.spec.containers[1].", ""))
    };
    let limit = |key: &str, value| json!({"resources": {"limits": {key: value}}});
    assert_eq!(check(limit("memory", "${params.memory}Gi")), Ok(()));
    for (container, start) in [
        (limit("cpu", "${params.big}"), "resources.limits.cpu: ${params.big} can be inactive"),
        (json!({"image": "${params.twice}"}), "image: ${params.twice} can be inactive"),
        (json!({"image": "${params.gpu}"}), "image: ${params.gpu} names no parameter"),
        (json!({"image": "${params.gpus"}), "image: ${params. has no closing }"),
        (limit("${params.gpus}", "1"), "resources.limits.${params.gpus}: ${params.gpus} would never be filled in"),
        (json!({"args": ["${params.gpus}"]}), "args[0]: ${params.gpus} would never be filled in"),
        (json!({"workingDir": "/${params.gpus}"}), "workingDir: ${params.gpus} would never be filled in"),
    ] {
        let refusal = check(container).unwrap_err();
        assert!(refusal.starts_with(start), "{refusal}");
    }
}

#[test]
fn a_stdout_pattern_must_be_able_to_find_the_objective() {
    let check = |pattern| {
        let objective = json!({"metric": "loss", "mode": "Minimize"});
        let spec = spec(json!({"objective": objective, "metrics": {"stdout": {"pattern": pattern}}}));
        spec.validate().map_err(|error| error.to_string().replace("spec.metrics.stdout.pattern: ", ""))
    };
    for pattern in [r"loss (\S+)", r"(\w+): (\S+)", r"(train|test) loss (?<loss>\S+)", r"(?P<loss>\S+) (?P<acc>\S+)"] {
        assert_eq!(check(pattern), Ok(()));
    }
    for (pattern, start) in [
        (r"loss (\S+", "is not a regular expression: unclosed group"),
        (r"(?<=loss )(\S+)", "is not a regular expression: look-around"),
        (r"(\w{999}){999}(.)", "is not a regular expression: Compiled regex exceeds size limit"),
        (r"loss \S+", "needs named groups"),
        (r"(a)(b)(c)", "needs named groups"),
        (r"(?<name>\w+)=(?<value>\S+)", r#"has no group named like the objective, "loss""#),
    ] {
        let refusal = check(pattern).unwrap_err();
        assert!(refusal.starts_with(start), "{refusal}");
    }
}

#[test]
fn trials_populations_and_pods_are_bounded() {
    let grid = |name| json!({"name": name, "grid": (0..1000).collect::<Value>()});
    let square = |samples| json!({"parameters": [grid("a"), grid("b")], "search": {"samples": samples}});
    assert_eq!(spec(square(1)).validate(), Ok(()));
    assert!(fault(square(2)).starts_with("spec.search.samples: samples x grid size is more than 1000000 trials"));

    let population = |samples| json!({"search": {"samples": samples}, "scheduler": {"pbt": {}}});
    assert_eq!(spec(population(10_000)).validate(), Ok(()));
    assert!(fault(population(10_001)).ends_with("makes a population of 10001 trials, and the limit is 10000"));

    let mut wide = spec(json!({"search": {"samples": 41}, "parallelism": 50}));
    (wide.workers.replicas, wide.workers.trials_per_group) = (1000, 2);
    assert_eq!(wide.validate().unwrap_err().problem, "makes 21000 pods at once, and the limit is 20000");
    wide.parallelism = 40;
    assert_eq!(wide.validate(), Ok(()));
}
