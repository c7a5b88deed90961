use cultivar_trainer::{Sampler, Shard};

fn joined(world_size: usize, seed: u64, epoch: u64, position: usize, size: usize) -> Option<Vec<i64>> {
    let part = |rank| Some(Sampler::new(100, seed, epoch, Shard { rank, world_size }).batch(position, size)?.to_vec());
    Some((0..world_size).map(part).collect::<Option<Vec<_>>>()?.concat())
}

#[test]
fn shards_are_even_and_cover_each_index_once() {
    for world_size in 1..6 {
        for count in 0..12 {
            let shards: Vec<_> = (0..world_size).map(|rank| Shard { rank, world_size }.of(count)).collect();
            assert!(shards.iter().all(|shard| shard.len().abs_diff(count / world_size) <= 1));
            assert!(shards.into_iter().flatten().eq(0..count));
        }
    }
}

#[test]
fn an_epoch_visits_each_example_once_in_the_same_order_at_any_world_size() {
    let mut order = joined(1, 7, 0, 0, 100).unwrap();
    for world_size in 2..5 {
        let batches: Vec<_> = (0..4).map(|step| joined(world_size, 7, 0, step * 25, 25).unwrap()).collect();
        assert_eq!(batches.concat(), order);
    }
    assert!(!order.is_sorted());
    order.sort_unstable();
    assert!(order.into_iter().eq(0..100));
}

#[test]
fn the_order_changes_with_the_epoch_and_with_the_seed() {
    let order = |seed, epoch| joined(1, seed, epoch, 0, 100);
    assert_ne!(order(1, 0), order(1, 1));
    assert_ne!(order(1, 0), order(2, 0));
    assert_ne!(order(1, 1), order(2, 0));
}

#[test]
fn no_rank_gets_a_part_of_a_short_batch() {
    for rank in 0..2 {
        let sampler = Sampler::new(100, 1, 0, Shard { rank, world_size: 2 });
        assert_eq!(sampler.batch(70, 30).map(<[_]>::len), Some(15));
        assert_eq!(sampler.batch(71, 30), None);
        assert_eq!(sampler.batch(500, 30), None);
    }
}
