//! A safetensors file, read an array at a time.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result, bail};
use safetensors::{Dtype, tensor::Metadata};
use tch::Kind;

use super::{
    arrays::{Archive, Array, Encoding},
    contents::signed,
};

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

pub struct Safetensors {
    file: File,
    header: Metadata,
    start: u64,
}

impl Safetensors {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        // The crate's own reader wants the whole file in memory.
        let mut read_header = || {
            let (mut length, mut text) = ([0; 8], Vec::new());
            file.read_exact(&mut length)?;
            file.by_ref().take(u64::from_le_bytes(length).min(MAX_HEADER)).read_to_end(&mut text)?;
            anyhow::Ok((serde_json::from_slice(&text)?, file.stream_position()?))
        };
        let (header, start) = read_header().context("it is not a whole .safetensors file")?;
        Ok(Self { file, header, start })
    }
}

impl Archive for Safetensors {
    fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    fn read(&mut self, name: &str) -> Result<Array> {
        let info = self.header.info(name).context("it is not there")?;
        let kind = match info.dtype {
            Dtype::BOOL | Dtype::U8 => Kind::Uint8,
            Dtype::I8 => Kind::Int8,
            Dtype::I16 | Dtype::U16 => Kind::Int16,
            Dtype::I32 | Dtype::U32 => Kind::Int,
            Dtype::I64 | Dtype::U64 => Kind::Int64,
            Dtype::F16 => Kind::Half,
            Dtype::BF16 => Kind::BFloat16,
            Dtype::F32 => Kind::Float,
            Dtype::F64 => Kind::Double,
            other => bail!("it holds values of type {other}; save it as float32"),
        };
        let is_unsigned = matches!(info.dtype, Dtype::U16 | Dtype::U32 | Dtype::U64);
        let shape: Vec<_> = info.shape.iter().copied().map(signed).collect();
        self.file.seek(SeekFrom::Start(self.start + info.data_offsets.0 as u64))?;
        Encoding { kind, is_unsigned, is_big_endian: false }.read(&shape, &self.file).map(Array::Numbers)
    }
}
