//! The executor's promises, through the public interface.

use rollick_graph::{Adam, Blueprint, Cpu, Element, Executor, Rows, Tensor, Values};

fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index as f32 * 0.7).sin()).collect()
}

#[test]
fn the_thread_count_never_changes_a_bit() {
    const ROWS: usize = 3_001;
    let mut blueprint = Blueprint::default();
    let group = blueprint.group("net");
    let weights = ["a", "b"].map(|name| blueprint.variable(group, name, &[50, 50]));
    let adam = blueprint.optimizer(group, Adam::default());
    let x = blueprint.column(Element::F32, &[50], ROWS);
    let train = blueprint.program(ROWS, |outputs| {
        let [a, b] =
            weights.map(|w| x.read().linear(w.read(), None).tanh().square().sum().batch_mean());
        outputs.gradients(adam, a + b);
    });

    let trained = |threads| {
        let mut cpu = Cpu::new(&blueprint, threads);
        cpu.write_rows(x, 0, Values::F32(&wave(ROWS * 50)));
        weights.iter().for_each(|&weight| cpu.write(weight, &wave(2_500)));
        for _ in 0..20 {
            cpu.run(train, Rows::Range(0..ROWS));
            cpu.descend(adam, 0.01);
        }
        weights.map(|weight| cpu.to_vec(weight))
    };

    let alone = trained(1);
    assert_ne!(alone[0], wave(2_500));
    assert_eq!(trained(2), alone);
    assert_eq!(trained(5), alone);
}

