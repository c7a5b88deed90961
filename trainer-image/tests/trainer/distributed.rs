use std::{
    hint,
    io::Write,
    net::TcpStream,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use cultivar_trainer::{Error, Evaluation, Group, Learner, Membership, Replica, Result, Task};
use serde_json::json;
use tch::{Device, Kind, Tensor, kind::FLOAT_CPU, nn};

use crate::harness::{Bench, Script, distance, new_group, on_each_rank, settings, stderr};

const TIMEOUT: Duration = Duration::from_mins(2);

fn in_a_group<T: Send>(world_size: usize, body: impl Fn(&Group) -> T + Sync) -> Vec<T> {
    let leader = new_group(world_size);
    on_each_rank(world_size, |rank| {
        body(&Group::join(&Membership { rank, ..leader.clone() }, Device::Cpu, TIMEOUT).unwrap())
    })
}

struct Regression(nn::SequentialT);

impl Task for Regression {
    fn examples(&self) -> usize {
        64
    }

    fn loss(&self, indices: &Tensor) -> Tensor {
        let inputs = indices.to_kind(Kind::Float).outer(&Tensor::from_slice(&[0.3_f32, 0.7, 1.1])).sin();
        (inputs.apply_t(&self.0, true) - inputs.sum_dim_intlist(1, true, None)).square().mean(None)
    }

    fn evaluate(&self, _: &mut Evaluation) -> Result<()> {
        Ok(())
    }
}

#[test]
fn ranks_that_start_apart_end_with_identical_weights_and_buffers() {
    let ranks = in_a_group(2, |group| {
        let mut watched = Vec::new();
        let mut learner = Learner::new(group, settings(&json!({"batch_size": 9, "lr": 0.02})), 1, |path| {
            let first = nn::linear(path / 0, 3, 8, nn::LinearConfig::default());
            let norm = nn::batch_norm1d(path / 1, 8, nn::BatchNormConfig::default());
            let last = nn::linear(path / 2, 8, 1, nn::LinearConfig::default());
            let _ = last.ws.detach().fill_(if group.rank() == 0 { 0.1 } else { -5.0 });
            watched.extend([&first.ws, &norm.running_mean, &last.ws].map(Tensor::detach));
            Regression(nn::seq_t().add(first).add(norm).add(last))
        })
        .unwrap();
        let losses: Vec<_> = (0..8).map(|_| learner.train_epoch(|| false).unwrap().unwrap()["train_loss"]).collect();
        let values = watched.iter().map(|tensor| Vec::<f32>::try_from(tensor.flatten(0, -1)).unwrap());
        (losses, values.collect::<Vec<_>>())
    });
    assert_eq!(ranks[0], ranks[1]);
    assert!(ranks[0].0[7] < ranks[0].0[0], "{:?}", ranks[0].0);
}

#[test]
fn two_processes_equal_one_on_the_joined_batches() {
    let bench = Bench::new();
    // An odd batch, so that the ranks' shares differ.
    let params = json!({"optimizer": "sgd", "lr": 0.01, "hidden": 16, "batch_size": 33, "epochs": 3});
    let one = bench.train(&Script::new(1, params.clone()));
    let two = bench.train(&Script::new(2, params));

    assert!(distance(&one.checkpoints[0], one.last_checkpoint()) > 1e-2);
    assert!(distance(one.last_checkpoint(), two.last_checkpoint()) < 1e-5);
    let (one, two) = (one.whole_reports()[2], two.whole_reports()[2]);
    assert!(two.keys().eq(["accuracy", "loss", "test_accuracy", "train_loss"]));
    for (name, value) in two {
        assert!((value.as_f64().unwrap() - one[name].as_f64().unwrap()).abs() < 1e-4, "{name}: {one:?} {two:?}");
    }
}

#[test]
fn a_convnet_on_two_ranks_draws_no_warning_from_libtorch() {
    let params = json!({"model": "convnet", "channels": 4, "hidden": 4, "epochs": 1});
    assert_eq!(stderr(&Bench::new().train(&Script::new(2, params)).output), "");
}

#[test]
fn a_mean_counts_each_example_once_however_it_is_shared() {
    for metrics in in_a_group(3, |group| {
        let mut evaluation = Evaluation::new(group);
        for (name, examples) in [("fewer than ranks", 2), ("several batches", 1001)] {
            evaluation.means([name], examples, |indices| [indices.mean(Kind::Double)]).unwrap();
        }
        evaluation.into_metrics()
    }) {
        assert!((metrics["fewer than ranks"] - 0.5).abs() < 1e-9);
        assert!((metrics["several batches"] - 500.0).abs() < 1e-9);
    }
}

#[test]
fn threads_of_one_process_may_begin_their_first_collectives_at_the_same_moment() {
    let leader = new_group(2);
    let arrived = AtomicUsize::new(0);
    // A thread that slept on a `Barrier` would wake too late to collide with the other.
    let meet = || {
        let both = (arrived.fetch_add(1, Ordering::SeqCst) / 2 + 1) * 2;
        while arrived.load(Ordering::SeqCst) < both {
            hint::spin_loop();
        }
    };
    for _ in 0..100 {
        let sums = on_each_rank(2, |rank| {
            let group = Group::join(&Membership { rank, ..leader.clone() }, Device::Cpu, TIMEOUT);
            let mut one = Tensor::from(1_i64);
            meet();
            let summed = group.and_then(|group| group.sum(&mut one).map(|()| group));
            meet();
            summed.unwrap().close().unwrap();
            one.int64_value(&[])
        });
        assert_eq!(sums, [2, 2]);
    }
}

#[test]
fn a_tensor_that_gloo_would_corrupt_is_refused() {
    for message in
        in_a_group(2, |group| group.sum(&mut Tensor::ones([4, 2], FLOAT_CPU).select(1, 0)).unwrap_err().to_string())
    {
        assert!(message.contains("contiguous"), "{message}");
    }
}

#[test]
fn a_parameter_without_a_gradient_is_an_error_rather_than_ranks_drifting_apart() {
    in_a_group(2, |group| {
        let variables = nn::VarStore::new(group.device());
        let [used, _unused] = ["used", "unused"].map(|name| variables.root().ones(name, &[2]));
        let outcome = Replica::new(group, &variables).unwrap().backward(&used.sum(None), false);
        assert!(matches!(outcome, Err(Error::UnusedParameter)), "{outcome:?}");
    });
}

#[test]
fn a_rank_that_never_comes_is_named() {
    let waited_for = |membership| match Group::join(&membership, Device::Cpu, Duration::from_millis(100)) {
        Err(Error::Rendezvous { source, .. }) => source.to_string(),
        other => panic!("{other:?}"),
    };
    assert!(waited_for(new_group(3)).contains("ranks [1, 2]"));
    assert!(waited_for(Membership { rank: 1, ..new_group(2) }).contains("rank 0"));
}

#[test]
fn strangers_are_turned_away_and_the_group_still_forms() {
    let leader = new_group(2);
    let sums = on_each_rank(2, |rank| {
        let membership = Membership { rank, ..leader.clone() };
        if rank == 1 {
            let refusal =
                Group::join(&Membership { world_size: 3, ..membership.clone() }, Device::Cpu, TIMEOUT).unwrap_err();
            assert!(format!("{refusal:?}").contains("a world of 2"), "{refusal:?}");
            let mut probe = TcpStream::connect((leader.master_addr.as_str(), leader.master_port)).unwrap();
            probe.write_all(b"GET / HTTP/1.1\r\n").unwrap();
        }
        let mut one = Tensor::from(1_i64);
        Group::join(&membership, Device::Cpu, TIMEOUT).unwrap().sum(&mut one).unwrap();
        one.int64_value(&[])
    });
    assert_eq!(sums, [2, 2]);
}

#[test]
fn a_failing_rank_exits_with_its_own_error_while_its_peer_is_silent() {
    let bench = Bench::new();
    let leader = new_group(2);
    // Were the exit to wait for the peer, it would wait for this long.
    let params = json!({"hidden": 4, "layers": 0, "timeout_seconds": 1_000_000});
    let script = Script::new(2, params).restoring(&bench.path().join("gone"), 1);
    thread::scope(|scope| {
        let failing = scope.spawn(|| bench.run_rank(&script, &Membership { rank: 1, ..leader.clone() }));
        let group = Group::join(&leader, Device::Cpu, TIMEOUT).unwrap();
        let variables = nn::VarStore::new(group.device());
        let _ = nn::linear(variables.root() / "output", 784, 10, nn::LinearConfig::default());
        let _replica = Replica::new(&group, &variables).unwrap();

        let output = failing.join().unwrap().output;
        assert_eq!(output.status.code(), Some(1));
        assert!(stderr(&output).contains("gone/model.safetensors"), "{}", stderr(&output));
        assert!(group.sum(&mut Tensor::from(1_i64)).is_err());
    });
}
