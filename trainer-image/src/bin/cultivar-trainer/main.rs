//! Trains a classifier or a regression, on the user's file or on Fashion-MNIST.

mod data;
mod input;
mod model;
mod supervised;

use crate::{
    data::{Dataset, Files},
    model::Architecture,
    supervised::{Criterion, Supervised},
};

fn main() {
    let mut files = Files::default();
    cultivar_trainer::run(|mut session| -> anyhow::Result<()> {
        let device = session.device();
        let data = Dataset::load(&mut session.params, device, &mut files)?;
        let architecture = Architecture::read(&mut session.params, &data, device)?;
        let criterion = Criterion::read(&mut session.params, &data)?;
        for input in data.input.iter().chain(architecture.input()) {
            session.report_checksum(&input.path, format_args!("crc64:{}", input.checksum));
        }
        Ok(session.fit(|path| Supervised { model: architecture.build(path), criterion, data })?)
    })
}
