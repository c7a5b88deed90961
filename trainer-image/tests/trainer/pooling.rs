use cultivar_trainer::max_pool_2x2;
use tch::{Tensor, kind::FLOAT_CPU};

fn bits(tensor: &Tensor) -> Vec<u32> {
    Vec::<f32>::try_from(tensor.flatten(0, -1)).unwrap().into_iter().map(f32::to_bits).collect()
}

#[test]
fn pooling_has_libtorchs_values_and_gradients_at_any_shape_with_ties_and_nans() {
    // With many threads it would be libtorch's on both sides.
    tch::set_num_threads(1);
    for shape in [[2, 6, 4, 16], [3, 7, 5, 11], [1, 2, 3, 1], [2, 3, 2, 41]] {
        let count = shape.iter().product::<i64>();
        // Few values, so that many windows have a tie.
        let mut values =
            ((Tensor::arange(count, FLOAT_CPU) * 12.9898).sin() * 1000.0).frac().multiply_scalar(3).round();
        for (special, every) in [(f64::NAN, 13), (f64::NEG_INFINITY, 5)] {
            let _ = values.slice(0, 1, count, every).fill_(special);
        }
        values = values.view(shape).permute([0, 3, 1, 2]);

        for images in [values.contiguous(), values] {
            let outcome = |pool: fn(&Tensor) -> Tensor| {
                let images = images.detach().set_requires_grad(true);
                let pooled = pool(&images);
                let flat = pooled.flatten(0, -1);
                flat.dot(&(Tensor::arange(flat.size1().unwrap(), FLOAT_CPU) + 1.0)).backward();
                (pooled.size(), bits(&pooled.detach()), bits(&images.grad()))
            };
            assert_eq!(outcome(max_pool_2x2), outcome(|images| images.max_pool2d_default(2)), "{shape:?}");
        }
    }
}
