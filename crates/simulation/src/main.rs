//! Plays many seeds, or shows the trace of one.

use std::{
    process::ExitCode,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use clap::{Parser, builder::PossibleValuesParser};
use cultivar_simulation::{Case, Scenario, first_of, operator_cost};

/// Much of a seed's time goes into small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Plays Experiments against seeded faults, and checks Cultivar's promises at every step.
#[derive(Parser)]
struct Arguments {
    /// How many seeds to play
    #[arg(default_value_t = 100_000)]
    count: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// List every seed that fails, instead of stopping at the first with its trace
    #[arg(long)]
    keep_going: bool,
    /// Of those seeds, play only the ones of these scenarios
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Scenario::all().iter().map(|scenario| scenario.name.as_str())))]
    scenario: Vec<String>,
    /// Play this seed alone and print its trace
    #[arg(long, value_name = "SEED", conflicts_with_all = ["count", "from", "keep_going", "scenario"])]
    replay: Option<u64>,
    /// Instead, compare the operator's CPU time for a trial in a search of 10,000 with that in one of 1,000
    #[arg(long, exclusive = true)]
    operator_cost: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let passed = if arguments.operator_cost {
        compare_costs()
    } else {
        arguments.replay.map_or_else(|| sweep(&arguments), replay)
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn compare_costs() -> bool {
    const BOUND: f64 = 1.5;
    // The kernel counts in ticks, of which one short search has too few.
    let [short, long] = [(1000, 3), (10_000, 1)].map(|(trials, times)| {
        let cost = (0..times).map(|_| operator_cost(trials)).sum::<Duration>() / times;
        println!("Operator CPU for each of {trials} trials under TPE with ASHA: {cost:.2?}");
        cost
    });
    let ratio = long.div_duration_f64(short);
    println!("Ratio: {ratio:.2} (at most {BOUND})");
    ratio <= BOUND
}

fn replay(seed: u64) -> bool {
    match Case::from_seed(seed).and_then(|case| case.play().map(|_| case.trace())) {
        Ok(trace) => println!("{}\n\nseed {seed} keeps every promise", trace.join("\n")),
        Err(failure) => {
            println!("{failure:?}");
            return false;
        }
    }
    true
}

fn sweep(&Arguments { count, from, keep_going, ref scenario, .. }: &Arguments) -> bool {
    let started = Instant::now();
    let [passed, failed, faults, steps] = [0; 4].map(AtomicU64::new);
    let first = first_of(from..from.saturating_add(count), |seed| {
        if !scenario.is_empty() && !scenario.contains(&Scenario::of_seed(seed).name) {
            return None;
        }
        match Case::from_seed(seed).and_then(|case| case.play()) {
            Ok(outcome) => {
                passed.fetch_add(1, Relaxed);
                faults.fetch_add(outcome.struck.len() as u64, Relaxed);
                steps.fetch_add(outcome.counts.steps, Relaxed);
                None
            }
            Err(failure) => {
                failed.fetch_add(1, Relaxed);
                if keep_going {
                    println!("{failure}");
                }
                (!keep_going).then_some(failure)
            }
        }
    });
    if let Some(failure) = first {
        println!("{failure:?}");
    }
    let [passed, failed, faults, steps] = [passed, failed, faults, steps].map(AtomicU64::into_inner);
    println!("{passed} seeds passed ({faults} faults, {steps} steps) and {failed} failed in {:.0?}", started.elapsed());
    failed == 0
}
