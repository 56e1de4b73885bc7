//! The kernels that the planner chooses among, each against the usual one.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{
    Adam, Blueprint, Column, Cpu, Element, Executor, Program, Rows, SimdLevel, Tensor, Values,
    Variable, gradients,
};

const ROWS: usize = 75;

/// The dimensions of a layer's input and of its weight, which for a convolution has four.
type Sizes = (&'static [usize], &'static [usize]);

/// What comes before a product, and what comes after it.
type Around = [fn(Tensor) -> Tensor; 2];

const LAYERS: [Sizes; 6] = [
    (&[5], &[16, 5]),
    (&[32], &[96, 32]),
    (&[3, 64], &[32, 64]),
    (&[544], &[32, 544]),
    (&[9, 8, 2], &[4, 4, 2, 32]),
    (&[6, 7, 32], &[3, 3, 32, 96]),
];

struct Layer {
    blueprint: Blueprint,
    weights: [Variable; 2],
    input: Column,
    output: Column,
    slope: Column,
    input_gradient: Column,
    weight_gradient: Variable,
    forward: Program,
    backward: Program,
}

impl Layer {
    /// It computes `after(product(before(input)))`.
    fn new((row, weight): Sizes, [before, after]: Around) -> Self {
        let mut blueprint = Blueprint::default();
        let outputs = if weight.len() == 2 { weight[0] } else { weight[3] };
        let weights = [blueprint.scratch(weight), blueprint.scratch(&[outputs])];
        let [input, input_gradient] = [(); 2].map(|()| blueprint.column(Element::F32, row, ROWS));
        let apply = || {
            let (x, [w, b]) = (before(input.read()), weights.map(|own| own.read()));
            after(if weight.len() == 2 { x.linear(w, Some(b)) } else { x.conv(w, Some(b), 2, 0) })
        };

        let mut dims = Vec::new();
        blueprint.program(ROWS, |_| dims = apply().shape().dims().to_vec());
        let [output, slope] = [(); 2].map(|()| blueprint.column(Element::F32, &dims, ROWS));
        let weight_gradient = blueprint.scratch(weight);
        let forward = blueprint.program(ROWS, |outputs| outputs.store(output, apply()));
        let backward = blueprint.program(ROWS, |outputs| {
            let loss = (apply() * slope.read()).flatten().sum().batch_sum();
            let found = gradients(loss, &[input.read(), weights[0].read()]);
            outputs.store(input_gradient, found[0]);
            outputs.assign(weight_gradient, found[1]);
        });
        Self {
            blueprint,
            weights,
            input,
            output,
            slope,
            input_gradient,
            weight_gradient,
            forward,
            backward,
        }
    }

    /// An executor with random operands, of which those that are multiplied have been through `round`.
    fn executor(&self, level: SimdLevel, round: fn(f32) -> f32) -> Cpu {
        let mut cpu = Cpu::with_level(&self.blueprint, 2, level);
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut draw = |len, round: fn(f32) -> f32| -> Vec<_> {
            (0..len).map(|_| round(random.random_range(-0.5..0.5))).collect()
        };
        let [weight, bias] = self.weights;
        cpu.write(weight, &draw(weight.shape().size(), round));
        cpu.write(bias, &draw(bias.shape().size(), |x| x));
        for column in [self.input, self.slope] {
            cpu.write_rows(column, 0, Values::F32(&draw(ROWS * column.shape().size(), round)));
        }
        cpu
    }

    /// The output and both gradients.
    fn results(&self, mut cpu: Cpu) -> [Vec<f32>; 3] {
        cpu.run(self.forward, Rows::Range(0..ROWS));
        cpu.run(self.backward, Rows::Range(0..ROWS));
        let mut weights = vec![0.0; self.weight_gradient.shape().size()];
        cpu.read(self.weight_gradient, &mut weights);
        [read(&cpu, self.output, ROWS), read(&cpu, self.input_gradient, ROWS), weights]
    }
}

fn read(cpu: &Cpu, column: Column, rows: usize) -> Vec<f32> {
    let mut values = vec![0.0; rows * column.shape().size()];
    cpu.read_rows(column, 0, &mut values);
    values
}

