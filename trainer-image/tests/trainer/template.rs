//! `templates/trainer`. Its program is an example of this crate, which spares it a build of its own.

use std::{path::Path, process::Command};

use serde_json::Value;

use crate::harness::stderr;

#[test]
fn the_template_learns() {
    let program = Path::new(env!("CARGO_BIN_EXE_cultivar-trainer")).with_file_name("examples/template");
    let output = Command::new(program).env_clear().args(["width=32", "lr=0.02", "batch_size=100"]).output();
    let output = output.expect("cargo test builds the examples, unless it is told which tests to build");
    assert!(output.status.success(), "{}", stderr(&output));
    let printed = String::from_utf8(output.stdout).unwrap();
    let accuracy = printed.split_whitespace().rev().find_map(|pair| pair.strip_prefix("accuracy=")).unwrap();
    assert!(accuracy.parse::<f64>().unwrap() > 0.95, "{printed}");
}

#[test]
fn the_template_is_a_workspace_of_its_own_that_needs_only_this_crate() {
    let library = Path::new(env!("CARGO_MANIFEST_DIR"));
    let template = library.with_file_name("templates").join("trainer");
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(&template).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(metadata["workspace_root"].as_str(), template.to_str());
    let dependencies = metadata["packages"][0]["dependencies"].as_array().unwrap();
    assert!(dependencies.iter().map(|dependency| dependency["path"].as_str()).eq([library.to_str()]));
}
