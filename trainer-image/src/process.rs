//! A trainer's `main`: arguments, threads and the exit.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use cultivar::Trial;
use serde_json::Value;

use crate::{Group, Session, choose_device, native};

/// Trains a model, under Cultivar or alone.
#[derive(Parser)]
struct Arguments {
    /// Parameters that the trial doesn't set. A value is JSON, or else text
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, Value)>,
    /// When running alone: save into this folder after each iteration, and resume from it
    #[arg(long, value_name = "DIR")]
    checkpoints: Option<PathBuf>,
}

fn assignment(argument: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = argument.split_once('=').ok_or("a parameter is written NAME=VALUE")?;
    Ok((name.into(), value.parse().unwrap_or_else(|_| value.into())))
}

/// Runs `train` and ends the process: with 0 if it finished or was told to leave, else with its error and 1.
///
/// Under `workers.reuse: Process`, `train` is called again for each trial and clone that the process is given.
///
/// The exit runs no destructor of libtorch's. A rank that fails is gone at once, so it is seen to have failed first.
pub fn run<E: Into<Box<dyn std::error::Error>>>(mut train: impl FnMut(Session) -> Result<(), E>) -> ! {
    let arguments = Arguments::parse();
    // Moments and weights decay into the denormal range, where arithmetic can be many times slower.
    native::flush_denormals();
    native::keep_freed_memory();

    let mut group = None;
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        cultivar::run(|trial| -> Result<(), Box<dyn std::error::Error>> {
            group.take().map(Group::close).transpose()?;
            let mut params = arguments.params.iter().cloned().chain(trial.params().clone()).collect();
            let device = choose_device(&mut params, trial)?;
            tch::set_num_threads(threads(trial));
            let checkpoints = arguments.checkpoints.clone();
            let outcome =
                train(Session { params, trial, device, checkpoints, group: &mut group, checksums: BTreeMap::new() });
            // The next trial may need less, and the pod's other trials share its limit.
            native::release_freed_memory();
            outcome.map_err(Into::into)
        })
    }));
    let _ = io::stdout().flush();
    native::exit_now(i32::from(!outcome.is_ok_and(|code| code == ExitCode::SUCCESS)))
}

/// libtorch would take every core of the node, and be throttled to the pod's share.
fn threads(trial: &Trial) -> i32 {
    let read = |file| fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok();
    let version_1 = || Some(format!("{} {}", read("cpu/cpu.cfs_quota_us")?, read("cpu/cpu.cfs_period_us")?));
    choose_threads(
        trial.variable("OMP_NUM_THREADS").unwrap_or_default(),
        &read("cpu.max").or_else(version_1).unwrap_or_default(),
        trial.variable("LOCAL_WORLD_SIZE").unwrap_or_default(),
    )
}

/// `cpu_limit` is a quota and its period. The ranks of a pod share it.
fn choose_threads(requested: &str, cpu_limit: &str, local_ranks: &str) -> i32 {
    let positive = |text: &str| text.trim().parse::<i32>().ok().filter(|number| *number > 0);
    let share = || {
        let (quota, period) = cpu_limit.split_once(' ')?;
        Some(positive(quota)? / positive(period)? / positive(local_ranks).unwrap_or(1))
    };
    positive(requested).or_else(share).unwrap_or(1).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_follow_the_variable_then_the_limit_then_default_to_one() {
        assert_eq!(choose_threads("3", "800000 100000\n", "2"), 3);
        assert_eq!(choose_threads("", "800000 100000\n", "2"), 4);
        assert_eq!(choose_threads("", "250000\n 100000\n", ""), 2);
        assert_eq!(choose_threads("", "50000 100000\n", ""), 1);
        for unlimited in ["max 100000\n", "-1\n 100000\n", ""] {
            assert_eq!(choose_threads("", unlimited, ""), 1);
        }
    }
}
