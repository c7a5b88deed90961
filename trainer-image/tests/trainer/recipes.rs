//! What people tune, on their own data and models: beside PyTorch, and through a resume and a clone.

use cultivar_protocol::process::Request;
use cultivar_trainer::{Params, Recipe, Sampler, Shard};
use serde_json::{Value, json};

use crate::harness::{Bench, Script, assert_identical, distance, own_file, python, stderr};

const SEED: u64 = 1;

fn on(file: &str, ranks: usize, params: Value) -> Script {
    Script::new(ranks, params).with("data", own_file(file))
}

/// The rows of the file that each step takes.
fn steps(rows: usize, size: usize, count: usize) -> Vec<Vec<i64>> {
    let sampler = |seed, epoch| Sampler::new(rows, seed, epoch, Shard { rank: 0, world_size: 1 });
    let split = sampler(0, u64::MAX);
    let epoch = |epoch| {
        let order: Vec<_> =
            sampler(SEED, epoch).order().iter().map(|at| split.order()[usize::try_from(*at).unwrap()]).collect();
        order.chunks_exact(size).map(<[i64]>::to_vec).collect::<Vec<_>>()
    };
    (0..).flat_map(epoch).take(count).collect()
}

#[test]
fn each_ends_with_pytorchs_weights_and_metrics() {
    let bench = Bench::new();
    let mlp = |file, ranks| on(file, ranks, json!({"hidden": [9, 7], "optimizer": "sgd"}));
    let resnet = |file, params| on(file, 1, params).with("model", "resnet").with("optimizer", "sgd");
    let scripts = [
        mlp("vectors.npz", 1).with("gradient_clip", 0.2),
        mlp("vectors.npz", 1).with("accumulation_steps", 2).with("label_smoothing", 0.2),
        mlp("vectors.npz", 3).with("accumulation_steps", 2).with("gradient_clip", 0.3),
        mlp("vectors.npz", 1).with("warmup_steps", 5).with("activation", "leaky_relu"),
        mlp("vectors.npz", 1).with("schedule", "step").with("decay_every", 1).with("decay_factor", 0.3),
        mlp("vectors.npz", 1).with("schedule", "cosine").with("steps_per_iteration", 3).with("max_steps", 11),
        mlp("vectors.npz", 1).with("optimizer", "adamw").with("beta1", 0.5).with("beta2", 0.7),
        // No random numbers are needed to see which layer has which.
        mlp("vectors.npz", 1).with("dropout", json!([1, 0])),
        mlp("pairs.npz", 2),
        resnet("pairs.npz", json!({"hidden": [6, 4], "blocks": 2, "activation": "tanh"})),
        resnet("images.npz", json!({"channels": [3, 3, 5], "hidden": [4], "activation": "silu"})),
        on("images.npz", 1, json!({"model": own_file("tangled.pt"), "optimizer": "sgd", "gradient_clip": 1})),
    ];
    let cases = scripts.map(|script| {
        let script = script.with("batch_size", 20).with("epochs", 3).with("lr", 0.02);
        let number = |name| script.params[name].as_u64().map(|number| usize::try_from(number).unwrap());
        let rows = if script.params["data"] == own_file("pairs.npz") { 70 } else { 80 };
        let size = 20 * number("accumulation_steps").unwrap_or(1);
        let start = bench.train(&script.clone().with("lr", 0).with("max_steps", 1));
        // Its batch norm has seen a batch, so both sides go on from there.
        let end = bench.train(&script.clone().restoring(&bench.weights_alone(start.last_checkpoint()), 0));
        assert!(distance(start.last_checkpoint(), end.last_checkpoint()) > 5e-3, "{}", script.params);
        json!({
            "params": script.params, "start": start.last_checkpoint(), "end": end.last_checkpoint(),
            "steps": steps(rows, size, number("max_steps").unwrap_or(rows / size * 3)),
            "stepsPerIteration": number("steps_per_iteration").unwrap_or(rows / size), "metrics": end.reports().last(),
        })
    });

    let differences: Vec<Value> = serde_json::from_str(&python("recipes.py", &[&json!(cases).to_string()])).unwrap();
    assert_eq!(differences.len(), cases.len());
    for (found, case) in differences.iter().zip(&cases) {
        for (kind, tolerance) in [("metrics", 2e-5), ("weights", 2e-5), ("scaling", 1e-9)] {
            assert!(found[kind].as_f64().unwrap() < tolerance, "{found} for {}", case["params"]);
        }
    }
}

fn everything(file: &str, ranks: usize, model: &Value) -> Script {
    let params = json!({
        "lr": 0.01, "batch_size": 12, "accumulation_steps": 2, "gradient_clip": 0.5, "warmup_steps": 9,
        "decay_every": 2, "decay_factor": 0.5, "label_smoothing": 0.1, "beta1": 0.8, "beta2": 0.95,
        "steps_per_iteration": 4, "epochs": 6,
    });
    model
        .as_object()
        .unwrap()
        .iter()
        .fold(on(file, ranks, params), |script, (name, value)| script.with(name, value.clone()))
}