#[test]
fn few_rows_have_the_bits_that_they_have_among_many() {
    for (sizes, level) in LAYERS
        .map(|sizes| SimdLevel::available().into_iter().map(move |own| (sizes, own)))
        .into_iter()
        .flatten()
    {
        let layer = Layer::new(sizes, [|x| x, Tensor::tanh]);
        let [among_many, ..] = layer.results(layer.executor(level, |x| x));
        for rows in [1, 2, 3, 7, 8] {
            let mut cpu = layer.executor(level, |x| x);
            cpu.run(layer.forward, Rows::Range(0..rows));
            let alone = read(&cpu, layer.output, rows);
            assert!(alone == among_many[..alone.len()], "{sizes:?}, {rows} rows, {}", level.name());
        }
    }
}

#[test]
fn an_activation_has_the_same_bits_as_a_products_last_step() {
    // A multiplication by one keeps each activation apart from the product.
    let apart: [Around; 2] = [
        [
            |x| x.tanh() * (x * 0.0 + 1.0).stop_gradient(),
            |y| (y * (y * 0.0 + 1.0).stop_gradient()).relu(),
        ],
        [
            |x| x.relu() * (x * 0.0 + 1.0).stop_gradient(),
            |y| (y * (y * 0.0 + 1.0).stop_gradient()).tanh(),
        ],
    ];
    let fused: [Around; 2] = [[Tensor::tanh, Tensor::relu], [Tensor::relu, Tensor::tanh]];
    for (sizes, pair) in LAYERS.into_iter().flat_map(|sizes| [(sizes, 0), (sizes, 1)]) {
        let [apart, fused] = [apart[pair], fused[pair]].map(|functions| {
            let layer = Layer::new(sizes, functions);
            layer.results(layer.executor(SimdLevel::best(), |x| x))
        });
        assert!(apart == fused, "{sizes:?}");
    }
}

#[test]
fn a_chain_gives_the_bits_of_its_operations_on_each_number() {
    // Slices end within a line of 7, and the last one is short. A whole row of gains is read in place.
    for (dims, level) in [[1, 7], [43, 7], [1, 45], [1, 301]]
        .into_iter()
        .flat_map(|dims| SimdLevel::available().into_iter().map(move |level| (dims, level)))
    {
        let mut blueprint = Blueprint::default();
        let [input, early, late] = [(); 3].map(|()| blueprint.column(Element::F32, &dims, ROWS));
        let gains = Vec::from_iter((0..dims[1]).map(|i| 3.0 * (i as f32).cos()));
        let program = blueprint.program(ROWS, |outputs| {
            let scaled = (3.0 - input.read()) * Tensor::constant(&gains);
            let kept = scaled.abs() / 7.0;
            outputs.store(early, kept);
            outputs.store(late, scaled.less(0.0).select(0.25, kept + scaled) - input.read());
        });

        let numbers: Vec<_> =
            (0..ROWS * dims[0] * dims[1]).map(|i| (i as f32).sin() * 5.0).collect();
        let mut cpu = Cpu::with_level(&blueprint, 2, level);
        cpu.write_rows(input, 0, Values::F32(&numbers));
        cpu.run(program, Rows::Range(0..ROWS));

        let expected = numbers.iter().zip(gains.iter().cycle()).map(|(x, gain)| {
            let scaled = (3.0 - x) * gain;
            let kept = scaled.abs() / 7.0;
            (kept, if scaled < 0.0 { 0.25 } else { kept + scaled } - x)
        });
        let found = read(&cpu, early, ROWS).into_iter().zip(read(&cpu, late, ROWS));
        assert!(found.eq(expected), "{dims:?}, {}", level.name());
    }
}

