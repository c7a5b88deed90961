//! Sizes and checksums of files.

use crc_fast::CrcAlgorithm::Crc64Nvme;

/// The length and CRC-64/NVME of some bytes. The default is that of none.
///
/// A CRC runs at memory speed, and the digests of parts sent in parallel combine into that of the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub size: u64,
    crc: u64,
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut digest = Self::default();
        digest.update(bytes);
        digest
    }

    /// The checksum as a manifest spells it.
    pub fn checksum(&self) -> String {
        format!("crc64nvme:{:016x}", self.crc)
    }

    pub(crate) fn crc(&self) -> u64 {
        self.crc
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        // This CRC's running state is the complement of its result.
        let mut state = crc_fast::Digest::new_with_init_state(Crc64Nvme, !self.crc);
        state.update(bytes);
        *self = Self { size: self.size + bytes.len() as u64, crc: state.finalize() };
    }

    pub(crate) fn followed_by(self, next: Self) -> Self {
        Self { size: self.size + next.size, crc: crc_fast::checksum_combine(Crc64Nvme, self.crc, next.crc, next.size) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_checksum_has_the_standard_check_value() {
        assert_eq!(Digest::of(b"123456789").checksum(), "crc64nvme:ae8b14860a799888");
    }

    proptest! {
        #[test]
        fn parts_add_up_to_the_whole(head: Vec<u8>, tail: Vec<u8>) {
            let whole = Digest::of(&[&head[..], &tail[..]].concat());
            prop_assert_eq!(Digest::of(&head).followed_by(Digest::of(&tail)), whole);
            let mut running = Digest::of(&head);
            running.update(&tail);
            prop_assert_eq!(running, whole);
        }
    }
}
