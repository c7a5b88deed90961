//! NumPy's archives, compressed or not.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};
use tch::Kind;
use zip::ZipArchive;

use super::{
    arrays::{Archive, Array, Encoding},
    memory,
};

pub struct Npz(ZipArchive<BufReader<File>>);

impl Npz {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(ZipArchive::new(BufReader::new(File::open(path)?)).context("it is not a whole .npz file")?))
    }
}

impl Archive for Npz {
    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.0.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.into())).collect();
        names.sort();
        names
    }

    fn read(&mut self, name: &str) -> Result<Array> {
        let mut bytes = self.0.by_name(&format!("{name}.npy"))?;
        let header = NpyHeader::from_reader(&mut bytes)?;
        let DType::Plain(element) = header.dtype() else { bail!("it is a structured array; save a plain one") };
        let (class, size) = (element.type_char(), element.size_field());
        let kind = match (class, size) {
            (TypeChar::Bool | TypeChar::Uint, 1) => Kind::Uint8,
            (TypeChar::Int, 1) => Kind::Int8,
            (TypeChar::Int | TypeChar::Uint, 2) => Kind::Int16,
            (TypeChar::Int | TypeChar::Uint, 4) => Kind::Int,
            (TypeChar::Int | TypeChar::Uint, 8) => Kind::Int64,
            (TypeChar::Float, 2) => Kind::Half,
            (TypeChar::Float, 4) => Kind::Float,
            (TypeChar::Float, 8) => Kind::Double,
            (TypeChar::UnicodeStr | TypeChar::ByteStr, _) => {
                let is_column = matches!(header.shape(), [_] | [_, 1]);
                ensure!(
                    is_column,
                    "it holds text of shape {:?}; only y may, with one label for each row",
                    header.shape()
                );
                memory::ensure_room(header.len().saturating_mul(size.saturating_add(size_of::<String>() as u64)))?;
                return Ok(Array::Text(NpyFile::with_header(header, bytes).into_vec()?));
            }
            (TypeChar::Object, _) => {
                bail!("it holds pickled Python objects; save it after astype(float) or astype(str)")
            }
            _ => bail!("it holds values of type {element}, which are not real numbers"),
        };
        let encoding = Encoding {
            kind,
            is_unsigned: class == TypeChar::Uint && size > 1,
            is_big_endian: element.endianness() == Endianness::Big,
        };
        let mut shape = header.shape().iter().map(|length| i64::try_from(*length)).collect::<Result<Vec<_>, _>>()?;
        let mut axes: Vec<i64> = (0..).take(shape.len()).collect();
        // As a DataFrame's values are.
        if header.order() == Order::Fortran {
            shape.reverse();
            axes.reverse();
        }
        let values = encoding.read(&shape, &mut bytes)?;
        // The checksum is compared at the end.
        io::copy(&mut bytes, &mut io::sink()).context("it is damaged")?;
        Ok(Array::Numbers(values.f_permute(axes)?))
    }
}
