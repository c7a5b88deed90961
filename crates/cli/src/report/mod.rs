//! One self-contained HTML page about an Experiment.
//!
//! ```text
//! Report ──> data: ranks trials; curves thins histories; lineage lays out clones ──> JSON ──> page/*.js draws it
//! ```
//!
//! Users' text reaches the page only inside that JSON, and the scripts show it only as text nodes or on a canvas.

mod columns;
mod curves;
mod data;
mod lineage;

use cultivar_api::{Experiment, Trial};
use cultivar_protocol::{CloneEntry, Params};

pub use self::curves::Curves;
use crate::provenance::{parameters, reported_with, state};

/// All that the page is made from.
pub struct Report {
    pub experiment: Experiment,
    /// In any order.
    pub trials: Vec<TrialHistory>,
    /// Shown at the top: what couldn't be read, and why.
    pub warnings: Vec<String>,
    pub made_at: jiff::Timestamp,
}

pub struct TrialHistory {
    pub trial: Trial,
    /// Empty without storage.
    pub curves: Curves,
    /// What its last row was trained with.
    pub last_parameters: Option<Params>,
    /// The records in the trial's `clones/`, in any order.
    pub clones: Vec<CloneEntry>,
}

impl TrialHistory {
    /// What its history ends with. An edit shows in the status before it has trained anything.
    fn trained_with(&self) -> &Params {
        let stored = self.last_parameters.as_ref().filter(|_| state(&self.trial).edit.is_some());
        stored.or_else(|| reported_with(&self.trial)).unwrap_or_else(|| parameters(&self.trial))
    }
}

/// One module, so later files use what earlier ones declare.
const SCRIPT: &str = concat!(
    include_str!("page/text.js"),
    include_str!("page/state.js"),
    include_str!("page/scale.js"),
    include_str!("page/chart.js"),
    include_str!("page/summary.js"),
    include_str!("page/curves.js"),
    include_str!("page/parameters.js"),
    include_str!("page/family.js"),
    include_str!("page/table.js"),
    include_str!("page/main.js"),
);

const NOTICES: &str = concat!(
    include_str!("echarts/NOTICE"),
    "\nIt includes ZRender:\n\n",
    include_str!("echarts/LICENSE-zrender"),
    "\nIt includes parts of d3:\n\n",
    include_str!("echarts/LICENSE-d3"),
);

pub fn render(report: &Report) -> String {
    let data = serde_json::to_string(&data::Page::new(report)).expect("every key is a string");
    format!(
        include_str!("page/index.html"),
        style = include_str!("page/style.css"),
        // Only a `<` can end a script element, and JSON has one only inside strings.
        data = data.replace('<', "\\u003c"),
        notices = NOTICES,
        echarts = include_str!("echarts/echarts.min.js"),
        script = SCRIPT,
    )
}
