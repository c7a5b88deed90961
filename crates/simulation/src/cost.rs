//! The CPU time of the operator's own code: its caches, views and passes, without the network or JSON.

use std::{cell::Cell, time::Duration};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde_json::json;

use crate::rig::{spec, start};

thread_local! {
    /// Present while it is being measured.
    static SPENT: Cell<Option<Duration>> = const { Cell::new(None) };
}

fn thread_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_THREAD).expect("Linux has this clock");
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs())
}

/// Does something that the operator's process would. Nothing in the world depends on the time that it takes.
pub fn metered<T>(work: impl FnOnce() -> T) -> T {
    let Some(spent) = SPENT.get() else { return work() };
    let started = thread_time();
    let result = work();
    SPENT.set(Some(spent + thread_time().saturating_sub(started)));
    result
}

/// The mean for each trial of a search with TPE and ASHA over six parameters, four trials at once.
pub fn operator_cost(trials: u32) -> Duration {
    let mut spec = spec(trials.into(), 6, 9);
    spec["search"]["algorithm"] = json!("TPE");
    spec["scheduler"] = json!({"asha": {"reductionFactor": 3}});
    (spec["parallelism"], spec["checkpoints"]) = (json!(4), json!({"every": 0}));
    SPENT.set(Some(Duration::ZERO));
    let mut world = start(json!({"spec": spec, "expect": {"decisionsAt": [1, 3]}}));
    world.succeed();
    let stopped = world.status().trials.map_or(0, |counts| counts.stopped);
    assert!(stopped > 0 && stopped + world.succeeded() == u64::from(trials), "{}", world.status().message);
    SPENT.take().unwrap_or_default() / trials
}
