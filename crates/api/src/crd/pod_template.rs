//! The schema of a pod template: typed, so that a misspelt field is refused, and small enough for `kubectl apply`.

use k8s_openapi::{
    api::core::v1::{EphemeralContainer, PodTemplateSpec},
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::visit;

pub(crate) const NEEDS_COMMAND: &str =
    "the first container needs a command, because an image's ENTRYPOINT can't be seen";

pub(crate) fn schema(_: &mut SchemaGenerator) -> Schema {
    // A generator of its own leaves references in place, so that types can be replaced by name.
    let mut generator = SchemaGenerator::default();
    let mut template = PodTemplateSpec::json_schema(&mut generator).to_value();
    let mut types = generator.take_definitions(false);

    // A Pod takes `cpu: 0.5`, which int-or-string refuses, and there is no typed number-or-string.
    types[&*Quantity::schema_name()] = json!({
        "x-kubernetes-preserve-unknown-fields": true,
        "pattern": r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.",
    });
    // No pod can be created with one, so its fields would only take up room.
    types[&*EphemeralContainer::schema_name()] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    // The rest of an object's metadata is the API server's to write.
    let metadata = types[&*ObjectMeta::schema_name()]["properties"].as_object_mut().expect("metadata has fields");
    metadata.retain(|name, _| matches!(name.as_str(), "annotations" | "creationTimestamp" | "labels" | "name"));

    visit(&mut template, &mut |schema| {
        inline_reference(schema, &types);
        shorten_description(schema);
    });
    template["required"] = json!(["spec"]);
    template.try_into().expect("an object is a schema")
}

/// The type's own description is left out: the field that has the type says what it is for.
fn inline_reference(schema: &mut Map<String, Value>, types: &Map<String, Value>) {
    let Some(Value::String(reference)) = schema.remove("$ref") else { return };
    let name = reference.trim_start_matches("#/$defs/");
    let definition = types[name].as_object().expect("a type's schema is an object");
    schema.extend(definition.clone().into_iter().filter(|(keyword, _)| keyword != "description"));
}

/// Keeps the first sentence. `kubectl explain pod` has the rest.
fn shorten_description(schema: &mut Map<String, Value>) {
    let Some(Value::String(text)) = schema.get_mut("description") else { return };
    let ends_sentence = |&dot: &usize| {
        let (before, after) = text.split_at(dot);
        let is_label_or_abbreviation = before.ends_with("e.g") || before.ends_with("i.e") || !before.contains(' ');
        after[1..].starts_with(char::is_whitespace) && !is_label_or_abbreviation
    };
    if let Some(dot) = text.match_indices('.').map(|(dot, _)| dot).find(ends_sentence) {
        text.truncate(dot + 1);
    }
}
