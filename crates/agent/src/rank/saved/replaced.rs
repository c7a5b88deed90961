//! Notices a script that loads its optimizer, learning rate and all, over the values that a clone or an edit has given it.
//!
//! Its next checkpoint then has the old number and not the new one. Pickle and JSON both keep a number as it is.

use std::{fs::File, io::Read, path::Path};

use cultivar_model::Params;
use walkdir::WalkDir;

/// `torch.save` puts all but the tensors first.
const BYTES_READ: u64 = 1 << 20;
const FILES_READ: usize = 8;

/// Each fractional parameter whose value has changed since the restored checkpoint: its name, and from what to what.
#[derive(Default)]
pub struct Replaced(Vec<(String, f64, f64)>);

impl Replaced {
    pub fn between(old: &Params, new: &Params) -> Self {
        let change = |(name, value): (&String, &serde_json::Value)| {
            let (old, new) = (old.get(name)?.as_f64()?, value.as_f64()?);
            // A round one, such as 0.9, may be some other setting's.
            (old.total_cmp(&new).is_ne() && old.to_string().trim_start_matches(['-', '0', '.']).len() > 3)
                .then(|| (name.clone(), old, new))
        };
        Self(new.iter().filter_map(change).collect())
    }

    /// A warning about the checkpoint in `folder`. It blocks.
    pub fn check(&self, folder: &Path) -> Option<String> {
        self.0.first()?;
        let mut bytes = Vec::new();
        for file in WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file()).take(FILES_READ) {
            File::open(file.path()).and_then(|file| file.take(BYTES_READ).read_to_end(&mut bytes)).ok()?;
        }
        let has = |number: f64| {
            // Python gives an exponent two digits.
            let short = format!("{number:e}");
            let texts = [number.to_string(), short.replace("e-", "e-0"), short];
            let forms: Vec<_> =
                texts.map(String::into_bytes).into_iter().chain([number.to_be_bytes().into()]).collect();
            forms.iter().any(|form| bytes.windows(form.len()).any(|window| window == form))
        };
        let (name, old, new) = self.0.iter().find(|(_, old, new)| has(*old) && !has(*new))?;
        Some(format!(
            "it was given {name} {new}, but its next checkpoint has the earlier {old} and not that, so it probably trains \
             with the earlier one. Apply the parameters after loading the checkpoint"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_checkpoint_with_the_old_value_and_without_the_new_is_doubted() {
        let check = |old: f64, saved: &[&[u8]]| {
            let (folder, params) = (tempfile::tempdir().unwrap(), |lr: f64| Params::from([("lr".into(), lr.into())]));
            std::fs::write(folder.path().join("last.pt"), saved.join(&b'G')).unwrap();
            Replaced::between(&params(old), &params(0.5)).check(folder.path())
        };
        let (old, new) = (0.012_345_f64.to_be_bytes(), 0.5_f64.to_be_bytes());
        assert!(
            check(0.012_345, &[b"lr", &old]).unwrap().starts_with("it was given lr 0.5, but its next checkpoint has")
        );
        assert!(check(0.012_345, &[br#"{"lr": 0.012345}"#]).is_some());
        assert!([&b"1.2345e-05"[..], b"1.2345e-5"].iter().all(|text| check(0.000_012_345, &[text]).is_some()));
        assert_eq!(
            [check(0.012_345, &[&old, &new]), check(0.012_345, &[b"weights"]), check(0.9, &[b"0.9"])],
            [None, None, None]
        );
    }
}
