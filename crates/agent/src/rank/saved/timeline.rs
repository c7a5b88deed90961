//! Decides which copy of the program's files belongs to which report, from when each was written and printed.
//!
//! A program may save before it prints or after. Either way it trains between one report's pair and the next, and that
//! takes most of the time. So a save belongs to the line that it is near to, and to none if that isn't clear.
//!
//! ```text
//!      last line                 this line                 next line
//! ─────────┼────────────[────────────┼────────]────────────────┼──────
//!                       half         a third, or a tenth if it has saved before the line
//! ```

use std::{collections::VecDeque, time::Duration};

/// Since the process started, less the time for which it was paused.
pub type Time = Duration;

/// Lines and saves are timed no better than this, so in shorter iterations they can't be told apart.
const RESOLUTION: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_mins(1);
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// Each takes room on the staging disk.
const COPIES_KEPT: usize = 3;

/// The files as they were after the program had written to them from `began` to `ended`.
pub struct Save<Files> {
    pub began: Time,
    pub ended: Time,
    pub files: Files,
}

pub struct Timeline<Report, Files> {
    last_line: Option<Time>,
    reports: VecDeque<(Time, Report)>,
    saves: VecDeque<Save<Files>>,
    /// Since when the program has been writing what is not copied yet.
    writing_since: Option<Time>,
    is_over: bool,
}

pub struct Decided<Report, Files> {
    pub report: Report,
    pub files: Option<Files>,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    TooFast,
    /// A save was near neither line.
    Between,
    /// The save that was chosen is this far from its line.
    Far(Duration),
}

impl<Report, Files> Default for Timeline<Report, Files> {
    fn default() -> Self {
        Self { last_line: None, reports: VecDeque::new(), saves: VecDeque::new(), writing_since: None, is_over: false }
    }
}

impl<Report, Files> Timeline<Report, Files> {
    pub fn add_report(&mut self, at: Time, report: Report) {
        self.reports.push_back((at, report));
    }

    pub fn note_writing(&mut self, since: Option<Time>) {
        self.writing_since = since;
    }

    pub fn add_save(&mut self, save: Save<Files>) {
        self.saves.push_back(save);
        self.saves.drain(..self.saves.len().saturating_sub(COPIES_KEPT));
    }

    /// Nothing more will come. A program that was `cut_short` then may have been between two files of one save.
    pub fn end(&mut self, cut_short: Option<Time>) {
        (self.is_over, self.writing_since) = (true, None);
        if let Some((end, &(line, _))) = cut_short.zip(self.reports.back()) {
            let before = self.reports.iter().rev().nth(1).map(|(at, _)| *at).or(self.last_line).unwrap_or_default();
            let gap = longest_gap(line.saturating_sub(before));
            if self.saves.back().is_some_and(|save| save.ended + gap > end) {
                self.saves.retain(|save| save.ended <= line);
            }
        }
    }

    /// The oldest report, once no save can come for it any more.
    pub fn decide(&mut self, now: Time) -> Option<Decided<Report, Files>> {
        let (line, next) = (self.reports.front()?.0, self.reports.get(1).map(|(at, _)| *at));
        let interval = line.saturating_sub(self.last_line.unwrap_or_default());
        let earliest = line.saturating_sub((interval / 2).max(RESOLUTION));
        let is_nearer_to_next = |save: &Save<Files>| {
            next.is_some_and(|next| next.saturating_sub(save.ended) < save.began.saturating_sub(line))
        };

        let (mut chosen, mut reach) = (None, line + (interval / 3).clamp(RESOLUTION, LONGEST_WAIT));
        let mut distance = None;
        for (index, save) in self.saves.iter().enumerate().filter(|(_, save)| save.ended >= earliest) {
            if save.began > reach || is_nearer_to_next(save) || next.is_some_and(|next| save.ended > next) {
                break;
            }
            let has_saved_after = chosen.is_some_and(|index: usize| self.saves[index].ended > line);
            if save.ended <= line {
                (reach, distance) =
                    (line + (interval / 10).clamp(RESOLUTION, LONGEST_GAP), Some((line.saturating_sub(save.ended), 5)));
            } else {
                // The next file of the same save may follow.
                reach = (save.ended + longest_gap(interval)).max(line + RESOLUTION);
                distance = distance.filter(|_| has_saved_after).or(Some((save.began.saturating_sub(line), 10)));
            }
            chosen = Some(index);
        }
        let may_come = now < reach || self.writing_since.is_some_and(|since| since <= reach);
        if may_come && next.is_none() && !self.is_over {
            return None;
        }

        let is_short =
            |from: Option<Time>, to: Option<Time>| from.zip(to).is_some_and(|(a, b)| b.saturating_sub(a) < RESOLUTION);
        // The files that a program leaves at its exit are those of its last line, however fast it was.
        let is_last = self.is_over && next.is_none();
        let too_fast = is_short(Some(line), next) || (is_short(self.last_line, Some(line)) && !is_last);
        let missed = self.last_line.is_some() && self.saves.front().is_some_and(|save| save.ended < earliest);
        let doubt = match distance {
            _ if too_fast => Some(Doubt::TooFast),
            Some((distance, share)) => (distance > (interval / share).max(RESOLUTION)).then_some(Doubt::Far(distance)),
            None => missed.then_some(Doubt::Between),
        };
        let files = chosen.filter(|_| !too_fast).and_then(|index| self.saves.drain(..=index).next_back());
        self.saves.retain(|save| save.ended >= earliest);
        self.last_line = Some(line);
        let (_, report) = self.reports.pop_front()?;
        Some(Decided { report, files: files.map(|save| save.files), doubt })
    }
}

