//! Convolutional and recurrent training steps, and Fisher products. The argument counts threads.

use divan::Bencher;
use rollick_graph::{
    Adam, Blueprint, Cell, Column, Cpu, Element, Executor, Group, Optimizer, Program, Rows, Tensor,
    Values, Variable, gradients, tangents,
};

const THREADS: [usize; 2] = [1, 2];
const OBSERVATIONS: usize = 8;
const ACTIONS: usize = 4;

type Layer = Box<dyn Fn(Tensor) -> Tensor>;

/// Declares layers, and fills their weights and their input with numbers of a usual size.
struct Model {
    blueprint: Blueprint,
    group: Group,
    weights: Vec<Variable>,
    input: Column,
    rows: usize,
    element: Element,
}

impl Model {
    fn new(element: Element, dims: &[usize], rows: usize) -> Self {
        let mut blueprint = Blueprint::default();
        let (group, input) = (blueprint.group("net"), blueprint.column(element, dims, rows));
        Self { blueprint, group, weights: Vec::new(), input, rows, element }
    }

    fn weight(&mut self, dims: &[usize]) -> Variable {
        let weight = self.blueprint.variable(self.group, &self.weights.len().to_string(), dims);
        self.weights.push(weight);
        weight
    }

    fn dense(&mut self, inputs: usize, outputs: usize, then: fn(Tensor) -> Tensor) -> Layer {
        let (weight, bias) = (self.weight(&[outputs, inputs]), self.weight(&[outputs]));
        Box::new(move |x| then(x.flatten().linear(weight.read(), Some(bias.read()))))
    }

    fn conv(&mut self, dims: [usize; 4], stride: usize) -> Layer {
        let (weight, bias) = (self.weight(&dims), self.weight(&dims[3..]));
        Box::new(move |x| x.conv(weight.read(), Some(bias.read()), stride, 0).relu())
    }

    fn lstm(&mut self, size: usize) -> Layer {
        let weight = self.weight(&[4 * size, size]);
        let state = self.blueprint.column(Element::F32, &[2 * size], self.rows);
        let restart = self.blueprint.column(Element::F32, &[], self.rows);
        Box::new(move |x| x.recur(Cell::Lstm, weight.read(), None, state.read(), restart.read()).0)
    }

    fn mlp(&mut self, inputs: usize, outputs: usize) -> Vec<Layer> {
        vec![
            self.dense(inputs, 64, Tensor::tanh),
            self.dense(64, 64, Tensor::tanh),
            self.dense(64, outputs, |x| x),
        ]
    }

    fn nature_cnn(&mut self) -> Vec<Layer> {
        vec![
            Box::new(|x| x / 255.0),
            self.conv([8, 8, 4, 32], 4),
            self.conv([4, 4, 32, 64], 2),
            self.conv([3, 3, 64, 64], 1),
            self.dense(3_136, 512, Tensor::relu),
            self.dense(512, ACTIONS, |x| x),
        ]
    }

    fn training(&mut self, networks: &[Vec<Layer>], steps: usize) -> (Program, Optimizer) {
        let adam = self.blueprint.optimizer("adam", &[self.group], Adam::default());
        let program = self.blueprint.sequence_program(self.rows / steps, steps, |outputs| {
            let loss = |layers: &Vec<_>| apply(layers, self.input).square().sum().batch_mean();
            outputs
                .gradients(adam, networks.iter().map(loss).fold(0.0.into(), |a: Tensor, b| a + b));
        });
        (program, adam)
    }

