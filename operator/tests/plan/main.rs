//! A table of cases for each stage of the planner, and for the orders that follow them.
//!
//! A row has a name, the state that is [given](given::Given), and all that is [expected](table) of the stage: its
//! writes, then its Events. An empty list means that it must do nothing.

mod audit;
mod budgets;
mod cloning;
mod criteria;
mod damage;
mod failure_policy;
mod gang;
mod given;
mod groups;
mod joining;
mod lifecycle;
mod orders;
mod parameters;
mod parts;
mod placement;
mod population;
mod progress;
mod promotion;
mod pruning;
mod queueing;
mod recall;
mod reclaim;
mod replay;
mod resume;
mod revisions;
mod settlement;
mod summary;
mod table;
mod threads;
mod tracking;
mod upgrade;
mod warm_start;
mod warnings;

/// Makes a test of each table, which has the name of its stage.
macro_rules! tables {
    ($($module:ident: $($stage:ident),+;)+) => {
        const TABLES: &[&str] = &[$($(concat!(stringify!($module), "::", stringify!($stage))),+),+];

        mod stage {
            $(mod $module {
                $(#[test]
                fn $stage() {
                    let name = concat!(stringify!($module), "::", stringify!($stage));
                    crate::table::check(name, crate::$module::$stage());
                })+
            })+
        }
    };
}

tables! {
    audit: request, turn_page;
    cloning: write_clones, release;
    damage: record_lost_output, record_findings, disown_checkpoints;
    gang: make_way;
    groups: scale, delete_orphans;
    joining: enrol;
    lifecycle: stop_all_if_done, follow_edits;
    parameters: follow_edits;
    placement: assign;
    population: adopt_strays, create_trials, discard_losers;
    progress: record;
    promotion: promote;
    pruning: judge;
    reclaim: set_finalizer, release_finalizer;
    replay: follow;
    resume: open_folder, restore_trials, turn_page, record_correction;
    settlement: record;
    summary: summarize;
    tracking: record;
    warm_start: read_source, reuse_results;
    warnings: record, note_recorded;
}

#[test]
fn every_stage_has_a_table() {
    let mut stages: Vec<_> = cultivar_operator::plan::STAGES.iter().map(|(name, _)| *name).collect();
    let mut tables = TABLES.to_vec();
    stages.sort_unstable();
    tables.sort_unstable();
    assert_eq!(stages, tables);
}
