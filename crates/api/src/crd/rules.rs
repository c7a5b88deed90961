//! The CEL rules of the Experiment CRD.
//!
//! CEL's type checker doesn't know fields that hold arbitrary JSON, so rules reach those through `dyn`.

use serde_json::{Value, json};

use super::{field, pod_template::NEEDS_COMMAND};
use crate::{
    scheduler::NEEDS_ONE_SCHEDULER,
    stop::{NEEDS_METRIC, NEEDS_MODE},
    warm_start::NEEDS_ONE_PLACE,
};

const HAS_FILES: &str = "(has(self.checkpoints.files) && size(self.checkpoints.files) > 0)";

pub(super) fn add_to(schema: &mut Value) {
    let mut rules = Rules(schema);
    rules.refuse_impossible_values();
    rules.refuse_impossible_schedulers();
    rules.refuse_impossible_workers();
    rules.refuse_missing_prerequisites();
    rules.refuse_changes_to_the_search();
    rules.refuse_moving_a_started_experiment();
}

struct Rules<'a>(&'a mut Value);

impl Rules<'_> {
    /// `rule` sees the field `at` as `self`. A refusal names `blame`, which is relative to it or empty.
    fn add(&mut self, at: &str, blame: &str, rule: &str, message: &str) {
        let mut entry = json!({"message": message, "rule": rule});
        if !blame.is_empty() {
            entry["fieldPath"] = format!(".{blame}").into();
        }
        match &mut field(self.0, at)["x-kubernetes-validations"] {
            Value::Array(rules) => rules.push(entry),
            none => *none = json!([entry]),
        }
    }

    fn refuse_impossible_values(&mut self) {
        let one_kind = exactly_one(&["float", "int", "normal", "choice", "grid", "value", "expression"]);
        let message = "needs exactly one of float, int, normal, choice, grid, value and expression";
        self.add("spec.parameters.*", "", &one_kind, message);
        for (range, zero) in [("spec.parameters.*.float", "0.0"), ("spec.parameters.*.int", "0")] {
            self.add(range, "min", "self.min <= self.max", "must not be above max");
            self.add(range, "min", &format!("!self.log || self.min > {zero}"), "must be above 0 on a log scale");
        }
        let is_listed = "!has(self.type) || has(dyn(self).choice) || has(dyn(self).grid) || has(dyn(self).value)";
        self.add("spec.parameters.*", "type", is_listed, "is only for a choice, a grid or a value");
        for duration in ["failures.progressTimeout", "stop.trialTime", "stop.trialDeadline", "stop.experimentTime"] {
            self.add(&format!("spec.{duration}"), "", "self.matches('[1-9]')", "must be above 0");
        }

        self.add("spec.storage", "", "has(self.pvc) != has(self.s3)", "needs exactly one of pvc and s3");
        self.add("spec.search.from.*", "", "has(self.experiment) != has(self.path)", NEEDS_ONE_PLACE);
        let is_pem = "self.contains('-----BEGIN CERTIFICATE-----')";
        self.add("spec.storage.s3.caBundle", "", is_pem, "must be PEM text, not base64");
        for path in [
            "spec.storage.path",
            "spec.initialCheckpoint",
            "spec.scheduler.replay.checkpoint",
            "spec.search.from.*.path",
        ] {
            self.add(path, "", "!self.matches('(^|/)[.][.](/|$)')", "must not contain ..");
            self.add(path, "", "!self.matches('^([.]?/)*[.]?$')", "must name a folder inside the claim or bucket");
            self.add(path, "", "!self.contains('://')", "must be relative to the claim or bucket, not a URL");
            self.add(path, "", "!self.matches('[[:cntrl:]]')", "must not contain control characters");
        }

        let has_command =
            "size(self.containers) > 0 && has(self.containers[0].command) && size(self.containers[0].command) > 0";
        self.add("spec.workers.template.spec", "containers", has_command, NEEDS_COMMAND);
    }

    fn refuse_impossible_schedulers(&mut self) {
        self.add("spec.scheduler", "", &exactly_one(&["pbt", "pb2", "asha", "median", "replay"]), NEEDS_ONE_SCHEDULER);
        for interval in ["spec.scheduler.pbt.interval", "spec.scheduler.pb2.interval"] {
            self.add(interval, "", "type(self) == int ? self > 0 : self.matches('[1-9]')", "must be above 0");
        }
        self.add("spec.scheduler.pbt.factors.*", "", "self > 0.0", "must be above 0");

        let has_rung = "self.scheduler.asha.gracePeriod <= self.scheduler.asha.maxIterations";
        let rule = format!("!{} || has(self.stop.iterations) || {has_rung}", is_set("scheduler.asha"));
        self.add("spec", "scheduler.asha.gracePeriod", &rule, "must not be above maxIterations");
        let rule = format!("!{} || self.search.samples == 1", is_set("scheduler.replay"));
        self.add("spec", "search.samples", &rule, "must be 1, because replay runs one trial");
    }

    fn refuse_impossible_workers(&mut self) {
        let rule = "self.reuse != 'Never' || self.trialsPerGroup == 1";
        self.add(
            "spec.workers",
            "trialsPerGroup",
            rule,
            "must be 1, because reuse Never gives each trial its own pods",
        );
        let rule = "self.reuse != 'Process' || self.launcher == 'Agent'";
        self.add("spec.workers", "reuse", rule, "can't be Process with launcher External, which owns the processes");

        let reads_stdout = is_set("metrics.stdout");
        let rule = format!("!{reads_stdout} || self.workers.reuse != 'Process'");
        self.add("spec", "workers.reuse", &rule, "can't be Process with metrics.stdout, because that takes an SDK");
        for scheduler in ["scheduler.pbt", "scheduler.pb2", "scheduler.replay"] {
            let message = "needs checkpoints, which metrics.stdout can't offer without checkpoints.files";
            self.add("spec", scheduler, &format!("!{reads_stdout} || {HAS_FILES} || !{}", is_set(scheduler)), message);
        }
        for (feature, is_used) in [("metrics.step", "has(self.metrics.step)"), ("checkpoints.files", HAS_FILES)] {
            self.add("spec", feature, &format!("!{is_used} || {reads_stdout}"), "needs spec.metrics.stdout");
        }
    }

    fn refuse_missing_prerequisites(&mut self) {
        let mut needs = |feature: &str, is_used: &str, needed: &str| {
            self.add("spec", feature, &format!("!{is_used} || has(self.{needed})"), &format!("needs spec.{needed}"));
        };
        for feature in
            ["scheduler.pbt", "scheduler.pb2", "scheduler.asha", "scheduler.median", "checkpoints.keepTrials"]
        {
            needs(feature, &is_set(feature), "objective");
        }
        for feature in ["scheduler.pbt", "scheduler.pb2", "scheduler.replay", "initialCheckpoint"] {
            needs(feature, &is_set(feature), "storage");
        }
        needs("metrics.stdout", &is_set("metrics.stdout"), "objective");
        needs("checkpoints.files", HAS_FILES, "storage");
        needs("checkpoints.onImprovement", "self.checkpoints.onImprovement", "objective");
        let learns = "(self.search.algorithm in ['TPE', 'Bayesian', 'Forest', 'tpe', 'bayesian', 'forest'])";
        needs("search.algorithm", learns, "objective");
        needs("search.from", "(has(self.search.from) && size(self.search.from) > 0)", "objective");
        let has_prior = "(has(self.parameters) && self.parameters.exists(p, has(p.prior)))";
        self.add(
            "spec",
            "parameters",
            &format!("!{has_prior} || has(self.objective)"),
            "has a prior, which needs spec.objective",
        );

        let has_metric = "has(self.stop.plateau.metric)";
        let rule = format!("!has(self.stop.plateau) || {has_metric} || has(self.objective)");
        self.add("spec", "stop.plateau", &rule, NEEDS_METRIC);
        let is_objective =
            format!("!{has_metric} || has(self.objective) && self.stop.plateau.metric == self.objective.metric");
        let rule = format!("!{} || has(self.stop.plateau.mode) || {is_objective}", is_set("stop.plateau.threshold"));
        self.add("spec", "stop.plateau.threshold", &rule, NEEDS_MODE);
    }

    /// These sit on `spec`, because a rule on an optional field doesn't see it being added or removed.
    fn refuse_changes_to_the_search(&mut self) {
        const MESSAGE: &str = "can't be changed; create another Experiment";
        let objective = ["objective.mode", "objective.score", "objective.others", "objective.constraints"];
        for path in objective.into_iter().chain(["scheduler", "search.algorithm", "search.seed", "search.points"]) {
            self.add("spec", path, &unchanged(path), MESSAGE);
        }
        // Lists with keys are equal in any order, but the order of parameters decides which trial gets what.
        // Kubernetes 1.29 finds the rule too costly unless each side is a list of one.
        let same_order =
            "!has(self.parameters) || [self.parameters.map(p, p.name)] == [oldSelf.parameters.map(p, p.name)]";
        self.add("spec", "parameters", &format!("{} && ({same_order})", unchanged("parameters")), MESSAGE);
        // A misspelt metric can be corrected, since nothing has been ranked by it.
        let metric = "spec.objective.metric";
        let rule = format!("!oldSelf.?status.?best.hasValue() || {}", unchanged(metric));
        self.add("", metric, &rule, "can't be changed once a trial has a score; create another Experiment");
        self.add("spec.search.samples", "", "self >= oldSelf", "can only be raised");
    }

    /// Until the folder is open, a wrong location can still be corrected. Storage can't be added later.
    fn refuse_moving_a_started_experiment(&mut self) {
        for path in ["pvc.claimName", "s3.bucket", "s3.endpoint", "path", "resume"] {
            let path = format!("spec.storage.{path}");
            let rule = format!("!oldSelf.?status.?incarnation.hasValue() || {}", unchanged(&path));
            self.add("", &path, &rule, "can't be changed once the Experiment has started");
        }
    }
}

fn exactly_one(fields: &[&str]) -> String {
    let counts: Vec<_> = fields.iter().map(|field| format!("(has(dyn(self).{field}) ? 1 : 0)")).collect();
    format!("{} == 1", counts.join(" + "))
}

/// Without optionals, which the offline validator's CEL lacks. It never sees the rules about edits.
fn is_set(path: &str) -> String {
    let ends = path.match_indices('.').map(|(dot, _)| dot).chain([path.len()]);
    let tests: Vec<_> = ends.map(|end| format!("has(self.{})", &path[..end])).collect();
    format!("({})", tests.join(" && "))
}

/// The field is absent before and after, or equal.
///
/// Each side is a list of one, because the API server would cost a bare optional as if it were infinitely long.
fn unchanged(path: &str) -> String {
    let optional = path.replace('.', ".?");
    format!("[dyn(self).?{optional}] == [dyn(oldSelf).?{optional}]")
}
