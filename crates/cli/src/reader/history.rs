//! How far one trial's history has been read: what to ask for next, and the rows in each answer. No I/O.

use cultivar_model::results::json::{self, StoredRow};
use cultivar_protocol::reader::{Reply, Request};
use serde_json::Value;

use super::{Answer, unexpected};
use crate::output::words::count;

/// As much as an agent puts in a page.
const RANGE_BYTES: usize = 1 << 20;
/// More than two of the longest rows.
const MAX_OVERLAP_BYTES: usize = 4 << 20;

/// With their iterations.
pub type Rows = Vec<(u64, StoredRow)>;

pub struct Reading {
    folder: String,
    place: Place,
    last_iteration: Option<u64>,
    unreadable_lines: usize,
    problems: Vec<String>,
}

enum Place {
    /// At the agent's cursor, or at the start.
    Pages(Option<Value>),
    File(FilePlace),
    End,
}

/// In `result.json`, which a running trial may replace between two ranges.
#[derive(Default)]
struct FilePlace {
    /// Where `overlap` begins.
    offset: u64,
    /// The last whole line and all that was read after it. It is asked for again, because the halves of two
    /// different rows could make one that never was.
    overlap: Vec<u8>,
    /// The rows up to this iteration came in pages.
    skip_through: Option<u64>,
}

impl Reading {
    pub fn new(folder: String) -> Self {
        Self { folder, place: Place::Pages(None), last_iteration: None, unreadable_lines: 0, problems: Vec::new() }
    }

    /// `None` once all has been read.
    pub fn request(&self) -> Option<Request> {
        match &self.place {
            Place::Pages(cursor) => {
                Some(Request::History { trial_folder: self.folder.clone(), cursor: cursor.clone() })
            }
            Place::File(FilePlace { offset, overlap, .. }) => {
                let range = *offset..offset + (overlap.len() + RANGE_BYTES) as u64;
                Some(Request::File { key: format!("{}/result.json", self.folder), range: Some(range) })
            }
            Place::End => None,
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.place, Place::End)
    }

    /// Takes the rest from `result.json`, which any agent can serve.
    pub fn fall_back(&mut self) {
        if let Place::Pages(_) = self.place {
            self.place = Place::File(FilePlace { skip_through: self.last_iteration, ..FilePlace::default() });
        }
    }

    /// Takes the answer to [`Self::request`].
    pub fn advance(&mut self, Answer { reply, bytes }: Answer) -> anyhow::Result<Rows> {
        let rows = match (std::mem::replace(&mut self.place, Place::End), reply) {
            (Place::Pages(_), Reply::History { next, damage, .. }) => {
                for cause in damage {
                    self.note(cause);
                }
                self.place = next.map_or(Place::End, |cursor| Place::Pages(Some(cursor)));
                self.parse(&bytes)
            }
            (Place::File(place), Reply::File { .. } | Reply::Missing) => self.advance_in_file(&place, &bytes),
            (_, Reply::Damaged(cause)) => {
                self.note(cause);
                Vec::new()
            }
            (_, other) => return Err(unexpected(other)),
        };
        self.last_iteration = rows.last().map(|(iteration, _)| *iteration).or(self.last_iteration);
        Ok(rows)
    }

    fn advance_in_file(&mut self, place: &FilePlace, bytes: &[u8]) -> Rows {
        if !bytes.starts_with(&place.overlap) {
            self.note("result.json changed while it was read, so its later rows are missing. Try again".to_owned());
            return Vec::new();
        }
        let is_last = bytes.len() < place.overlap.len() + RANGE_BYTES;
        let whole = whole_lines(bytes);
        let mut rows = self.parse(&bytes[whole_lines(&place.overlap)..if is_last { bytes.len() } else { whole }]);
        rows.retain(|(iteration, _)| Some(*iteration) > place.skip_through);
        if !is_last {
            let last_line = whole_lines(&bytes[..whole.saturating_sub(1)]);
            // What is too long to hold is no row, and its end will be counted as a line that can't be read.
            let fits = |from: &usize| bytes.len() - from <= MAX_OVERLAP_BYTES;
            let from = [last_line, whole.saturating_sub(1)].into_iter().find(fits).unwrap_or(bytes.len() - 1);
            let (offset, overlap) = (place.offset + from as u64, bytes[from..].to_vec());
            self.place = Place::File(FilePlace { offset, overlap, ..*place });
        }
        rows
    }

    fn parse(&mut self, bytes: &[u8]) -> Rows {
        let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
        let rows: Rows = lines.iter().copied().filter_map(json::parse).collect();
        self.unreadable_lines += lines.len() - rows.len();
        rows
    }

    /// Each page may tell of the same damage.
    fn note(&mut self, problem: String) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Nothing in a log tells that its end is gone.
    pub fn ending_at(mut self, last: u64) -> Self {
        let read = self.last_iteration.unwrap_or(0);
        if read < last && self.problems.is_empty() {
            self.note(format!("the rows of iterations {} to {last} are missing from {}", read + 1, self.folder));
        }
        self
    }

    pub fn warnings(self, trial: &str) -> impl Iterator<Item = String> {
        let lost = self.unreadable_lines;
        let lost = (lost > 0).then(|| format!("{} of result.json can't be read", count(lost, "line")));
        self.problems.into_iter().chain(lost).map(move |problem| format!("{trial}: {problem}"))
    }
}

/// How many bytes are in lines that have their end.
fn whole_lines(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)
}

#[cfg(test)]
mod tests {
    use std::ops::RangeInclusive;

    use serde_json::json;

    use super::*;

    fn lines(iterations: RangeInclusive<u64>, padding: usize) -> String {
        iterations
            .map(|iteration| json!({json::ITERATION: iteration, "x": "a".repeat(padding)}).to_string() + "\n")
            .collect()
    }

