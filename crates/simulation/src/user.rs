//! What the user does in every run of a scenario, disturbed or not.

use cultivar_api::ExperimentPhase;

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

    pub fn apply_experiment(&mut self) {
        let now = self.timestamp();
        self.api.apply(self.scenario.spec.clone(), now);
    }
}
