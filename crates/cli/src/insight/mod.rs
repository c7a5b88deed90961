//! Which parameters mattered and which ranges end too soon, with what stands in the way of believing it.

use cultivar_api::{Experiment, Trial, TrialPhase};
use cultivar_model::{Params, score};
use cultivar_tuning::importance::{Edge, FEWEST_TRIALS, analyse};
use serde::Serialize;

use crate::{
    output::words::count,
    provenance::{is_mixed, parameters, state},
};

/// With less of the scores' variance explained, the shares are mostly chance.
const LEAST_EXPLAINED: f64 = 0.3;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Insight {
    /// Greatest first.
    pub importances: Vec<Importance>,
    /// How many they are drawn from.
    pub trials: usize,
    /// Why there are none, or why they are doubtful.
    pub caveat: Option<String>,
    pub edges: Vec<EdgeHint>,
}

#[derive(Debug, Serialize)]
pub struct Importance {
    pub parameter: String,
    pub share: f64,
}

#[derive(Debug, Serialize)]
pub struct EdgeHint {
    pub parameter: String,
    pub hint: String,
}

pub fn of(experiment: &Experiment, trials: &[&Trial]) -> Insight {
    let none = |trials, why: String| Insight { trials, caveat: Some(why), ..Insight::default() };
    let Some(objective) = &experiment.spec.objective else { return none(0, "there is no objective".into()) };
    let search = match experiment.spec.search() {
        Ok(search) => search,
        Err(error) => return none(0, format!("the parameters can't be read: {error}")),
    };
    let scored = trials.iter().filter_map(|trial| Some((state(trial), result(trial, &objective.metric)?)));
    let (states, results): (Vec<_>, Vec<_>) =
        scored.map(|(state, (params, score))| (state, (params, objective.mode.loss(score)))).unzip();
    if results.len() < FEWEST_TRIALS {
        let have = count(results.len(), "trial");
        return none(
            results.len(),
            format!("it takes {FEWEST_TRIALS} trials that have stopped with a score, and it has {have}"),
        );
    }
    let analysis = analyse(search.space(), &results);
    if analysis.shares.is_empty() {
        return none(results.len(), "the trials' scores, or their parameters, are all alike".into());
    }

    let is_chance = analysis.explained < LEAST_EXPLAINED;
    let early = states.iter().filter(|state| state.phase != TrialPhase::Succeeded).count();
    let doubts = [
        is_chance.then(|| {
            format!(
                "the parameters predict only {:.0}% of how the scores vary, so these may be chance",
                100.0 * analysis.explained
            )
        }),
        (early > 0)
            .then(|| format!("{} did not train to the end, which favours what learns quickly", count(early, "trial"))),
        (states.iter().any(|state| state.clones > 0 || state.edit.is_some()))
            .then(|| "parameters changed during training, and only those in force at each score are counted".into()),
        is_mixed(experiment).then(|| "the results are of several revisions of the code".into()),
    ];
    Insight {
        importances: analysis.shares.into_iter().map(|(parameter, share)| Importance { parameter, share }).collect(),
        trials: results.len(),
        caveat: Some(doubts.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty()),
        edges: analysis.edges.into_iter().filter(|_| !is_chance).map(hint).collect(),
    }
}

/// Of a trial that isn't on its way to another. A result that breaks a constraint counts, and so does a diverged one.
fn result<'a>(trial: &'a Trial, metric: &str) -> Option<(&'a Params, f64)> {
    let status = Some(state(trial)).filter(|it| !matches!(it.phase, TrialPhase::Pending | TrialPhase::Running))?;
    let latest =
        || status.metrics.get(metric).map(|_| (parameters(trial), score(&status.metrics, metric).unwrap_or(f64::NAN)));
    status.best.as_ref().map(|best| (&best.parameters, best.value)).or_else(latest)
}

fn hint(Edge { parameter, is_upper, bound, .. }: Edge) -> EdgeHint {
    let (end, beyond) = if is_upper { ("upper", "above") } else { ("lower", "below") };
    EdgeHint {
        hint: format!(
            "the best trials have {parameter} at its {end} end; try values {beyond} {}",
            serde_json::json!(bound).to_string().trim_end_matches(".0")
        ),
        parameter,
    }
}
