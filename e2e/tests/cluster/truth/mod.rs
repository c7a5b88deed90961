//! Every result is true: a score is shown only with the parameters, code and weights that produced it.

mod parameters;
mod revisions;

use cultivar_e2e::{Sandbox, run};

const OBJECTIVE: &str = "objective: {metric: score, mode: Maximize}";

#[track_caller]
pub fn plugin(sandbox: &Sandbox, line: &str) -> String {
    let arguments = ["cultivar", "--namespace", &sandbox.namespace].into_iter().chain(line.split(' '));
    run("kubectl", &arguments.collect::<Vec<_>>())
}
