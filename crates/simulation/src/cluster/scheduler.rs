//! The scheduler of a cluster with room for only so many worker pods. It knows nothing of groups.

use super::{
    api::has_ended,
    kubelet::{Node, set_condition},
};
use crate::{
    worker::{Life, PodId},
    world::World,
};

impl World {
    /// A helper asks for none of what is short.
    pub(super) fn queue_pod(&mut self, pod: PodId) {
        if self.scenario.room.is_none() || self.pods[pod].is_helper {
            self.hand_to_kubelet(pod);
        } else {
            self.nudge_scheduler();
        }
    }

    pub(super) fn nudge_scheduler(&mut self) {
        if let Some(room) = self.scenario.room {
            self.after(5..200, move |world| world.schedule(room));
        }
    }

    /// Places the waiting pods in any order, so that several groups may each get a part of theirs.
    fn schedule(&mut self, room: usize) {
        let is_present = |pod: &PodId| {
            // A dead node is replaced by an empty one.
            self.pods[*pod].node != Node::Dead && self.object_of(*pod).is_some_and(|object| !has_ended(object))
        };
        let workers = (0..self.pods.len()).filter(|pod| !self.pods[*pod].is_helper).filter(is_present);
        let (mut waiting, placed): (Vec<_>, Vec<_>) =
            workers.partition(|pod| self.pods[*pod].life == Life::Unscheduled);
        for _ in placed.len()..room {
            let Some(pod) = self.pick(&waiting) else { break };
            waiting.retain(|other| *other != pod);
            self.hand_to_kubelet(pod);
            self.nudge_kubelet(pod);
        }
        for pod in waiting {
            self.edit_object(pod, |object, now| {
                set_condition(object, "PodScheduled", false, Some("Unschedulable"), now);
            });
        }
    }
}
