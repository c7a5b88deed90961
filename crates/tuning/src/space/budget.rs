//! Keeps a trial's parameters small, and working them out quick, at every point of a space.

use std::collections::BTreeMap;

use super::{Space, SpaceError, SpaceFault};
use crate::expression::Size;

/// A trial's parameters as JSON. A Trial holds up to four sets: its own, its best result's, and two of a clone.
pub const MAX_PARAMS_BYTES: usize = 8 << 10;
/// JSON readers refuse documents that are nested too deep, and a value lies some way inside a Trial.
/// How deeply lists and maps may be nested in a value.
pub const MAX_VALUE_DEPTH: usize = 32;
/// For all conditions and expressions together. A searcher works them out for each of its candidates.
pub(super) const MAX_STEPS: u64 = 10_000;
/// Two quotes, a colon and a comma.
const BYTES_AROUND_NAME: u64 = 4;

impl Space {
    /// The most steps that settling all parameters takes. Too large a sum is blamed on its largest part.
    pub(super) fn check_budget(&self) -> Result<u64, SpaceError> {
        let mut sizes = BTreeMap::new();
        let (mut bytes, mut steps) = (vec![0; self.order.len()], vec![0; self.order.len()]);
        for &i in &self.order {
            let (name, domain) = (&self.parameters[i].name, &self.parameters[i].domain);
            let condition = self.links[i].condition.as_ref().map(|condition| condition.estimate(&sizes));
            let formula = domain.formula().map(|formula| formula.estimate(&sizes));
            steps[i] = sum(condition.iter().chain(&formula).map(|estimate| estimate.steps));

            let listed = domain.listed().iter();
            let longest = listed.clone().map(|value| value.to_string().len() as u64).max();
            let size = match formula {
                Some(formula) => formula.result,
                None => listed.fold(Size::default(), |size, value| size.or(&Size::of(value))),
            };
            bytes[i] = sum([name.len() as u64, BYTES_AROUND_NAME, longest.unwrap_or_else(|| size.bytes())]);
            if size.depth() > MAX_VALUE_DEPTH {
                return Err(self.blame(i, SpaceFault::TooDeep));
            }
            sizes.insert(name.as_str(), size);
        }
        self.total_within(&bytes, MAX_PARAMS_BYTES as u64, |bytes| SpaceFault::TooLarge { bytes })?;
        self.total_within(&steps, MAX_STEPS, |steps| SpaceFault::TooCostly { steps })
    }

    fn total_within(&self, parts: &[u64], limit: u64, fault: fn(u64) -> SpaceFault) -> Result<u64, SpaceError> {
        let total = sum(parts.iter().copied());
        match (0..parts.len()).max_by_key(|&i| parts[i]) {
            Some(largest) if total > limit => Err(self.blame(largest, fault(total))),
            _ => Ok(total),
        }
    }
}

fn sum(parts: impl IntoIterator<Item = u64>) -> u64 {
    parts.into_iter().fold(0, u64::saturating_add)
}
