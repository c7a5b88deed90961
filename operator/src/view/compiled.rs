//! What follows from a spec alone. It takes parsing expressions and counting a space, so it is kept between passes.

use cultivar_api::ExperimentSpec;
use cultivar_tuning::{Search, scheduler::Scheduler};

use crate::{names, worker_pod};

pub struct Compiled {
    /// The digest that up-to-date pods carry.
    pub template: String,
    /// A digest of what people correct when trials fail: the template and the objective's metric.
    pub setup: String,
    pub scheduler: Option<Scheduler>,
    pub search: Option<Search>,
    pub error: Option<String>,
}

impl Compiled {
    pub fn new(spec: &ExperimentSpec) -> Self {
        let template = worker_pod::template_digest(spec);
        Self {
            setup: names::digest(&(&template, spec.objective.as_ref().map(|objective| &objective.metric))),
            template,
            scheduler: spec.scheduler(),
            search: spec.search().ok(),
            error: spec.validate().err().map(|error| error.to_string()),
        }
    }
}
