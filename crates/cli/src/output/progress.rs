//! Progress bars. They are drawn on stderr, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn trials(what: &'static str, count: usize) -> ProgressBar {
    bar(count as u64, "{msg} [{bar:30}] {pos}/{len} trials").with_message(what)
}

pub fn download(bytes: u64) -> ProgressBar {
    bar(bytes, "Downloading [{bar:30}] {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left")
}

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}
