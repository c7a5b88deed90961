//! Prints a rank's stdout and stderr as their pieces arrive.

use std::io::{self, IsTerminal};

use cultivar_protocol::reader::{CUT_MARK, Cursor, Stream};

use super::splice::{Splice, last_lines, whole_lines};
use crate::{output::print, terminal::plain_log};

pub struct Printer {
    pub logs: Vec<Log>,
    /// Without storage nothing is restored, so each run's log is all new, however like the last one it begins.
    is_restored: bool,
    /// The stream whose last line is unfinished on the screen.
    open_line: Option<Stream>,
}

pub struct Log {
    pub stream: Stream,
    /// The end of `live`.
    pub cursor: Option<Cursor>,
    /// The pod's file, as far as it has been read.
    live: Vec<u8>,
    splice: Splice,
    /// How many lines to show of what was there at the start.
    tail: Option<usize>,
}

impl Printer {
    pub fn new(streams: &[Stream], is_restored: bool, tail: Option<usize>) -> Self {
        let log = |&stream| Log { stream, cursor: None, live: Vec::new(), splice: Splice::default(), tail };
        Self { logs: streams.iter().map(log).collect(), is_restored, open_line: None }
    }

    /// Takes a piece of a pod's file. An unfinished line waits for a piece that brings nothing new.
    pub fn take_live(&mut self, index: usize, from: Cursor, bytes: &[u8]) -> io::Result<()> {
        let log = &mut self.logs[index];
        if from.offset == 0 && !log.live.is_empty() {
            self.finish_live(index)?;
            self.logs[index].live.clear();
        }
        let log = &mut self.logs[index];
        if from.offset == 0 && !bytes.is_empty() && !self.is_restored && !bytes.starts_with(CUT_MARK) {
            log.splice = Splice::default();
        }
        log.live.extend_from_slice(bytes);
        log.cursor = Some(Cursor { offset: from.offset + bytes.len() as u64, file: from.file });
        let length = if bytes.is_empty() || log.tail.is_some() { log.live.len() } else { whole_lines(&log.live).len() };
        self.show_live(index, length)
    }

    /// Nothing more will come to finish the last line.
    pub fn finish_live(&mut self, index: usize) -> io::Result<()> {
        match self.logs[index].live.len() {
            0 => Ok(()),
            length => self.show_live(index, length),
        }
    }

    fn show_live(&mut self, index: usize, length: usize) -> io::Result<()> {
        let live = std::mem::take(&mut self.logs[index].live);
        let shown = self.take_copy(index, &live[..length]);
        self.logs[index].live = live;
        shown
    }

    /// Takes a whole file.
    pub fn take_copy(&mut self, index: usize, copy: &[u8]) -> io::Result<()> {
        let log = &mut self.logs[index];
        let news = log.splice.news(copy);
        let news = log.tail.take().map_or(news, |lines| last_lines(news, lines));
        if news.is_empty() {
            return Ok(());
        }
        if self.open_line.is_some_and(|stream| stream != log.stream) {
            print("\n")?;
        }
        self.open_line = (!news.ends_with(b"\n")).then_some(log.stream);
        if io::stdout().is_terminal() { print(plain_log(news)) } else { print(news) }
    }

    /// What comes from now on is new, and `--tail` doesn't apply to it.
    pub fn catch_up(&mut self) {
        for log in &mut self.logs {
            log.tail = None;
        }
    }
}
