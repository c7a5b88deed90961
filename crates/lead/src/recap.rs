//! What a run needs to know of the rows before it. They are streamed past it, so it doesn't grow with their number.

use std::collections::BTreeSet;

use cultivar_model::{Assessment, Best, Criteria, Metrics, Objective, Others, Score, StopRules, results::Row, score};
use cultivar_tuning::{
    assessor::{Assessor, Measured},
    stopping::{Rules, Watch},
};

/// Where the run is about to start, and what it will ask.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub iteration: u64,
    /// The state that is restored has the metrics of that iteration, which the stop rules have yet to judge.
    pub is_measured: bool,
    /// A checkpoint of the trial's own shows that there was a row for it.
    pub has_row: bool,
    pub objective: Option<Objective>,
    pub criteria: Criteria,
    pub stop: StopRules,
    /// The iteration that a timed barrier counts from.
    pub since: Option<u64>,
    /// The program's own counter, and its value that the run begins with. No row from there on stays.
    pub first_step: Option<(String, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recap {
    /// The last iteration that the store has, be it beyond the start.
    pub reached: u64,
    pub tally: Tally,
    /// Those of the last row that stays.
    pub metrics: Option<Metrics>,
    /// The clock at the query's `since`.
    pub mark: Tick,
    pub watch: Watch,
}

/// An iteration, and the milliseconds that it and all before it took.
pub type Tick = (u64, u64);

/// What the rows add up to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub last: Tick,
    /// The report that stands for the trial.
    pub best: Option<Best>,
    /// Its further objectives.
    pub best_others: Others,
    /// Of the last report that had the objective.
    pub assessment: Option<Assessment>,
    /// Every metric that has been reported.
    pub names: BTreeSet<String>,
}

pub struct Recapper<'a> {
    query: &'a Query,
    rules: Rules,
    assessor: Assessor,
    recap: Recap,
    is_past_start: bool,
}

impl<'a> Recapper<'a> {
    pub fn new(query: &'a Query) -> Self {
        let rules = Rules::compile(&query.stop.when, query.stop.plateau.clone()).unwrap_or_default();
        let assessor = Assessor::compile(&query.criteria).unwrap_or_default();
        Self { query, rules, assessor, recap: Recap::default(), is_past_start: false }
    }

    pub fn add(&mut self, row: Row) {
        let Self { query, rules, assessor, recap, is_past_start } = self;
        recap.reached = row.iteration;
        let is_repeated = |(name, first): &(String, f64)| score(&row.metrics, name).is_none_or(|step| step >= *first);
        *is_past_start |= row.iteration > query.iteration || query.first_step.as_ref().is_some_and(is_repeated);
        if *is_past_start {
            return recap.tally.note_names(&row.metrics);
        }
        recap.tally.add(&row, query.objective.as_ref(), assessor);
        if Some(row.iteration) <= query.since {
            recap.mark = recap.tally.last;
        }
        if row.iteration < query.iteration || !query.is_measured {
            rules.recall(&mut recap.watch, &row.metrics);
        }
        recap.metrics = Some(row.metrics);
    }

    pub fn finish(self) -> Recap {
        self.recap
    }
}

impl Tally {
    pub fn add(&mut self, row: &Row, objective: Option<&Objective>, assessor: &Assessor) {
        self.note_names(&row.metrics);
        self.last = (row.iteration, self.last.1.saturating_add(row.duration_ms));
        let Some(objective) = objective else { return };
        let report = Measured { iteration: row.iteration, params: &row.params, metrics: &row.metrics };
        self.assessment = assessor.assess(objective, report).or(self.assessment.take());
        let score = assessor.feasible_score(objective, report);
        let takes_over = match objective.score {
            Score::Best => {
                score.is_some_and(|score| objective.mode.beats(score, self.best.as_ref().map(|best| best.score)))
            }
            Score::Last => row.metrics.contains_key(&objective.metric),
        };
        if takes_over {
            let params = row.params.clone();
            self.best_others = score.map(|_| assessor.others(&row.metrics)).unwrap_or_default();
            self.best = score.map(|score| Best { score, iteration: row.iteration, params, checkpoint: None });
        }
    }

    pub fn note_names(&mut self, metrics: &Metrics) {
        for name in metrics.keys() {
            if !self.names.contains(name) {
                self.names.insert(name.clone());
            }
        }
    }
}
