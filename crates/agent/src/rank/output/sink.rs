//! All that is done with the bytes of one stream once they have left the pipe: masking, logging and finding reports.

use std::{path::PathBuf, time::Instant};

use cultivar_protocol::reader::Stream;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    destination::{Destination, Heard},
    lines::{Line, Lines},
    log::{echo, store},
    secrets::Mask,
};

/// Enough for a rank's traceback to be there still after its launcher's.
const REMEMBERED_BYTES: usize = 16 << 10;

pub struct Sink {
    stream: Stream,
    folder: Option<PathBuf>,
    label: Option<String>,
    reports: Option<mpsc::Sender<Heard>>,
    mask: Mask,
    /// Before masking, which could spoil a number.
    read_lines: Lines,
    echoed_lines: Lines,
    tail: Vec<u8>,
    warned: bool,
}

impl Sink {
    pub fn new(stream: Stream, Destination { folder, label, lines: reports }: Destination) -> Self {
        Self {
            stream,
            folder: Some(folder),
            label,
            reports,
            mask: Mask::default(),
            read_lines: Lines::with_redrawn(),
            echoed_lines: Lines::default(),
            tail: Vec::new(),
            warned: false,
        }
    }

    pub fn redirect(&mut self, destination: Option<Destination>) {
        match destination {
            Some(destination) => *self = Self::new(self.stream, destination),
            None => self.folder = None,
        }
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.tail).into()
    }

    pub async fn write(&mut self, chunk: &[u8]) {
        let (at, shown) = (Instant::now(), self.mask.feed(chunk));
        self.show(shown, false).await;
        if self.reports.is_some() {
            let lines = self.read_lines.feed(chunk);
            self.read(lines, at).await;
        }
    }

    /// Passes on what was held back, and ends the reports.
    pub async fn flush(&mut self) {
        let shown = self.mask.flush();
        self.show(shown, true).await;
        let last = self.read_lines.finish();
        self.read(last.into_iter().collect(), Instant::now()).await;
        self.reports = None;
    }

    async fn read(&mut self, lines: Vec<Line>, at: Instant) {
        for line in lines {
            let Some(reports) = &self.reports else { return };
            if reports.send(Heard { stream: self.stream, line, at }).await.is_err() {
                self.reports = None;
            }
        }
    }

    async fn show(&mut self, bytes: Vec<u8>, ended: bool) {
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(REMEMBERED_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(REMEMBERED_BYTES));
        let labelled = self.label.as_ref().map(|label| {
            let mut lines = self.echoed_lines.feed(&bytes);
            lines.extend(ended.then(|| self.echoed_lines.finish()).flatten());
            lines.iter().flat_map(|line| [label.as_bytes(), &line.bytes, b"\n"]).collect::<Vec<_>>().concat()
        });
        if bytes.is_empty() && labelled.as_ref().is_none_or(Vec::is_empty) {
            return;
        }
        let (stream, folder) = (self.stream, self.folder.clone().filter(|_| !bytes.is_empty()));
        let written = spawn_blocking(move || {
            let stored = folder.map_or(Ok(()), |folder| store(stream, &folder, &bytes));
            echo(stream, labelled.as_ref().unwrap_or(&bytes)).and(stored)
        });
        if let Ok(Err(error)) = written.await
            && !std::mem::replace(&mut self.warned, true)
        {
            let log = self.folder.clone().unwrap_or_default().join(stream.file_name());
            tracing::warn!("some of the output for {} is lost: {error}", log.display());
        }
    }
}
