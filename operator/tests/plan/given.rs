//! Builds the state that a stage is given, from JSON merge patches over defaults.
//!
//! The Experiment is `tour`, with its folder open. Trials are `tour-0`, `tour-1` and so on as they are added, groups
//! are `g0`, `g1`, and their pods `g0-0`, `g0-1`. A pod's UID is its name. In any string, `$pods`, `$setup` and
//! `$template` stand for the digests of the spec as it is when the stage runs.

use std::sync::Arc;

use cultivar_api::{Experiment, Trial};
use cultivar_operator::{
    plan::{self, Step, Write},
    view::{Compiled, Link, Neighbour, Observation, Obstacle, Rival, Roster, Seniority, Standing, View},
};
use cultivar_protocol::control::{Down, VERSION};
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::parts::{Patch, at, container, template, time};

#[derive(Clone)]
pub struct Given {
    experiment: Value,
    trials: Vec<Value>,
    /// The names of those that the operator has seen go since.
    deleted: Vec<String>,
    pods: Vec<Value>,
    /// What each group's lead has said.
    leads: Vec<Value>,
    rivals: Vec<Rival>,
    neighbours: Vec<Neighbour>,
    senior_group: Option<Seniority>,
    obstacle: Option<Obstacle>,
    unchanged_for: i64,
}

pub fn given() -> Given {
    let experiment = json!({
        "metadata": {"name": "tour", "namespace": "team", "uid": "tour", "generation": 1},
        "spec": {
            "objective": {"metric": "score", "mode": "Maximize"},
            "parameters": [{"name": "lr", "float": {"min": 0.001, "max": 1}}],
            "search": {"samples": 2},
            "parallelism": 2,
            "stop": {"iterations": 10},
            "storage": {"pvc": {"claimName": "store"}},
            "workers": {"template": template("train:1")},
        },
        "status": {
            "observedGeneration": 1, "incarnation": 1, "folder": "team/tour", "seed": 1, "storedMetric": "score",
        },
    });
    Given {
        experiment,
        trials: Vec::new(),
        deleted: Vec::new(),
        pods: Vec::new(),
        leads: Vec::new(),
        rivals: Vec::new(),
        neighbours: Vec::new(),
        senior_group: None,
        obstacle: None,
        unchanged_for: 60,
    }
}

pub fn owner() -> Value {
    json!({
        "apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "name": "tour", "uid": "tour",
        "controller": true,
    })
}

fn last(items: &mut [Value]) -> &mut Value {
    items.last_mut().expect("a patch follows what it changes")
}

/// The Experiment and its surroundings.
impl Given {
    pub fn metadata(mut self, patch: Value) -> Self {
        self.experiment["metadata"].merge(patch);
        self
    }

    pub fn spec(mut self, patch: Value) -> Self {
        self.experiment["spec"].merge(patch);
        self
    }

    pub fn status(mut self, patch: Value) -> Self {
        self.experiment["status"].merge(patch);
        self
    }

    pub fn unopened(self) -> Self {
        self.status(json!({"incarnation": null, "folder": null, "seed": null, "storedMetric": null}))
    }

    pub fn resuming(self) -> Self {
        self.status(json!({"incarnation": 2, "resumingAfter": ""}))
    }

    pub fn without_storage(self) -> Self {
        self.spec(json!({"storage": null})).status(json!({"folder": null, "storedMetric": null}))
    }

    pub fn deleted(self) -> Self {
        self.metadata(json!({"deletionTimestamp": at(-1)}))
    }

    pub fn just_written(self) -> Self {
        Self { unchanged_for: 0, ..self }
    }

    pub fn rival(mut self, standing: Standing) -> Self {
        self.rivals.push(Rival { uid: "rival".to_owned(), standing });
        self
    }

    /// Another Experiment of the namespace, named `earlier`, as are its Trials.
    pub fn neighbour(mut self, other: Self) -> Self {
        let other = other.metadata(json!({"name": "earlier"}));
        let trials = json!(other.trials).to_string().replace("tour-", "earlier-");
        let trials = serde_json::from_str(&trials).expect("only names have changed");
        self.neighbours.push(Neighbour { experiment: Arc::new(parse(&other.experiment)), trials });
        self
    }

