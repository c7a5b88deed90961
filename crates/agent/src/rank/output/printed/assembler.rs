//! Turns the lines of both streams into reports. It reads no clock: its task brings the lines with their times, and
//! wakes it at its deadline.

use std::{mem, time::Instant};

use cultivar_protocol::{control::Notice, reader::Stream};
use tokio::{sync::mpsc, time::sleep_until};

use super::{
    bars::{Bars, Drawing, Then},
    kinds::Kinds,
    own_lines::OwnLines,
    sighting::{Reader, Sighting},
    steps::{Steps, Stray},
    terminal,
};
use crate::rank::output::{
    destination::{Heard, Printed},
    lines::{Line, MAX_LINE_BYTES},
};

pub struct Assembler {
    reader: Reader,
    bars: [Bars; 2],
    /// The objective as the last bar had it.
    last_drawn: Option<serde_json::Value>,
    kinds: Kinds,
    own_lines: OwnLines,
    steps: Steps,
    has_told_of_step: bool,
    found: Vec<Printed>,
}

impl Assembler {
    pub fn new(reader: Reader) -> Self {
        let (bars, last_drawn, own_lines, steps, found) = Default::default();
        let kinds = Kinds::new(&reader.objective);
        Self { reader, bars, last_drawn, kinds, own_lines, steps, has_told_of_step: false, found }
    }

    /// Ends when the streams have, or when nobody wants more reports.
    pub async fn serve(mut self, mut lines: mpsc::Receiver<Heard>, reports: mpsc::Sender<Printed>) {
        let mut is_open = true;
        while is_open {
            let deadline = self.deadline();
            let found = tokio::select! {
                biased;
                heard = lines.recv() => {
                    is_open = heard.is_some();
                    if let Some(heard) = heard { self.take(&heard) } else { self.finish() }
                }
                () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                    self.pass_time(Instant::now())
                }
            };
            for printed in found {
                is_open &= reports.send(printed).await.is_ok();
            }
        }
    }

    pub fn take(&mut self, Heard { stream, line, at }: &Heard) -> Vec<Printed> {
        self.found = self.pass_time(*at);
        let Line { bytes, whole, redrawn } = line;
        let (line, stream) = (String::from_utf8_lossy(bytes), usize::from(*stream == Stream::Stderr));
        if !whole {
            let cause = self.reader.is_mentioned(&line).then(|| format!("it is longer than {MAX_LINE_BYTES} bytes"));
            self.found.extend(cause.filter(|_| !redrawn).map(Printed::Skipped));
        } else if terminal::is_nested(&line) {
            self.bars[stream].take_nested();
        } else if let Some(text) = terminal::plain_text(&line) {
            let (bar, rest) = terminal::split_bar(&text);
            let then = match (rest.trim().is_empty(), redrawn) {
                (false, _) => Then::Text,
                (true, true) => Then::Return,
                (true, false) => Then::Newline,
            };
            let drawing = match &bar {
                Some(bar) => self.bars[stream].take_bar(bar, then, *at),
                None => self.bars[stream].take_text(),
            };
            self.read_bar(drawing);
            if !redrawn {
                self.read(rest, *at);
            }
        }
        mem::take(&mut self.found)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.bars.iter().filter_map(Bars::deadline).chain(self.own_lines.deadline()).min()
    }

    pub fn pass_time(&mut self, now: Instant) -> Vec<Printed> {
        self.release(|deadline| deadline.is_some_and(|deadline| deadline <= now));
        mem::take(&mut self.found)
    }

    pub fn finish(&mut self) -> Vec<Printed> {
        self.release(|_| true);
        let last = self.steps.release();
        self.report(last);
        mem::take(&mut self.found)
    }

    fn release(&mut self, is_due: impl Fn(Option<Instant>) -> bool) {
        if is_due(self.own_lines.deadline()) {
            let report = self.own_lines.release();
            self.place(report);
        }
        for stream in 0..self.bars.len() {
            if is_due(self.bars[stream].deadline()) {
                let drawing = self.bars[stream].release();
                self.read_bar(drawing);
            }
        }
    }

    fn read_bar(&mut self, drawing: Option<Drawing>) {
        let Some(Drawing { text, at, may_be_stale }) = drawing else { return };
        let score = self.reader.read(&text).and_then(|mut metrics| metrics.remove(&self.reader.objective));
        if !(may_be_stale && score == self.last_drawn) {
            self.read(&text, at);
        }
        self.last_drawn = score.or(self.last_drawn.take());
    }

    fn read(&mut self, text: &str, at: Instant) {
        let Some(mut metrics) = self.reader.read(text) else { return };
        let Self { reader, own_lines, .. } = self;
        let has_score = metrics.contains_key(&reader.objective);
        if has_score && !reader.has_pattern() {
            let warning = self.kinds.take(text, &metrics);
            self.found.extend(warning.map(|message| Printed::Warning(Notice::OBJECTIVE_AMBIGUOUS, message)));
        }
        if reader.is_on_its_own(text, &metrics) {
            let report = own_lines.take(Sighting { metrics, at }, &reader.objective);
            if let Some(name) = own_lines.take_guess() {
                let message = format!(
                    "{name} first came between two lines with the objective, and is taken to belong to the later, \
                     which is nearer. To leave no doubt, print them on one line"
                );
                self.found.push(Printed::Warning(Notice::STEP_UNCLEAR, message));
            }
            self.place(report);
        } else {
            if has_score {
                let step = reader.step.as_ref().map(|(name, _)| name.as_str());
                metrics = own_lines.take_ahead(step, at).into_iter().chain(metrics).collect();
            }
            let earlier = own_lines.release();
            self.place(earlier);
            self.place(Some(Sighting { metrics, at }));
        }
    }

    /// Gives a line to its step, if there are steps.
    fn place(&mut self, line: Option<Sighting>) {
        let (Some((name, _)), Some(line)) = (&self.reader.step, line.clone()) else { return self.report(line) };
        let mut reports = Vec::new();
        if let Some(stray) = self.steps.take(line, name, &self.reader.objective, &mut reports)
            && !mem::replace(&mut self.has_told_of_step, true)
        {
            let message = match stray {
                Stray::NoStep => format!("a line has the objective but no {name}, so it is an iteration of its own"),
                Stray::Reported => format!("the objective came again for one {name}, which so has two iterations"),
            };
            self.found.push(Printed::Warning(Notice::STEP_UNCLEAR, message));
        }
        self.report(reports);
    }

    fn report(&mut self, reports: impl IntoIterator<Item = Sighting>) {
        self.found.extend(reports.into_iter().map(|Sighting { metrics, at }| Printed::Report {
            metrics,
            at,
            files: None,
        }));
    }
}
