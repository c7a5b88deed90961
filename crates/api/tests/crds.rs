//! The generated CustomResourceDefinitions. What a real API server makes of them is tested in `e2e`.

use std::{fs, path::Path};

use cultivar_api::crd;
use serde_json::Value;

fn definitions() -> [(&'static str, Value); 2] {
    crd::files().map(|(name, yaml)| (name, serde_yaml::from_str(&yaml).unwrap()))
}

/// Every field of every definition, with its path.
fn fields() -> Vec<(String, Value)> {
    let root =
        |(name, crd): (&str, Value)| (name.to_owned(), crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone());
    let mut pending = Vec::from(definitions().map(root));
    let mut fields = Vec::new();
    while let Some((path, schema)) = pending.pop() {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            pending.push((format!("{path}.{name}"), field.clone()));
            fields.push((format!("{path}.{name}"), field.clone()));
        }
        pending.extend(schema.get("items").map(|items| (path, items.clone())));
    }
    fields
}

#[test]
fn the_published_files_match_the_types() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for (name, yaml) in crd::files() {
        for file in [format!("deploy/crds/{name}"), format!("charts/cultivar/definitions/{name}")] {
            let is_current = fs::read_to_string(repository.join(&file)).is_ok_and(|published| published == yaml);
            assert!(is_current, "{file} is out of date: run `{}`", crd::REGENERATE);
        }
    }
}

#[test]
fn the_reference_page_matches_the_types() {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/api.md"));
    assert!(page.is_ok_and(|page| page == crd::reference()), "docs/api.md is out of date: run `{}`", crd::REGENERATE);
}

#[test]
fn each_definition_fits_well_within_the_annotation_that_kubectl_apply_copies_it_to() {
    const ANNOTATION_LIMIT: usize = 256 << 10;
    for (name, definition) in definitions() {
        let size = definition.to_string().len();
        assert!(size < ANNOTATION_LIMIT * 3 / 4, "{name} is {size} bytes of JSON");
    }
}

#[test]
fn every_field_of_ours_is_documented() {
    let is_ours = |path: &str| !path.contains(".workers.template.");
    let undocumented = fields().into_iter().filter(|(path, field)| is_ours(path) && field["description"].is_null());
    assert_eq!(undocumented.map(|(path, _)| path).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_format_is_one_that_kubernetes_knows() {
    for (path, field) in fields() {
        let format = field["format"].as_str();
        assert!(matches!(format, None | Some("int32" | "int64" | "double" | "date-time")), "{path} is {format:?}");
    }
}
