//! Expands `$(NAME)` for the variables that each trial has, by the rules that the kubelet has for the container's own.
//!
//! The kubelet goes first. It leaves a name that it doesn't know as it is, but halves every `$$`, which would turn an
//! escaped reference into a live one. So the operator [doubles those](protect) beforehand.

use crate::{Params, process, substitution::substitute};

pub const PARAM_PREFIX: &str = "PARAM_";

const NAMES: [&str; 27] = [
    process::TRIAL_VAR,
    process::PARAMS_VAR,
    process::SEED_VAR,
    process::ITERATION_VAR,
    process::HOSTS_VAR,
    process::OUTPUT_DIR_VAR,
    process::RESTORE_DIR_VAR,
    process::RESTORE_IS_INITIAL_VAR,
    process::INTERRUPT_FILE_VAR,
    process::SOCKET_VAR,
    "RANK",
    "LOCAL_RANK",
    "GROUP_RANK",
    "ROLE_RANK",
    "ROLE_NAME",
    "WORLD_SIZE",
    "LOCAL_WORLD_SIZE",
    "GROUP_WORLD_SIZE",
    "ROLE_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "TORCHELASTIC_RUN_ID",
    "PET_NNODES",
    "PET_NPROC_PER_NODE",
    "PET_NODE_RANK",
    "PET_MASTER_ADDR",
    "PET_MASTER_PORT",
];

/// `$(NAME)` for one of a trial's variables.
struct Reference<'a> {
    before: &'a str,
    /// Each pair stands for one `$`, and one that is left over makes the reference live.
    dollars: usize,
    name: &'a str,
    after: &'a str,
}

fn first_reference(text: &str) -> Option<Reference<'_>> {
    text.match_indices("$(").find_map(|(at, _)| {
        let (name, after) = text[at + 2..].split_once(')')?;
        let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        let before = text[..at].trim_end_matches('$');
        (NAMES.contains(&name) || name.strip_prefix(PARAM_PREFIX).is_some_and(is_name)).then(|| Reference {
            before,
            dollars: at + 1 - before.len(),
            name,
            after,
        })
    })
}

/// The names of the trial's variables that the text would be given the values of.
pub fn referenced(text: &str) -> impl Iterator<Item = &str> {
    let all = std::iter::successors(first_reference(text), |reference| first_reference(reference.after));
    all.filter(|reference| reference.dollars % 2 == 1).map(|reference| reference.name)
}

/// The text for a pod's spec, from which the kubelet makes what [`expand`] expects.
pub fn protect(mut text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    while let Some(Reference { before, dollars, name, after }) = first_reference(text) {
        result.extend([before, &"$".repeat(dollars / 2 * 4 + dollars % 2), "(", name, ")"]);
        text = after;
    }
    result + text
}

/// Fills in variables and parameters in one pass, so that a value stays text. Nothing if the trial lacks one of them.
pub fn expand<'a>(mut text: &str, params: &Params, variable: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let mut result = String::with_capacity(text.len());
    while let Some(Reference { before, dollars, name, after }) = first_reference(text) {
        result.extend([substitute(before, params).ok()?, "$".repeat(dollars / 2)]);
        if dollars % 2 == 1 {
            result.push_str(variable(name)?);
        } else {
            result.extend(["(", name, ")"]);
        }
        text = after;
    }
    Some(result + &substitute(text, params).ok()?)
}

/// Whether the text is one placeholder or reference, and nothing else.
pub fn is_only_a_value(text: &str) -> bool {
    let name = text.strip_prefix(crate::substitution::OPENING).and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| !name.contains('}'))
        || first_reference(text).is_some_and(|it| (it.before, it.dollars, it.after) == ("", 1, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Through the operator, the kubelet and the agent.
    fn seen(written: &str) -> Option<String> {
        let params = [("note".to_owned(), "$(RANK)".into())].into();
        let variable = |name: &str| match name {
            "RANK" => Some("3"),
            "PARAM_a.b" => Some("${params.note}"),
            _ => None,
        };
        expand(&protect(written).replace("$$", "$"), &params, variable)
    }

    #[test]
    fn references_expand_and_escapes_hold_as_in_kubernetes() {
        for (written, expected) in [
            ("r$(RANK)-$(RANK)", "r3-3"),
            ("$$(RANK) $$$(RANK) $$$$(RANK)", "$(RANK) $3 $$(RANK)"),
            ("$(date) $(echo $(RANK)) $((RANK + 1)) $(RANK", "$(date) $(echo 3) $((RANK + 1)) $(RANK"),
            ("${params.note} $(PARAM_a.b)", "$(RANK) ${params.note}"),
        ] {
            assert_eq!(seen(written).as_deref(), Some(expected), "{written}");
        }
    }

    #[test]
    fn a_variable_that_the_trial_lacks_gives_nothing() {
        assert_eq!([seen("--from=$(CULTIVAR_RESTORE_DIR)"), seen("$(RANK)${params.other}")], [None, None]);
    }
}