fn models() -> [Script; 3] {
    [
        everything("vectors.npz", 1, &json!({"hidden": [8, 6], "dropout": [0.1, 0.4], "activation": "leaky_relu"})),
        everything("images.npz", 2, &json!({"model": "resnet", "channels": 2, "dropout": [0.2, 0.1]})),
        everything("vectors.npz", 2, &json!({"model": own_file("noisy.pt")})),
    ]
}

#[test]
fn all_together_they_resume_bit_for_bit_from_the_middle_of_an_iteration() {
    let bench = Bench::new();
    for script in models() {
        let undisturbed = bench.train(&script);
        // Six epochs of three steps.
        assert_eq!(undisturbed.reports().len(), 5);
        assert!(matches!(undisturbed.requests.last(), Some(Request::Report { last: true, .. })));
        assert!(!stderr(&undisturbed.output).contains("Warning"), "{}", stderr(&undisturbed.output));
        for iteration in [1, 4] {
            let interrupted = bench.train(&Script { interrupt: Some((0, iteration)), ..script.clone() });
            assert!(matches!(interrupted.requests.last(), Some(Request::SaveAndLeave { .. })));
            let resumed = bench.train(&script.clone().restoring(interrupted.last_checkpoint(), iteration));
            assert_eq!(resumed.reports(), undisturbed.reports()[usize::try_from(iteration).unwrap()..]);
            assert_identical(resumed.last_checkpoint(), undisturbed.last_checkpoint());
        }
    }
}

#[test]
fn a_clone_goes_on_from_its_donors_step_with_each_of_its_own_values() {
    let bench = Bench::new();
    let [script, others @ ..] = models();
    for script in others {
        let donor = bench.train(&script);
        let clone = bench.train(&Script { seed: 9, ..script.restoring(&donor.checkpoints[0], 1) });
        assert_identical(clone.last_checkpoint(), donor.last_checkpoint());
    }
    let donor = bench.train(&script);
    let clone = Script { seed: 9, ..script.restoring(&donor.checkpoints[0], 1) };
    assert_identical(bench.train(&clone).last_checkpoint(), donor.last_checkpoint());
    let changes = json!({
        "gradient_clip": 0.01, "accumulation_steps": 3, "warmup_steps": 30, "decay_every": 1, "decay_factor": 0.9,
        "label_smoothing": 0.4, "beta1": 0.1, "beta2": 0.5, "dropout": [0.4, 0.1], "activation": "relu",
    });
    for (name, value) in changes.as_object().unwrap() {
        let other = bench.train(&clone.clone().with(name, value.clone()));
        assert!(distance(other.last_checkpoint(), donor.last_checkpoint()) > 1e-4, "{name} has no effect");
    }
    // The donor has taken four steps, so both warm-ups are over.
    let warm = [0, 5].map(|steps| bench.train(&clone.clone().with("warmup_steps", steps)));
    assert_identical(warm[0].last_checkpoint(), warm[1].last_checkpoint());
    assert_eq!(bench.train(&clone.with("steps_per_iteration", 7)).reports().len(), 2);
}

#[test]
fn an_interrupt_at_the_very_last_step_leaves_the_last_report_to_the_next_run() {
    let bench = Bench::new();
    let script = on("vectors.npz", 1, json!({"batch_size": 20, "max_steps": 5}));
    let interrupted = bench.train(&Script { interrupt: Some((0, 1)), ..script.clone() });
    let resumed = bench.train(&script.clone().restoring(interrupted.last_checkpoint(), 1));
    assert_eq!(resumed.reports(), bench.train(&script).reports()[1..]);
    assert!(matches!(resumed.requests[..], [Request::Report { last: true, .. }]));
}

#[test]
fn a_checkpoint_without_counts_of_steps_goes_on_as_one_with_them() {
    let bench = Bench::new();
    let script = Script::new(1, json!({"hidden": 4, "batch_size": 50, "epochs": 3, "warmup_steps": 20}));
    let interrupted = bench.train(&Script { interrupt: Some((0, 1)), ..script.clone() });
    let path = interrupted.last_checkpoint().join("progress.json");
    let progress: cultivar_trainer::Progress = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    std::fs::write(path, json!(progress).to_string()).unwrap();
    let resumed = bench.train(&script.clone().restoring(interrupted.last_checkpoint(), 1));
    assert_identical(resumed.last_checkpoint(), bench.train(&script).last_checkpoint());
}

#[test]
fn a_parameter_that_the_program_reads_itself_is_not_applied_again() {
    let mut params: Params =
        [("warmup_steps".into(), json!(5)), ("gradient_clip".into(), json!(2))].into_iter().collect();
    assert_eq!(params.count("warmup_steps").unwrap(), Some(5));
    let (recipe, _) = Recipe::read(&mut params, None).unwrap();
    assert_eq!((recipe.warmup_steps, recipe.gradient_clip), (0, Some(2.0)));
    params.refuse_unread().unwrap();
}