    fn bench(&self, bencher: Bencher, threads: usize, program: Program, adam: Option<Optimizer>) {
        let wave = |len: usize| (0..len).map(|i| 0.05 * (i as f32).sin()).collect::<Vec<_>>();
        let mut cpu = Cpu::new(&self.blueprint, threads);
        self.weights.iter().for_each(|&weight| cpu.write(weight, &wave(weight.shape().size())));

        let len = self.rows * self.input.shape().size();
        match self.element {
            Element::F32 => cpu.write_rows(self.input, 0, Values::F32(&wave(len))),
            Element::U8 => {
                let bytes: Vec<_> = (0..len).map(|index| (index % 251) as u8).collect();
                cpu.write_rows(self.input, 0, Values::U8(&bytes));
            }
        }

        bencher.bench_local(|| {
            cpu.run(program, Rows::Range(0..self.rows));
            adam.map(|adam| cpu.descend(adam, 0.0))
        });
    }
}

fn apply(layers: &[Layer], input: Column) -> Tensor {
    layers.iter().fold(input.read(), |x, layer| layer(x))
}

#[divan::bench(args = THREADS)]
fn small_cnn_on_1024_rows(bencher: Bencher, threads: usize) {
    let mut model = Model::new(Element::U8, &[10, 10, 4], 1_024);
    let layers = vec![
        model.conv([3, 3, 4, 16], 1),
        model.dense(1_024, 128, Tensor::relu),
        model.dense(128, ACTIONS, |x| x),
    ];
    let (program, adam) = model.training(&[layers], 1);
    model.bench(bencher, threads, program, Some(adam));
}

#[divan::bench(args = THREADS, sample_count = 20)]
fn nature_cnn_on_256_rows(bencher: Bencher, threads: usize) {
    let mut model = Model::new(Element::U8, &[84, 84, 4], 256);
    let layers = model.nature_cnn();
    let (program, adam) = model.training(&[layers], 1);
    model.bench(bencher, threads, program, Some(adam));
}

#[divan::bench(args = THREADS)]
fn nature_cnn_acting_on_8_rows(bencher: Bencher, threads: usize) {
    let mut model = Model::new(Element::U8, &[84, 84, 4], 8);
    let layers = model.nature_cnn();
    let logits = model.blueprint.column(Element::F32, &[ACTIONS], model.rows);
    let program = model.blueprint.program(model.rows, |outputs| {
        outputs.store(logits, apply(&layers, model.input));
    });
    model.bench(bencher, threads, program, None);
}

#[divan::bench(args = THREADS, min_time = 0.5)]
fn two_lstms_on_16_sequences_of_16(bencher: Bencher, threads: usize) {
    let mut model = Model::new(Element::F32, &[OBSERVATIONS], 16 * 16);
    let networks = [ACTIONS, 1].map(|outputs| {
        let memory = [model.dense(OBSERVATIONS, 4 * 64, |x| x), model.lstm(64)];
        memory.into_iter().chain(model.mlp(64, outputs)).collect()
    });
    let (program, adam) = model.training(&networks, 16);
    model.bench(bencher, threads, program, Some(adam));
}

#[divan::bench(args = THREADS, min_time = 0.5)]
fn fisher_product_on_2048_rows(bencher: Bencher, threads: usize) {
    let mut model = Model::new(Element::F32, &[OBSERVATIONS], 2_048);
    let layers = model.mlp(OBSERVATIONS, ACTIONS);
    let weights = model.weights.clone();
    let directions: Vec<_> = weights.iter().map(|w| model.weight(w.shape().dims())).collect();
    let products: Vec<_> =
        weights.iter().map(|w| model.blueprint.scratch(w.shape().dims())).collect();

    let program = model.blueprint.program(model.rows, |outputs| {
        let mean = apply(&layers, model.input);
        let weights: Vec<_> = weights.iter().map(|weight| weight.read()).collect();
        let moves: Vec<_> = weights.iter().zip(&directions).map(|(&w, d)| (w, d.read())).collect();

        let loss = (tangents(&[mean], &moves)[0].stop_gradient() * mean).sum().batch_mean();
        for (&product, gradient) in products.iter().zip(gradients(loss, &weights)) {
            outputs.assign(product, gradient);
        }
    });
    model.bench(bencher, threads, program, None);
}

fn main() {
    divan::main();
}
