//! Rows in the form that the log and `result.json` share: a JSON object a line.

use serde::Deserialize;

/// Each line with its line end, if it has one.
pub fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// Absent for a line that is no row.
pub fn iteration(line: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Numbered {
        training_iteration: u64,
    }
    serde_json::from_slice::<Numbered>(line).ok().map(|row| row.training_iteration)
}

/// The rows of a stretch of iterations, picked from text that may have others, or be damaged.
pub struct Picked {
    pub lines: Vec<u8>,
    /// The last iteration picked, or where the stretch begins.
    pub last: u64,
    pub unreadable: usize,
    /// A row beyond the stretch has been seen.
    pub is_past: bool,
}

pub fn pick(text: &[u8], after: u64, through: u64) -> Picked {
    let mut picked = Picked { lines: Vec::new(), last: after, unreadable: 0, is_past: false };
    for line in split(text).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()) {
        match iteration(line) {
            None => picked.unreadable += 1,
            Some(iteration) if iteration <= after => {}
            Some(iteration) if iteration > through => picked.is_past = true,
            Some(iteration) if iteration <= picked.last => picked.unreadable += 1,
            Some(iteration) => {
                picked.lines.extend_from_slice(line);
                picked.lines.push(b'\n');
                picked.last = iteration;
            }
        }
    }
    picked
}
