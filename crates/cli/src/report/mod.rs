//! One self-contained HTML page about an Experiment.
//!
//! ```text
//! Report ──> data: ranks trials; curves thins histories; lineage lays out clones ──> JSON ──> page/*.js draws it
//! ```
//!
//! The dashboard serves the same page without the JSON, which the page then asks for again and again.
//!
//! Users' text reaches the page only inside that JSON, and the scripts show it only as text nodes or on a canvas.

mod columns;
mod curves;
mod data;
mod launch;
mod lineage;
mod reading;
mod reasons;

use cultivar_api::{Experiment, Trial};
use cultivar_protocol::{CloneEntry, Params};

pub use self::curves::Curves;
pub(crate) use self::{data::Page, reading::read_histories};
use crate::{
    insight,
    provenance::{parameters, reported_with, state},
};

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
    /// With nothing from the store.
    pub(crate) fn bare(trial: Trial) -> Self {
        Self { trial, curves: Curves::default(), last_parameters: None, clones: Vec::new() }
    }

    /// What its history ends with. An edit shows in the status before it has trained anything.
    fn trained_with(&self) -> &Params {
        let stored = self.last_parameters.as_ref().filter(|_| state(&self.trial).edit.is_some());
        stored.or_else(|| reported_with(&self.trial)).unwrap_or_else(|| parameters(&self.trial))
    }
}

/// One module, so later files use what earlier ones declare.
const SCRIPT: &str = concat!(
    include_str!("page/text.js"),
    include_str!("page/typed/address.js"),
    include_str!("page/typed/compare.js"),
    include_str!("page/typed/failures.js"),
    include_str!("page/typed/filters.js"),
    include_str!("page/typed/importance.js"),
    include_str!("page/typed/inspector.js"),
    include_str!("page/typed/labels.js"),
    include_str!("page/typed/launch.js"),
    include_str!("page/typed/live.js"),
    include_str!("page/typed/models.js"),
    include_str!("page/typed/overview.js"),
    include_str!("page/typed/parts.js"),
    include_str!("page/typed/progress.js"),
    include_str!("page/typed/quantities.js"),
    include_str!("page/typed/query.js"),
    include_str!("page/typed/score.js"),
    include_str!("page/typed/sheet.js"),
    include_str!("page/typed/theme.js"),
    include_str!("page/typed/versus.js"),
    include_str!("page/typed/zoom.js"),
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
    let trials: Vec<_> = report.trials.iter().map(|history| &history.trial).collect();
    let insight = insight::of(&report.experiment, &trials);
    html(&serde_json::to_string(&Page::new(report, Some(&insight))).expect("every key is a string"), "", "")
}

/// It may ask the plugin that served it, and nobody else.
pub(crate) fn live_page() -> String {
    html("null", "; connect-src 'self'; img-src data:", "<link rel=\"icon\" href=\"data:,\">\n")
}

fn html(data: &str, policy: &str, icon: &str) -> String {
    format!(
        include_str!("page/index.html"),
        policy = policy,
        icon = icon,
        style = include_str!("page/style.css"),
        // Only a `<` can end a script element, and JSON has one only inside strings.
        data = data.replace('<', "\\u003c"),
        notices = NOTICES,
        echarts = include_str!("echarts/echarts.min.js"),
        script = SCRIPT,
    )
}
