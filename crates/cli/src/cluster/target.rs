//! The objects that a command line names: `tour`, `cexp/tour`, `tour-3`, `ctrial/tour-3`.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use cultivar_api::{Experiment, Trial};
use kube::ResourceExt;

use super::{Cluster, is_child, name, refusal_code};
use crate::output::words::{listed, suggestion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Experiment,
    Trial,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub kind: Option<Kind>,
    pub name: String,
}

pub enum Object {
    Experiment(Box<Experiment>),
    Trial(Box<Trial>),
}

/// An Experiment, or one Trial of it.
pub struct Scope {
    pub experiment: Experiment,
    pub trial: Option<Trial>,
}

pub fn is_object_name(text: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.starts_with(is_alphanumeric) && text.chars().all(|it| is_alphanumeric(it) || matches!(it, '-' | '.'))
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('/').map_or((None, text), |(kind, name)| (Some(kind), name));
        let kind = kind.map(|kind| {
            let spelled = kind.to_lowercase();
            match spelled.trim_end_matches(".cultivar.dev").trim_end_matches(".v1alpha1") {
                "cexp" | "experiment" | "experiments" => Ok(Kind::Experiment),
                "ctrial" | "trial" | "trials" => Ok(Kind::Trial),
                _ => Err(format!("{kind:?} is neither cexp nor ctrial")),
            }
        });
        if !is_object_name(name) {
            return Err("a name holds lower-case letters, digits, '-' and '.'".to_owned());
        }
        Ok(Self { kind: kind.transpose()?, name: name.to_owned() })
    }
}

impl Cluster {
    /// A bare name is looked for as the `likely` kind first.
    pub async fn find(&self, wanted: &Name, likely: Kind) -> anyhow::Result<Object> {
        let other = if likely == Kind::Trial { Kind::Experiment } else { Kind::Trial };
        let kinds = wanted.kind.map_or(vec![likely, other], |kind| vec![kind]);
        for &kind in &kinds {
            let found = self.get_as(&wanted.name, kind).await;
            if !found.as_ref().is_err_and(|error| refusal_code(error) == Some(404)) {
                return found;
            }
        }
        let names =
            if kinds[0] == Kind::Trial { Vec::new() } else { self.experiment_names().await.unwrap_or_default() };
        let hint = suggestion(&wanted.name, names.iter().map(String::as_str));
        let kinds: Vec<_> = kinds.iter().map(|kind| format!("{kind:?}")).collect();
        bail!("{} {:?} not found in {}{hint}", kinds.join(" or "), wanted.name, self.place())
    }

    async fn get_as(&self, name: &str, kind: Kind) -> anyhow::Result<Object> {
        match kind {
            Kind::Experiment => self.get(name).await.map(|it| Object::Experiment(Box::new(it))),
            Kind::Trial => self.get(name).await.map(|it| Object::Trial(Box::new(it))),
        }
    }

    pub async fn experiment_names(&self) -> anyhow::Result<Vec<String>> {
        match self.store() {
            Some(store) => Ok(store.names()),
            None => Ok(self.list::<Experiment>("").await?.iter().map(|it| name(it).to_owned()).collect()),
        }
    }

    /// Without a name, the namespace's only Experiment.
    pub async fn scope(&self, wanted: Option<&Name>, likely: Kind) -> anyhow::Result<Scope> {
        let Some(wanted) = wanted else {
            return Ok(Scope { experiment: self.only_experiment().await?, trial: None });
        };
        Ok(match self.find(wanted, likely).await? {
            Object::Experiment(experiment) => Scope { experiment: *experiment, trial: None },
            Object::Trial(trial) => Scope { experiment: self.owner_of(&trial).await?, trial: Some(*trial) },
        })
    }

    pub async fn trials_in(&self, scope: &Scope) -> anyhow::Result<Vec<Trial>> {
        match &scope.trial {
            Some(trial) => Ok(vec![trial.clone()]),
            None => self.trials(&scope.experiment).await,
        }
    }

    async fn only_experiment(&self) -> anyhow::Result<Experiment> {
        let all = self.experiment_names().await?;
        let names = listed(all.iter().map(String::as_str));
        ensure!(all.len() < 2, "name one of the Experiments in {}: {names}", self.place());
        self.get(all.first().with_context(|| format!("there is no Experiment in {}", self.place()))?).await
    }

    async fn owner_of(&self, trial: &Trial) -> anyhow::Result<Experiment> {
        let orphan = || format!("the Trial {} belongs to no Experiment", name(trial));
        let owner = trial.owner_references().iter().find(|owner| owner.kind == "Experiment").with_context(orphan)?;
        let experiment = self.get(&owner.name).await?;
        ensure!(is_child(trial, &experiment), orphan());
        Ok(experiment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_kubectl_takes_or_prints_is_a_name() {
        for (text, kind) in [
            ("a.b-1", None),
            ("cexp/a.b-1", Some(Kind::Experiment)),
            ("Experiment/a.b-1", Some(Kind::Experiment)),
            ("experiment.cultivar.dev/a.b-1", Some(Kind::Experiment)),
            ("ctrial/a.b-1", Some(Kind::Trial)),
            ("trials.v1alpha1.cultivar.dev/a.b-1", Some(Kind::Trial)),
        ] {
            assert_eq!(text.parse(), Ok(Name { kind, name: "a.b-1".into() }));
        }
    }

    #[test]
    fn what_would_change_a_url_is_no_name() {
        for text in ["", "cexp/", "pod/a", "cexp/a/status", "..", "a?watch=1", "a b", "trials.kubeflow.org/a"] {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }
}
