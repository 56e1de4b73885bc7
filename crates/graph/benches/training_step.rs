//! One training step (forward, backward and Adam) of a two-layer MLP, on one thread.
//!
//! An item is one floating-point operation of the matrix products.

use divan::Bencher;
use divan::counter::ItemsCount;
use rollick_graph::{Adam, Blueprint, Cpu, Element, Executor, Rows, Values};

const INPUTS: usize = 4;
const OUTPUTS: usize = 2;

#[divan::bench(args = [(64, 64), (64, 256), (64, 4096), (256, 256)], min_time = 0.5)]
fn hidden_and_batch(bencher: Bencher, (hidden, batch): (usize, usize)) {
    let mut blueprint = Blueprint::default();
    let group = blueprint.group("mlp");
    let sizes = [[hidden, INPUTS], [hidden, hidden], [OUTPUTS, hidden]];
    let layers = [0, 1, 2].map(|layer| {
        let weight = blueprint.variable(group, &format!("w{layer}"), &sizes[layer]);
        (weight, blueprint.variable(group, &format!("b{layer}"), &sizes[layer][..1]))
    });
    let adam = blueprint.optimizer("adam", &[group], Adam::default());
    let x = blueprint.column(Element::F32, &[INPUTS], batch);

    let train = blueprint.program(batch, |outputs| {
        let [first, second, head] = layers.map(|(weight, bias)| (weight.read(), Some(bias.read())));
        let latent = x.read().linear(first.0, first.1).tanh().linear(second.0, second.1).tanh();
        outputs.gradients(adam, latent.linear(head.0, head.1).square().sum().batch_mean());
    });

    let wave = |len: usize| (0..len).map(|i| 0.2 * (i as f32).sin()).collect::<Vec<_>>();
    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write_rows(x, 0, Values::F32(&wave(batch * INPUTS)));
    for (weight, _) in layers {
        cpu.write(weight, &wave(weight.shape().size()));
    }

    let multiply_adds = batch * hidden * (2 * INPUTS + 3 * hidden + 3 * OUTPUTS);
    bencher.counter(ItemsCount::new(2 * multiply_adds)).bench_local(|| {
        cpu.run(train, Rows::Range(0..batch));
        cpu.descend(adam, 0.0)
    });
}

fn main() {
    divan::main();
}
