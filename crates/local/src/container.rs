//! Makes a process of a worker pod's first container, as a kubelet would.

use std::{
    collections::HashMap,
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use cultivar_protocol::pod::{CPU_REQUEST_VAR, POD_IP_VAR, SETUP_VAR, Setup, StoreLocation};
use k8s_openapi::api::core::v1::Container;
use sha2::{Digest, Sha256};

use crate::{agent, gpus};

const SCRIPTS: [&str; 9] = ["py", "sh", "R", "jl", "lua", "yaml", "yml", "toml", "gin"];
const LARGEST_HASHED: u64 = 64 << 20;

/// What stands for a pod's volumes and resources.
pub struct Surroundings<'a> {
    pub home: &'a Path,
    pub plugin: &'a Path,
    pub store: Option<&'a Path>,
    pub token: &'a str,
    pub cores: usize,
}

pub fn command(container: &Container, around: &Surroundings) -> anyhow::Result<Command> {
    let mut variables = HashMap::new();
    for variable in container.env.iter().flatten() {
        let value = match &variable.value_from {
            Some(_) => env::var(&variable.name).ok(),
            None => Some(expand(variable.value.as_deref().unwrap_or_default(), &variables)),
        };
        variables.extend(value.map(|value| (variable.name.clone(), value)));
    }
    let setup = serde_json::from_str(variables.get(SETUP_VAR).context("the pod has no agent")?)?;
    let setup = relocate(setup, container, around)?;
    let program = around.home.join("bin").join(agent::NAME);
    fs::create_dir_all(around.home.join("bin"))?;
    symlink(around.plugin, &program)?;
    fs::write(&setup.token_path, around.token)?;

    let mut command = Command::new(program);
    let words = container.command.iter().chain(&container.args).flatten().skip(1);
    command.args(words.map(|word| expand(word, &variables))).envs(&variables);
    command.env(SETUP_VAR, serde_json::to_string(&setup)?).env(POD_IP_VAR, "127.0.0.1");
    command.env(CPU_REQUEST_VAR, around.cores.to_string()).env(agent::RUNNER_VAR, std::process::id().to_string());
    if let Some(folder) = working_dir(container) {
        command.current_dir(folder);
    }
    Ok(command)
}

fn relocate(mut setup: Setup, container: &Container, around: &Surroundings) -> anyhow::Result<Setup> {
    let text =
        |path: &Path| path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()));
    let shared = around.home.parent().context("a home is in the workspace")?;
    (setup.home, setup.token_path) = (text(around.home)?, text(&around.home.join("token"))?);
    setup.staging = None;
    setup.keep_working_dir &= setup.code.is_some() || working_dir(container).is_some();
    match &mut setup.store {
        Some(StoreLocation::Volume { root }) => *root = text(around.store.context("there is no store")?)?,
        Some(StoreLocation::S3(bucket)) => bucket.credentials_dir = None,
        None => {}
    }
    if let Some(code) = &mut setup.code {
        code.dir = text(&shared.join("code"))?;
    }
    if !setup.setup_command.is_empty() {
        // Here all pods install into one environment.
        setup.setup_command.splice(..0, ["flock".to_owned(), text(&shared.join("setup.lock"))?]);
    }
    Ok(setup)
}

fn working_dir(container: &Container) -> Option<&Path> {
    container.working_dir.as_deref().map(Path::new).filter(|folder| folder.is_dir())
}

pub fn asked_gpus(container: &Container) -> usize {
    let limit = || container.resources.as_ref()?.limits.as_ref()?.get(gpus::RESOURCE)?.0.parse().ok();
    limit().unwrap_or(0)
}

/// Stands for an image's digest: that of the programs and scripts which the command names by their paths. Otherwise an
/// edited script would be given the old one's results. It is empty if there are none.
pub fn digest(container: &Container) -> String {
    let words = container.command.iter().chain(&container.args).flatten().skip(1);
    let words = words.flat_map(|word| word.split(|it: char| it.is_whitespace() || "=;'\"".contains(it)));
    let path = |(position, word): (usize, &str)| -> Option<PathBuf> {
        let path = Some(PathBuf::from(word)).filter(|it| it.is_absolute());
        let path = path.or_else(|| Some(working_dir(container)?.join(word)))?;
        // After `run` and `--`.
        let is_code = position == 2 || SCRIPTS.contains(&path.extension()?.to_str()?);
        (is_code && path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_HASHED)).then_some(path)
    };
    let digests: Vec<_> =
        words.enumerate().filter_map(path).filter_map(|it| fs::read(it).ok()).map(Sha256::digest).collect();
    if digests.is_empty() { String::new() } else { format!("sha256:{}", hex::encode(Sha256::digest(digests.concat()))) }
}

/// The kubelet's rules: `$$` is `$`, and `$(NAME)` stays as it is unless the container has that variable.
fn expand(mut text: &str, variables: &HashMap<String, String>) -> String {
    let mut result = String::new();
    while let Some((before, after)) = text.split_once('$') {
        result.push_str(before);
        let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        text = if let Some((name, rest)) = reference {
            result.push_str(&variables.get(name).cloned().unwrap_or_else(|| format!("$({name})")));
            rest
        } else {
            result.push('$');
            after.strip_prefix('$').unwrap_or(after)
        };
    }
    result + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_as_on_a_node() {
        let variables = [("A".to_owned(), "$(A)1".to_owned())].into();
        assert_eq!(expand("$(A) $$(A) $(B) $$$(A) $A $(A $", &variables), "$(A)1 $(A) $(B) $$(A)1 $A $(A $");
    }
}
