//! Completion in kubectl's way: it passes the words typed so far, and reads a candidate a line and then a directive.

use std::{env, ffi::OsString, io, time::Duration};

use clap::{Arg, ArgMatches, Command, CommandFactory, FromArgMatches};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate, complete};
use cultivar_api::{Experiment, Trial};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, api::ListParams};

use crate::{
    Arguments,
    cluster::{Cluster, Flags, Namespaced, name},
    output::print,
    terminal::plain,
};

pub const VERB: &str = "__complete";
/// Cobra's directives.
const NO_SPACE: u8 = 2;
const NO_FILES: u8 = 4;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Source {
    Experiments,
    Trials,
    /// Trials are many, so they wait until what is typed can't be the start of an Experiment's name.
    Either,
    Namespaces,
    Contexts,
}

pub fn run(mut words: Vec<OsString>) -> io::Result<()> {
    if words.is_empty() {
        words.push(OsString::new());
    }
    words.insert(0, "kubectl-cultivar".into());
    let last = words.len() - 1;
    let typed = words[last].to_string_lossy().into_owned();
    let flags = flags_in(&words[..last]);
    let attach = |arg: Arg| {
        let source = match arg.get_id().as_str() {
            "experiment" | "experiments" => Source::Experiments,
            "trial" | "trials" => Source::Trials,
            "name" | "names" => Source::Either,
            "namespace" => Source::Namespaces,
            "context" => Source::Contexts,
            _ => return arg,
        };
        let (flags, typed) = (flags.clone(), typed.clone());
        arg.add(ArgValueCandidates::new(move || {
            let names = flags.as_ref().and_then(|flags| look_up(flags, source, &typed));
            names.into_iter().flatten().map(CompletionCandidate::new).collect::<Vec<_>>()
        }))
    };
    let mut command = Arguments::command().mut_args(attach).mut_subcommands(|verb: Command| verb.mut_args(attach));
    let found = complete(&mut command, words, last, env::current_dir().ok().as_deref()).unwrap_or_default();

    // kubectl completes the value alone in `--flag=value`, and offers flags only after a dash.
    let flag = typed.split_inclusive('=').next().filter(|flag| flag.starts_with("--") && flag.ends_with('='));
    let (mut lines, mut directive) = (Vec::new(), NO_FILES);
    for candidate in found.iter().filter(|candidate| !candidate.is_hide_set()) {
        let value = candidate.get_value().to_string_lossy();
        if value.starts_with('-') && !typed.starts_with('-') {
            continue;
        }
        if value.ends_with('/') {
            directive |= NO_SPACE;
        }
        let help = candidate.get_help().map(ToString::to_string).unwrap_or_default();
        let help = help.lines().next().map(|help| format!("\t{help}")).unwrap_or_default();
        lines.push(format!("{}{help}\n", plain(value.strip_prefix(flag.unwrap_or_default()).unwrap_or(&value))));
    }
    print(format!("{}:{directive}\n", lines.concat()))
}

/// What the unfinished command line says about the cluster.
fn flags_in(words: &[OsString]) -> Option<Flags> {
    let parse = |words: &[OsString]| -> Option<ArgMatches> {
        Arguments::command().ignore_errors(true).try_get_matches_from(words).ok()
    };
    // The last word may be a flag whose value is being typed.
    (1..=words.len()).rev().find_map(|length| Flags::from_arg_matches(&parse(&words[..length])?).ok())
}

fn look_up(flags: &Flags, source: Source, typed: &str) -> Option<Vec<String>> {
    if let Source::Contexts = source {
        return Some(flags.read_kubeconfig().ok()?.contexts.into_iter().map(|context| context.name).collect());
    }
    let ask = async {
        let cluster = Cluster::connect(flags).await.ok()?;
        let (prefix, source) = match typed.split_once('/') {
            Some((kind, _)) if kind.contains("trial") => (format!("{kind}/"), Source::Trials),
            Some((kind, _)) => (format!("{kind}/"), Source::Experiments),
            None => (String::new(), source),
        };
        let names = match source {
            Source::Trials => names::<Trial>(&cluster).await?,
            Source::Namespaces | Source::Contexts => {
                let list = Api::<Namespace>::all(cluster.client()).list_metadata(&ListParams::default()).await.ok()?;
                list.items.iter().map(|namespace| name(namespace).to_owned()).collect()
            }
            Source::Experiments | Source::Either => {
                let mut found = names::<Experiment>(&cluster).await?;
                if matches!(source, Source::Either) && !found.iter().any(|name| name.starts_with(typed)) {
                    found = names::<Trial>(&cluster).await?;
                }
                found
            }
        };
        Some(names.into_iter().map(|name| format!("{prefix}{name}")).collect())
    };
    crate::runtime().ok()?.block_on(async { tokio::time::timeout(PATIENCE, Box::pin(ask)).await.ok()? })
}

async fn names<K: Namespaced>(cluster: &Cluster) -> Option<Vec<String>> {
    let list = cluster.api::<K>().list_metadata(&ListParams::default()).await.ok()?;
    Some(list.items.into_iter().filter_map(|object| object.metadata.name).collect())
}
