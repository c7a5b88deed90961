//! Fits a watch's frame to the terminal, because a line that wraps or scrolls away couldn't be taken back.

use std::collections::BTreeSet;

use console::{measure_text_width, truncate_str};
use cultivar_api::Trial;

use crate::{
    provenance::state,
    terminal::{plain, plain_lines},
};

/// The summary, the table's heading, the count of hidden rows and the cursor's line.
const LINES_BESIDE_ROWS: usize = 11;
const INDENT: &str = "    ";

/// `render` gives the frame with at most so many trials.
pub fn fit(
    render: impl Fn(usize) -> anyhow::Result<String>,
    trials: &[&Trial],
    (height, width): (usize, usize),
) -> anyhow::Result<String> {
    // As a table's cell spells them, and as the Experiment's message does.
    let summaries = trials.iter().filter_map(|trial| Some(state(trial).failure.as_ref()?.summary.as_str()));
    let failures: BTreeSet<_> =
        summaries.flat_map(|it| [plain(it), plain_lines(it).replace('\t', " ").into()]).collect();
    let (room, mut rows) =
        (height.saturating_sub(1), height.saturating_sub(LINES_BESIDE_ROWS).max(1).min(trials.len().max(1)));
    loop {
        let frame = render(rows)?.replace('\t', " ");
        let lines: Vec<_> =
            frame.lines().flat_map(|line| cut(line, width, failures.iter().map(AsRef::as_ref))).collect();
        if lines.len() <= room || rows == 1 {
            return Ok(lines.into_iter().take(room).map(|line| line + "\n").collect());
        }
        rows = (rows * room / lines.len()).max(1);
    }
}

/// Cuts a line off at the edge. A failure that would be lost there moves to lines of its own.
fn cut<'a>(line: &str, width: usize, failures: impl Iterator<Item = &'a str>) -> Vec<String> {
    if measure_text_width(line) <= width {
        return vec![line.to_owned()];
    }
    let found = failures.filter_map(|failure| Some((line.find(failure)?, failure))).max_by_key(|(_, it)| it.len());
    let lost = found.filter(|(start, failure)| measure_text_width(&line[..start + failure.len()]) > width);
    let (start, failure) = lost.unwrap_or((line.len(), ""));
    let mut lines = vec![truncate_str(line[..start].trim_end(), width, "").into_owned()];
    lines.extend(wrap(failure, width.saturating_sub(INDENT.len())).iter().map(|part| format!("{INDENT}{part}")));
    lines
}

/// Breaks between words, and inside one only if it is wider than a line.
fn wrap(text: &str, width: usize) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let fits = truncate_str(rest, width, "").len();
        let space = rest[..fits].rfind(' ').filter(|_| fits < rest.len() && !rest[fits..].starts_with(' '));
        let (line, more) = rest.split_at(rest.ceil_char_boundary(space.unwrap_or(fits).max(1)));
        lines.push(line);
        rest = more.trim_start();
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_wraps_by_its_width_on_the_screen() {
        assert_eq!(wrap("ab cd ef /a/long/path", 5), ["ab cd", "ef", "/a/lo", "ng/pa", "th"]);
        assert_eq!(wrap("損失損失損", 5), ["損失", "損失", "損"]);
        assert_eq!(wrap("損a", 0), ["損", "a"]);
    }
}