    pub fn senior_group_since(self, seconds: i64) -> Self {
        Self { senior_group: Some(Seniority(time(seconds), "other".to_owned())), ..self }
    }

    pub fn refused(self, reason: &str) -> Self {
        Self { obstacle: Some(Obstacle::new(reason, "the API server says no")), ..self }
    }
}

/// Trials. A patch goes to the one that was added last.
impl Given {
    /// `null` is a Trial with no status.
    pub fn trial(mut self, status: Value) -> Self {
        let name = format!("tour-{}", self.trials.len());
        let metadata = json!({"name": name, "uid": name, "creationTimestamp": at(-60), "ownerReferences": [owner()]});
        let mut trial = json!({"metadata": metadata, "spec": {"parameters": {"lr": 0.1}}});
        trial["status"] = status;
        self.trials.push(trial);
        self
    }

    pub fn trials(self, count: usize, status: &Value) -> Self {
        (0..count).fold(self, |given, _| given.trial(status.clone()))
    }

    pub fn trial_metadata(mut self, patch: Value) -> Self {
        last(&mut self.trials)["metadata"].merge(patch);
        self
    }

    pub fn trial_spec(mut self, patch: Value) -> Self {
        last(&mut self.trials)["spec"].merge(patch);
        self
    }

    pub fn trial_status(mut self, patch: Value) -> Self {
        last(&mut self.trials)["status"].merge(patch);
        self
    }

    /// The operator has seen it deleted and made again, with no status.
    pub fn made_again(mut self) -> Self {
        self.deleted.push(parse(&last(&mut self.trials)["metadata"]["name"]));
        self
    }

    /// Patches `spec.parameters`.
    pub fn edit(self, parameters: Value) -> Self {
        self.trial_spec(Value::from_iter([("parameters", parameters)]))
    }

    /// A Trial that was given to `g0` as it was created, a moment ago.
    pub fn head_start(self, start: &Value) -> Self {
        let annotations = json!({"cultivar.dev/first-worker": start.to_string()});
        self.trial(Value::Null).trial_metadata(json!({"annotations": annotations, "creationTimestamp": at(0)}))
    }
}

/// Worker groups. A patch goes to the pod or the group that was added last.
impl Given {
    /// One pod of the present template, whose lead is connected and ready.
    pub fn group(mut self) -> Self {
        let report = json!({"sequence": 1, "ready": true, "trials": [], "notices": []});
        self.leads.push(json!({"version": VERSION, "recorded": 0, "reportedAt": at(0), "report": report}));
        self.add_pod(0)
    }

    /// Two such pods, in an Experiment that asks for two.
    pub fn pair(self) -> Self {
        let of_two = || json!({"metadata": {"annotations": {"cultivar.dev/replicas": "2"}}});
        self.spec(json!({"workers": {"replicas": 2}})).group().pod(of_two()).add_pod(1).pod(of_two())
    }

    fn add_pod(mut self, index: u32) -> Self {
        let group = format!("g{}", self.leads.len() - 1);
        let name = format!("{group}-{index}");
        self.pods.push(json!({
            "metadata": {
                "name": name, "uid": name, "creationTimestamp": at(-60), "ownerReferences": [owner()],
                "labels": {"cultivar.dev/group": group, "cultivar.dev/index": index.to_string()},
                "annotations": {"cultivar.dev/template": "$pods"},
            },
            "spec": {"containers": [{"name": "trainer", "image": "train:1"}]},
            "status": {
                "phase": "Running",
                "conditions": [
                    {"type": "PodScheduled", "status": "True", "lastTransitionTime": at(-10)},
                    {"type": "Ready", "status": "True"},
                ],
                "containerStatuses": [container()],
            },
        }));
        self
    }

    pub fn pod(mut self, patch: Value) -> Self {
        last(&mut self.pods).merge(patch);
        self
    }

    /// Patches the status of the pod's container.
    pub fn container(mut self, patch: Value) -> Self {
        last(&mut self.pods)["status"]["containerStatuses"][0].merge(patch);
        self
    }

    /// Of the first group.
    pub fn lead_placed_at(mut self, seconds: i64) -> Self {
        self.pods[0]["status"]["conditions"][0]["lastTransitionTime"] = at(seconds);
        self
    }

    pub fn outdated(self) -> Self {
        self.pod(json!({"metadata": {"annotations": {"cultivar.dev/template": "earlier"}}}))
    }

