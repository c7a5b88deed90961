//! Where a pod template may say `${params.<name>}`, and what it may name there.

use cultivar_protocol::substitution::OPENING;
use cultivar_tuning::Space;
use serde_json::Value;

use crate::{ExperimentSpec, SpecError};

/// When a place in the template gets its parameters.
enum Filling {
    /// As a trial's process starts. An inactive parameter drops the argument or variable.
    ForProcess,
    /// As a pod is made, which can't do without a value.
    ForPod,
    Never,
}

impl Filling {
    fn at(path: &[&str]) -> Self {
        match path {
            ["spec", "containers", "0", "command" | "args", _] | ["spec", "containers", "0", "env", _, "value"] => {
                Self::ForProcess
            }
            ["spec", "containers" | "initContainers", _, "image"]
            | ["spec", "containers" | "initContainers", _, "resources", "limits" | "requests", _] => Self::ForPod,
            _ => Self::Never,
        }
    }
}

impl ExperimentSpec {
    pub(crate) fn check_placeholders(&self, space: &Space) -> Result<(), SpecError> {
        self.check_part(space, &self.workers.template, &[], "workers.template")
    }

    /// `field` spells `path` for people.
    fn check_part(&self, space: &Space, part: &Value, path: &[&str], field: &str) -> Result<(), SpecError> {
        match part {
            Value::String(text) => self.check_text(space, text, &Filling::at(path), field),
            Value::Array(items) => items.iter().enumerate().try_for_each(|(position, item)| {
                let position = position.to_string();
                let label = item["name"].as_str().filter(|_| path.ends_with(&["env"])).unwrap_or(&position);
                self.check_part(space, item, &[path, &[position.as_str()]].concat(), &format!("{field}[{label}]"))
            }),
            Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
                let field = format!("{field}.{key}");
                self.check_text(space, key, &Filling::Never, &field)?;
                self.check_part(space, value, &[path, &[key.as_str()]].concat(), &field)
            }),
            _ => Ok(()),
        }
    }

    fn check_text(&self, space: &Space, text: &str, filling: &Filling, field: &str) -> Result<(), SpecError> {
        for name in names(text) {
            let refuse = |problem| SpecError::new(field, format!("{OPENING}{name}}} {problem}"));
            return Err(match filling {
                Filling::Never => refuse(
                    "would never be filled in; parameters go in the first container's command, args and env values, \
                     and in any container's image and resources",
                ),
                _ if self.parameters.iter().all(|parameter| parameter.name != name) => {
                    refuse("names no parameter").about_unknown(name)
                }
                Filling::ForPod if space.is_conditional(name) => {
                    refuse("can be inactive, but every pod needs a value here; use an expression with a default")
                }
                _ => continue,
            });
        }
        match filling {
            Filling::ForPod if text.rsplit_once(OPENING).is_some_and(|(_, rest)| !rest.contains('}')) => {
                Err(SpecError::new(field, format!("{OPENING} has no closing }}")))
            }
            _ => Ok(()),
        }
    }
}

/// As the agent finds them: from each opening to the next `}`.
fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('}').filter_map(|piece| Some(piece.strip_suffix('}')?.split_once(OPENING)?.1))
}
