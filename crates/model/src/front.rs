//! The Pareto front: the results that no other matches or beats by every objective.

use crate::Rating;

/// The order of adding results plays no part.
#[derive(Clone)]
pub struct Front<T>(Vec<Member<T>>);

#[derive(Clone)]
struct Member<T> {
    rating: Rating,
    ordinal: u64,
    item: T,
}

impl<T> Member<T> {
    fn displaces(&self, other: &Self) -> bool {
        self.rating.covers(&other.rating) && (self.ordinal <= other.ordinal || self.rating != other.rating)
    }
}

impl<T> Default for Front<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Front<T> {
    /// Of two equal results, the one with the lower `ordinal` stands.
    pub fn add(&mut self, rating: Rating, ordinal: u64, item: T) {
        let new = Member { rating, ordinal, item };
        if new.rating.is_complete() && !self.0.iter().any(|member| member.displaces(&new)) {
            self.0.retain(|member| !new.displaces(member));
            let place = |member: &Member<T>| (member.rating.losses[0], member.ordinal);
            self.0.insert(self.0.partition_point(|member| place(member) < place(&new)), new);
        }
    }

    /// The best by the main objective first.
    pub fn members(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|member| &member.item)
    }

    /// At most so many, in the same order: the best by each objective, and others at even steps.
    pub fn sample(&self, most: usize) -> Vec<&T> {
        let (len, objectives) = (self.0.len(), self.0.first().map_or(0, |member| member.rating.losses.len()));
        if len <= most {
            return self.members().collect();
        }
        let best_by =
            |k: usize| (0..len).min_by(|a, b| self.0[*a].rating.losses[k].total_cmp(&self.0[*b].rating.losses[k]));
        let steps = most.saturating_sub(objectives) + 1;
        let mut chosen: Vec<_> =
            (0..objectives).filter_map(best_by).chain((1..steps).map(|step| step * len / steps)).collect();
        chosen.sort_unstable();
        chosen.dedup();
        chosen.into_iter().map(|position| &self.0[position].item).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn front_of(points: impl IntoIterator<Item = (u64, [f64; 2])>) -> Front<u64> {
        let mut front = Front::default();
        for (ordinal, losses) in points {
            front.add(Rating { losses: losses.into(), excess: Vec::new() }, ordinal, ordinal);
        }
        front
    }

    #[test]
    fn beaten_repeated_and_incomplete_results_are_left_out_in_any_order() {
        let points = [[3.0, 1.0], [2.0, 2.0], [2.0, 3.0], [1.0, 3.0], [2.0, 2.0], [0.0, f64::INFINITY]];
        let numbered: Vec<_> = (0..).zip(points).collect();
        for front in [front_of(numbered.clone()), front_of(numbered.into_iter().rev())] {
            assert_eq!(front.sample(8), [&3, &1, &0]);
        }
    }

    #[test]
    fn a_sample_has_both_ends_and_even_steps() {
        let front = front_of((0..100_u32).map(|n| (n.into(), [f64::from(n), -f64::from(n)])));
        assert_eq!(front.sample(5), [&0, &25, &50, &75, &99]);
    }
}
