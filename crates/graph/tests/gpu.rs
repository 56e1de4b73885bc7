//! What single operations do not show of the GPU executor: batches, optimisers and faults.
#![cfg(feature = "gpu")]

mod network;

use network::Network;
use rollick_graph::{
    Adam, Adapter, Blueprint, Cell, Cpu, Element, Executor, Fault, Gpu, NO_ROW, RmsProp, Rows,
    Rule, Tensor, Values, gradients,
};

fn adapter() -> &'static Adapter {
    Adapter::all().first().expect("a GPU, or mesa-vulkan-drivers")
}

fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index as f32 * 0.7).sin()).collect()
}

/// The same calls give the same numbers as on the CPU, and the same bits a second time.
fn assert_as_on_the_cpu(
    blueprint: &Blueprint,
    tolerance: f32,
    calls: impl Fn(&mut dyn Executor) -> Vec<f32>,
) {
    let [first, second] = [(); 2].map(|()| {
        let mut gpu = Gpu::new(blueprint, adapter()).unwrap();
        let results = calls(&mut gpu);
        assert_eq!(gpu.fault(), None);
        results
    });
    let expected = calls(&mut Cpu::new(blueprint, 1));
    assert!(first == second && first.len() == expected.len());
    for (index, (ours, theirs)) in first.into_iter().zip(expected).enumerate() {
        let allowed = tolerance * theirs.abs().max(1.0);
        assert!((ours - theirs).abs() <= allowed, "number {index} is {ours}, not {theirs}");
    }
}

#[test]
fn a_recurrent_cnn_trains_on_padded_sequences_of_bytes() {
    for cell in [Cell::Lstm, Cell::Gru] {
        let network = Network::new(cell);
        assert_as_on_the_cpu(&network.blueprint, 1e-5, |executor| {
            network.fill(executor);
            network.train(executor);
            network.weights.iter().flat_map(|&weight| executor.to_vec(weight)).collect()
        });
    }
}

#[test]
fn indices_pick_stored_rows_and_padding_is_left_out_even_where_it_is_nan() {
    let mut blueprint = Blueprint::default();
    let bytes = blueprint.column(Element::U8, &[3], 9);
    let scales = blueprint.batch_column(Element::F32, &[], 6);
    let (stored, mean) = (blueprint.column(Element::F32, &[3], 9), blueprint.scratch(&[3]));
    let program = blueprint.sequence_program(4, 2, |outputs| {
        let y = bytes.read() / scales.read();
        outputs.store(stored, y + Tensor::row_count());
        outputs.assign(mean, y.batch_mean());
    });

    assert_as_on_the_cpu(&blueprint, 1e-6, |executor| {
        executor.write_rows(bytes, 2, Values::U8(&(235..=255).collect::<Vec<_>>()));
        executor.write_rows(scales, 0, Values::F32(&[1.0, 2.0, 3.0, 0.0, 5.0, 6.0]));
        executor.run(program, Rows::Indices(&[8, 2, 5, NO_ROW, 0, 3]));
        let mut values = vec![0.0; 8 * 3];
        executor.read_rows(stored, 1, &mut values);
        [values, executor.to_vec(mean)].concat()
    });
}

#[test]
fn products_of_several_tiles_with_ragged_edges_and_split_sums_are_right() {
    const ROWS: usize = 301;
    let (inputs, outputs) = (203, 71);
    let mut blueprint = Blueprint::default();
    let [x, back] = [(); 2].map(|()| blueprint.column(Element::F32, &[inputs], ROWS));
    let [weight, gradient] = [(); 2].map(|()| blueprint.scratch(&[outputs, inputs]));
    let program = blueprint.program(ROWS, |outputs| {
        let (x, weight) = (x.read(), weight.read());
        let loss = x.linear(weight, None).square().sum().batch_mean();
        let gradients = gradients(loss, &[x, weight]);
        outputs.store(back, gradients[0]);
        outputs.assign(gradient, gradients[1]);
    });

    assert_as_on_the_cpu(&blueprint, 1e-4, |executor| {
        let mut values = wave(ROWS * inputs);
        executor.write(weight, &wave(outputs * inputs));
        executor.write_rows(x, 0, Values::F32(&values));
        executor.run(program, Rows::Range(0..ROWS));
        executor.read_rows(back, 0, &mut values);
        [values, executor.to_vec(gradient)].concat()
    });
}