#[test]
fn a_rows_result_does_not_depend_on_its_batch() {
    let mut blueprint = Blueprint::default();
    let weight = blueprint.scratch(&[7, 33]);
    let x = blueprint.column(Element::F32, &[33], 100);
    let y = blueprint.batch_column(Element::F32, &[7], 100);
    let program = blueprint.program(100, |outputs| {
        outputs.store(y, x.read().linear(weight.read(), None).log_softmax());
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write(weight, &wave(7 * 33));
    cpu.write_rows(x, 0, Values::F32(&wave(3_300)));
    let (mut among_all, mut alone) = ([0.0; 7], [0.0; 7]);
    cpu.run(program, Rows::Range(0..100));
    cpu.read_rows(y, 83, &mut among_all);
    cpu.run(program, Rows::Indices(&[83]));
    cpu.read_rows(y, 0, &mut alone);

    assert_eq!(alone, among_all);
}

#[test]
fn indices_pick_stored_rows_while_batch_columns_go_by_position() {
    let mut blueprint = Blueprint::default();
    let stored = blueprint.column(Element::U8, &[], 5);
    let [noise, out] = [(); 2].map(|_| blueprint.batch_column(Element::F32, &[], 3));
    let program = blueprint.program(3, |outputs| outputs.store(out, stored.read() + noise.read()));

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write_rows(stored, 0, Values::U8(&[0, 10, 20, 30, 255]));
    cpu.write_rows(noise, 0, Values::F32(&[1.0, 2.0, 3.0]));
    cpu.run(program, Rows::Indices(&[4, 1, 4]));

    let mut sums = [0.0; 3];
    cpu.read_rows(out, 0, &mut sums);
    assert_eq!(sums, [256.0, 12.0, 258.0]);
}

#[test]
fn assignments_all_see_the_old_values() {
    let mut blueprint = Blueprint::default();
    let [a, b] = [(); 2].map(|_| blueprint.scratch(&[]));
    let swap = blueprint.program(1, |outputs| {
        outputs.assign(a, b.read());
        outputs.assign(b, a.read());
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write(a, &[1.0]);
    cpu.write(b, &[2.0]);
    cpu.run(swap, Rows::Range(0..1));
    assert_eq!((cpu.scalar(a), cpu.scalar(b)), (2.0, 1.0));
}

#[test]
fn adam_follows_its_equations_with_the_norm_clipped_over_the_whole_group() {
    let mut blueprint = Blueprint::default();
    let group = blueprint.group("net");
    let variables = ["a", "b"].map(|name| blueprint.variable(group, name, &[]));
    let adam = blueprint.optimizer(group, Adam { epsilon: 0.01, max_norm: 4.5, ..Adam::default() });
    let program = blueprint.program(1, |outputs| {
        let [a, b] = variables.map(|variable| variable.read());
        outputs.gradients(adam, 0.5 * (a.square() + b.square()));
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    let mut exact = [3.0f64, -4.0];
    variables.iter().zip(exact).for_each(|(&variable, value)| cpu.write(variable, &[value as f32]));

    let (mut m, mut v) = ([0.0; 2], [0.0; 2]);
    for step in 1..=10 {
        let norm = exact[0].hypot(exact[1]);
        for i in 0..2 {
            let gradient = exact[i] * (4.5 / norm).min(1.0);
            m[i] = 0.9 * m[i] + 0.1 * gradient;
            v[i] = 0.999 * v[i] + 0.001 * gradient * gradient;
            let (m, v) = (m[i] / (1.0 - 0.9f64.powi(step)), v[i] / (1.0 - 0.999f64.powi(step)));
            exact[i] -= 0.1 * m / (v.sqrt() + 0.01);
        }

        cpu.run(program, Rows::Range(0..1));
        assert!((f64::from(cpu.descend(adam, 0.1)) - norm).abs() < 1e-5);
        for (&variable, exact) in variables.iter().zip(exact) {
            assert!((f64::from(cpu.scalar(variable)) - exact).abs() < 1e-5);
        }
    }
}

#[test]
fn a_gradient_that_is_not_finite_changes_nothing() {
    let mut blueprint = Blueprint::default();
    let group = blueprint.group("net");
    let zero = blueprint.variable(group, "zero", &[]);
    let adam = blueprint.optimizer(group, Adam::default());
    let program = blueprint.program(1, |outputs| outputs.gradients(adam, zero.read().log()));

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.run(program, Rows::Range(0..1));
    assert!(!cpu.descend(adam, 0.1).is_finite());
    assert!(blueprint.named_variables().all(|(_, variable)| cpu.scalar(variable) == 0.0));
}

#[test]
fn no_gradient_passes_a_stop() {
    let mut blueprint = Blueprint::default();
    let [x, slope] = [(); 2].map(|_| blueprint.scratch(&[]));
    let program = blueprint.program(1, |outputs| {
        let loss = x.read() * x.read().stop_gradient();
        outputs.assign(slope, rollick_graph::gradients(loss, &[x.read()])[0]);
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write(x, &[3.0]);
    cpu.run(program, Rows::Range(0..1));
    assert_eq!(cpu.scalar(slope), 3.0);
}

#[test]
fn repeated_expressions_are_shared_and_unused_ones_dropped() {
    let mut blueprint = Blueprint::default();
    let [x, y] = [(); 2].map(|_| blueprint.column(Element::F32, &[], 1));
    let program = blueprint.program(1, |outputs| {
        let _unused = x.read().tanh();
        outputs.store(y, x.read().exp() + x.read().exp());
    });
    assert_eq!(blueprint.graph(program).nodes.len(), 3);
}

#[test]
fn memory_is_planned_without_being_allocated() {
    let mut blueprint = Blueprint::default();
    blueprint.column(Element::U8, &[4, 84, 84], 1 << 40);
    assert_eq!(Cpu::planned_bytes(&blueprint, 1), 28_224 << 40);
}

#[test]
#[should_panic(expected = "shapes [batch, 3] and [2] do not broadcast")]
fn a_shape_error_names_both_shapes() {
    let mut blueprint = Blueprint::default();
    let x = blueprint.column(Element::F32, &[3], 1);
    blueprint.program(1, |_| _ = x.read() + Tensor::constant(&[1.0, 2.0]));
}

#[test]
#[should_panic(expected = "exists only inside")]
fn a_tensor_cannot_move_to_another_program() {
    let mut blueprint = Blueprint::default();
    let mut escaped = None;
    blueprint.program(1, |_| escaped = Some(Tensor::from(1.0)));
    blueprint.program(1, |_| _ = escaped.unwrap().exp());
}
