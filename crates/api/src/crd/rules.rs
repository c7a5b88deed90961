//! The CEL rules of the Experiment CRD.
//!
//! CEL's type checker doesn't know fields that hold arbitrary JSON, so rules reach those through `dyn`.

use serde_json::{Value, json};

use super::{field, pod_template::NEEDS_COMMAND};

pub(super) fn add_to(schema: &mut Value) {
    let mut rules = Rules(schema);
    rules.refuse_impossible_values();
    rules.refuse_missing_prerequisites();
    rules.refuse_changes_to_the_search();
    rules.refuse_moving_an_opened_folder();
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
        let kinds = ["float", "int", "choice", "grid", "value"].map(|kind| format!("(has(dyn(self).{kind}) ? 1 : 0)"));
        let one_kind = format!("{} == 1", kinds.join(" + "));
        self.add("spec.parameters.*", "", &one_kind, "needs exactly one of float, int, choice, grid and value");
        for (range, zero) in [("spec.parameters.*.float", "0.0"), ("spec.parameters.*.int", "0")] {
            self.add(range, "min", "self.min <= self.max", "must not be above max");
            self.add(range, "min", &format!("!self.log || self.min > {zero}"), "must be above 0 on a log scale");
        }
        self.add("spec.scheduler.pbt.synchronous", "", "self", "only synchronous PBT is supported");
        self.add("spec.scheduler.pbt.factors.*", "", "self > 0.0", "must be above 0");
        self.add("spec.failures.progressTimeout", "", "self.matches('[1-9]')", "must be above 0");

        self.add("spec.storage", "", "has(self.pvc) != has(self.s3)", "needs exactly one of pvc and s3");
        let is_pem = "self.contains('-----BEGIN CERTIFICATE-----')";
        self.add("spec.storage.s3.caBundle", "", is_pem, "must be PEM text, not base64");
        for path in ["spec.storage.path", "spec.initialCheckpoint"] {
            self.add(path, "", "!self.matches('(^|/)[.][.](/|$)')", "must not contain ..");
            self.add(path, "", "!self.matches('^([.]?/)*[.]?$')", "must name a folder inside the claim or bucket");
            self.add(path, "", "!self.contains('://')", "must be relative to the claim or bucket, not a URL");
            self.add(path, "", "!self.matches('[[:cntrl:]]')", "must not contain control characters");
        }

        let has_command =
            "size(self.containers) > 0 && has(self.containers[0].command) && size(self.containers[0].command) > 0";
        self.add("spec.workers.template.spec", "containers", has_command, NEEDS_COMMAND);
    }

    fn refuse_missing_prerequisites(&mut self) {
        for (feature, is_used, needs) in [
            ("scheduler.pbt", "has(self.scheduler)", "objective"),
            ("scheduler.pbt", "has(self.scheduler)", "storage"),
            ("checkpoints.onImprovement", "self.checkpoints.onImprovement", "objective"),
            ("checkpoints.keepTrials", "has(self.checkpoints.keepTrials)", "objective"),
            ("initialCheckpoint", "has(self.initialCheckpoint)", "storage"),
        ] {
            self.add("spec", feature, &format!("!{is_used} || has(self.{needs})"), &format!("needs spec.{needs}"));
        }
    }

    /// These sit on `spec`, because a rule on an optional field doesn't see it being added or removed.
    fn refuse_changes_to_the_search(&mut self) {
        const MESSAGE: &str = "can't be changed; create another Experiment";
        for path in ["objective", "scheduler", "search.algorithm", "search.seed", "search.points"] {
            self.add("spec", path, &unchanged(path), MESSAGE);
        }
        // Lists with keys are equal in any order, but the order of parameters decides which trial gets what.
        let same_order = "!has(self.parameters) || self.parameters.map(p, p.name) == oldSelf.parameters.map(p, p.name)";
        self.add("spec", "parameters", &format!("{} && ({same_order})", unchanged("parameters")), MESSAGE);
        self.add("spec.search.samples", "", "self >= oldSelf", "can only be raised");
    }

    /// Until the folder is open, a wrong location can still be corrected.
    fn refuse_moving_an_opened_folder(&mut self) {
        for path in ["pvc.claimName", "s3.bucket", "s3.endpoint", "path", "resume"] {
            let path = format!("spec.storage.{path}");
            let rule = format!("!oldSelf.?status.?folder.hasValue() || {}", unchanged(&path));
            self.add("", &path, &rule, "can't be changed once the Experiment has opened its folder");
        }
    }
}

/// The field is absent before and after, or equal.
///
/// Each side is a list of one, because the API server would cost a bare optional as if it were infinitely long.
fn unchanged(path: &str) -> String {
    let optional = path.replace('.', ".?");
    format!("[dyn(self).?{optional}] == [dyn(oldSelf).?{optional}]")
}
