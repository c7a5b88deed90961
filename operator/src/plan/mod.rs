//! Every decision about an Experiment, as pure functions of a [`View`].
//!
//! A pass goes through [`STAGES`] in order. A stage sees the results of the writes before it, and runs only if they
//! all succeeded, so each decision is saved before anything that depends on it. Agents get their [`orders`] last.
//!
//! ```text
//! stages    resume, progress, settlement, lifecycle, warm_start, population, scheduling, parameters, placement, groups,
//!           gang, reclaim, audit, damage, warnings, tracking, summary
//! queries   budget, claim, halt, pins, queueing, sources, store_tasks, task_lead, diagnosis, revisions, settings, usage
//! changes   recall, run_report, failure_policy, transitions, losses, step
//! ```

mod audit;
mod budget;
mod claim;
mod damage;
mod diagnosis;
mod failure_policy;
mod gang;
mod groups;
mod halt;
mod lifecycle;
mod losses;
mod orders;
mod parameters;
mod pins;
mod placement;
mod population;
mod progress;
mod queueing;
mod recall;
mod reclaim;
mod resume;
mod revisions;
mod run_report;
mod scheduling;
mod settings;
mod settlement;
mod sources;
mod step;
mod store_tasks;
mod summary;
mod task_lead;
mod time;
mod tracking;
mod transitions;
mod usage;
mod warm_start;
mod warnings;

pub use self::{
    orders::orders,
    recall::restored,
    step::{Event, NAMESPACE_TERMINATING, QUOTA_EXCEEDED, Step, Write},
    summary::{is_at_rest, summarize},
};
use crate::view::View;

pub type Stage = fn(&View) -> Vec<Step>;

/// Each with its name, by which its table of cases finds it.
pub const STAGES: &[(&str, Stage)] = &[
    ("reclaim::set_finalizer", reclaim::set_finalizer),
    ("resume::open_folder", resume::open_folder),
    ("resume::restore_trials", resume::restore_trials),
    ("resume::turn_page", resume::turn_page),
    ("resume::record_correction", resume::record_correction),
    ("damage::record_lost_output", damage::record_lost_output),
    ("damage::record_findings", damage::record_findings),
    ("audit::turn_page", audit::turn_page),
    ("audit::request", audit::request),
    ("progress::record", progress::record),
    ("warnings::note_recorded", warnings::note_recorded),
    ("warnings::record", warnings::record),
    ("damage::disown_checkpoints", damage::disown_checkpoints),
    ("settlement::record", settlement::record),
    ("lifecycle::stop_all_if_done", lifecycle::stop_all_if_done),
    ("lifecycle::follow_edits", lifecycle::follow_edits),
    ("population::adopt_strays", population::adopt_strays),
    ("warm_start::read_source", warm_start::read_source),
    ("promotion::promote", scheduling::promotion::promote),
    ("population::create_trials", population::create_trials),
    ("warm_start::reuse_results", warm_start::reuse_results),
    ("joining::enrol", scheduling::joining::enrol),
    ("cloning::write_clones", scheduling::cloning::write_clones),
    ("cloning::release", scheduling::cloning::release),
    ("pruning::judge", scheduling::pruning::judge),
    ("replay::follow", scheduling::replay::follow),
    ("parameters::follow_edits", parameters::follow_edits),
    ("population::discard_losers", population::discard_losers),
    ("placement::assign", placement::assign),
    ("tracking::record", tracking::record),
    ("groups::scale", groups::scale),
    ("groups::delete_orphans", groups::delete_orphans),
    ("gang::make_way", gang::make_way),
    ("reclaim::release_finalizer", reclaim::release_finalizer),
    ("summary::summarize", summary::summarize),
];