/// Between two files of one save.
fn longest_gap(interval: Duration) -> Duration {
    (interval / 10).min(LONGEST_GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays lines, and saves named by their time, in steps of 10 ms. A save takes `writes` and is copied 100 ms later.
    fn play(lines: &[u64], saves: &[u64], writes: u64, end: u64, killed: bool) -> Vec<(Option<u64>, Option<Doubt>)> {
        let (mut timeline, mut decided, ms) = (Timeline::default(), Vec::new(), Duration::from_millis);
        for now in (0..=end).step_by(10) {
            if lines.contains(&now) {
                timeline.add_report(ms(now), ());
            }
            let is_copied =
                |save: u64| now == save + writes + 100 || (now == end && !killed && now < save + writes + 100);
            for &save in saves.iter().filter(|save| is_copied(**save)) {
                timeline.add_save(Save { began: ms(save), ended: ms(save + writes), files: save });
            }
            timeline.note_writing(
                saves.iter().find(|save| (**save..**save + writes + 100).contains(&now)).copied().map(ms),
            );
            if now == end {
                timeline.end(killed.then(|| ms(end)));
            }
            decided.extend(std::iter::from_fn(|| timeline.decide(ms(now))).map(|it| (it.files, it.doubt)));
        }
        decided
    }

    #[track_caller]
    fn assert_pairs(lines: &[u64], saves: &[u64], writes: u64, expected: &[u64]) {
        let expected: Vec<_> = expected.iter().map(|save| ((*save > 0).then_some(*save), None)).collect();
        assert_eq!(play(lines, saves, writes, 60_000, false), expected);
    }

    #[test]
    fn a_save_goes_with_its_line_whether_it_comes_before_or_after() {
        let lines = [10_000, 20_000, 30_000];
        assert_pairs(&lines, &[9_000, 19_000, 29_000], 500, &[9_000, 19_000, 29_000]);
        assert_pairs(&lines, &[10_050, 20_050, 30_050], 500, &[10_050, 20_050, 30_050]);
        assert_pairs(&lines, &[10_050, 20_050, 30_050], 6_000, &[10_050, 20_050, 30_050]);
        assert_pairs(&lines, &[19_500], 100, &[0, 19_500, 0]);
        assert_pairs(&lines, &[20_010], 100, &[0, 20_010, 0]);
    }

    #[test]
    fn the_last_file_of_a_save_is_waited_for() {
        assert_pairs(&[10_000, 20_000], &[9_900, 10_200, 11_000, 19_900], 0, &[11_000, 19_900]);
    }

    #[test]
    fn a_slow_start_does_not_give_the_first_line_the_second_save() {
        assert_pairs(&[20_000, 20_600, 21_200], &[19_980, 20_580, 21_180], 10, &[19_980, 20_580, 21_180]);
        assert_pairs(&[20_000, 20_600, 21_200], &[20_010, 20_610, 21_210], 10, &[20_010, 20_610, 21_210]);
    }

    #[test]
    fn what_is_not_clear_is_told() {
        let second = |saves: &[u64]| play(&[10_000, 20_000], saves, 0, 30_000, false)[1];
        assert_eq!(second(&[14_000]), (None, Some(Doubt::Between)));
        assert_eq!(second(&[16_000]), (Some(16_000), Some(Doubt::Far(Duration::from_secs(4)))));
        let fast = play(&[1000, 1100, 1200], &[1190], 0, 1210, false);
        assert_eq!(fast, [(None, Some(Doubt::TooFast)), (None, Some(Doubt::TooFast)), (Some(1190), None)]);
    }

    #[test]
    fn a_save_that_a_kill_may_have_cut_in_two_is_not_used() {
        assert_eq!(play(&[10_000], &[10_050], 0, 10_400, true), [(None, None)]);
        assert_eq!(play(&[10_000], &[9_900], 0, 10_400, true), [(Some(9_900), None)]);
    }
}
