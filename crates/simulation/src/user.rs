//! What the user does to the Experiment and its Trials.

use cultivar_api::ExperimentPhase;
use kube::ResourceExt;
use serde_json::json;

use crate::world::World;

impl World {
    /// It is resumed only once it says that it is suspended and holds no pod.
    pub fn suspend_fully(&mut self) {
        self.api.edit_spec(|spec| spec.suspend = true);
        self.resume_when_suspended();
    }

    fn resume_when_suspended(&mut self) {
        let Some(experiment) = self.api.experiment().filter(|experiment| experiment.spec.suspend) else { return };
        let phase = experiment.status.as_ref().and_then(|status| status.phase);
        if phase == Some(ExperimentPhase::Suspended) && self.has_no_pods() {
            self.api.edit_spec(|spec| spec.suspend = false);
        } else {
            self.after(200..800, Self::resume_when_suspended);
        }
    }

    fn any_trial(&mut self) -> Option<String> {
        let trials = self.api.trials.all().filter(|trial| !self.is_orphan(&***trial));
        self.pick(&trials.map(|trial| trial.name_any()).collect::<Vec<_>>())
    }

    /// To a value that no search gives, or else to another image.
    pub fn edit_trial(&mut self) -> Option<()> {
        let (name, number, other_image) = (self.any_trial()?, self.fresh_id(), self.toss());
        self.note("user", format_args!("edits {name}"));
        self.api.trials.edit(&name, |trial| {
            let parameters = &mut trial.spec.parameters;
            match parameters.get_mut("build").filter(|_| other_image) {
                Some(build) => *build = json!("edited"),
                None => parameters
                    .values_mut()
                    .rfind(|value| value.is_number())
                    .into_iter()
                    .for_each(|it| *it = json!(100 + number)),
            }
        });
        self.troubles.edited.insert(name);
        Some(())
    }

    pub fn delete_trial(&mut self) -> Option<()> {
        let name = self.any_trial()?;
        self.api.trials.remove(&name);
        self.troubles.deleted.insert(name);
        Some(())
    }

    pub fn add_trial(&mut self) {
        let samples = self.scenario.spec.search.samples;
        self.api.edit_spec(|spec| spec.search.samples = samples);
    }

    pub fn apply_experiment(&mut self) {
        let (mut spec, now) = (self.scenario.spec.clone(), self.timestamp());
        spec.search.samples -= u64::from(self.scenario.add_trial_after.is_some_and(|it| self.counts.iterations < it));
        self.api.apply(spec, now);
    }
}
