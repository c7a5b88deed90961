//! Spreads the trials that are packed into a pod over its GPUs. Left alone, nearly every program takes the first.

use std::{env, fs};

use cultivar_protocol::gpus::{VISIBLE_VAR, listed};

/// The container's, as [`VISIBLE_VAR`] names them.
///
/// Its limit wouldn't tell: two shares of one time-sliced GPU are one device, and a claimed GPU has no limit.
pub fn find() -> Vec<String> {
    if let Ok(list) = env::var(VISIBLE_VAR) {
        return listed(&list);
    }
    let files = fs::read_dir("/dev").into_iter().flatten().flatten();
    let devices = files.filter_map(|file| file.file_name().to_str()?.strip_prefix("nvidia")?.parse::<u32>().ok());
    // CUDA counts from 0, whichever of the node's they are.
    (0..devices.count()).map(|index| index.to_string()).collect()
}

/// What the trial in `slot` may see, or `None` for all that there are. It gets one for each of its `ranks` at least.
pub fn share(gpus: &[String], slot: usize, slots: usize, ranks: usize) -> Option<String> {
    let count = gpus.len();
    if slots < 2 || count <= ranks {
        return None;
    }
    let own = if count >= slots * ranks {
        count * slot / slots..count * (slot + 1) / slots
    } else {
        slot * ranks..(slot + 1) * ranks
    };
    Some(own.map(|gpu| &*gpus[gpu % count]).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gpu_is_used_and_none_by_more_ranks_than_it_must_be() {
        let shares = |count: usize, slots, ranks| {
            let gpus: Vec<_> = ('a'..).take(count).map(String::from).collect();
            (0..slots).map(|slot| share(&gpus, slot, slots, ranks).unwrap_or("all".into())).collect::<Vec<_>>()
        };
        assert_eq!(shares(2, 5, 1), ["a", "b", "a", "b", "a"]);
        assert_eq!(shares(4, 3, 2), ["a,b", "c,d", "a,b"]);
        assert_eq!(shares(3, 3, 2), ["a,b", "c,a", "b,c"]);
        assert_eq!(shares(5, 2, 1), ["a,b", "c,d,e"]);
        assert_eq!([shares(4, 1, 1), shares(2, 2, 2), shares(0, 2, 1)].concat(), ["all"; 5]);
    }
}
