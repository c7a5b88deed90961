//! As much of the GPU path as runs without one.

use std::{cell::RefCell, fs, process::Command};

use cultivar_trainer::{Evaluation, Group, Learner, Result, Task};
use serde_json::json;
use tch::{Device, Kind, Tensor, kind::FLOAT_CPU};

use crate::harness::{Bench, Script, assert_identical, assert_refused, distance, new_group, settings, stderr, weights};

/// Notes the type in which each product comes out.
struct Products<'a> {
    weight: Tensor,
    seen: &'a RefCell<Vec<Kind>>,
}

impl Products<'_> {
    fn product(&self) -> Tensor {
        let product = self.weight.mm(&self.weight);
        self.seen.borrow_mut().push(product.kind());
        product.sum(None)
    }
}

impl Task for Products<'_> {
    fn examples(&self) -> usize {
        1
    }

    fn loss(&self, _: &Tensor) -> Tensor {
        self.product()
    }

    fn evaluate(&self, evaluation: &mut Evaluation) -> Result<()> {
        evaluation.means(["product"], 1, |_| [self.product()])
    }
}

#[test]
fn autocast_covers_the_loss_and_the_evaluation_and_sees_each_steps_weights() {
    for (precision, kind) in [(json!("bfloat16"), Kind::BFloat16), (json!(null), Kind::Float)] {
        let mut params = json!({"optimizer": "sgd", "lr": 0.25, "momentum": 0, "precision": precision});
        params.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let (group, seen) = (Group::alone(Device::Cpu), RefCell::default());
        let build = |path: &tch::nn::Path| Products { weight: path.ones("w", &[1, 1]), seen: &seen };
        let mut learner = Learner::new(&group, settings(&params), 1, build).unwrap();

        // Each step halves the weight.
        let epochs = [(); 2].map(|()| learner.train_epoch(|| false).unwrap().unwrap());
        let values: Vec<_> = epochs.iter().flat_map(|metrics| [metrics["train_loss"], metrics["product"]]).collect();
        assert_eq!(values, [1.0, 0.25, 0.25, 0.0625]);
        assert_eq!(*seen.borrow(), [kind; 4]);
        let outside = Tensor::ones([1, 1], FLOAT_CPU);
        assert_eq!(outside.mm(&outside).kind(), Kind::Float);
    }
}

#[test]
fn a_bfloat16_run_stays_near_a_float32_one_and_saves_float32() {
    let bench = Bench::new();
    let params = json!({"model": "convnet", "channels": 2, "hidden": 8, "optimizer": "sgd", "lr": 0.01, "epochs": 3});
    let full = bench.train(&Script::new(1, params.clone()));
    let half = bench.train(&Script::new(1, params).with("precision", "bfloat16"));

    let moved = distance(&full.checkpoints[0], full.last_checkpoint());
    let apart = distance(full.last_checkpoint(), half.last_checkpoint());
    assert!(apart > 0.0 && apart < moved / 5.0, "{apart} apart after moving {moved}");
    assert!(weights(half.last_checkpoint()).values().all(|tensor| tensor.kind() == Kind::Float));
}

#[test]
fn a_gpu_that_is_asked_for_or_a_broken_cuda_library_is_no_reason_to_use_the_cpu() {
    let bench = Bench::new();
    let asked = bench.trainer().arg("device=cuda").output().unwrap();
    assert_eq!(asked.status.code(), Some(1));
    assert!(stderr(&asked).contains("use the CUDA image"), "{}", stderr(&asked));

    fs::write(bench.path().join("libcultivar_cuda.so"), "cut short").unwrap();
    let broken = bench.trainer().env("LD_LIBRARY_PATH", bench.path()).output().unwrap();
    assert_eq!(broken.status.code(), Some(1));
    assert!(stderr(&broken).contains("loading CUDA failed"), "{}", stderr(&broken));
}

#[test]
fn a_gpu_that_cuda_cannot_use_is_a_failure_unless_the_cpu_was_chosen() {
    let bench = Bench::new();
    let with_gpu = |more: &[&str]| {
        let (mut command, trainer) = (Command::new("unshare"), bench.trainer());
        let script =
            r#"touch urandom nvidiactl && mount --bind /dev/urandom urandom && mount --rbind . /dev && exec "$@""#;
        command.current_dir(bench.new_folder());
        command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).env_remove("CUDA_VISIBLE_DEVICES");
        command.arg(trainer.get_program()).args(trainer.get_args()).arg("epochs=1").args(more);
        command
    };
    assert_refused(
        &mut with_gpu(&[]),
        "there is a GPU here, but CUDA's libraries are not installed; use the CUDA image",
    );
    for command in [&mut with_gpu(&["device=cpu"]), with_gpu(&[]).env("CUDA_VISIBLE_DEVICES", "")] {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
    }
}

#[test]
fn one_rank_can_be_made_to_form_a_group_and_trains_as_it_does_alone() {
    let bench = Bench::new();
    let script = Script::new(1, json!({"hidden": 4, "epochs": 1, "batch_size": 50}));
    let distributed = script.clone().with("distributed", true);
    assert_identical(bench.train(&distributed).last_checkpoint(), bench.train(&script).last_checkpoint());
    let mut variables = distributed.variables(&new_group(1), bench.path());
    variables.retain(|name, _| name != "CULTIVAR_SOCKET");
    assert_refused(bench.trainer_with(variables).env("GLOO_SOCKET_IFNAME", "none0"), "none0");
}
