use cultivar_trainer::linear;
use tch::{Tensor, kind::FLOAT_CPU, nn};

/// Small whole numbers, whose sums are exact in any order.
fn whole(shape: &[i64]) -> Tensor {
    let count = shape.iter().product::<i64>();
    ((Tensor::arange(count, FLOAT_CPU) * 12.9898).sin() * 1000.0).frac().multiply_scalar(3).round().view(shape)
}

#[test]
fn a_linear_layer_has_libtorchs_values_and_gradients_at_any_shape() {
    for (shape, outputs) in [(&[64, 784][..], 256), (&[250, 333], 77), (&[3, 5], 2), (&[8, 16, 512], 128)] {
        for (has_bias, is_first) in [(true, true), (true, false), (false, false)] {
            let outcome = |apply: fn(&Tensor, &nn::Linear) -> Tensor| {
                let input = whole(shape).set_requires_grad(!is_first);
                let ws = whole(&[outputs, shape[shape.len() - 1]]).set_requires_grad(true);
                let layer = nn::Linear { ws, bs: has_bias.then(|| whole(&[outputs]).set_requires_grad(true)) };
                let output = apply(&input, &layer).relu_();
                (&output * whole(&output.size())).sum(None).backward();
                let gradients = [&input, &layer.ws].into_iter().chain(&layer.bs).map(Tensor::grad);
                gradients.filter(Tensor::defined).chain([output]).collect::<Vec<_>>()
            };
            let (ours, libtorchs) = (outcome(linear), outcome(Tensor::apply));
            assert!(ours == libtorchs && ours.iter().all(Tensor::is_contiguous), "{shape:?} {has_bias} {is_first}");
        }
    }
}
