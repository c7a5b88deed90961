//! Does to an object what `kubectl apply` and the API server would: drops nulls, refuses unknown fields, fills in
//! defaults, and checks the CRD's schema and then its rules.

mod fields;
mod schema;
mod wording;

use cultivar_api::guard::MAX_DEPTH;
use kube_cel::CompiledSchema;
use serde_json::Value;

use super::{problem::Problem, yaml::Node};

/// The checks for one kind of object.
pub struct Admission {
    schema: Value,
    values: jsonschema::Validator,
    rules: CompiledSchema,
}

impl Admission {
    /// `crd` is YAML.
    pub fn new(crd: &str) -> Self {
        let mut crd: Value = serde_yaml::from_str(crd).expect("the CRD is generated");
        let schema = schema::for_creation(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take());
        let values = jsonschema::draft4::new(&schema).expect("the CRD's schema is one of draft 4");
        Self { values, rules: kube_cel::compile_schema(&schema), schema }
    }

    /// The object as it would be stored, unless there are errors among the problems.
    pub fn admit(&self, mut object: Value, layout: &Node) -> (Value, Vec<Problem>) {
        // The API server ignores it, so what `kubectl get` printed can be applied again.
        object.as_object_mut().and_then(|fields| fields.remove("status"));
        let fields::Findings { mut problems, meant } = fields::check(&mut object, &self.schema, layout);
        let object = kube_cel::apply_defaults(&self.schema, &object);

        let refusals = self.values.iter_errors(&object).map(|error| wording::explain(&error, layout));
        // A misspelt field is missing too, but one message is enough.
        problems.extend(refusals.filter(|problem| !meant.contains(&problem.field)));
        if ["name", "generateName"].iter().all(|key| object["metadata"][key].is_null()) {
            problems.push(Problem::error("metadata.name", "is required"));
        }
        if depth(&object) > MAX_DEPTH {
            problems
                .push(Problem::error("", format!("the operator ignores what is nested more than {MAX_DEPTH} deep")));
        }
        // Rules take for granted that the schema holds.
        if !problems.iter().any(Problem::is_error)
            && let Err(broken) = kube_cel::validate_compiled(&self.rules, &object, None)
        {
            problems.extend(broken.into_iter().map(|rule| Problem::error(rule.field_path, rule.message)));
        }
        (object, problems)
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