    fn page(lines: &str, next: Option<Value>, damage: &[&str]) -> Answer {
        let damage = damage.iter().map(ToString::to_string).collect();
        Answer { reply: Reply::History { length: lines.len() as u64, next, damage }, bytes: lines.into() }
    }

    fn iterations(rows: anyhow::Result<Rows>) -> Vec<u64> {
        rows.unwrap().into_iter().map(|(iteration, _)| iteration).collect()
    }

    /// Answers one request as an agent of 0.1.0 does.
    fn step(reading: &mut Reading, file: &str) -> Vec<u64> {
        let Some(Request::File { key, range: Some(range) }) = reading.request() else { panic!("no range is wanted") };
        assert_eq!(key, "f/result.json");
        assert!(range.end - range.start <= (MAX_OVERLAP_BYTES + RANGE_BYTES) as u64);
        let [start, end] = [range.start, range.end].map(|at| usize::try_from(at).unwrap().min(file.len()));
        let bytes = file.as_bytes()[start..end].to_vec();
        iterations(reading.advance(Answer { reply: Reply::File { length: bytes.len() as u64 }, bytes }))
    }

    fn rest_of_file(mut reading: Reading, file: &str) -> (Vec<u64>, Vec<String>) {
        reading.fall_back();
        let mut seen = Vec::new();
        while !reading.is_over() {
            seen.extend(step(&mut reading, file));
        }
        (seen, reading.warnings("tour-0").collect())
    }

    fn start() -> Reading {
        Reading::new("f".into())
    }

    #[test]
    fn each_page_is_asked_for_with_the_cursor_of_the_last_and_damage_is_told_once() {
        let mut reading = start();
        let wanted = |cursor| Some(Request::History { trial_folder: "f".into(), cursor });
        assert_eq!(reading.request(), wanted(None));
        assert_eq!(iterations(reading.advance(page(&lines(1..=2, 0), Some(json!([7])), &["torn"]))), [1, 2]);
        assert_eq!(reading.request(), wanted(Some(json!([7]))));
        assert!(iterations(reading.advance(page("", Some(json!([8])), &["torn"]))).is_empty());
        assert_eq!(iterations(reading.advance(page(&lines(3..=3, 0), None, &[]))), [3]);
        assert_eq!(reading.request(), None);
        assert_eq!(reading.warnings("tour-0").collect::<Vec<_>>(), ["tour-0: torn"]);
    }

    #[test]
    fn a_history_that_is_damaged_whole_is_a_warning() {
        let mut reading = start();
        assert!(iterations(reading.advance(Answer { reply: Reply::Damaged("gone".into()), bytes: vec![] })).is_empty());
        assert!(reading.is_over());
        assert_eq!(reading.warnings("tour-0").collect::<Vec<_>>(), ["tour-0: gone"]);
    }

    #[test]
    fn a_damaged_line_costs_only_itself_and_metrics_get_their_names_back() {
        let file = r#"{"training_iteration": 2, "date": "x", "metrics/date": 1, "metrics/loss": 3, "config": {}}
            {"training_iteration": 3, "lo
            {"loss": 1}
        "#;
        let mut reading = start();
        let (iteration, row) = reading.advance(page(file, None, &[])).unwrap().remove(0);
        assert_eq!(json!([iteration, json::metrics(row)]), json!([2, {"date": 1, "metrics/loss": 3}]));
        assert_eq!(reading.warnings("tour-0").collect::<Vec<_>>(), ["tour-0: 2 lines of result.json can't be read"]);
    }

    #[test]
    fn ranges_give_each_row_once_wherever_they_cut() {
        let to_fill = |bytes: usize| bytes - lines(1..=1, 0).len();
        for (rows, padding) in [(0, 0), (3, 0), (40, 70_000), (2, to_fill(RANGE_BYTES)), (3, RANGE_BYTES + 9)] {
            let file = lines(1..=rows, padding);
            for file in [&file, file.trim_end()] {
                assert_eq!(rest_of_file(start(), file), ((1..=rows).collect(), vec![]), "{rows} x {padding}");
            }
        }
    }

    #[test]
    fn a_line_too_long_for_a_row_is_not_held() {
        let file = [lines(1..=1, 0), "\0".repeat(2 * MAX_OVERLAP_BYTES), "\n".into(), lines(3..=3, 0)].concat();
        let warning = "tour-0: 1 line of result.json can't be read".to_owned();
        assert_eq!(rest_of_file(start(), &file), (vec![1, 3], vec![warning]));
    }

    #[test]
    fn a_file_that_grows_is_followed_and_one_that_is_rewritten_is_never_spliced() {
        let begun = || {
            let mut reading = start();
            reading.fall_back();
            assert_eq!(step(&mut reading, &lines(1..=4, 400_000)), [1, 2]);
            reading
        };
        assert_eq!(rest_of_file(begun(), &lines(1..=5, 400_000)), (vec![3, 4, 5], vec![]));
        let went_back = lines(1..=2, 400_000) + &lines(3..=4, 400_000).replace("aa", "bb");
        for file in [went_back, lines(1..=1, 400_000)] {
            let (rest, warnings) = rest_of_file(begun(), &file);
            assert!(rest.is_empty() && warnings[0].starts_with("tour-0: result.json changed while it was read"));
        }
    }

    #[test]
    fn an_old_agent_that_takes_over_midway_repeats_no_row() {
        let mut reading = start();
        reading.advance(page(&lines(1..=2, 0), Some(json!(2)), &[])).unwrap();
        assert_eq!(rest_of_file(reading, &lines(1..=4, 0)), (vec![3, 4], vec![]));
    }
}
