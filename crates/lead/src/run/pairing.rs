//! Finds the score that belongs to a checkpoint, for a program that reports the two apart, as frameworks do that have a
//! hook for each. The iteration asks after each report.

use std::mem;

use serde_json::Value;

use crate::effects::Millis;

/// A report that follows another so soon, or in half the time that the other took, has no training before it.
const AT_ONCE: Millis = 1_000;

#[derive(Default)]
pub struct Pairing {
    /// The last report, unless it has a partner or needs none.
    single: Option<Half>,
    took: Millis,
    /// Unknown until the first score.
    score_follows: Option<bool>,
    /// The last pair had its score first.
    offer_follows: bool,
    /// One report has had both, so the program pairs them itself.
    is_needless: bool,
    /// How often one half has followed the other too late.
    misses: u32,
    has_told: bool,
}

enum Half {
    Score(Value),
    Offer,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Pair {
    /// This report's offer is of the state that the last one gave this score.
    EarlierScore(Value),
    /// This report's score is of the state that the last one offered.
    EarlierOffer,
}

impl Pairing {
    /// Takes in a report, which came `took` after the last one's verdict.
    pub fn take(&mut self, score: Option<&Value>, offers: bool, took: Millis) -> Option<Pair> {
        let is_close = took < AT_ONCE.max(mem::replace(&mut self.took, took) / 2);
        self.is_needless |= score.is_some() && offers;
        let half = match (score, offers) {
            _ if self.is_needless => None,
            (Some(score), _) => Some(Half::Score(score.clone())),
            (None, offers) => offers.then_some(Half::Offer),
        };
        let pair = match (mem::replace(&mut self.single, half), &self.single) {
            (Some(Half::Score(score)), Some(Half::Offer)) => Some(Pair::EarlierScore(score)),
            (Some(Half::Offer), Some(Half::Score(_))) => Some(Pair::EarlierOffer),
            _ => None,
        };
        self.misses += u32::from(pair.is_some() && !is_close);
        let pair = pair.filter(|_| is_close);
        if pair.is_some() {
            self.single = None;
        }
        if offers {
            self.offer_follows = matches!(pair, Some(Pair::EarlierScore(_)));
        }
        if score.is_some() {
            self.score_follows = Some(pair.is_some());
        }
        pair
    }

    /// The last report offered a checkpoint, and the next may bring its score.
    pub fn awaits_score(&self) -> bool {
        matches!(self.single, Some(Half::Offer)) && self.score_follows != Some(false)
    }

    /// The last report had a score, and the next is likely to offer its checkpoint.
    pub fn awaits_offer(&self) -> bool {
        matches!(self.single, Some(Half::Score(_))) && self.offer_follows
    }

    /// What the user should know of the guess, once in a run.
    pub fn warning(&mut self, pair: Option<&Pair>) -> Option<String> {
        let what = match pair {
            Some(Pair::EarlierScore(_)) => "so each checkpoint is given the score of the report just before it",
            Some(Pair::EarlierOffer) => "so each checkpoint is given the score of the report just after it",
            None if self.misses > 1 && !self.is_needless => {
                "and too far apart to be of one state, so no checkpoint has a score and the best is not kept"
            }
            None => return None,
        };
        (!mem::replace(&mut self.has_told, true)).then(|| {
            format!(
                "scores and checkpoints come in different reports, {what}. Each report counts as an iteration. To leave \
                 no doubt, give both in one"
            )
        })
    }
}