#[test]
fn a_batch_too_large_for_one_array_runs_in_blocks() {
    const ROWS: usize = 2_500;
    const WIDTH: usize = 1 << 16;
    let mut blueprint = Blueprint::default();
    let [x, stored] = [(); 2].map(|()| blueprint.column(Element::F32, &[], ROWS));
    let (weights, variance) = (blueprint.scratch(&[WIDTH]), blueprint.scratch(&[]));
    let program = blueprint.program(ROWS, |outputs| {
        let y = (x.read() * weights.read()).largest();
        outputs.store(stored, y - y.batch_mean());
        outputs.assign(variance, (y - y.batch_mean()).square().batch_mean());
    });

    assert_as_on_the_cpu(&blueprint, 1e-5, |executor| {
        let mut values = wave(ROWS);
        executor.write(weights, &wave(WIDTH));
        executor.write_rows(x, 0, Values::F32(&values));
        executor.run(program, Rows::Range(0..ROWS));
        executor.read_rows(stored, 0, &mut values);
        [values, executor.to_vec(variance)].concat()
    });
}

#[test]
fn assignments_all_see_the_old_values() {
    let mut blueprint = Blueprint::default();
    let [a, b] = [(); 2].map(|()| blueprint.scratch(&[300]));
    let swap = blueprint.program(1, |outputs| {
        outputs.assign(a, b.read());
        outputs.assign(b, a.read() + 1.0);
    });
    assert_as_on_the_cpu(&blueprint, 0.0, |executor| {
        executor.write(a, &wave(300));
        executor.run(swap, Rows::Range(0..1));
        [executor.to_vec(a), executor.to_vec(b)].concat()
    });
}

#[test]
fn optimisers_clip_step_and_skip_what_is_not_finite_and_groups_blend() {
    let adam = Adam { max_norm: 0.5, ..Adam::default() };
    let rms_prop = RmsProp { epsilon: 1e-5, max_norm: 0.5, ..RmsProp::default() };
    let decaying = Adam { l2: 0.3, weight_decay: 0.5, ..Adam::default() };
    let tensorflow = RmsProp { decay: 0.5, l2: 0.3, like_tensorflow: true, ..rms_prop };
    for rule in [Rule::from(adam), decaying.into(), rms_prop.into(), tensorflow.into()] {
        let mut blueprint = Blueprint::default();
        let groups = ["a", "b", "target"].map(|name| blueprint.group(name));
        let weights = groups.map(|group| blueprint.variable(group, "w", &[70]));
        let optimizer = blueprint.optimizer("both", &groups[..2], rule);
        let x = blueprint.column(Element::F32, &[70], 5);
        let program = blueprint.program(5, |outputs| {
            let error = x.read() * weights[0].read() + weights[1].read() - 1.0;
            outputs.gradients(optimizer, error.square().sum().batch_mean());
        });

        assert_as_on_the_cpu(&blueprint, 1e-5, |executor| {
            let mut results = Vec::new();
            for is_finite in [true, true, false, true] {
                let rows = if is_finite { wave(5 * 70) } else { vec![f32::NAN; 5 * 70] };
                executor.write_rows(x, 0, Values::F32(&rows));
                executor.run(program, Rows::Range(0..5));
                let norm = executor.descend(optimizer, 0.1);
                assert_eq!(executor.settle_norms() && !norm.has_overflowed(), is_finite);
                results.extend(norm.get().filter(|_| is_finite));
                executor.blend(groups[2], groups[0], 0.25);
            }
            results.extend(weights.iter().flat_map(|&weight| executor.to_vec(weight)));

            executor.blend(groups[2], groups[1], 1.0);
            assert_eq!(executor.to_vec(weights[2]), executor.to_vec(weights[1]));
            results
        });
    }
}

#[test]
fn a_column_beyond_the_devices_limit_is_refused_before_it_is_allocated() {
    let mut blueprint = Blueprint::default();
    blueprint.column(Element::F32, &[1 << 20], 1 << 20);
    let fault = Gpu::new(&blueprint, adapter()).err();
    assert!(matches!(fault, Some(Fault::TooLarge { bytes, .. }) if bytes == 1 << 42), "{fault:?}");
}
