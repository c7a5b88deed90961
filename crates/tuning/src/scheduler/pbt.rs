//! PBT's way to explore: each of the donor's values moves a little, or is drawn afresh.

use crate::{Parameter, Params, Space, dice::Dice};

#[derive(Clone, Debug, PartialEq)]
pub struct Pbt {
    /// The chance that a parameter is drawn afresh instead of moved.
    pub resample_probability: f64,
    /// A number moves by one of these, picked for each parameter.
    pub factors: Vec<f64>,
}

impl Pbt {
    pub(super) fn mutate(&self, space: &Space, donor: &Params, dice: &mut Dice) -> Params {
        let mut params = space.normalize(donor);
        for parameter in mutable(space) {
            let Some(value) = params.get_mut(&parameter.name) else { continue };
            let kept = Some(&*value).filter(|_| !dice.chance(self.resample_probability));
            let moved = kept.and_then(|value| parameter.domain.perturb(value, &self.factors, dice));
            *value = moved.unwrap_or_else(|| parameter.domain.draw(dice));
        }
        space.settle(&mut params, dice);
        params
    }
}

/// The parameters in which a clone can differ from its donor.
pub(super) fn mutable(space: &Space) -> impl Iterator<Item = &Parameter> {
    space.parameters().iter().filter(|parameter| parameter.mutable && parameter.domain.can_mutate())
}
