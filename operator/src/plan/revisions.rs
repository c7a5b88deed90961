//! Whether all of an Experiment's results come from the code that it has now.

use std::collections::BTreeSet;

use cultivar_model::Revision;

use super::step::Event;
use crate::view::View;

const LISTED: usize = 8;

pub struct Revisions {
    pub present: Revision,
    /// Those that have made results, and differ from the present one or from each other.
    pub others: Vec<Revision>,
}

impl Revisions {
    pub fn of(view: &View) -> Self {
        let (status, template) = (view.status(), &view.compiled.template);
        let remembered = || status.revision.clone().filter(|revision| revision.template == *template);
        let present = view.observed_revision().or_else(remembered).unwrap_or_else(|| Revision::of_template(template));
        let mut all = view.result_revisions();
        // Results that name no code are taken for the present code's, until that is seen to change. A resume may bring
        // any code, so there it takes another result to vouch for them.
        let changed = status.revision.as_ref().is_some_and(|before| before.differs_from(&present));
        let unvouched = view.is_open() && status.incarnation > Some(1) && all.len() == 1;
        if !changed && !unvouched && !status.other_revisions.contains(&Revision::unrecorded()) {
            all.remove(&Revision::unrecorded());
        }
        all.insert(present.clone());
        // They are sorted by template, image and digest, so any that differs does so from a neighbour.
        let pairs = all.iter().zip(all.iter().skip(1)).filter(|(a, b)| a.differs_from(b));
        let differing: BTreeSet<_> = pairs.flat_map(<[_; 2]>::from).collect();
        let is_other = |it: &&Revision| {
            it.differs_from(&present) || (it.image != present.image && it.digest.is_some() && present.digest.is_some())
        };
        let others = differing.into_iter().filter(is_other).take(LISTED).cloned().collect();
        Self { present, others }
    }

    pub fn warning(&self) -> Option<String> {
        let others: Vec<_> = self.others.iter().map(Revision::to_string).collect();
        (!others.is_empty()).then(|| {
            // Only for a revision that was recorded is it sure.
            let verb = if self.others.iter().any(|it| it.image.is_some()) { "are" } else { "may be" };
            format!(
                "there {verb} results of other code (revision {}; the present one is {})",
                others.join(", "),
                self.present
            )
        })
    }

    /// Present when a revision joins the others.
    pub fn news(&self, view: &View) -> Option<Event> {
        let is_new = self.others.iter().any(|revision| !view.status().other_revisions.contains(revision));
        let advice = "They are ranked together. A revision is a fingerprint of the pod template, then the image's digest. \
                      To start afresh, delete the Experiment and apply it with storage.resume: Never. \
                      IfUnchanged does so whenever the code is new";
        self.warning()
            .filter(|_| is_new)
            .map(|warning| Event::warning("RevisionChanged", format!("{warning}. {advice}")))
    }
}
