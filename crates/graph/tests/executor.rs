//! The executor's promises, through the public interface.

mod network;

use rollick_graph::{
    Adam, Blueprint, Cell, Cpu, Element, Executor, NO_ROW, RmsProp, Rows, SimdLevel, Tensor, Values,
};

fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index as f32 * 0.7).sin()).collect()
}

#[test]
fn the_thread_count_never_changes_a_bit() {
    const ROWS: usize = 3_001;
    let mut blueprint = Blueprint::default();
    let group = blueprint.group("net");
    let weights = ["a", "b"].map(|name| blueprint.variable(group, name, &[50, 50]));
    let adam = blueprint.optimizer("adam", &[group], Adam::default());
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
    let adam = blueprint.optimizer(
        "adam",
        &[group],
        Adam { epsilon: 0.01, max_norm: 4.5, ..Adam::default() },
    );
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
        assert!((f64::from(cpu.descend(adam, 0.1).get().unwrap()) - norm).abs() < 1e-5);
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
    let adam = blueprint.optimizer("adam", &[group], Adam::default());
    let program = blueprint.program(1, |outputs| outputs.gradients(adam, zero.read().log()));

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.run(program, Rows::Range(0..1));
    assert!(cpu.descend(adam, 0.1).has_overflowed());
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

#[test]
fn the_thread_count_never_changes_a_bit_of_a_recurrent_cnn() {
    for cell in [Cell::Lstm, Cell::Gru] {
        let network = network::Network::new(cell);
        let trained = |threads| {
            let mut cpu = Cpu::new(&network.blueprint, threads);
            network.fill(&mut cpu);
            network.train(&mut cpu);
            network.weights.map(|weight| cpu.to_vec(weight))
        };

        let alone = trained(1);
        assert!(trained(2) == alone);
        assert!(trained(5) == alone);
    }
}

#[test]
fn operations_are_timed_only_on_request() {
    let network = network::Network::new(Cell::Lstm);
    let mut cpu = Cpu::new(&network.blueprint, 2);
    network.fill(&mut cpu);
    network.train(&mut cpu);
    assert_eq!(cpu.operation_times(), []);

    cpu.time_operations(true);
    network.train(&mut cpu);
    let times = cpu.operation_times();
    for kind in ["conv", "linear back", "recur", "partial sums", "optimizer"] {
        assert!(times.iter().any(|&(name, time)| name == kind && !time.is_zero()), "{kind}");
    }

    cpu.time_operations(false);
    network.train(&mut cpu);
    assert_eq!(cpu.operation_times(), times);
}

#[test]
fn rmsprop_follows_its_equations_with_one_norm_over_all_groups() {
    let mut blueprint = Blueprint::default();
    let groups = ["net", "empty", "net"].map(|name| blueprint.group(name));
    let a = blueprint.variable(groups[0], "a", &[]);
    let b = blueprint.variable(groups[2], "b", &[]);
    let rule = RmsProp { decay: 0.75, epsilon: 0.5, max_norm: 5.0, ..RmsProp::default() };
    let rmsprop = blueprint.optimizer("rms", &groups, rule);
    let program =
        blueprint.program(1, |outputs| outputs.gradients(rmsprop, 6.0 * a.read() - 8.0 * b.read()));

    let names: Vec<_> = blueprint.named_variables().map(|(name, _)| name).collect();
    assert_eq!(names, ["net.a", "net.b", "rms.v.net.a", "rms.v.net.b"]);

    let mut cpu = Cpu::new(&blueprint, 1);
    for _ in 0..2 {
        cpu.run(program, Rows::Range(0..1));
        assert_eq!(cpu.descend(rmsprop, 0.1).get(), Some(10.0));
    }

    // The gradient is clipped to (3, −4), and v is 1/4 of its square, then 7/16.
    for (variable, g) in [(a, 3f32), (b, -4.0)] {
        let step = |share: f32| -0.1 * g / ((share * g * g).sqrt() + 0.5);
        assert!((cpu.scalar(variable) - step(0.25) - step(0.4375)).abs() < 1e-6);
    }
}

#[test]
fn a_large_group_is_summed_and_stepped_in_every_chunk() {
    const ROWS: usize = 256;
    const OUTPUTS: usize = 521;
    const INPUTS: usize = 601;
    let mut blueprint = Blueprint::default();
    let group = blueprint.group("net");
    let weight = blueprint.variable(group, "weight", &[OUTPUTS, INPUTS]);
    let rule = RmsProp { decay: 0.0, epsilon: 1.0, ..RmsProp::default() };
    let rmsprop = blueprint.optimizer("rms", &[group], rule);
    let x = blueprint.column(Element::U8, &[INPUTS], ROWS);
    let program = blueprint.program(ROWS, |outputs| {
        outputs.gradients(rmsprop, x.read().linear(weight.read(), None).sum().batch_mean());
    });

    // Each output's gradient is the mean row.
    let row: Vec<_> = (0..INPUTS).map(|input| (input % 7) as u8).collect();
    let mut cpu = Cpu::new(&blueprint, 3);
    cpu.write_rows(x, 0, Values::U8(&row.repeat(ROWS)));
    cpu.run(program, Rows::Range(0..ROWS));

    let gradient: Vec<_> = row.repeat(OUTPUTS).into_iter().map(f32::from).collect();
    let norm = gradient.iter().map(|g| g * g).sum::<f32>().sqrt();
    assert_eq!(cpu.descend(rmsprop, 1.0).get(), Some(norm));
    assert!(cpu.to_vec(weight).into_iter().eq(gradient.iter().map(|g| -g / (g + 1.0))));
}

#[test]
fn pooling_ignores_padding_favours_the_first_of_a_tie_and_keeps_nan() {
    let mut blueprint = Blueprint::default();
    let [x, slope] = [(); 2].map(|_| blueprint.column(Element::F32, &[2, 2, 1], 2));
    let largest = blueprint.column(Element::F32, &[], 2);
    let program = blueprint.program(2, |outputs| {
        let pooled = x.read().max_pool(3, 2, 1).reshape(&[]);
        outputs.store(largest, pooled);
        outputs.store(slope, rollick_graph::gradients(pooled.batch_sum(), &[x.read()])[0]);
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write_rows(x, 0, Values::F32(&[-3.0, -1.0, -1.0, -2.0, 1.0, f32::NAN, 2.0, 0.0]));
    cpu.run(program, Rows::Range(0..2));

    let (mut pooled, mut slopes) = ([0.0; 2], [0.0; 4]);
    cpu.read_rows(largest, 0, &mut pooled);
    cpu.read_rows(slope, 0, &mut slopes);
    assert_eq!((pooled[0], slopes), (-1.0, [0.0, 1.0, 0.0, 0.0]));
    assert!(pooled[1].is_nan());
}

#[test]
fn a_scalar_is_repeated_over_a_wide_row_without_being_expanded() {
    let mut blueprint = Blueprint::default();
    let [x, y] = [(); 2].map(|_| blueprint.column(Element::F32, &[84, 84, 4], 1));
    let program = blueprint.program(1, |outputs| outputs.store(y, x.read() / 255.0));

    let nodes = &blueprint.graph(program).nodes;
    assert!(nodes.iter().all(|node| node.shape.is_batched() || node.shape.size() == 1));
}

#[test]
#[should_panic(expected = "NO_ROW may pad only the tail")]
fn a_sequence_cannot_resume_after_padding() {
    let mut blueprint = Blueprint::default();
    let program = blueprint.sequence_program(1, 3, |_| {});
    Cpu::new(&blueprint, 1).run(program, Rows::Indices(&[0, NO_ROW, 1]));
}

#[test]
#[should_panic(expected = "\"net.a\" is declared twice")]
fn groups_of_one_name_cannot_share_a_variable_name() {
    let mut blueprint = Blueprint::default();
    for _ in 0..2 {
        let group = blueprint.group("net");
        blueprint.variable(group, "a", &[]);
    }
}

#[test]
fn blending_moves_a_group_part_of_the_way_and_a_rate_of_one_copies_it() {
    const SIZES: [usize; 2] = [3, 300_001];
    let mut blueprint = Blueprint::default();
    let [(source, sources), (target, targets)] = ["online", "target"].map(|name| {
        let group = blueprint.group(name);
        (group, SIZES.map(|size| blueprint.variable(group, &size.to_string(), &[size])))
    });

    let values = SIZES.map(wave);
    for level in SimdLevel::available() {
        let mut cpu = Cpu::with_level(&blueprint, 2, level);
        for (index, values) in values.iter().enumerate() {
            cpu.write(sources[index], values);
            cpu.write(targets[index], &vec![8.0; values.len()]);
        }

        cpu.blend(target, source, 0.25);
        for (variable, values) in targets.into_iter().zip(&values) {
            let mut pairs = cpu.to_vec(variable).into_iter().zip(values);
            assert!(pairs.all(|(blended, source)| (blended - (6.0 + source / 4.0)).abs() < 1e-5));
        }

        cpu.blend(target, source, 1.0);
        assert!(targets.map(|variable| cpu.to_vec(variable)) == values);
    }
}

#[test]
#[should_panic(expected = "different shapes")]
fn groups_of_different_shapes_cannot_be_blended() {
    let mut blueprint = Blueprint::default();
    let [a, b] = [("a", [2, 3]), ("b", [3, 2])].map(|(name, dims)| {
        let group = blueprint.group(name);
        blueprint.variable(group, "weight", &dims);
        group
    });
    Cpu::new(&blueprint, 1).blend(a, b, 0.5);
}

#[test]
fn shared_values_broadcast_along_either_axis() {
    let mut blueprint = Blueprint::default();
    let [scale, column, row, product] =
        [&[][..], &[19, 1], &[37], &[19, 37]].map(|dims| blueprint.scratch(dims));
    let program = blueprint.program(1, |outputs| {
        outputs.assign(product, scale.read() * (column.read() * row.read()));
    });

    let mut cpu = Cpu::new(&blueprint, 1);
    cpu.write(scale, &[3.0]);
    cpu.write(column, &wave(19));
    cpu.write(row, &wave(37));
    cpu.run(program, Rows::Range(0..1));

    let line = |a: f32| wave(37).into_iter().map(move |b| 3.0 * (a * b));
    assert_eq!(cpu.to_vec(product), wave(19).into_iter().flat_map(line).collect::<Vec<_>>());
}