    pub fn helper(self) -> Self {
        self.group().pod(json!({"metadata": {"labels": {"cultivar.dev/helper": "true"}}}))
    }

    /// Patches `version`, `recorded`, `reportedAt`, `lostAt`, `lead` or `report`.
    pub fn link(mut self, patch: Value) -> Self {
        last(&mut self.leads).merge(patch);
        self
    }

    pub fn report(self, patch: Value) -> Self {
        self.link(Value::from_iter([("report", patch)]))
    }

    /// Adds a run to the lead's report.
    pub fn run(mut self, run: Value) -> Self {
        last(&mut self.leads)["report"]["trials"].as_array_mut().expect("the lead has reported").push(run);
        self
    }

    /// The lead has done the store task that its orders give it now.
    pub fn answer(self, outcome: Value) -> Self {
        let task = plan::orders(&self.view()).into_iter().find_map(|(_, down)| match down {
            Down::Orders(orders) => orders.chore,
            _ => None,
        });
        let report = Value::from_iter([("chore", json!(task)), ("outcome", outcome)]);
        self.report(json!({"chore": null})).report(json!({"chore": report}))
    }
}

/// Running stages.
impl Given {
    /// The state once a stage's writes to Trials and to the Experiment's status have been made.
    pub fn after(mut self, stage: &str) -> Self {
        for write in self.steps(stage).into_iter().filter_map(|step| step.write) {
            match write {
                Write::CreateTrial(new) | Write::RestoreTrial(new) | Write::UpdateTrial { new, .. } => {
                    match self.trials.iter_mut().find(|old| old["metadata"]["name"] == json!(new.metadata.name)) {
                        Some(old) => *old = json!(new),
                        None => self.trials.push(json!(new)),
                    }
                }
                Write::SetStatus(status) => self.experiment["status"] = json!(status),
                other => panic!("{stage} makes a write that no row can follow: {other:?}"),
            }
        }
        self
    }

    /// The audit that is due has found nothing amiss.
    pub fn audited(self) -> Self {
        self.answer(json!({"found": {}})).after("audit::turn_page")
    }

    pub fn steps(&self, stage: &str) -> Vec<Step> {
        let (_, stage) = plan::STAGES.iter().find(|(name, _)| *name == stage).expect("a stage has this name");
        stage(&self.view())
    }

    pub fn view(&self) -> View {
        let experiment = Arc::new(parse::<Experiment>(&self.fill(&self.experiment)));
        let trials: Vec<Arc<Trial>> = parse(&self.fill(&json!(self.trials)));
        let link = |lead: &Value| Link {
            version: parse(&lead["version"]),
            lost_at: parse(&lead["lostAt"]),
            lead: parse(&lead["lead"]),
            report: parse(&lead["report"]),
            reported_at: parse(&lead["reportedAt"]),
            recorded: parse(&lead["recorded"]),
        };
        let leads = self.leads.iter().enumerate();
        let mut roster = Roster::new(Arc::new(Compiled::new(&experiment)), trials.clone());
        for trial in trials.iter().filter(|trial| self.deleted.contains(&trial.name_any())) {
            roster.update(vec![(trial.name_any(), None)]);
            roster.update(vec![(trial.name_any(), Some(Arc::new(Trial { status: None, ..Trial::clone(trial) })))]);
        }
        let seen = Observation {
            now: time(0),
            experiment,
            unchanged_since: time(-self.unchanged_for),
            pods: parse(&self.fill(&json!(self.pods))),
            links: leads.map(|(number, lead)| (format!("g{number}-0"), link(&self.fill(lead)))).collect(),
            rivals: self.rivals.clone(),
            neighbours: self.neighbours.clone(),
            senior_group: self.senior_group.clone(),
            obstacle: self.obstacle.clone(),
        };
        View::new(Arc::default(), &roster, seen)
    }

    /// Puts the spec's digests in the place of their names.
    pub fn fill(&self, value: &Value) -> Value {
        let Compiled { pods, setup, template, .. } = Compiled::new(&parse(&self.experiment));
        let text = value.to_string().replace("$pods", &pods).replace("$setup", &setup).replace("$template", &template);
        serde_json::from_str(&text).expect("digests need no escaping")
    }
}

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_else(|error| panic!("{error} in {value}"))
}