#[test]
fn a_layer_that_is_kept_between_passes_has_the_bits_that_it_has_in_one() {
    let mut blueprint = Blueprint::default();
    let weight = blueprint.scratch(&[16, 64]);
    let mean = blueprint.scratch(&[16]);
    let input = blueprint.column(Element::F32, &[64], ROWS);
    let [together, apart] = [(); 2].map(|()| blueprint.column(Element::F32, &[16], ROWS));
    let layer = || input.read().linear(weight.read(), None).tanh();
    let programs = [
        blueprint.program(ROWS, |outputs| outputs.assign(mean, layer().batch_mean())),
        blueprint.program(ROWS, |outputs| outputs.store(apart, layer() - mean.read())),
    ];
    let without = Cpu::planned_bytes(&blueprint, 1);
    let centre =
        blueprint.program(ROWS, |outputs| outputs.store(together, layer() - layer().batch_mean()));
    assert!(Cpu::planned_bytes(&blueprint, 1) - without >= 4 * 16 * ROWS as u128, "none is kept");

    let wave = |len: usize| Vec::from_iter((0..len).map(|i| 0.3 * (i as f32).sin()));
    let mut cpu = Cpu::new(&blueprint, 2);
    cpu.write(weight, &wave(16 * 64));
    cpu.write_rows(input, 0, Values::F32(&wave(ROWS * 64)));
    let rows = Vec::from_iter((0..ROWS as u32).rev().step_by(2));
    programs.into_iter().chain([centre]).for_each(|own| cpu.run(own, Rows::Indices(&rows)));

    let centred = read(&cpu, together, ROWS);
    assert!(centred == read(&cpu, apart, ROWS) && centred[0] != 0.0);
}

#[test]
fn packed_weights_follow_every_kind_of_change() {
    for level in [Some(SimdLevel::best()), SimdLevel::bfloat16()].into_iter().flatten() {
        let mut blueprint = Blueprint::default();
        let groups = ["net", "other"].map(|name| blueprint.group(name));
        let [weight, _] = groups.map(|group| blueprint.variable(group, "weight", &[32, 32]));
        let adam = blueprint.optimizer("adam", &groups[..1], Adam::default());
        let [x, y] = [(); 2].map(|()| blueprint.column(Element::F32, &[32], 1));
        let output = || x.read().linear(weight.read(), None);
        let act = blueprint.program(1, |outputs| outputs.store(y, output()));
        let learn =
            blueprint.program(1, |outputs| outputs.gradients(adam, output().sum().batch_sum()));
        let double = blueprint.program(1, |outputs| outputs.assign(weight, weight.read() * 2.0));

        let mut cpu = Cpu::with_level(&blueprint, 1, level);
        cpu.write_rows(x, 0, Values::F32(&[1.0; 32]));
        let expect = |cpu: &mut Cpu, weight: f32| {
            cpu.run(act, Rows::Range(0..1));
            assert!(read(cpu, y, 1).iter().all(|y| (y - 32.0 * weight).abs() < 1e-3), "{weight}");
        };

        expect(&mut cpu, 0.0);
        cpu.write(weight, &[3.0; 32 * 32]);
        expect(&mut cpu, 3.0);
        cpu.run(double, Rows::Range(0..1));
        expect(&mut cpu, 6.0);
        cpu.blend(groups[0], groups[1], 0.5);
        expect(&mut cpu, 3.0);
        cpu.run(learn, Rows::Range(0..1));
        cpu.descend(adam, 1.0);
        expect(&mut cpu, 2.0);
    }
}

#[test]
fn bfloat16_gives_the_products_of_rounded_operands() {
    let Some(bfloat16) = SimdLevel::bfloat16() else { return };
    let round =
        |x: f32| f32::from_bits((x.to_bits() + 0x7FFF + (x.to_bits() >> 16 & 1)) >> 16 << 16);
    let gap =
        |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);

    for &sizes in &LAYERS[1..] {
        let layer = Layer::new(sizes, [|x| x; 2]);
        let ours = layer.results(layer.executor(bfloat16, |x| x));
        let rounded = layer.results(layer.executor(SimdLevel::best(), round));
        let exact = layer.results(layer.executor(SimdLevel::best(), |x| x));
        for ((ours, rounded), exact) in ours.iter().zip(&rounded).zip(&exact) {
            assert!(gap(ours, rounded) < 2e-5 && gap(ours, exact) > 2e-4, "{sizes:?}");
        }
    }
}
